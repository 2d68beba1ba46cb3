"""Running users' code on the first few data sets of every cell, before anything else.

A cell that fails on them all is named at once. And what they give becomes part of the cell's name in the cache, so a
change that no recording can see, as in a file that compiled code opens, may still lead to another name.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from riskstudy.engine.decisions.incidents import Log, failures_in
from riskstudy.engine.job import BoundRule
from riskstudy.engine.sums.tree_reducer import Span
from riskstudy.study.cache.cells import Cache
from riskstudy.study.cache.names import Replay
from riskstudy.study.planning.plan import Key, Plan
from riskstudy.study.running.jobs import job_of, jobs_of
from riskstudy.study.running.pools import in_words
from riskstudy.study.workers.pool import Pool
from riskstudy.study.workers.tasks import FIRST_FEW, GIVEN_UP, ReplicateRange, Task, simulated

_REPLAY_SECONDS = 3.0
"""Past this for one estimator in one setting, only some of its cells are replayed, unless one of them has changed."""


class FailuresAtTheStart:
    """Names, once each, the estimators that fail on all the first data sets of a cell and have no `on_failure`."""

    def __init__(self, plan: Plan, say: Callable[[str], None]) -> None:
        self._plan, self._say, self._named = plan, say, set[str]()
        self._seen: set[BoundRule] = set()

    def __call__(self, key: Key, log: Log) -> None:
        rule = key.bound_rule
        if failures_in(log) >= FIRST_FEW and not (rule.fallback or rule.drop_failures or rule in self._seen):
            self._seen.add(rule)
            estimator, cell = in_words(self._plan, job_of([key]), 0)
            message = next(message for kind, message in log if kind != "warning").removesuffix(GIVEN_UP)
            if estimator not in self._named:
                self._named.add(estimator)
                self._say(
                    f"{estimator} failed on each of its first {FIRST_FEW} data sets{cell}: {message}. "
                    "The run goes on, but it will have no risk there."
                )


def try_first_few(keys: Sequence[Key], pool: Pool, warn: FailuresAtTheStart) -> None:
    """The same trial for a run with no cache, of the cells of users' estimators."""
    own = [key for key in keys if key.bound_rule.is_users]
    affordable = _affordable(own)
    for task, done in pool.each(list(_tasks([key for key in own if key in affordable]))):
        for key, running_sums in zip(task.owner, done.results, strict=True):
            warn(key, running_sums.log)


def recheck(keys: Sequence[Key], pool: Pool, stored: Cache, warn: FailuresAtTheStart | None) -> None:
    """Settle the name of each cell that involves a user's code. This comes before any of its work is read or saved."""
    earlier = {key: stored.replay(key) for key in keys if stored.names.readers(key)}

    def replayed(keys: list[Key]) -> Iterator[tuple[Key, Replay]]:
        for task, done in pool.each(list(_tasks(keys))):
            for key, running_sums in zip(task.owner, done.results, strict=True):
                if warn:
                    warn(key, running_sums.log)
                if (replay := stored.names.replay_of(key, running_sums)) != earlier[key]:
                    stored.keep_replay(key, replay)
                yield key, replay
            stored.spent(done.seconds, pool.size)

    sample = _affordable([key for key, replay in earlier.items() if replay is not None])
    now = dict(replayed([key for key, replay in earlier.items() if replay is None or key in sample]))
    if any(now[key] != earlier[key] for key in sample):
        now |= dict(replayed([key for key in earlier if key not in now]))
    for key, replay in (earlier | now).items():
        stored.names.extend(key, replay or {})


def _tasks(keys: Sequence[Key]) -> Iterator[Task]:
    keeping = cache(lambda scenario: replace(scenario, keep=True, probes=False, method="monte_carlo"))
    for on_counts in (False, True):
        for job, own in jobs_of(key for key in keys if key.bound_rule.tabulated == on_counts).items():
            start = job.block * on_counts  # The first block of count data would try every possible count.
            replicates = ReplicateRange(Span(start, job.block), start + FIRST_FEW)
            yield Task(simulated, job.changed(keeping), replicates, owner=own)


def _affordable(keys: Sequence[Key]) -> set[Key]:
    """All of `keys`, or for a slow estimator some that are evenly spread, from the last."""
    by_rule: dict[BoundRule, list[Key]] = defaultdict(list)
    for key in keys:
        by_rule[key.bound_rule].append(key)
    return {
        key
        for bound_rule, own in by_rule.items()
        for key in own[:: -1 - int(len(own) * FIRST_FEW * bound_rule.seconds / _REPLAY_SECONDS)]
    }
