"""A slow function's decisions on count data, made ahead of its cells: on every core, once, and saved as they come."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from riskstudy.core.types import PARTS
from riskstudy.engine.arithmetic import steady_arithmetic
from riskstudy.engine.decisions.batch import Decisions
from riskstudy.engine.job import BoundRule
from riskstudy.engine.reductions.counts import MOST_REMEMBERED, run_length
from riskstudy.engine.samplers.data_sets import DataSets
from riskstudy.engine.samplers.streams import Streams
from riskstudy.models.protocols import HasCountStatistic
from riskstudy.study.cache.cells import Cache
from riskstudy.study.cache.names import summary
from riskstudy.study.planning.plan import Key
from riskstudy.study.running.jobs import job_of
from riskstudy.study.workers.pool import Pool
from riskstudy.study.workers.tasks import Task, decided

_SLOW_CALL = 0.002
"""The seconds a count from which a run of counts is worth a task."""


def tabulate(keys: Iterable[Key], pool: Pool, cache: Cache | None) -> None:
    """Fill the tables of users' slow rules, and empty those of the rest, since what they read may have changed."""
    slow: dict[BoundRule, list[Key]] = defaultdict(list)
    for key in keys:
        if (bound_rule := key.bound_rule).tabulated and bound_rule.rule.function:
            bound_rule.tables.clear()
            if bound_rule.seconds > _SLOW_CALL:
                slow[bound_rule].append(key)
    wanted = {own[0]: starts for own in slow.values() if len(starts := _starts(own)) <= MOST_REMEMBERED}
    if cache:
        _recall(wanted, pool, cache)
    runs = [(key, start) for key, starts in wanted.items() for start in starts if start not in key.bound_rule.tables]
    for key, start, decisions, seconds in _decisions(runs, pool):
        key.bound_rule.tables[start] = decisions
        if cache:
            cache.keep_decisions(key, start, decisions)
            cache.spent(seconds, pool.size)


@steady_arithmetic()
def _starts(keys: Sequence[Key]) -> list[int]:
    """The first count of each run that one rule's cells are sure, or nearly sure, to ask for."""
    length, starts = run_length(keys[0].bound_rule.rule), set[int]()
    for design_point, _ in keys:
        scenario = design_point.scenario
        if scenario.prior:
            counts = DataSets(scenario, {}, Streams(scenario.stream_key).window(0, 1024)).statistic
        else:
            counts = HasCountStatistic.of(scenario.model).outcomes(design_point.truth)[0]
        starts.update((counts - counts % length).tolist())
    return sorted(starts)


def _recall(wanted: dict[Key, list[int]], pool: Pool, cache: Cache) -> None:
    """Take each rule's stored decisions, if one run of them comes out as it did before."""
    stored = {key: cache.decisions(key) for key in wanted}
    usable = {key: [start for start in starts if start in stored[key]] for key, starts in wanted.items()}
    middles = [(key, starts[len(starts) // 2]) for key, starts in usable.items() if starts]
    for key, start, decisions, _ in _decisions(middles, pool):
        if _digest(decisions) == _digest(stored[key][start]):
            key.bound_rule.tables |= {start: stored[key][start] for start in usable[key]}
    for key in wanted:
        if stored[key] and not key.bound_rule.tables:
            cache.forget_decisions(key)


def _digest(decisions: Decisions) -> str:
    return summary([decisions.failed, *(decisions.parts[name] for name in PARTS if name in decisions.parts)])


def _decisions(runs: list[tuple[Key, int]], pool: Pool) -> Iterator[tuple[Key, int, Decisions, float]]:
    jobs = {key: job_of([key._replace(bound_rule=replace(key.bound_rule, tables={}))]) for key, _ in runs}
    for task, done in pool.each([Task(decided, jobs[key], start, owner=key) for key, start in runs]):
        if decisions := done.results[0]:
            yield task.owner, task.part, decisions, done.seconds
