"""A study: checked when it is made, and run when asked."""

import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import permutations
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from riskstudy.core.component import describe
from riskstudy.core.errors import InputError, located
from riskstudy.core.functions import naming_users_errors
from riskstudy.core.reads import Reads, recorded
from riskstudy.core.versions import versions
from riskstudy.study.columns import COLUMNS
from riskstudy.study.config import Config, read_toml
from riskstudy.study.folder import Folder
from riskstudy.study.planning.design import Point
from riskstudy.study.planning.plan import Plan
from riskstudy.study.replay import Replay
from riskstudy.study.results import Results
from riskstudy.study.running.estimate import Estimate, estimate
from riskstudy.study.running.progress import Progress
from riskstudy.study.scope.challenge import Challenge, challenge
from riskstudy.study.scope.examine import examine
from riskstudy.study.sendable import sendable
from riskstudy.study.solve import Equation
from riskstudy.study.storage import Reporter, store
from riskstudy.study.tables.between_points import BetweenPoints
from riskstudy.study.tables.complete_cases import complete_case_tables
from riskstudy.study.tables.conclusions import conclusion_tables
from riskstudy.study.tables.kept import estimates_table
from riskstudy.study.tables.lay_out import layout_of
from riskstudy.study.tables.measures import measure_table
from riskstudy.study.tables.prior_weights import weights_table
from riskstudy.study.tables.risks import cell_frame, failure_table, risk_table
from riskstudy.study.tables.run import Run
from riskstudy.study.tables.sure_check import require_sure, sure_table

MOST_WORKERS = 1024
_EITHER_OR = (*permutations(("replications", "precision")), *permutations(("target", "targets")))


