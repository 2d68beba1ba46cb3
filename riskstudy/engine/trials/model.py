"""Trying a user's generator or model class, to catch slips that make data sets repeat or depend on each other."""

import random
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from functools import wraps
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.functions import UserFunction
from riskstudy.core.randomness import globals_kept
from riskstudy.core.types import Array, Params
from riskstudy.engine.samplers.streams import Streams, piece_rows
from riskstudy.models.base import Model
from riskstudy.models.noise import Noise, RandomNoise
from riskstudy.models.parameter import params_at
from riskstudy.models.protocols import HasLikelihood
from riskstudy.priors.joint import Joint

_BATCHES, _ROWS = 16, 32
_TIED_TOGETHER = 100.0
"""For independent data sets, Kruskal and Wallis's statistic over 16 batches has mean 15 and all but never gets here."""


def try_model(model: Model, truths: Sequence[Params], streams: Streams) -> None:
    """Raise `InputError` unless its data sets are fresh, independent and repeatable, and any likelihood broadcasts."""
    function: UserFunction | None = vars(model)["function"] if model.wraps_function else None
    name = repr(function) if function else type(model).__name__
    source = 'a parameter "rng"' if function else "the generator or noise that it is given"
    # Data may be certain at one end of the parameter space, so one true value with fresh data is enough.
    for position in dict.fromkeys((len(truths) // 2, 0, len(truths) - 1)):
        truth = truths[position]
        first, again, other, drew, reseeds = (
            _of_function(model, function, streams, truth) if function else _of_class(model, truth)
        )
        if not agree(first, again, 1e-9, 0):
            raise InputError(
                f"{name} gives two data sets for the same random numbers, or changes one after returning it. "
                f"Draw from {source} alone, and make a new array or table in each call."
            )
        certain = (function is None or function.names("rng")) and not first.any()
        if drew or certain or not np.array_equal(first, other, equal_nan=True):
            break
    else:
        raise InputError(
            f"{name} would give the same data again and again: it seeds a generator itself, or draws from none. "
            f"Draw from {source} alone. For scikit-learn, pass random_state=rng.integers(2**32)."
        )
    if reseeds:
        raise InputError(
            f"{name} seeds a global generator, so whatever it then draws is the same in every data set. Draw from "
            f"{source} alone. For a part that is meant to be fixed, use np.random.default_rng(1)."
        )
    if not model.one_at_a_time:
        _check_independent(model, name, streams, truth)
    if isinstance(model, HasLikelihood) and not function:
        _check_likelihood_broadcasts(model, truth)


def try_under_prior(model: Model, prior: Joint, streams: Streams) -> None:
    """Raise `InputError` unless a model that draws whole batches gives each data set its own parameters."""
    name = repr(vars(model)["function"]) if model.wraps_function else type(model).__name__
    shapes = (f"{key} has the shape {('size', *each.shape)}" for key, each in model.parameters.items())
    contract = (
        f"Under a prior, it gets a row of parameters for each data set, so {', '.join(shapes).replace(chr(39), '')}. "
        "Write theta[:, None] to meet an axis of observations"
        + ", and give a vector's length as in shapes = { theta = 10 }"
        * model.wraps_function
    )
    # Two odd sizes, so that a confusion of axes cannot go unseen.
    few, more = streams.window(0, 7), streams.window(0, 11)
    params = prior.draw(more)

    def data_at(noise: Noise, rows: Array) -> Any:
        try:
            return model.draw_statistic(noise, params_at(params, rows))
        except InputError as error:
            raise InputError(f"{str(error).rstrip('. ')}. {contract}.") from error

    varied, rows = data_at(more, np.arange(11)), np.zeros(7, dtype=int)
    first, second, mixed = (data_at(few, each) for each in (rows, rows + 1, np.minimum(np.arange(7), 1)))
    if varied.shape[1:] != first.shape[1:]:
        raise InputError(f"{name} makes data sets whose shape depends on how many it draws. {contract}.")
    first, second, mixed = (numbers_of(batch[1:]) for batch in (first, second, mixed))
    if agree(first, mixed, 0, 0) and not agree(first, second, 0, 0):
        raise InputError(f"{name} uses the first row of the parameters for every data set. {contract}.")


def agree(first: Any, second: Any, relative: float = 1e-7, absolute: float = 1e-9) -> bool:
    """Whether two arrays have one shape, and the same values to within rounding."""
    return np.shape(first) == np.shape(second) and np.allclose(first, second, relative, absolute, equal_nan=True)


class _Repeated(NamedTuple):
    """The numbers in some data sets: from one seed, from that seed again, and from another."""

    first: Array
    again: Array
    other: Array
    drew: bool
    """Whether the model was seen to use the random numbers that it was given."""
    reseeds: bool
    """Whether it left a global generator in one state, whatever state that started in."""


def _of_class(model: Model, truth: Params) -> _Repeated:
    rngs = [np.random.default_rng(seed) for seed in (0, 0, 1)]
    with globals_kept():
        first, again, other = (numbers_of(model.sample(truth, 16, rng)) for rng in rngs)
    drew = rngs[0].random() != np.random.default_rng(0).random() and not model._draw_function.draws_globally
    return _Repeated(first, again, other, drew, reseeds=False)


def _of_function(model: Model, function: UserFunction, streams: Streams, truth: Params) -> _Repeated:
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
    # A generator that was seeded inside ends in the same state, whatever state it started in.
    return _Repeated(first, again, other, bool(left_at[-1] ^ left_at[-2]), bool(left_at[-1] & left_at[-2]))


def _states(rng: Any) -> set[tuple[int, str]]:
    _, words, *rest = np.random.get_state()  # noqa: NPY002
    given = rng.bit_generator.state if isinstance(rng, np.random.Generator) else None
    return set(enumerate(map(str, (given, (zlib.crc32(np.asarray(words).data), rest), hash(random.getstate())))))


def _check_independent(model: Model, name: str, streams: Streams, truth: Params) -> None:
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


def _check_likelihood_broadcasts(model: HasLikelihood, truth: Params) -> None:
    """Posteriors and searches ask for many values of the parameters at once, so each must meet its own data set."""
    # An odd count that differs from the data's width, so that a confusion of axes cannot go unseen.
    count = 7 if 7 not in (model.data_shape or ()) else 11
    statistic = model.draw_statistic(RandomNoise(count, np.random.default_rng(0)), truth)
    shares = np.linspace(0, 0.5, 2 * count).reshape(2, count)
    grid = {
        name: truth[name] + np.multiply.outer(shares, parameter.examples()[-1] - truth[name])
        for name, parameter in model.parameters.items()
    }
    problem = (
        f"{type(model).__name__}.log_likelihood should give one number for each data set, under parameters that may "
        "have leading axes, (..., data sets). Write np.expand_dims(theta, -1) to meet the data, and sum over axis=-1."
    )
    try:
        alone = [
            [model.log_likelihood(statistic[[row]], params_at(params_at(grid, k), row))[0] for row in range(count)]
            for k in range(2)
        ]
        holds = agree(model.log_likelihood(statistic, grid), alone)
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"{problem} It raised {type(error).__name__}: {error}") from error
    if not holds:
        raise InputError(problem)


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
