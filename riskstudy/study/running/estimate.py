"""The risks of all a plan's cells: for a fixed number of replications, or until they are precise enough."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from riskstudy.analysis.measures import measured
from riskstudy.analysis.performance import Performance
from riskstudy.engine.formulas import with_formulas
from riskstudy.engine.job import BoundRule, Job
from riskstudy.engine.risk import Risk
from riskstudy.engine.sums.bands import risks
from riskstudy.engine.sums.running_sums import RunningSums
from riskstudy.engine.sums.tree_reducer import Span, widest
from riskstudy.study.cache.cells import Cache
from riskstudy.study.cache.partial import Known, PartialResults
from riskstudy.study.config import Config
from riskstudy.study.planning.plan import Key, Plan
from riskstudy.study.running.jobs import job_of, jobs_for
from riskstudy.study.running.pools import pool_for
from riskstudy.study.running.progress import Progress
from riskstudy.study.running.recheck import FailuresAtTheStart, recheck, try_first_few
from riskstudy.study.running.tabulate import tabulate
from riskstudy.study.running.work import Work, run_all
from riskstudy.study.workers.pool import Pool
from riskstudy.study.workers.tasks import Task, integrated

_FIRST_LOOK = 2**10
"""With `precision`, cells are looked at after this many replications, and after each doubling."""
_MOST_HELD_BYTES = 2**26


@dataclass(slots=True)
class Outcome:
    """What one cell came to."""

    risks: list[Risk]
    """One for each loss."""
    running_sums: RunningSums
    """Its failures and kept estimates."""
    measures: Performance | None


Estimate: TypeAlias = Callable[[Plan], Mapping[Key, Outcome]]
"""Runs a further plan as the study was run: on its workers, and with its cache."""


def estimate(
    plan: Plan,
    progress: Progress,
    workers: int | None = None,
    scheduler: Any = None,
    cache_file: Path | None = None,
    again: bool = False,
) -> dict[Key, Outcome]:
    """The outcome of each of the plan's cells.

    `again` marks a further call in the same run, which keeps the cache's other cells and the decisions made on counts.
    """
    config, jobs = plan.config, jobs_for(plan.to_run)
    keys = [key for own in jobs.values() for key in own]
    with (
        pool_for(plan, jobs, workers, scheduler, progress.say) as pool,
        Cache(cache_file, plan.depends.files(config.depends), plan.reads, prune=not again)
        if cache_file
        else nullcontext() as cache,
    ):
        if not again:
            tabulate(keys, pool, cache)
        warn = None if again or not progress.speaks else FailuresAtTheStart(plan, progress.say)
        if cache:
            recheck(keys, pool, cache, warn)
        elif warn:
            try_first_few(keys, pool, warn)
        if config.method == "exact":
            outcomes = _integrated(jobs, pool, cache, progress)
        else:
            outcomes = _Simulation(config, pool, cache, progress).run(jobs)
        if cache and progress.done:
            progress.passed_over |= cache.passed_over
        return outcomes


def _integrated(jobs: dict[Job, list[Key]], pool: Pool, cache: Cache | None, progress: Progress) -> dict[Key, Outcome]:
    keys = [key for own in jobs.values() for key in own]
    known = {key: found for key in keys if cache and (found := cache.exact(key))}
    # One estimator's cells share their decisions, and those of different estimators share nothing.
    groups: dict[tuple[Job, BoundRule], list[Key]] = defaultdict(list)
    for job, own in jobs.items():
        for key in own:
            if key not in known:
                groups[job, key.bound_rule].append(key)
    progress.expect(len(keys))
    progress.skip(len(known))
    for task, done in pool.each([Task(integrated, job_of(group), owner=group) for group in groups.values()]):
        known |= zip(task.owner, done.results, strict=True)
        if cache:
            for key in task.owner:
                cache.keep_exact(key, known[key])
            cache.spent(done.seconds, pool.size)
        progress.advance(len(task.owner))
    outcomes: dict[Key, Outcome] = {}
    for job, own in jobs.items():
        for positions, part in job.by_scenario():
            cells = [own[position] for position in positions]
            outcomes |= zip(cells, _outcomes(part, *zip(*(known[key] for key in cells), strict=True)), strict=True)
    return outcomes


class _Simulation:
    """Runs jobs to a number of replications, and again to twice that for each cell that is not yet precise enough."""

    def __init__(self, config: Config, pool: Pool, cache: Cache | None, progress: Progress) -> None:
        self._pool, self._cache, self._progress, self._precision = pool, cache, progress, config.precision or 0
        self._most = config.most_replications
        self._outcomes: dict[Key, Outcome] = {}
        self._imprecise: dict[Key, RunningSums] = {}

    def run(self, jobs: dict[Job, list[Key]]) -> dict[Key, Outcome]:
        total = min(_FIRST_LOOK, self._most) if self._precision else self._most
        while jobs:
            self._progress.expect(total * sum(map(len, jobs.values())))
            for works in self._lots_of_work(jobs, total):
                for results, count, seconds in run_all(works, self._pool):
                    self._progress.advance(count * len(results.keys))
                    self._file(results, seconds)
            rests = ([key for key in keys if key in self._imprecise] for keys in jobs.values())
            jobs, total = {job_of(rest): rest for rest in rests if rest}, min(2 * total, self._most)
        return self._outcomes

    def _lots_of_work(self, jobs: dict[Job, list[Key]], total: int) -> Iterator[list[Work]]:
        """The work to be done, in as few lots as will let what is known of it stay in memory."""
        lot: list[Work] = []
        held = 0
        for keys in jobs.values():
            before = self._cache.bytes_read if self._cache else 0
            works = [Work(results) for results in self._known(keys, total)]
            for work in works:
                self._progress.skip((total - work.left) * len(work.results.keys))
                if work.left:
                    lot.append(work)
                else:
                    self._file(work.results, 0)
            if self._cache and any(work.left for work in works):
                held += self._cache.bytes_read - before
            if held > _MOST_HELD_BYTES:
                yield lot
                lot, held = [], 0
        yield lot

    def _known(self, keys: list[Key], total: int) -> list[PartialResults]:
        """A job's cells, grouped by which of their replicates are known from the cache or from the last look."""
        groups: dict[Hashable, dict[Key, Known]] = defaultdict(dict)
        for key in keys:
            spans, scored = self._cache.known(key, total) if self._cache else ({}, {})
            if (earlier := self._imprecise.pop(key, None)) and earlier.count >= key.bound_rule.block(key.scenario):
                spans[Span(0, earlier.count)] = earlier
            chosen = widest(spans)
            groups[chosen, *scored][key] = Known({span: spans[span] for span in chosen}, scored)
        return [PartialResults(job_of(list(own)), list(own), total, list(own.values())) for own in groups.values()]

    def _file(self, results: PartialResults, seconds: float) -> None:
        """Save results that `seconds` of work have added to, and if they are complete, make their outcomes."""
        if self._cache:
            self._cache.keep(results)
            self._cache.spent(seconds, self._pool.size)
        if not results.reducer.complete:
            return
        job, finished = results.job, results.finish()
        outcomes: dict[int, Outcome] = {}
        for positions, own in job.by_scenario():
            sums = [finished[position] for position in positions]
            outcomes |= zip(positions, _outcomes(own, with_formulas(own, risks(own, sums)), sums), strict=True)
        for position, (key, running_sums) in enumerate(zip(results.keys, finished, strict=True)):
            outcome = outcomes[position]
            if key in self._outcomes:
                for risk, earlier in zip(outcome.risks, self._outcomes[key].risks, strict=True):
                    risk.checkpoints = risk.checkpoints and earlier.checkpoints | risk.checkpoints
            self._outcomes[key] = outcome
            if results.total < self._most and not all(_precise(risk, self._precision) for risk in outcome.risks):
                self._imprecise[key] = running_sums


def _outcomes(job: Job, all_risks: Sequence[list[Risk]], all_running_sums: Sequence[RunningSums]) -> list[Outcome]:
    """The sums are let go here, as those of a large study would not fit in memory."""
    lean = (
        RunningSums(each.count, {}, each.log, kept=each.kept, successes=each.successes if each.log else None)
        for each in all_running_sums
    )
    return list(map(Outcome, all_risks, lean, measured(job, all_risks, all_running_sums)))


def _precise(risk: Risk, precision: float) -> bool:
    """Whether more replications are pointless, or the error is small. The band must agree, as errors can mislead."""
    if risk.status in ("failed", "skipped") or risk.estimate == float("inf"):
        return True
    allowed = precision * abs(risk.estimate)
    return risk.mcse <= allowed and risk.upper - risk.lower <= 5 * allowed
