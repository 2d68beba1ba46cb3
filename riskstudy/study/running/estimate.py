"""The risks of all a plan's cells: for a fixed number of replications, or until they are precise enough."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from riskstudy.analysis.measures import measured
from riskstudy.analysis.performance import Performance
from riskstudy.engine.bands import risks
from riskstudy.engine.formulas import with_formulas
from riskstudy.engine.job import BoundRule, Job
from riskstudy.engine.risk import Risk
from riskstudy.engine.running_sums import RunningSums
from riskstudy.engine.simulate import Span
from riskstudy.engine.tree_reducer import widest
from riskstudy.study.cache.cells import Cache
from riskstudy.study.config import Config
from riskstudy.study.planning.plan import Plan
from riskstudy.study.running.jobs import Key, job_of, jobs_for
from riskstudy.study.running.progress import Progress
from riskstudy.study.running.runner import Known, Work, run_all
from riskstudy.study.running.tabulate import tabulate
from riskstudy.study.workers.actions import integrated
from riskstudy.study.workers.pool import Pool, Task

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


def estimate(
    plan: Plan, progress: Progress, workers: int | None = None, scheduler: Any = None, cache_file: Path | None = None
) -> dict[Key, Outcome]:
    config, jobs = plan.config, jobs_for(plan.entries + plan.unlisted)
    keys = [key for own in jobs.values() for key in own]
    with ExitStack() as stack:
        if scheduler is None:
            pool = stack.enter_context(Pool(plan.name, workers, plan.isolated, jobs))
        else:
            from riskstudy.study.workers.cluster import Cluster

            pool = stack.enter_context(Cluster(scheduler, plan.sources, plan.depends.all, progress.say))
        cache = stack.enter_context(Cache(cache_file, plan.depends.files(config.depends), pool)) if cache_file else None
        tabulate(keys, pool, cache)
        if cache:
            cache.identify(keys)
        if config.method == "exact":
            return _integrated(jobs, pool, cache, progress)
        return _Simulation(config, pool, cache, progress).run(jobs)


def _integrated(jobs: dict[Job, list[Key]], pool: Pool, cache: Cache | None, progress: Progress) -> dict[Key, Outcome]:
    keys = [key for own in jobs.values() for key in own]
    known = {key: found for key in keys if cache and (found := cache.exact(key))}
    # One estimator's cells share their decisions, and those of different estimators share nothing.
    groups: dict[tuple[Job, BoundRule], list[Key]] = defaultdict(list)
    for job, own in jobs.items():
        for key in own:
            if key not in known:
                groups[job, key[1]].append(key)
    chunks = list(groups.values())
    progress.expect(len(keys))
    progress.skip(len(known))
    for done in pool.each([Task(ticket, integrated, job_of(chunk)) for ticket, chunk in enumerate(chunks)]):
        chunk = chunks[done.ticket]
        known |= zip(chunk, done.results, strict=True)
        if cache:
            cache.keep_exact(chunk, done.results, done.timing.seconds)
        progress.advance(len(chunk))
    outcomes: dict[Key, Outcome] = {}
    for job, own in jobs.items():
        outcomes |= zip(own, _outcomes(job, *zip(*(known[key] for key in own), strict=True)), strict=True)
    return outcomes


class _Simulation:
    def __init__(self, config: Config, pool: Pool, cache: Cache | None, progress: Progress) -> None:
        self._pool, self._cache, self._progress, self._precision = pool, cache, progress, config.precision or 0
        self._most = config.most_replications
        self._outcomes: dict[Key, Outcome] = {}
        self._unsettled: dict[Key, RunningSums] = {}

    def run(self, jobs: dict[Job, list[Key]]) -> dict[Key, Outcome]:
        total = min(_FIRST_LOOK, self._most) if self._precision else self._most
        while jobs:
            self._progress.expect(total * sum(map(len, jobs.values())))
            for wave in self._waves(jobs, total):
                for work, count, seconds in run_all(wave, self._pool):
                    self._progress.advance(count * len(work.keys))
                    self._take_stock(work, seconds)
            rests = ([key for key in keys if key in self._unsettled] for keys in jobs.values())
            jobs, total = {job_of(rest): rest for rest in rests if rest}, min(2 * total, self._most)
        return self._outcomes

    def _waves(self, jobs: dict[Job, list[Key]], total: int) -> Iterator[list[Work]]:
        """The work to be done, in as few lots as will let what is known of it stay in memory."""
        wave: list[Work] = []
        held = 0
        for job, keys in jobs.items():
            before = self._cache.bytes_read if self._cache else 0
            works = self._works(job, keys, total)
            for work in works:
                self._progress.skip((total - work.left) * len(work.keys))
                if work.left:
                    wave.append(work)
                else:
                    self._take_stock(work, 0)
            if self._cache and any(work.left for work in works):
                held += self._cache.bytes_read - before
            if held > _MOST_HELD_BYTES:
                yield wave
                wave, held = [], 0
        yield wave

    def _works(self, job: Job, keys: list[Key], total: int) -> list[Work]:
        """The job's cells, grouped by which of their replicates are known from the cache or from the last look."""
        if not self._cache and not self._unsettled:
            return [Work(job, keys, total, [Known({}, {})] * len(keys))]
        groups: dict[Hashable, dict[Key, Known]] = defaultdict(dict)
        block = job.block
        for key in keys:
            spans, scored = self._cache.known(key, total) if self._cache else ({}, {})
            if (earlier := self._unsettled.pop(key, None)) and earlier.count >= block:
                spans[Span(0, earlier.count)] = earlier
            chosen = widest(spans)
            groups[chosen, *scored][key] = Known({span: spans[span] for span in chosen}, scored)
        return [Work(job_of(list(own)), list(own), total, list(own.values())) for own in groups.values()]

    def _take_stock(self, work: Work, seconds: float) -> None:
        if self._cache:
            self._cache.note(work, seconds)
        if work.reducer.complete:
            all_running_sums = work.hand_over()
            _record(self._outcomes, work.job, work.keys, all_running_sums)
            if work.total < self._most:
                for key, running_sums in zip(work.keys, all_running_sums, strict=True):
                    if not all(_precise(risk, self._precision) for risk in self._outcomes[key].risks):
                        self._unsettled[key] = running_sums


def _record(outcomes: dict[Key, Outcome], job: Job, keys: list[Key], all_running_sums: list[RunningSums]) -> None:
    for key, outcome in zip(
        keys, _outcomes(job, with_formulas(job, risks(job, all_running_sums)), all_running_sums), strict=True
    ):
        if key in outcomes:
            for risk, earlier in zip(outcome.risks, outcomes[key].risks, strict=True):
                risk.checkpoints = risk.checkpoints and earlier.checkpoints | risk.checkpoints
        outcomes[key] = outcome


def _outcomes(job: Job, all_risks: Sequence[list[Risk]], all_running_sums: Sequence[RunningSums]) -> list[Outcome]:
    """The sums are let go here, as those of a large study would not fit in memory."""
    lean = (
        RunningSums(running_sums.count, {}, running_sums.log, kept=running_sums.kept)
        for running_sums in all_running_sums
    )
    return list(map(Outcome, all_risks, lean, measured(job, all_risks, all_running_sums)))


def _precise(risk: Risk, precision: float) -> bool:
    """Whether more replications are pointless, or the error is small. The band must agree, as errors can mislead."""
    if risk.status in ("failed", "skipped") or risk.estimate == float("inf"):
        return True
    allowed = precision * abs(risk.estimate)
    return risk.mcse <= allowed and risk.upper - risk.lower <= 5 * allowed