class Study:
    """A simulation study: a model, true values or priors, estimators and losses.

    Parameters
    ----------
    source : Path, optional
        The config file that the keys came from. `load` sets it.
    **keys
        The keys of a config, such as `model`, `truth` and `estimators`. They may hold objects and functions too.

    Raises
    ------
    InputError
        For any mistake in the keys, before anything runs.

    Examples
    --------
    >>> import riskstudy as rs
    >>> study = rs.Study(model=rs.models.Binomial(n=4), truth={"theta": 0.5}, estimators={"MLE": "mle"})
    """

    def __init__(self, source: Path | None = None, /, **keys: Any) -> None:
        if source is not None and not keys:
            raise InputError("Study takes a config's keys, by name. For a file, use riskstudy.load(path).")
        self.source = source
        """The config file, which users' files are found beside."""
        with located(source.name) if source else nullcontext():
            self.config = Config(**keys)
        self._folder = (source.parent if source else Path()).absolute()
        self.plan = self._planned()

    def run(
        self,
        workers: int | None = None,
        out: str | PathLike[str] | None = None,
        progress: bool = True,
        *,
        scheduler: Any = None,
        report: Reporter | None = None,
        fresh: bool = False,
        replace: bool = False,
    ) -> Results:
        """Estimate every risk, and compare the estimators.

        Parameters
        ----------
        workers : int, optional
            The number of processes. By default work starts in this one, and spreads to every core if enough is left.
        out : str or path, optional
            A folder for the tables, and for a cache that later runs go on from. By default nothing is written.
        progress : bool
            Whether to show a progress bar.
        scheduler : str, Client or cluster, optional
            A Dask cluster to run on, in place of `workers`.
        report : callable, optional
            `report(results, folder)` writes more files to store with the tables, as `write_report` does.
        fresh : bool
            Whether to empty the cache first.
        replace : bool
            Whether to take over a folder that holds another config's results, or whose manifest is damaged.

        Returns
        -------
        Results

        Examples
        --------
        >>> import riskstudy as rs
        >>> study = rs.Study(model=rs.models.Binomial(n=4), truth={"theta": 0.5}, estimators={"MLE": "mle"})
        >>> study.run().risk.exact.tolist()
        [0.0625]
        """
        _check_workers(workers, scheduler)
        self._refresh()
        if out is None:
            return self._results(workers, scheduler, progress, None)
        with Folder(Path(out), replace) as folder:
            folder.claim(self._folder / self.source.name if self.source else None)
            folder.check_free([*(f"{name}.csv" for name in COLUMNS), *(["report.html"] if report else [])])
            for path in folder.private.glob(f"{folder.cache.name}*") if fresh else ():
                path.unlink()
            results = self._results(workers, scheduler, progress, folder.cache)
            store(results, folder, report)
        return results

    def _refresh(self) -> None:
        if self.plan.depends.changed or self.plan.reads.outdated:  # What was read may be held in a module.
            self.plan = self._planned()

    def _planned(self, config: Config | None = None, points: Sequence[Point] | None = None) -> Plan:
        """The study's plan; or a further one, of `config` at `points`, which adds to the record of what was read."""
        reads = self.plan.reads if config else Reads()
        with located(self.source.name) if self.source else nullcontext(), naming_users_errors():
            plan = recorded(reads, Plan, config or self.config, self._folder, reads, points)
            if plan.sources or any(entry.bound_rule.rule.function for entry in plan.entries):
                reads.add_packages()  # Now, since one that is upgraded later keeps its old code here.
            if plan.config.sure:
                require_sure(plan)
        return plan

    @naming_users_errors()
    def _results(self, workers: int | None, scheduler: Any, progress: bool, cache_file: Path | None) -> Results:
        start = time.perf_counter()
        with Progress(self.config.title or "Simulating", progress) as bar:
            run = Run(self.plan, layout_of(self.plan), estimate(self.plan, bar, workers, scheduler, cache_file))
        bar.say_what_was_reused("cells" if self.config.method == "exact" else "replicates")
        cells, bayes_cells = cell_frame(run, bayes=False), cell_frame(run, bayes=True)

        estimate_more = _estimating_more(workers, scheduler, cache_file)
        between = BetweenPoints(run, cells, estimate_more)
        beyond = partial(examine, run, cells, estimate_more, cache_file)
        tables = {
            "risk": risk_table(run, cells, bayes=False),
            "bayes_risk": risk_table(run, bayes_cells, bayes=True),
            **conclusion_tables(run, cells, bayes_cells, between, beyond),
            "measures": measure_table(run, bayes=False),
            **({"bayes_measures": measure_table(run, bayes=True)} if self.config.bayes_risk else {}),
            "prior_weights": weights_table(run),
            "failures": failure_table(run),
            **(complete_case_tables(run, estimate_more) if self.config.complete_cases else {}),
            **({"estimates": estimates_table(run)} if self.config.keep else {}),
            **({"sure": sure_table(run)} if self.config.sure else {}),
        }
        manifest = {
            "config": describe(dict(self.config) | {"report": run.layout.report}),
            "source": _shareable(self.source) if self.source else None,
            "versions": versions(),
            "timings": {"run_seconds": round(time.perf_counter() - start, 3)},
            "work": {"computed": bar.done, "reused": bar.skipped},
        }
        return sendable(tables, run.layout, manifest, self._folder)

    @naming_users_errors()
    def challenge(self, workers: int | None = None, progress: bool = True) -> Challenge:
        """Run the study, and search off its grid for true values at which a `dominates` verdict fails.

        Parameters
        ----------
        workers, progress
            As for `run`.

        Returns
        -------
        Challenge
            Its `frame()` has a row for each verdict and each region that was searched.

        Examples
        --------
        >>> import riskstudy as rs
        >>> keys = {"grid": {"theta": [0.4, 0.6]}, "model": rs.models.Binomial(n=4), "truth": {"theta": "$theta"}}
        >>> study = rs.Study(**keys, estimators={"MLE": "mle", "Half": lambda x: 0.5})
        >>> study.challenge().frame().set_index("searched").verdict.to_dict()
        {'between': 'stands', 'beyond': 'fails'}
        """
        _check_workers(workers, None)
        self._refresh()
        with Progress(self.config.title or "Simulating", progress) as bar:
            run = Run(self.plan, layout_of(self.plan), estimate(self.plan, bar, workers))
        return challenge(run, _estimating_more(workers, None, None))

    @naming_users_errors()
    def solve(
        self,
        factor: str,
        measure: str,
        equals: float,
        *,
        whole: bool | None = None,
        workers: int | None = None,
        out: str | PathLike[str] | None = None,
        progress: bool = True,
        scheduler: Any = None,
    ) -> pd.DataFrame:
        """Find the level of a factor at which a measure reaches a value, such as the sample size for a power.

        Parameters
        ----------
        factor : str
            A factor of the grid. The search is between its least and its greatest level.
        measure : str
            Any measure, such as "rejection_rate" or "mean n"; or "risk" or "bayes_risk".
        equals : float
            The value that it is to reach, from whichever side it starts on.
        whole : bool, optional
            Whether to find the least whole number that reaches the value. By default, if the factor feeds an
            integer option.
        workers, progress, scheduler
            As for `run`.
        out : str or path, optional
            A results folder, whose cache is used and added to. Its tables are left alone.

        Returns
        -------
        DataFrame
            For each estimator and setting of the other factors: the `estimate`, the `lower` and `upper` ends of a 95%
            interval, and a `status`. If that is not "ok", `message` says why.

        Examples
        --------
        >>> import riskstudy as rs
        >>> model = {"use": "normal", "n": "$n", "sd": 1}
        >>> study = rs.Study(grid={"n": [2, 100]}, model=model, truth={"theta": 0}, estimators={"MLE": "mle"})
        >>> study.solve("n", measure="risk", equals=0.03).estimate.tolist()
        [34.0]
        """
        _check_workers(workers, scheduler)
        self._refresh()
        with (
            Folder(Path(out)) if out is not None else nullcontext() as folder,
            Progress(f"Solving for {factor}", progress) as bar,
        ):
            estimate_more = _estimating_more(workers, scheduler, folder.cache if folder else None, bar)
            return Equation(self.plan, self._planned, estimate_more, factor, measure, equals, whole).solve()

    def replay(
        self,
        estimator: str | None = None,
        replicate: int = 0,
        at: Mapping[str, Any] | None = None,
        prior: str | None = None,
    ) -> Replay:
        """Draw one data set again, just as a run draws it, to see what an estimator makes of it.

        Parameters
        ----------
        estimator : str, optional
            The estimator's label. It may be left out if there is just one.
        replicate : int
            The data set, numbered from 0 as in the table `failures`.
        at : mapping, optional
            The cell's level of each factor, such as `{"n": 10}`.
        prior : str, optional
            A prior's label, for a cell of the table `bayes_risk`.

        Returns
        -------
        Replay
            Its `data` is the data set, and its `run()` applies the estimator.

        Examples
        --------
        >>> import riskstudy as rs
        >>> study = rs.Study(model=rs.models.Normal(n=3, sd=1), truth={"theta": 0}, estimators={"MLE": "mle"})
        >>> study.replay("MLE", 7).data.shape
        (3,)
        """
        return Replay(self.plan, estimator, replicate, at or {}, prior)


