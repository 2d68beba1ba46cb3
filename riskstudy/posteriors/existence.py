"""Whether a target has a posterior mean and variance, which neither a cloud of points nor a grid can show.

The target's growth is set against the posterior density along paths: in each coordinate toward each end of its range
and toward 0, and in all of them outward together, as a mean goes with its unknown scale.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import compress
from typing import TypeAlias

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.models.target import Target
from riskstudy.models.target_poles import poles_of
from riskstudy.numerics.finiteness import growth
from riskstudy.posteriors.unnormalised import UnnormalisedPosterior

_OUTWARD = 10.0 ** np.array([1, 1.5, 2, 2.5, 3, 5, 10, 15, 20, 25])[:, None]
_TOWARD_ZERO = 10.0 ** np.array([-20, -30, -40])[:, None]
_TOWARD_END = 2.0 ** np.array([-20, -30, -40])[:, None]
_TOWARD_POLE = np.array([1e-7, 1e-9, 1e-11])
_MOST_AXES = 16
_ROUNDING = 1e-4
"""A tail index within this of 1 is 1."""
_HARMLESS = 0.01
"""A path whose tail index is below this for one data set is not followed for the others."""

Path: TypeAlias = Mapping[int, tuple[Array | float, Array]]
"""For each coordinate that moves, its origin and its (steps, rows) offsets from there."""


@np.errstate(all="ignore")
def has_moment(density: UnnormalisedPosterior, function: Callable[[Params], Array], order: int) -> Array:
    """Whether no path shows E|function|^order to be infinite. It broadcasts against a batch of targets."""
    exists, wanted = np.array(True), _worth_following(density.take(np.arange(min(density.size, 1))), function)
    if wanted.any():
        start = _start(density)
        for path in compress(_paths(density, start), wanted):
            with suppress(InputError):  # A user's function need not work so far out.
                log_size, log_probability = _along(density, function, start, [path])
                judged = growth(order * log_size, log_probability, jumps=False)
                exists = exists & ~(judged.infinite & (judged.tail_index > 1 - _ROUNDING))
    return exists


@np.errstate(all="ignore")
def has_moment_at_poles(density: UnnormalisedPosterior, target: Target, order: int) -> Array:
    """The same, along the paths that lead to the poles of the target, wherever they are."""
    exists, priors = np.array(True), density.joint.scalar_priors
    for line in poles_of(target):
        if line.name not in priors or priors[line.name].discrete:
            continue
        offsets = _TOWARD_POLE * max(abs(line.origin), 1)
        free = {name: values for name, values in line.at(offsets).items() if name in priors}
        with suppress(InputError):
            log_size = np.log(abs(target.of({**density.joint.fixed, **free})))[:, None]
            rows = {name: np.repeat(values[:, None], density.size, axis=1) for name, values in free.items()}
            log_probability = density.log(rows, np.arange(density.size)) + np.log(offsets)[:, None]
            log_probability = log_probability.reshape(log_probability.shape + (1,) * (log_size.ndim - 2))
            exists = exists & ~growth(order * log_size, log_probability, jumps=False).infinite
    return exists


def _worth_following(first: UnnormalisedPosterior, function: Callable[[Params], Array]) -> Array:
    """For each path, whether the function grows enough to matter over its last step, judged on one data set."""
    start = _start(first)
    ends = [{axis: (origin, steps[-2:]) for axis, (origin, steps) in path.items()} for path in _paths(first, start)]
    if not ends:
        return np.zeros(0, dtype=bool)
    try:
        log_size, log_probability = _along(first, function, start, ends)
    except InputError:
        return np.ones(len(ends), dtype=bool)
    rise, fall = log_size[1::2] - log_size[::2], log_probability[::2] - log_probability[1::2]
    harmless = (log_size[1::2] == -np.inf) | (rise <= 0) | (rise < _HARMLESS * fall)
    return np.asarray(~harmless.reshape(len(ends), -1).all(axis=1))


def _along(
    density: UnnormalisedPosterior, function: Callable[[Params], Array], start: Array, paths: Sequence[Path]
) -> tuple[Array, Array]:
    """At the steps of each path in turn: log |function|, and the log of the density times the volume around."""
    steps = len(next(iter(paths[0].values()))[1])
    points = np.repeat(start[:, None], steps * len(paths), axis=1)
    log_volume = np.zeros(points.shape[1:])
    for index, path in enumerate(paths):
        own = slice(index * steps, (index + 1) * steps)
        for axis, (origin, offsets) in path.items():
            points[axis, own] = origin + offsets
            log_volume[own] += np.log(abs(points[axis, own] - origin))
    free = density.coordinates.split(points)
    flat = {name: values.reshape(-1, *values.shape[2:]) for name, values in free.items()}
    sizes = abs(np.asarray(function({**density.joint.fixed, **flat})))
    log_probability = density.log(free, np.arange(density.size)) + log_volume
    return (
        np.log(sizes).reshape(log_volume.shape + sizes.shape[1:]),
        log_probability.reshape(log_volume.shape + (1,) * (sizes.ndim - 1)),
    )


def _start(density: UnnormalisedPosterior) -> Array:
    """(d, rows): values a little off the model's guess, which may be a round number at which the target vanishes."""
    coordinates = density.coordinates
    guess = coordinates.point(density.model.guesses(density.statistic))[:, 0]
    start = coordinates.unfold(guess + np.linspace(0.137, 0.291, len(guess))[:, None], np.arange(density.size))[0]
    for name, prior in density.joint.scalar_priors.items():
        if prior.discrete:
            start[coordinates.slices[name]] = prior.landmarks[0]
    return start


def _paths(density: UnnormalisedPosterior, start: Array) -> Iterator[Path]:
    coordinates, outward = density.coordinates, _OUTWARD * (1 + abs(start[:, None]))
    together: dict[int, tuple[float, Array]] = {}
    for name, line in coordinates.lines.items():
        if density.joint.scalar_priors[name].discrete:
            continue
        axes = list(range(coordinates.dimension)[coordinates.slices[name]])
        together |= {axis: (0.0, outward[axis]) for axis in axes if not line.finite[1]}
        some = axes if len(axes) <= _MOST_AXES else axes[: _MOST_AXES // 2] + axes[-_MOST_AXES // 2 :]
        for inward, end, finite in zip((1, -1), (line.low, line.high), line.finite, strict=True):
            gaps = inward * np.where(np.equal(end, 0), _TOWARD_ZERO, _TOWARD_END * abs(end))
            yield from ({axis: (end, gaps) if finite else (0.0, -inward * outward[axis])} for axis in some)
        if density.joint.scalar_priors[name].low < 0 < density.joint.scalar_priors[name].high:
            yield from ({axis: (0.0, _TOWARD_ZERO)} for axis in some)
    if len(together) > 1:
        yield together
