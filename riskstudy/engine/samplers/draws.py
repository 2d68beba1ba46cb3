"""Drawing a range of replicates: in windows, which are then cut into the batches that rules are called on."""

import threading
from collections.abc import Iterator
from functools import lru_cache

from riskstudy.core.errors import InputError
from riskstudy.core.types import Params
from riskstudy.engine.samplers.data_sets import DataSets, Slice
from riskstudy.engine.samplers.sobol import SobolStreams, variates_of
from riskstudy.engine.samplers.streams import Streams
from riskstudy.engine.scenario import Scenario
from riskstudy.models.base import Model
from riskstudy.models.noise import Noise


def streams_for(scenario: Scenario, truth: Params) -> Streams:
    """The scenario's random streams. `truth` is any of its true values."""
    if scenario.method != "sobol":
        return Streams(scenario.stream_key)

    def draw_everything(noise: Noise) -> object:
        draws = DataSets(scenario, truth, noise)
        return scenario.sphere and draws.radial, draws.statistic, draws.target, draws.observations

    if not (held := _held_for(scenario, threading.get_ident())):
        held.append(SobolStreams(scenario.stream_key, variates_of(draw_everything)))
    return held[0]


@lru_cache(maxsize=2)
def _held_for(scenario: Scenario, thread: int) -> list[Streams]:
    """Scrambling is slow, and so is skipping ahead, so each task goes on with the streams of the one before."""
    return []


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
    whole: DataSets, streams: Streams, low: int, calls: list[tuple[int, int]]
) -> Iterator[tuple[int, int, DataSets | str]]:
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
            part = DataSets(scenario, whole.truth, streams.window(first, last))
            yield from batches(part, streams, first, [(first, last)])
        return
    for first, last in calls:
        rows = slice(first - low, last - low)
        yield first, last, whole if last - first == size else Slice(whole, rows, streams.window(first, last))
