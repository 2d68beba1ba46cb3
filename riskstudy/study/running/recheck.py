"""Running users' code on a few data sets before the cache is trusted.

What it gives becomes part of each cell's name. So a change that no fingerprint can see, in a file that `depends` does
not list, say, still leads to another name.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from riskstudy.engine.job import BoundRule
from riskstudy.engine.sums.tree_reducer import Span
from riskstudy.study.cache.cells import Cache
from riskstudy.study.cache.names import Key, Replay
from riskstudy.study.running.jobs import jobs_of
from riskstudy.study.workers.pool import Pool
from riskstudy.study.workers.tasks import FIRST_FEW, ReplicateRange, Task, simulated

_REPLAY_SECONDS = 3.0
"""Past this for one estimator in one setting, only some of its cells are replayed, unless one of them has changed."""


def recheck(keys: Sequence[Key], pool: Pool, stored: Cache) -> None:
    """Settle the name of each cell that involves a user's code. This comes before any of its work is read or saved."""
    earlier = {key: stored.replay(key) for key in keys if stored.names.involves_code(key)}

    def replayed(keys: list[Key]) -> Iterator[tuple[Key, Replay]]:
        for task, done in pool.each(list(_tasks(keys))):
            for key, running_sums in zip(task.owner, done.results, strict=True):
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
        for job, own in jobs_of(key for key in keys if (key[1].tabulated) == on_counts).items():
            start = job.block * on_counts  # The first block of count data would try every possible count.
            replicates = ReplicateRange(Span(start, job.block), start + FIRST_FEW)
            yield Task(simulated, job.changed(keeping), replicates, owner=own)


def _affordable(keys: Sequence[Key]) -> set[Key]:
    """All of `keys`, or for a slow estimator some that are evenly spread."""
    by_rule: dict[BoundRule, list[Key]] = defaultdict(list)
    for key in keys:
        by_rule[key[1]].append(key)
    return {
        key
        for bound_rule, own in by_rule.items()
        for key in own[:: 1 + int(len(own) * FIRST_FEW * bound_rule.seconds / _REPLAY_SECONDS)]
    }