def _estimating_more(workers: int | None, scheduler: Any, cache: Path | None, bar: Progress | None = None) -> Estimate:
    return lambda plan: estimate(plan, bar or Progress("", show=False), workers, scheduler, cache, again=True)


def _check_workers(workers: int | None, scheduler: Any) -> None:
    if workers is not None and (type(workers) is not int or not 1 <= workers <= MOST_WORKERS):
        raise InputError(
            f"workers = {workers!r} should be a whole number from 1 to {MOST_WORKERS:,}. Leave it out to use all."
        )
    if workers is not None and scheduler is not None:
        raise InputError("a cluster has its own workers. Give one of workers and scheduler.")


def _shareable(path: Path) -> str:
    """The path as it was given, or just the file's name if the rest would tell of folders outside this one."""
    return path.name if path.anchor or ".." in path.parts else path.as_posix()


def load(path: str | PathLike[str], **changes: Any) -> Study:
    """Read a study from a config file.

    Parameters
    ----------
    path : str or path
        The TOML file. The functions and data files that it names are found beside it.
    **changes
        Keys that take the place of the file's, such as `seed=5`.

    Returns
    -------
    Study

    Examples
    --------
    >>> import riskstudy as rs
    >>> rs.load("experiments/stein.toml", replications=1000).run().risk  # doctest: +SKIP
    """
    path = Path(path)
    with located(str(path)):
        keys = read_toml(path)
    for given, displaced in _EITHER_OR:
        if given in changes:
            keys.pop(displaced, None)
    return Study(path, **keys | changes)
