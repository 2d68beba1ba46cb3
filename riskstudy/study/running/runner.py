"""Running jobs in tasks of about half a second, and putting their results together."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from riskstudy.engine.job import Job
from riskstudy.engine.running_sums import RunningSums
from riskstudy.engine.simulate import Span
from riskstudy.engine.tree_reducer import TreeReducer, count_in
from riskstudy.study.cache.losses import gathered, without_losses
from riskstudy.study.running.jobs import Key
from riskstudy.study.workers.actions import Reason, ReplicateRange, not_run, simulated, why_given_up
from riskstudy.study.workers.pool import Pool, Task
from riskstudy.study.workers.wire import Timing

_TASK_SECONDS = 0.5
_LONGEST_TASK_SECONDS = 8.0


class Known(NamedTuple):
    """What need not be run of one cell."""

    spans: dict[Span, Any]
    """Its results on spans that do not overlap, with all the losses that are not in `scored`."""
    scored: dict[int, RunningSums]
    """By position, the losses that are known on every replicate, each in a tally."""


class Work:
    """A job to be run up to `total` replications, cut into tasks by how fast it has proved to be.

    `known` is for each cell. All have the same spans, and the same losses scored.
    """

    def __init__(self, job: Job, keys: list[Key], total: int, known: Sequence[Known]) -> None:
        self.job, self.keys, self.total = job, keys, total
        self.scored = [each.scored for each in known]
        self._to_run, spans = without_losses(job, known[0].scored), known[0].spans
        self.reducer, self._min_chunk = TreeReducer(job.block, total), job.min_chunk
        self.left = total - sum(count_in(span, total) for span in spans)
        """How many replicates have yet to be handed out."""
        self.saved = set(spans)
        """The spans that a cache already has."""
        self.seconds, self.timed = 0.0, 0
        self._overhead = float("inf")
        """The least that a task has cost beyond its estimators' calls."""
        self._added, self._tabulates = False, any(cell.bound_rule.route == "table" for cell in job.cells)
        """On count data the first task makes decisions that the rest look up, so its time says little."""
        self._next, self._ahead = 0, sorted(spans, reverse=True)
        self._given_up: dict[int, Reason] = {}
        self._trial_rate = sum(cell.bound_rule.seconds for cell in job.cells) if self._min_chunk == 1 else 0.0
        for span in spans:
            self._file(span, [each.spans[span] for each in known])

    @property
    def rate(self) -> float:
        """Seconds a replicate, or 0 if that is not yet known."""
        return self.seconds / self.timed if self.timed else self._trial_rate

    def take(self, ticket: int) -> Task:
        while self._ahead and self._ahead[-1].start == self._next:
            self._next += self._ahead.pop().size
        start, size, rate = self._next, self._min_chunk, self.rate
        to_end, room = self.total - start, self._ahead[-1].start - start if self._ahead else float("inf")
        # Where a task costs much however short it is, a short one would look slow and never be lengthened.
        allowed = max(_TASK_SECONDS, min(4 * self._overhead, _LONGEST_TASK_SECONDS) if self.timed and size == 1 else 0)
        while rate and start % (2 * size) == 0 and 2 * size * rate <= allowed and 2 * size <= room:
            if size >= to_end or (size >= self.reducer.block and 2 * size > to_end):
                break
            size *= 2
        if size > self.total:  # All in one task, which may as well hand back sums.
            size = max(size, self.reducer.block)
        self._next += size
        self.left -= min(size, to_end)
        return Task(
            ticket, simulated, self._to_run, ReplicateRange(Span(start, size), self.total, dict(self._given_up))
        )

    def add(self, span: Span, results: list[Any], timing: Timing) -> None:
        count, seconds = count_in(span, self.total), timing.seconds
        if timing.typical and (self._added or not self._tabulates or count == self.total):
            self.seconds, self.timed = self.seconds + seconds, self.timed + count
            self._overhead = min(self._overhead, seconds - count * self._trial_rate)
        self._added = True
        self._file(span, results)

    def _file(self, span: Span, results: list[Any]) -> None:
        for position, result in enumerate(results):
            if result.log and (reason := why_given_up(result.log)):
                self._given_up[position] = reason
        self.reducer.add(span, results)

    def hand_over(self) -> list[RunningSums]:
        """Each cell's tally, once the ledger is complete. One that was given up shows no sign of when that was."""
        all_running_sums = self.reducer.finished()
        self.reducer.held.clear()
        for cell, scored in enumerate(self.scored):
            if cell in self._given_up:
                all_running_sums[cell] = not_run(self.total, self._given_up[cell])
            elif scored:
                positions = range(len(self.job.scenario.losses))
                others = [(scored.get(at, all_running_sums[cell]), {at: at}) for at in positions]
                all_running_sums[cell] = gathered([(all_running_sums[cell], {}), *others])
                scored.clear()
        return all_running_sums


def run_all(works: Sequence[Work], pool: Pool) -> Iterator[tuple[Work, int, float]]:
    """Each time that a task's results have been added to a work: that work, and the task's replicates and seconds."""

    def tasks() -> Iterator[Task]:
        for ticket, work in enumerate(works):
            while work.left:
                yield work.take(ticket)

    def seconds_left() -> float:
        """Jobs that have not started are taken to be as fast, cell for cell, as those that have."""
        usual = sum(work.seconds for work in works) / max(sum(work.timed * len(work.keys) for work in works), 1)
        return sum(work.left * (work.rate or usual * len(work.keys)) for work in works)

    for ticket, replicate_range, results, timing in pool.map(tasks(), seconds_left):
        assert replicate_range
        works[ticket].add(replicate_range.span, results, timing)
        yield works[ticket], count_in(replicate_range.span, replicate_range.total), timing.seconds
