"""Running jobs, in this process or through joblib, in tasks of about half a second."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from riskstudy.engine.job import Job
from riskstudy.engine.ledger import Ledger
from riskstudy.engine.simulate import Span, timed_task
from riskstudy.engine.tally import Tally

_TASK_SECONDS = 0.5
_PILOT_SECONDS = 0.15
_WORTH_A_POOL = 3.0
"""Starting workers takes about a second, so by default they start only with this many seconds of work left."""


class Work:
    """A job to be run up to `total` replications, cut into tasks by how fast it has proved to be."""

    def __init__(self, job: Job, total: int, earlier: list[Tally] | None = None) -> None:
        self.job, self.total, self.ledger = job, total, Ledger(job.block, total)
        self.next = 0
        """The first replicate that has not been handed out."""
        self.rate: float | None = None
        """Seconds a replicate, in the latest task."""
        if earlier and earlier[0].count >= job.block:
            self.next = earlier[0].count
            self.ledger.add(Span(0, self.next), earlier)

    @property
    def left(self) -> int:
        return max(self.total - self.next, 0)

    def take(self) -> Span:
        job, start = self.job, self.next
        size, block = job.grain, job.block
        rate = self.rate or (sum(cell.contender.seconds for cell in job.cells) if size == 1 else None)
        while rate and start % (2 * size) == 0 and 2 * size * rate <= _TASK_SECONDS:
            if size >= self.left or (size >= block and 2 * size > self.left):
                break
            size *= 2
        self.next += size
        return Span(start, size)


def run_all(
    works: Sequence[Work], workers: int | None, advance: Callable[[float], None]
) -> Iterator[tuple[Work, list[Tally]]]:
    """Each work with its cells' tallies, as it finishes. `advance` is told the cell-replicates done."""
    for position, span, results, seconds in _results(works, workers):
        work = works[position]
        count = min(span.size, work.total - span.start)
        work.rate = seconds / count
        work.ledger.add(span, results)
        advance(count * len(work.job.cells))
        if (tallies := work.ledger.finished()) is not None:
            yield work, tallies


def _results(works: Sequence[Work], workers: int | None) -> Iterator[Any]:
    def tasks() -> Iterator[tuple[int, Job, Span, int]]:
        for position, work in enumerate(works):
            while work.left:
                yield position, work.job, work.take(), work.total

    pending = tasks()
    if workers in (None, 1):
        started = time.perf_counter()
        next_look, done = _PILOT_SECONDS, 0
        for task in pending:
            yield timed_task(*task)
            done += min(task[2].size, task[3]) * len(task[1].cells)
            elapsed = time.perf_counter() - started
            if workers is None and elapsed > next_look:
                next_look = 1.2 * elapsed
                if _seconds_left(works, elapsed / done) > _WORTH_A_POOL:
                    break
        else:
            return
    import joblib

    pool = joblib.Parallel(workers or -1, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    yield from pool(joblib.delayed(timed_task)(*task) for task in pending)


def _seconds_left(works: Sequence[Work], usual: float) -> float:
    """A forecast, with `usual` seconds a cell and replicate for the jobs that have not started."""
    return sum(work.left * (work.rate or usual * len(work.job.cells)) for work in works)
