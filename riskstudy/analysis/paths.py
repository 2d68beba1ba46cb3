"""Paths through the parameter space, between a grid's true values, beyond them, and in other directions."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import groupby, pairwise
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.models.base import Model
from riskstudy.models.parameter import Parameter
from riskstudy.numerics.unconstrain import UnconstrainingTransform

Region: TypeAlias = Literal["between", "beyond", "direction"]
"""Only "between" lies within the grid's range."""

_MOST_STOPS = 96
"""Evenly spaced ones, between the points of one grid."""
_CHORDS = 8
_MOST_AXES = 8
_OUTWARD = np.concatenate([np.arange(-5, 2, 0.5), np.arange(2, 9)])
_APART = np.arange(-2.0, 4)
_TURNED = np.array([-4.0, -3, -2, -1, 0, 1, 2, 4, 8])
"""Powers of two."""
_HALVINGS_IF_UNKNOWN, _MOST_HALVINGS = 10, 20
_DIGITS = 8


class Path(NamedTuple):
    region: Region
    move: Callable[[float], Params]
    """The parameters at each position."""
    stops: Array
    """The positions to try first, in order."""


def truth_at(move: Callable[[float], Params], position: float) -> Params:
    """A point of a path, rounded so that the point that is tested is the one that is reported."""
    return {name: _rounded(value) for name, value in move(position).items()}


def _rounded(value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.{_DIGITS}g}")
    if not is_number(value):
        return value
    distinct, which = np.unique(value, return_inverse=True)
    return np.array(list(map(_rounded, distinct.tolist())))[which]


def is_number(value: object) -> bool:
    """Whether a true value is a real number or an array of them, and so can be moved a little."""
    return isinstance(value, float) or (isinstance(value, np.ndarray) and value.dtype == float)


def size_of(theta: object) -> float:
    """A number itself, an array's norm, and NaN for anything else."""
    if isinstance(theta, int | float):
        return float(theta)
    return float(np.linalg.norm(np.asarray(theta))) if is_number(theta) else math.nan


def describe_truth(truth: Params, symmetric: bool = False) -> str:
    """As `[truth]` would give it, but with long runs of one value counted. If `symmetric`, θ's norm says it all."""

    def text(value: object) -> str:
        if not (isinstance(value, np.ndarray) and value.ndim):
            return f"{value:.8g}" if isinstance(value, float) else repr(value)
        runs = [(word, len(list(run))) for word, run in groupby(map(text, value))]
        words = [", ".join([word] * count) if count < 5 else f"{word} × {count}" for word, count in runs]
        return f"[{', '.join(words)}]"

    if symmetric:
        return f"norm = {np.linalg.norm(truth['theta']):.7g}"
    return ", ".join(f"{name} = {text(value)}" for name, value in truth.items())


