"""Cutting a range of replicates into the windows that are drawn, and the batches that rules are called on."""

from collections.abc import Iterator

from riskstudy.core.errors import InputError
from riskstudy.engine.draws import Draws, Slice
from riskstudy.engine.streams import Streams
from riskstudy.models.base import Model


def windows(
    start: int, stop: int, step: int, min_chunk: int, model: Model
) -> Iterator[tuple[int, int, list[tuple[int, int]]]]:
    """The ranges to draw, each with the ranges within it to pass to the rules.

    A rule that takes less than a step at a time is given part of a whole step, as the draws may depend on its size.
    """
    for low in range(start - start % step, stop, step):
        first, last = max(low, start), min(low + step, stop)
        call = step if min_chunk == 1 else min_chunk
        calls = [(each, min(each + call, last)) for each in range(first, last, call)]
        whole = model.draws_by_window or (min_chunk < step and not model.one_at_a_time)
        yield (low, low + step, calls) if whole else (first, last, calls)


def batches(
    whole: Draws, streams: Streams, low: int, calls: list[tuple[int, int]]
) -> Iterator[tuple[int, int, Draws | str]]:
    """The data for each call, out of those drawn from replicate `low`; or the message of a generator that raised."""
    scenario, size = whole.scenario, whole.noise.size
    try:
        _ = scenario.model.opaque and whole.statistic
    except InputError as error:
        if size == 1 or not scenario.model.one_at_a_time:
            yield from ((first, last, " ".join(str(error).split())[:300]) for first, last in calls)
            return
        # Each data set has its own generator, so drawing a part again gives the same data.
        middle = low + size // 2
        for first, last in calls if len(calls) > 1 else [(low, middle), (middle, low + size)]:
            part = Draws(scenario, whole.truth, streams.window(first, last))
            yield from batches(part, streams, first, [(first, last)])
        return
    for first, last in calls:
        rows = slice(first - low, last - low)
        yield first, last, whole if last - first == size else Slice(whole, rows, streams.window(first, last))
