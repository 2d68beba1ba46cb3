"""Running a job over a range of replicates.

Sums are always formed in one order: blocks first, then neighbours in a binary tree. So however the work is cut
up, put off or resumed, the result has the same bytes.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from riskstudy.core.errors import InputError
from riskstudy.core.randomness import watching_globals
from riskstudy.engine.draws import Draws, Slice, streams_for
from riskstudy.engine.job import Job
from riskstudy.engine.scores import Scores
from riskstudy.engine.scoring import score
from riskstudy.engine.streams import Streams
from riskstudy.engine.tally import Incidents, Tally
from riskstudy.models.base import Model

T = TypeVar("T")


class Span(NamedTuple):
    """A node of the binary tree over replicates: `size` is a power of two that divides `start`."""

    start: int
    size: int


@lru_cache(maxsize=1)
def _libraries(modules: int) -> ThreadpoolController:
    """The threaded libraries, looked for again whenever the number of imported `modules` has changed."""
    # Freeing one large array teaches glibc to reuse memory for the many smaller ones, not return it each time.
    np.empty(2**21)
    return ThreadpoolController()


@contextmanager
def steady_arithmetic() -> Iterator[None]:
    """One BLAS thread, so that last digits do not depend on the number of workers; and no warnings about inf."""
    with _libraries(len(sys.modules)).limit(limits=1), np.errstate(all="ignore"):
        yield


def simulate(job: Job, start: int, size: int, total: int) -> list[Tally] | list[Scores]:
    """Each cell's result on the `size` replicates from `start`, or those of them that are below `total`.

    `size` is a power of two that divides `start`, and at least the job's grain. Less than a block gives scores.
    """

    def attempt() -> list[Tally] | list[Scores]:
        streams = streams_for(job.scenario, job.truths[0])
        if size < job.block:
            return _block(job, streams, start, min(start + size, total), lambda scores: scores)
        return _tree(job, streams, start, size, total)

    def forget_decisions() -> None:
        for cell in job.cells:
            cell.contender.tables.clear()

    with steady_arithmetic():
        return watching_globals(attempt, forget_decisions)


def _tree(job: Job, streams: Streams, start: int, size: int, total: int) -> list[Tally]:
    if size == job.block:
        return _block(job, streams, start, min(start + size, total), Scores.tally)
    middle = start + size // 2
    first = _tree(job, streams, start, size // 2, total)
    if middle >= total:
        return first
    return [a + b for a, b in zip(first, _tree(job, streams, middle, size // 2, total), strict=True)]


def _block(job: Job, streams: Streams, start: int, stop: int, finish: Callable[[Scores], T]) -> list[T]:
    """Score every cell on replicates within one block, finishing each while its values are still in the cache."""
    scenario, grain = job.scenario, job.grain
    layout: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    steps = {contender: contender.step(scenario) for contender in {cell.contender for cell in job.cells}}
    for position, (point, contender) in enumerate(job.cells):
        layout[steps[contender]][point].append(position)
    pieces: dict[int, list[Scores]] = defaultdict(list)
    finished: dict[int, T] = {}
    for step, points in layout.items():
        for low, high, calls in windows(start, stop, step, grain, scenario.model):
            noise = streams.window(low, high)
            for point, positions in points.items():
                whole = Draws(scenario, job.truths[point], noise)
                for first, last, draws in _drawn(whole, streams, low, calls):
                    for position in positions:
                        contender = job.cells[position].contender
                        pieces[position].append(
                            Scores(last - first, {}, {("data", draws): Incidents(last - first, first)})
                            if isinstance(draws, str)
                            else score(contender, draws, first)
                        )
                        if last == stop:
                            finished[position] = finish(Scores.join(pieces.pop(position)))
    return [finished[position] for position in range(len(job.cells))]


def _drawn(
    whole: Draws, streams: Streams, low: int, calls: list[tuple[int, int]]
) -> Iterator[tuple[int, int, Draws | str]]:
    """The data for each call, out of those drawn from replicate `low`; or the message of a generator that raised."""
    scenario, size = whole.scenario, whole.noise.size
    try:
        _ = scenario.model.wraps_function and whole.statistic
    except InputError as error:
        if size == 1 or not scenario.model.one_at_a_time:
            yield from ((first, last, " ".join(str(error).split())[:300]) for first, last in calls)
            return
        # Each data set has its own generator, so drawing a part again gives the same data.
        middle = low + size // 2
        for first, last in calls if len(calls) > 1 else [(low, middle), (middle, low + size)]:
            part = Draws(scenario, whole.truth, streams.window(first, last))
            yield from _drawn(part, streams, first, [(first, last)])
        return
    for first, last in calls:
        rows = slice(first - low, last - low)
        yield first, last, whole if last - first == size else Slice(whole, rows, streams.window(first, last))


def windows(
    start: int, stop: int, step: int, grain: int, model: Model
) -> Iterator[tuple[int, int, list[tuple[int, int]]]]:
    """The ranges to draw, each with the ranges within it to pass to the rules.

    A rule that takes less than a step at a time is given part of a whole step, as the draws may depend on its size.
    """
    for low in range(start - start % step, stop, step):
        first, last = max(low, start), min(low + step, stop)
        call = step if grain == 1 else grain
        calls = [(each, min(each + call, last)) for each in range(first, last, call)]
        whole = model.draws_by_window or (grain < step and not model.one_at_a_time)
        yield (low, low + step, calls) if whole else (first, last, calls)
