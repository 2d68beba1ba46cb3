"""Running a job over a range of replicates.

Sums are always formed in one order: blocks first, then neighbours in a binary tree. So however the work is cut
up, put off or resumed, the result has the same bytes.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from riskstudy.core.randomness import watching_globals
from riskstudy.engine.arithmetic import steady_arithmetic
from riskstudy.engine.draws import Draws, streams_for
from riskstudy.engine.job import Job
from riskstudy.engine.running_sums import Incidents, RunningSums
from riskstudy.engine.scores import Scores
from riskstudy.engine.scoring import score
from riskstudy.engine.streams import Streams
from riskstudy.engine.watch import show_cell
from riskstudy.engine.windows import batches, windows

T = TypeVar("T")


class Span(NamedTuple):
    """A node of the binary tree over replicates: `size` is a power of two that divides `start`."""

    start: int
    size: int


def simulate(job: Job, start: int, size: int, total: int) -> list[RunningSums] | list[Scores]:
    """Each cell's result on the `size` replicates from `start`, or those of them that are below `total`.

    `size` is a power of two that divides `start`, and at least the job's grain. Less than a block gives scores.
    """

    def attempt() -> list[RunningSums] | list[Scores]:
        streams = streams_for(job.scenario, job.truths[0])
        if size < job.block:
            return _block(job, streams, start, min(start + size, total), lambda scores: scores)
        return _tree(job, streams, start, size, total)

    def forget_decisions() -> None:
        for cell in job.cells:
            cell.bound_rule.tables.clear()

    with steady_arithmetic():
        return watching_globals(attempt, forget_decisions)


def _tree(job: Job, streams: Streams, start: int, size: int, total: int) -> list[RunningSums]:
    if size == job.block:
        return _block(job, streams, start, min(start + size, total), Scores.running_sums)
    middle = start + size // 2
    first = _tree(job, streams, start, size // 2, total)
    if middle >= total:
        return first
    return [a + b for a, b in zip(first, _tree(job, streams, middle, size // 2, total), strict=True)]


def _block(job: Job, streams: Streams, start: int, stop: int, finish: Callable[[Scores], T]) -> list[T]:
    """Score every cell on replicates within one block, finishing each while its values are still in the cache."""
    scenario, min_chunk = job.scenario, job.min_chunk
    layout: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    steps = {bound_rule: bound_rule.step(scenario) for bound_rule in {cell.bound_rule for cell in job.cells}}
    for position, (point, bound_rule) in enumerate(job.cells):
        layout[steps[bound_rule]][point].append(position)
    pieces: dict[int, list[Scores]] = defaultdict(list)
    finished: dict[int, T] = {}
    for step, points in layout.items():
        for low, high, calls in windows(start, stop, step, min_chunk, scenario.model):
            noise = streams.window(low, high)
            for point, positions in points.items():
                whole = Draws(scenario, job.truths[point], noise)
                for first, last, draws in batches(whole, streams, low, calls):
                    for position in positions:
                        bound_rule = job.cells[position].bound_rule
                        show_cell(job.cells[position])
                        pieces[position].append(
                            Scores(last - first, {}, {("data", draws): Incidents(last - first, first)})
                            if isinstance(draws, str)
                            else score(bound_rule, draws, first)
                        )
                        if last == stop:
                            finished[position] = finish(Scores.join(pieces.pop(position)))
    return [finished[position] for position in range(len(job.cells))]
