"""Paths through the parameter space, between a grid's true values, beyond them, and in other directions."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.models.base import Model
from riskstudy.models.parameter import Parameter

Region: TypeAlias = Literal["between", "beyond", "direction"]

_MOST_STOPS = 97
_CHORDS = 8
_MOST_AXES = 8
_OUTWARD = np.concatenate([np.arange(-5, 2, 0.5), np.arange(2, 9)])
"""Powers of two."""
_DIGITS = 8


class Path(NamedTuple):
    region: Region
    move: Callable[[float], Params]
    """The parameters at each position."""
    stops: Array
    """The positions to try first, in order."""

    def at(self, position: float) -> Params:
        """Rounded, so that the point that is tested is the one that is reported."""
        return {name: _rounded(value) for name, value in self.move(position).items()}


def _rounded(value: Any) -> Any:
    if not _is_number(value):
        return value
    distinct, which = np.unique(np.asarray(value, dtype=float), return_inverse=True)
    rounded = np.array([float(f"{each:.{_DIGITS}g}") for each in distinct])[which]
    return rounded if np.ndim(value) else float(rounded.item())


def _is_number(value: object) -> bool:
    return isinstance(value, float) or (isinstance(value, np.ndarray) and value.dtype == float)


def describe_truth(truth: Params) -> str:
    """As `[truth]` would give it, but with long runs of one value counted."""

    def text(value: object) -> str:
        if not (isinstance(value, np.ndarray) and value.ndim == 1):
            return f"{value:.8g}" if isinstance(value, float) else repr(value)
        runs = [(f"{each:.8g}", len(list(run))) for each, run in groupby(value.tolist())]
        words = [", ".join([word] * count) if count < 5 else f"{word} × {count}" for word, count in runs]
        return f"[{', '.join(words)}]"

    return ", ".join(f"{name} = {text(value)}" for name, value in truth.items())


def paths(model: Model, truths: Sequence[Params], turn: bool) -> Iterator[Path]:
    """Paths that move θ and any other parameter that varies among `truths`. With `turn`, a vector θ is turned too."""
    free = [
        name
        for name in model.parameters
        if all(_is_number(truth[name]) and np.shape(truth[name]) == np.shape(truths[0][name]) for truth in truths)
        and (name == "theta" or np.ptp([truth[name] for truth in truths], axis=0).any())
    ]
    rng = np.random.default_rng(0)
    last = len(truths) - 1
    yield Path("between", partial(_along, truths, free), np.linspace(0, last, min(4 * last + 1, _MOST_STOPS))[1:-1])
    # A grid of several factors has insides that the path from each point to the next does not enter.
    points = np.array([np.hstack([0, *(np.ravel(truth[name]) for name in free)]) for truth in truths])
    if np.linalg.matrix_rank(points - points[0], rtol=1e-6) > 1:
        for ends in (rng.choice(len(truths), 2, replace=False) for _ in range(_CHORDS)):
            yield Path("between", partial(_along, [truths[end] for end in ends], free), np.linspace(0, 1, 11)[1:-1])
    for name in free:
        sizes = [np.linalg.norm(truth[name]) if np.ndim(truth[name]) else truth[name] for truth in truths]
        least, greatest, parameter = int(np.argmin(sizes)), int(np.argmax(sizes)), model.parameters[name]
        if np.ndim(truths[0][name]):
            if parameter.high == np.inf and parameter.low <= 0:
                yield from _vector_paths(truths[least], truths[greatest], name, rng, turn and parameter.low < 0)
            continue
        span = float(np.ptp(sizes) or abs(sizes[0]) or 1)
        for start, end in ((least, parameter.low), (greatest, parameter.high)):
            if sizes[start] != end:
                yield Path("beyond", partial(_outward, truths[start], name, parameter, end, span), _OUTWARD)


def _along(truths: Sequence[Params], free: list[str], position: float) -> Params:
    index = min(int(position), len(truths) - 2)
    first, second, share = truths[index], truths[index + 1], position - index
    return {**first, **{name: first[name] + share * (second[name] - first[name]) for name in free}}


def _outward(truth: Params, name: str, parameter: Parameter, end: float, span: float, power: float) -> Params:
    """Toward an infinite end by multiples of the grid's span, and toward a finite one by shares of the way left."""
    if np.isinf(end):
        return {**truth, name: float(truth[name] + np.sign(end) * span * 2**power)}
    left = 0 if parameter.closed and power == _OUTWARD[-1] else (1 + 2**power) ** -2
    return {**truth, name: float(end + left * (truth[name] - end))}


def _vector_paths(shortest: Params, longest: Params, name: str, rng: np.random.Generator, turn: bool) -> Iterator[Path]:
    def ray(truth: Params, way: Array, size: Callable[[float], float], position: float) -> Params:
        return {**truth, name: size(position) * way + 0.0}

    norm, count = float(np.linalg.norm(longest[name])), len(longest[name])
    if norm:
        yield Path("beyond", partial(ray, longest, longest[name], lambda power: 1 + 2**power), _OUTWARD)
    if np.any(shortest[name]):
        yield Path("beyond", partial(ray, shortest, shortest[name], lambda power: (1 + 2**power) ** -2), _OUTWARD)
    for way in _ways(count, rng) if turn else ():
        unit = way / np.linalg.norm(way) * (norm or count**0.5)
        yield Path("direction", partial(ray, longest, unit, lambda power: 2**power), _OUTWARD)


def _ways(count: int, rng: np.random.Generator) -> Iterator[Array]:
    """Sparse and dense directions of both signs, and with few coordinates each axis and some at random."""
    index = np.arange(count)
    for axis in index if count <= _MOST_AXES else (0, count - 1):
        yield 1.0 * (index == axis)
    yield -1.0 * (index == 0)
    for nonzero in sorted({2, count // 4, count // 2, count} - {0, 1}):
        yield 1.0 * (index < nonzero)
    if count > 1:
        yield -np.ones(count)
        yield np.where(index < count // 2, 1.0, -1.0)
    yield from rng.standard_normal((3 if 1 < count <= _MOST_AXES else 0, count))
