"""Trying a user's generator, to catch the slips that would make data sets repeat, depend on each other, or be lost."""

import random
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from functools import wraps
from types import SimpleNamespace
from typing import Any

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.functions import UserFunction
from riskstudy.core.types import Array, Params
from riskstudy.engine.arithmetic import steady_arithmetic
from riskstudy.engine.draws import Draws
from riskstudy.engine.job import Scenario
from riskstudy.engine.streams import Streams, piece_rows
from riskstudy.models.base import Model
from riskstudy.models.parameter import params_at

_BATCHES, _ROWS = 16, 32
_TIED_TOGETHER = 100.0
"""For independent data sets, Kruskal and Wallis's statistic over 16 batches has mean 15 and all but never gets here."""


def try_generator(scenario: Scenario, truths: Sequence[Params]) -> None:
    """Raise `InputError` unless the generator's data sets are fresh, independent and repeatable."""
    model, streams = scenario.model, Streams(f"trial {scenario.stream_key}")
    function: UserFunction = vars(model)["function"]
    with steady_arithmetic():
        if scenario.prior:
            drawn = Draws(scenario, {}, streams.window(0, 1)).params
            truths = [params_at(drawn, 0)]
        # Data may be certain at one end of the parameter space, so one true value with fresh data is enough.
        for position in dict.fromkeys((len(truths) // 2, 0, len(truths) - 1)):
            if _is_fresh(model, function, streams, truths[position]):
                if not model.one_at_a_time:
                    check_independent(model, repr(function), streams, truths[position])
                return
    raise InputError(
        f"{function!r} would give the same data again and again: it seeds a generator itself, or draws from none. "
        'Give it a parameter "rng" and draw from that alone. For scikit-learn, pass random_state=rng.integers(2**32).'
    )


def _is_fresh(model: Model, function: UserFunction, streams: Streams, truth: Params) -> bool:
    """Whether its data can depend on the random numbers that it is given."""
    left_at: list[set[tuple[int, str]]] = []

    @wraps(function.call)
    def watched(**keywords: Any) -> Any:
        before = _states(keywords.get("rng"))
        data = function.call(**keywords)
        left_at.append(_states(keywords.get("rng")) - before)
        return data

    spy = Model.parse({"use": model, "function": UserFunction(watched, repr(function))})
    size = 1 if model.one_at_a_time else 3
    first = numbers_of(spy.draw_statistic(streams.window(0, max(size, 2)), truth)[:size])
    other = numbers_of(spy.draw_statistic(streams.window(4, 4 + size), truth))
    again = numbers_of(spy.draw_statistic(streams.window(0, size), truth))
    if first.shape != again.shape or not np.allclose(first, again, rtol=1e-9, atol=0, equal_nan=True):
        raise InputError(
            f"{function!r} gives two data sets for the same random numbers, or changes one after returning it. "
            'Draw from the parameter "rng" alone, and make a new array or table in each call.'
        )
    # A generator that was seeded inside ends in the same state, whatever state it started in.
    drew = bool(left_at[-1] ^ left_at[-2])
    certain = function.names("rng") and not first.any()
    return drew or certain or not np.array_equal(first, other, equal_nan=True)


def _states(rng: Any) -> set[tuple[int, str]]:
    _, words, *rest = np.random.get_state()  # noqa: NPY002
    given = rng.bit_generator.state if isinstance(rng, np.random.Generator) else None
    return set(enumerate(map(str, (given, (zlib.crc32(np.asarray(words).data), rest), hash(random.getstate())))))


def check_independent(model: Model, name: str, streams: Streams, truth: Params) -> None:
    """One draw for a whole batch would tie its data sets together, and make every error bar too short."""
    rows = min(_ROWS, piece_rows(model.n_values))
    batches = (
        model.draw_statistic(streams.window(start * rows, (start + 1) * rows), truth) for start in range(_BATCHES)
    )
    features = np.concatenate([features_of(batch) for batch in batches])
    for feature in features.T:
        ordered = np.sort(feature)
        ranks = (np.searchsorted(ordered, feature) + np.searchsorted(ordered, feature, "right")).reshape(_BATCHES, rows)
        if (ranks.size - 1) * ranks.mean(axis=1).var() > _TIED_TOGETHER * ranks.var():
            raise InputError(
                f"{name} shares random numbers between the data sets of a batch. "
                "Draw some for each, as in rng.normal(size=(size, 1)), or draw one data set at a time."
            )


def features_of(batch: Array) -> Array:
    """The first and last number of each data set, its mean and its spread."""
    if batch.dtype == object:
        return np.concatenate([features_of(numbers_of(data)[None]) for data in batch])
    numbers = np.abs(batch).reshape(len(batch), -1) if batch.dtype.kind == "c" else batch.reshape(len(batch), -1)
    if not numbers.size or numbers.dtype.kind not in "biuf":
        return np.zeros((len(batch), 4))
    # Rounded, since the last digits of a sum of the same numbers can depend on where they lie in memory.
    return np.column_stack([numbers[:, 0], numbers[:, -1], numbers.mean(axis=1), numbers.std(axis=1)]).astype("f4")


def numbers_of(data: Any) -> Array:
    """All the numbers in a data set, with text as its checksum. Objects of other kinds are passed over."""
    if isinstance(data, str):
        return np.array([zlib.crc32(data.encode(errors="replace"))], dtype=float)
    if is_dataclass(data) or isinstance(data, SimpleNamespace):
        data = getattr(data, "__dict__", {})
    if isinstance(data, Mapping):
        data = list(data.values())
    if hasattr(data, "__array__") or isinstance(data, int | float):
        array = np.asarray(data)
        if array.dtype.kind in "biufc":
            return array.real.ravel().astype(float)
        data = array.ravel().tolist()
    return np.concatenate([np.empty(0), *map(numbers_of, data)]) if isinstance(data, list | tuple) else np.empty(0)
