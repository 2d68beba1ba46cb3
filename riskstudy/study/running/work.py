"""Cutting jobs into tasks of about half a second, by how fast each has proved to be."""

import math
from collections.abc import Iterator, Sequence

from riskstudy.engine.sums.tree_reducer import Span, count_in
from riskstudy.study.cache.partial import PartialResults
from riskstudy.study.workers.pool import Pool
from riskstudy.study.workers.tasks import Done, ReplicateRange, Task, simulated

_TASK_SECONDS = 0.5
_LONGEST_TASK_SECONDS = 8.0


class Work:
    """The replicates that `results` still lack."""

    def __init__(self, results: PartialResults) -> None:
        self.results, job = results, results.job
        self.left = results.total - sum(count_in(span, results.total) for span in results.saved)
        """How many replicates have yet to be handed out."""
        self.seconds, self.timed = 0.0, 0
        """The time of its typical tasks, and their replicates."""
        self._job = results.job_to_run()
        self._next, self._known_ahead = 0, sorted(results.saved, reverse=True)
        self._trial_rate = sum(cell.bound_rule.seconds for cell in job.cells) if job.min_chunk == 1 else 0.0
        self._overhead = math.inf
        """The least that a task has cost beyond its estimators' calls."""
        self._warm = all(not cell.bound_rule.tabulated for cell in job.cells)
        """On count data the first task makes decisions that the rest look up, so its time says little."""

    @property
    def rate(self) -> float:
        """Seconds a replicate, or 0 if that is not yet known."""
        return self.seconds / self.timed if self.timed else self._trial_rate

    def next_task(self) -> Task:
        while self._known_ahead and self._known_ahead[-1].start == self._next:
            self._next += self._known_ahead.pop().size
        span, total = Span(self._next, self._next_size()), self.results.total
        self._next += span.size
        self.left -= count_in(span, total)
        return Task(simulated, self._job, ReplicateRange(span, total, dict(self.results.given_up)), owner=self)

    def _next_size(self) -> int:
        """The largest span of the tree that starts at the next replicate, meets none that is known, and is quick."""
        start, size, block, rate = self._next, self._job.min_chunk, self._job.block, self.rate
        to_end = self.results.total - start
        room = self._known_ahead[-1].start - start if self._known_ahead else math.inf
        # Where a task costs much however short it is, a short one would look slow and never be lengthened.
        allowed = max(_TASK_SECONDS, min(4 * self._overhead, _LONGEST_TASK_SECONDS) if self.timed and size == 1 else 0)
        while rate and start % (2 * size) == 0 and 2 * size * rate <= allowed and 2 * size <= room:
            if size >= to_end or (size >= block and 2 * size > to_end):
                break
            size *= 2
        # If it is all one task, that may as well hand back sums.
        return max(size, block) if size > self.results.total else size

    def add(self, span: Span, done: Done) -> None:
        count = count_in(span, self.results.total)
        if done.typical and (self._warm or count == self.results.total):
            self.seconds, self.timed = self.seconds + done.seconds, self.timed + count
            self._overhead = min(self._overhead, done.seconds - count * self._trial_rate)
        self._warm = True
        self.results.add(span, done.results)


def run_all(works: Sequence[Work], pool: Pool) -> Iterator[tuple[PartialResults, int, float]]:
    """As each task ends: the results that it was added to, and its replicates and seconds."""

    def tasks() -> Iterator[Task]:
        for work in works:
            while work.left:
                yield work.next_task()

    def seconds_left() -> float:
        """Jobs that have not started are taken to be as fast, cell for cell, as those that have."""
        timed = sum(work.timed * len(work.results.keys) for work in works)
        usual = sum(work.seconds for work in works) / max(timed, 1)
        return sum(work.left * (work.rate or usual * len(work.results.keys)) for work in works)

    for task, done in pool.map(tasks(), seconds_left):
        work, (span, total, _) = task.owner, task.part
        work.add(span, done)
        yield work.results, count_in(span, total), done.seconds
