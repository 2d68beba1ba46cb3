"""Looking off the grid for a true value at which a `dominates` verdict fails.

The search picks the most suspect of many noisy points, so it proves nothing. Only a second run, on fresh draws and
allowing for every point that is rerun, can overturn a verdict.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from riskstudy.analysis import conclusions
from riskstudy.analysis.cells import cells_of
from riskstudy.analysis.comparison import Comparison, Difference
from riskstudy.analysis.paths import Path, Region, describe_truth, paths
from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.engine.exact import exact_risks
from riskstudy.engine.formulas import formula, with_formulas
from riskstudy.engine.job import BoundRule, Cell, Job
from riskstudy.engine.reductions.choose import symmetric_losses
from riskstudy.engine.risk import Risk
from riskstudy.engine.scenario import Scenario
from riskstudy.engine.simulate import simulate
from riskstudy.engine.sums.bands import risks
from riskstudy.engine.sums.tree_reducer import root_of
from riskstudy.models.noise import Noise, RandomNoise
from riskstudy.study.planning.design import shown
from riskstudy.study.planning.plan import Entry
from riskstudy.study.tables.between_points import is_slow
from riskstudy.study.tables.conclusions import named
from riskstudy.study.tables.risks import cell_frame
from riskstudy.study.tables.run import Run

_SEARCH, _CONFIRM = 2**13, 2**17
"""Replications, for rules that are quick."""
_SLOW = 16
"""How many times fewer are used for a slow rule."""
_MOST_CONFIRMING = 2**22
_FINALISTS = 2
_ZOOMS = 2
_SURE, _LARGE = 5.0, 0.1
"""An excess is plain when it is this many half-widths of its band, and this share of the risk."""
_REGIONS: tuple[Region, ...] = ("between", "beyond", "direction")


@dataclass(frozen=True)
class _Duel:
    """Two rules under one loss, where the first is said to dominate."""

    scenario: Scenario
    rules: tuple[BoundRule, BoundRule]
    loss: int
    levels: str
    """The levels of any factors of the parameter space that are not true values, as in "n = 5, "."""

    @property
    def slow(self) -> bool:
        return any(is_slow(rule, self.scenario) for rule in self.rules)

    def allows(self, truth: Params, noise: Noise) -> bool:
        """Whether the model, the target and the loss are all defined there."""
        model = self.scenario.model
        try:
            with np.errstate(all="ignore"):
                for name, parameter in () if model.wraps_function else model.parameters.items():
                    for end in (np.min(truth[name]), np.max(truth[name])):
                        parameter.check(float(end))
                value = self.scenario.target.value(truth, noise)
                if not self.scenario.target.is_random:
                    self.scenario.losses[self.loss].check_truth(value)
                model.draw_statistic(noise, truth)
        except InputError:
            return False
        return True

    def gap(self, truths: Sequence[Params], replications: int, stream: int, family: int = 1) -> Difference:
        """The first rule's risk less the second's, on a stream that the study did not use."""
        exact = self.scenario.method == "exact" or all(self._has_formula(rule, truths[0]) for rule in self.rules)
        scenario = replace(
            self.scenario,
            seed=-1 - 2 * self.scenario.seed - stream,
            method="exact" if exact else "monte_carlo",
            keep=False,
        )
        cells = cells_of([risk for rule in self.rules for risk in self._risks(scenario, rule, truths, replications)])
        gap = Comparison(cells, 0, family).difference(*np.arange(len(cells)).reshape(2, -1))
        sound = cells.sound.to_numpy().reshape(2, -1).all(axis=0)
        return gap._replace(estimate=np.where(sound, gap.estimate, np.nan), lower=np.where(sound, gap.lower, -np.inf))

    def _has_formula(self, rule: BoundRule, truth: Params) -> bool:
        job = Job(self.scenario, (truth,), (Cell(0, rule),))
        return all(formula(job, rule, [0], loss) for loss in range(len(self.scenario.losses)))

    def _risks(self, scenario: Scenario, rule: BoundRule, truths: Sequence[Params], total: int) -> list[Risk]:
        job = Job(scenario, tuple(truths), tuple(Cell(point, rule) for point in range(len(truths))))
        if scenario.method != "exact":
            all_running_sums: Any = simulate(job, *root_of(job.block, total), total)
            return [own[self.loss] for own in with_formulas(job, risks(job, all_running_sums))]
        try:
            return [own[self.loss] for own in exact_risks(job)]
        except InputError:
            # Far beyond the grid there may be too many counts to sum over.
            if len(truths) == 1:
                return [Risk("skipped", 0)]
            return [self._risks(scenario, rule, [truth], total)[0] for truth in truths]


class _Suspect(NamedTuple):
    score: float
    duel: _Duel
    path: Path
    position: float
    around: tuple[float, float]


@dataclass(frozen=True)
class Challenge:
    """What `Study.challenge` found."""

    _table: pd.DataFrame

    def frame(self) -> pd.DataFrame:
        """A row for each `dominates` verdict and each region off the grid, with its most suspect point."""
        return self._table.copy()

    def __repr__(self) -> str:
        return repr(self._table)


def challenge(run: Run) -> Challenge:
    """For each `dominates` verdict and each region off the grid, the most suspect point and what came of it."""
    cells, design = cell_frame(run, bayes=False), run.plan.design
    verdicts = conclusions.of_risks(cells, run.layout.tolerance).get("dominance")
    if verdicts is None or (claims := verdicts[verdicts.verdict == "dominates"]).empty:
        return Challenge(run.table("challenge", run.setting_factors, None))
    sizes = [name for name in design.space if name in design.in_model + design.scoring]
    family = len(claims) * len(_REGIONS) * _FINALISTS
    replications = min(run.plan.config.replications, _MOST_CONFIRMING)
    rows = []
    for cell, rival_cell in claims[["cell", "rival_cell"]].to_numpy().tolist():
        own, theirs = (_curve(run, cells, each) for each in (cell, rival_cell))
        duels = list(_duels(own, theirs, int(cells.loss[cell]), sizes))
        for region in _REGIONS:
            suspects, searched = _search([(duel, x) for duel, found in duels for x in found if x.region == region])
            if suspects:
                rows.append((cell, rival_cell, region, searched, *_confirm(suspects, replications, family)))
    columns = ["cell", "rival_cell", "searched", "compared_at", "verdict", "attained_at"]
    frame = pd.DataFrame(rows, columns=[*columns, "estimate", "mcse", "lower", "upper"])
    return Challenge(run.table("challenge", run.setting_factors, named(run, cells, frame if rows else None)))


def _curve(run: Run, cells: pd.DataFrame, cell: int) -> dict[int, Entry]:
    """By point, the entries of the risk curve that holds this cell."""
    own = cells[(cells.contest == cells.contest[cell]) & (cells.estimator == cells.estimator[cell])]
    return {point: run.plan.entries[entry] for point, entry in zip(own.point, own.entry, strict=True)}


def _duels(
    own: dict[int, Entry], theirs: dict[int, Entry], loss: int, sizes: list[str]
) -> Iterator[tuple[_Duel, list[Path]]]:
    """One for each model that the parameter space spans, which is nearly always just one."""
    truths: dict[_Duel, list[Params]] = {}
    for point, entry in own.items():
        if point in theirs:
            levels = "".join(f"{name} = {shown(entry.point[name])}, " for name in sizes)
            duel = _Duel(entry.design_point.scenario, (entry.bound_rule, theirs[point].bound_rule), loss, levels)
            truths.setdefault(duel, []).append(entry.design_point.truth)
    for duel, grid in truths.items():
        symmetric = all(loss in symmetric_losses(each.rule, duel.scenario) for each in duel.rules)
        yield duel, list(paths(duel.scenario.model, grid, turn=not symmetric))


def _search(routes: list[tuple[_Duel, Path]]) -> tuple[list[_Suspect], int]:
    """The most suspect points on these paths, and how many points were tried."""
    scans = [_scan(duel, path, path.stops) for duel, path in routes]
    searched = sum(count for _, count in scans)
    finalists = sorted((best for best, _ in scans if best), key=lambda each: -each.score)[:_FINALISTS]
    for place, suspect in enumerate(finalists):
        best = suspect
        for _ in range(_ZOOMS):
            closer, count = _scan(best.duel, best.path, np.linspace(*best.around, 9))
            best, searched = closer if closer and closer.score >= best.score else best, searched + count
        finalists[place] = best
    return finalists, searched


def _scan(duel: _Duel, path: Path, stops: Array) -> tuple[_Suspect | None, int]:
    noise = RandomNoise(2, np.random.default_rng(0))
    truths = {stop: truth for stop in stops.tolist() if duel.allows(truth := path.at(stop), noise)}
    if not truths:
        return None, 0
    gap = duel.gap(list(truths.values()), _SEARCH // (_SLOW if duel.slow else 1), stream=0)
    with np.errstate(all="ignore"):
        # A small sure excess outranks a large doubtful one. Among plain ones the first, which is the nearest, wins.
        sureness = np.where(np.isinf(gap.estimate), gap.estimate, gap.estimate / (gap.estimate - gap.lower + 1e-300))
        scores = np.minimum(sureness, _SURE) + np.clip(gap.estimate / (gap.scale + 1e-300), 0, _LARGE)
    if not (count := int(np.count_nonzero(~np.isnan(scores)))):
        return None, 0
    best, positions = int(np.nanargmax(scores)), list(truths)
    around = positions[max(best - 1, 0)], positions[min(best + 1, len(positions) - 1)]
    return _Suspect(float(scores[best]), duel, path, positions[best], around), count


def _confirm(suspects: list[_Suspect], replications: int, family: int) -> tuple[Any, ...]:
    results = []
    for _, duel, path, position, _ in suspects:
        truth = path.at(position)
        gap = duel.gap([truth], max(replications, _CONFIRM // (_SLOW if duel.slow else 1)), stream=1, family=family)
        estimate, mcse, lower, upper = (float(x[0]) for x in (gap.estimate, gap.mcse, gap.lower, gap.upper))
        verdict = "fails" if lower > 0 else "stands"
        rank = lower > 0, -math.inf if math.isnan(estimate) else estimate
        results.append((rank, (verdict, duel.levels + describe_truth(truth), estimate, mcse, lower, upper)))
    return max(results, key=lambda result: result[0])[1]
