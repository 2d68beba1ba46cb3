"""Whether a target has a posterior mean and variance, which neither a cloud of points nor a grid can show.

The target's growth is set against the posterior density along paths: in each coordinate toward each end of its range
and toward 0, and in all of them outward together, as a mean goes with its unknown scale.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.numerics.finiteness import growth
from riskstudy.posteriors.unnormalised import UnnormalisedPosterior

_OUTWARD = 10.0 ** np.array([1, 1.5, 2, 2.5, 3, 5, 10, 15, 20, 25])[:, None]
_TOWARD_ZERO = 10.0 ** np.array([-20, -30, -40])[:, None]
_TOWARD_END = 2.0 ** np.array([-20, -30, -40])[:, None]
_MOST_AXES = 16
_ROUNDING = 1e-4
"""A tail index within this of 1 is 1."""


class Existence(NamedTuple):
    """Each is shaped like a batch of targets."""

    mean: Array
    variance: Array


@np.errstate(all="ignore")
def existence(density: UnnormalisedPosterior, function: Callable[[Params], Array]) -> Existence:
    """Which moments of `function` no path shows to be infinite."""
    rows = np.arange(density.size)
    means: list[Array] = []
    variances: list[Array] = []
    for points, log_distances in _paths(density):
        free = density.coordinates.split(points)
        try:
            log_probability = density.log(free, rows) + log_distances
            flat = {name: values.reshape(-1, *values.shape[2:]) for name, values in free.items()}
            values = np.asarray(function({**density.joint.fixed, **flat}))
        except InputError:  # A user's function need not work so far out.
            continue
        log_size = np.log(abs(values)).reshape(*log_probability.shape, *values.shape[1:])
        log_probability = log_probability.reshape(log_probability.shape + (1,) * (values.ndim - 1))
        for power, found in ((1, means), (2, variances)):
            judged = growth(power * log_size, log_probability, jumps=False)
            found.append(~judged.infinite | (judged.tail_index < 1 - _ROUNDING))
    return Existence(np.all(means, axis=0), np.all(variances, axis=0))


def _paths(density: UnnormalisedPosterior) -> Iterator[tuple[Array, Array]]:
    """Values of all the coordinates, (d, steps, rows), and the log of the volume around each step."""
    coordinates, priors = density.coordinates, density.joint.scalar_priors
    names = [name for name, size in coordinates.sizes.items() for _ in range(size or 1)]
    # The start is a little off the model's guess, which may be a round number at which the target vanishes.
    shifted = density.guessed_points()[:, 0] + np.linspace(0.137, 0.291, len(names))[:, None]
    start = coordinates.unfold(shifted, np.arange(density.size))[0]
    for axis, name in enumerate(names):
        if priors[name].discrete:
            start[axis] = priors[name].landmarks[0]
    moving = [axis for axis, name in enumerate(names) if not priors[name].discrete]
    lines, scale = [coordinates.lines[name] for name in names], 1 + abs(start)

    def path(changes: dict[int, tuple[Array | float, Array]]) -> tuple[Array, Array]:
        """From the origin and the offsets of each coordinate that moves."""
        steps = len(next(iter(changes.values()))[1])
        points = np.repeat(start[:, None], steps, axis=1)
        for axis, (origin, offsets) in changes.items():
            points[axis] = origin + offsets
        return points, np.sum([np.log(abs(points[axis] - origin)) for axis, (origin, _) in changes.items()], axis=0)

    for axis in moving if len(moving) <= _MOST_AXES else moving[: _MOST_AXES // 2] + moving[-_MOST_AXES // 2 :]:
        line = lines[axis]
        for inward, end, finite in zip((1, -1), (line.low, line.high), line.finite, strict=True):
            gaps = _TOWARD_ZERO if np.all(np.equal(end, 0)) else _TOWARD_END * abs(end)
            yield path({axis: (end, inward * gaps) if finite else (0.0, -inward * _OUTWARD * scale[axis])})
        if np.all(np.less(line.low, 0) & np.greater(line.high, 0)):
            yield path({axis: (0.0, _TOWARD_ZERO)})
    outward = {axis: (0.0, _OUTWARD * scale[axis]) for axis in moving if not lines[axis].finite[1]}
    if len(outward) > 1:
        yield path(dict(outward))