def paths(
    model: Model, truths: Sequence[Params], symmetric: bool, error: float | None, focus: Collection[int]
) -> Iterator[Path]:
    """Paths that move θ and any other parameter that varies among `truths`.

    A vector θ is turned too, unless the risks are `symmetric` under rotations. Toward each truth whose position is in
    `focus`, the stops close in to half of `error`, which is a standard error of θ, if one is known.
    """
    kinds = {name: {type(truth[name]) for truth in truths} for name in truths[0]}
    whole = kinds.get("theta") == {int}  # A user's model may then take no other numbers.
    if names := [name for name in kinds if kinds[name] == {int, float} or (whole and name == "theta")]:
        real = [{**truth, **{name: float(truth[name]) for name in names}} for truth in truths]
        for path in paths(model, real, symmetric, error, focus):
            yield path._replace(move=partial(_whole, path.move)) if whole else path
        return
    if symmetric:
        even = np.full(np.shape(truths[0]["theta"]), np.size(truths[0]["theta"]) ** -0.5)
        truths = [{**truth, "theta": np.linalg.norm(truth["theta"]) * even} for truth in truths]
    free = [
        name
        for name in model.parameters
        if name in truths[0]
        and all(is_number(truth[name]) and np.shape(truth[name]) == np.shape(truths[0][name]) for truth in truths)
        and (name == "theta" or np.ptp([truth[name] for truth in truths], axis=0).any())
    ]
    if not free:
        return
    rng = np.random.default_rng(0)
    yield from _between(truths, free, error, focus, rng)
    for name in free:
        values, parameter = np.array([truth[name] for truth in truths]), model.parameters[name]
        if parameter.positive_definite:
            moves = (partial(move, truths[-1], name) for move in (_unequal_sds, _correlated))
            yield from (Path("direction", move, _TURNED) for move in moves)
        if values.ndim == 2 and np.isfinite(parameter.low) and not symmetric:
            yield from _bounded_paths(truths[-1], name, parameter)
        if values.ndim > 1:
            if parameter.high == np.inf and parameter.low <= 0:
                turn = not symmetric and parameter.low < 0 and values.ndim == 2
                yield from _vector_paths(truths, name, error or 0, rng if turn else None)
            continue
        span = max(float(np.ptp(values) or abs(values[0]) or 1), error or 0)
        powers = np.concatenate([np.arange(-_halvings(span, error), _OUTWARD[0]), _OUTWARD])
        for start, end in ((int(values.argmin()), parameter.low), (int(values.argmax()), parameter.high)):
            if values[start] != end:
                yield Path("beyond", partial(_outward, truths[start], name, parameter, end, span), powers)


def _between(
    truths: Sequence[Params], free: list[str], error: float | None, focus: Collection[int], rng: np.random.Generator
) -> Iterator[Path]:
    points = np.array([np.hstack([np.ravel(truth[name]) for name in free]) for truth in truths])
    offsets = points - points[0]
    on_a_line = np.linalg.matrix_rank(offsets, rtol=1e-6) <= 1
    order = np.argsort(offsets @ offsets[abs(offsets).sum(axis=1).argmax()]) if on_a_line else np.arange(len(points))
    steps = [(first, second) for first, second in pairwise(order.tolist()) if (points[first] != points[second]).any()]
    scalars = points.shape[1] == len(free)

    def path(first: int, second: int, stops: Array) -> Path:
        # Between two vectors that point different ways lie directions that the grid does not have.
        ends = points[[first, second]]
        inside = on_a_line or scalars or np.count_nonzero(np.ptp(ends, axis=0)) == 1
        inside = inside or np.linalg.matrix_rank(ends, rtol=1e-6) == 1
        return Path("between" if inside else "direction", partial(_along, truths[first], truths[second], free), stops)

    even = np.array([0.25, 0.5, 0.75] if 3 * len(steps) <= _MOST_STOPS else [0.5])
    for number, (first, second) in enumerate(steps):
        if first in focus or second in focus or number % math.ceil(len(steps) / _MOST_STOPS) == 0:
            near = 0.5 ** np.arange(2, _halvings(float(np.linalg.norm(points[second] - points[first])), error) + 1)
            stops = [even, near[: len(near) * (first in focus)], 1 - near[: len(near) * (second in focus)]]
            yield path(first, second, np.unique(np.concatenate(stops)))
    # A grid of several factors has insides that the steps from each point to the next do not enter.
    for _ in range(0 if on_a_line else _CHORDS):
        first, second = rng.choice(len(truths), 2, replace=False)
        yield path(first, second, np.linspace(0, 1, 11)[1:-1])


def _halvings(distance: float, error: float | None) -> int:
    """How many times `distance` must be halved to come within half of `error`."""
    return min(math.ceil(math.log2(distance / error)) + 1, _MOST_HALVINGS) if error else _HALVINGS_IF_UNKNOWN


def _whole(move: Callable[[float], Params], position: float) -> Params:
    truth = move(position)
    return {**truth, "theta": round(truth["theta"])}


def _along(first: Params, second: Params, free: list[str], share: float) -> Params:
    return {**first, **{name: first[name] + share * (second[name] - first[name]) for name in free}}


def _outward(truth: Params, name: str, parameter: Parameter, end: float, span: float, power: float) -> Params:
    """Toward an infinite end by multiples of the grid's span, and toward a finite one by shares of the way left."""
    if np.isinf(end):
        return {**truth, name: span * round(truth[name] / span + math.copysign(2**power, end), 12)}
    left = 0 if parameter.closed and power == _OUTWARD[-1] else (1 + 2**power) ** -2
    return {**truth, name: float(end + left * (truth[name] - end))}


def _vector_paths(truths: Sequence[Params], name: str, error: float, rng: np.random.Generator | None) -> Iterator[Path]:
    """Outward from the longest vector and inward from the shortest, and with `rng` along other rays."""

    def ray(truth: Params, way: Array, size: Callable[[float], float], position: float) -> Params:
        return {**truth, name: size(position) * way + 0.0}

    norms = [float(np.linalg.norm(truth[name])) for truth in truths]
    shortest, longest, norm = truths[norms.index(min(norms))], truths[norms.index(max(norms))], max(norms)
    count = np.size(longest[name])
    span = max(norm, error * count**0.5) or count**0.5
    if norm:
        yield Path(
            "beyond", partial(ray, longest, longest[name] / norm, lambda power: norm + span * 2**power), _OUTWARD
        )
    if all(np.vdot(truth[name], shortest[name]) > 0 for truth in truths):
        yield Path("beyond", partial(ray, shortest, shortest[name], lambda power: (1 + 2**power) ** -2), _OUTWARD)
    for way in _ways(count, rng) if rng else ():
        unit = way / np.linalg.norm(way) * span
        yield Path("direction", partial(ray, longest, unit, lambda power: 2**power), _TURNED)
    if rng and count > _MOST_AXES:
        # Values that all differ. Far apart, they can make a rule that fits a prior a thousand times as slow.
        spread = np.linspace(-1, 1, count) * (3 / count) ** 0.5 * (error * count**0.5 or span)
        yield Path("direction", partial(ray, longest, spread, lambda power: 2**power), np.array([0.0, 2, 4]))


def _bounded_paths(truth: Params, name: str, parameter: Parameter) -> Iterator[Path]:
    """Rates or probabilities, moved in their logs or log odds: apart, and between two ends also toward each."""
    line, count = UnconstrainingTransform(parameter.low, parameter.high), len(truth[name])

    @np.errstate(all="ignore")
    def move(way: Array | float, power: float) -> Params:
        return {**truth, name: line.from_line(line.to_line(truth[name]) + 2**power * way)}

    for way in (np.linspace(-1, 1, count), 1.0 * (np.arange(count) == 0)) if count > 1 else ():
        yield Path("direction", partial(move, way), _APART)
    for sign in (-1.0, 1.0) if np.isfinite(parameter.high) else ():
        yield Path("beyond", partial(move, sign), _APART)


def _unequal_sds(truth: Params, name: str, power: float) -> Params:
    """A covariance matrix, with its variables stretched more and more from the first to the last."""
    stretch = np.geomspace(1, 2**power, len(truth[name]))
    return {**truth, name: truth[name] * np.outer(stretch, stretch)}


def _correlated(truth: Params, name: str, power: float) -> Params:
    """A covariance matrix, with a factor added that all the variables share."""
    sds = np.sqrt(np.diag(truth[name]))
    return {**truth, name: truth[name] + 2**power * np.outer(sds, sds)}


def _ways(count: int, rng: np.random.Generator) -> Iterator[Array]:
    """Sparse and dense directions of both signs, and with few coordinates each axis and some at random."""
    index = np.arange(count)
    for axis in index if count <= _MOST_AXES else (0, count - 1):
        yield 1.0 * (index == axis)
    yield -1.0 * (index == 0)
    for nonzero in sorted({2, count // 4, count // 2, count} - {0, 1}) if count > 1 else ():
        yield 1.0 * (index < nonzero)
    if count > 1:
        yield -np.ones(count)
        yield np.where(index < count // 2, 1.0, -1.0)
    yield from rng.standard_normal((3 if 1 < count <= _MOST_AXES else 0, count))
