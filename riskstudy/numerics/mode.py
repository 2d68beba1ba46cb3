"""Maxima of many functions of several variables at once, by Newton's method on finite differences.

SciPy's optimisers of several variables take one function at a time.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.peaks import climb, no_nan

PointFunction: TypeAlias = Callable[[Array, Array], Array]
"""Maps points (d, m, r), and the numbers (r,) of the rows that they belong to, to values (m, r) on a log scale."""

LEAST_GAIN = 1e-9
_LENGTHS = np.array([1, 2, 0.5, 0.2, 0.05, 0.01, 1e-3])[:, None]
_MOST_STEPS = 60


class Mode(NamedTuple):
    point: Array
    """(d, size)."""
    height: Array
    root: Array
    """(size, d, d): R, where R·Rᵀ is the inverse of minus the Hessian, or a fair scale where there is none."""
    reached: Array
    """Whether no step could gain more."""
    quadratic: Array
    """Whether the function is close to a concave quadratic there, and not a kink, a cliff or a ridge."""


def along(function: PointFunction, point: Array, axis: int) -> Callable[[Array, Array], Array]:
    """`function` of one coordinate, with the others held at `point`."""

    def section(values: Array, rows: Array) -> Array:
        points = np.repeat(point[:, None, rows], len(values), axis=1)
        points[axis] = values
        return function(points, rows)

    return section


@np.errstate(all="ignore")
def find_mode(function: PointFunction, guesses: Array) -> Mode:
    """Climb from the highest of `guesses`, (d, guesses, size): along each axis in turn, and then by Newton steps."""
    dimension, _, size = guesses.shape
    rows = np.arange(size)
    heights = no_nan(function(guesses, rows))
    point, height, widths = guesses[:, heights.argmax(axis=0), rows], heights.max(axis=0), np.empty((dimension, size))
    for axis in [*range(dimension)] * min(dimension, 2):
        point[axis], height, widths[axis] = climb(along(function, point, axis), point[axis], height, rows)
    return newton_climb(function, point, height, widths)


@np.errstate(all="ignore")
def newton_climb(
    function: PointFunction, point: Array, height: Array, widths: Array, least_gain: float = LEAST_GAIN
) -> Mode:
    """From a `point`, (d, size), of this `height` on a peak of about these `widths`, (d, size), to its top.

    The last step is one whose squared length, in widths, is under `least_gain`. The curvature is found before it.
    """
    (dimension, size), point, height = point.shape, point.copy(), height.copy()
    root = np.eye(dimension) * widths.T[:, None]
    reached, quadratic = np.zeros((2, size), dtype=bool)
    active = np.flatnonzero(np.isfinite(height))
    for _ in range(_MOST_STEPS):
        if not len(active):
            break

        here, scale, level = point.take(active, axis=1), root.take(active, axis=0), height.take(active)

        def moved(steps: Array, here: Array = here, scale: Array = scale) -> Array:
            return np.asarray(here[:, None] + np.einsum("rij,jmr->imr", scale, steps))

        def nearby(steps: Array, active: Array = active) -> Array:
            return no_nan(function(moved(steps), active))

        gradient, hessian, smooth = _derivatives(nearby, level, dimension)
        curvatures, axes = np.linalg.eigh(-hessian) if dimension > 1 else (-hessian[:, 0], np.ones(hessian.shape))
        turn = axes / np.sqrt(np.clip(abs(curvatures), 1e-4, 1e8))[:, None]
        slope = np.einsum("rji,rj->ri", turn, gradient)
        step, gain = np.einsum("rij,rj->ir", turn, slope)[:, None], np.einsum("ri,ri->r", slope, slope)
        trial = moved(step)
        # Close to the top, rounding hides what a whole step gains, but the gradient still points the way.
        settled, value = smooth & (gain < least_gain), level + gain / 2
        if len(far := np.flatnonzero(~settled)):
            value[far] = no_nan(function(trial[..., far], active[far]))[0]
        if len(off := np.flatnonzero(~settled & ~(abs(value - level - gain / 2) < gain / 10))):
            trials = moved(step[..., off] * _LENGTHS, here[:, off], scale[off])
            values = no_nan(function(trials, active[off]))
            trial[:, 0, off], value[off] = trials[:, values.argmax(axis=0), np.arange(len(off))], values.max(axis=0)
        gains = settled | (value > level)
        point[:, active], height[active] = np.where(gains, trial[:, 0], here), np.where(gains, value, level)
        root[active] = np.where(smooth[:, None, None], scale @ turn if dimension > 1 else scale * turn, scale)
        whitened = (abs(np.log(curvatures)) < 1).all(axis=1)
        done = (settled | ~gains) & (whitened | ~smooth)
        reached[active], quadratic[active] = settled | ~gains, smooth & whitened & (gain < max(least_gain, 1e-6))
        active = active[~done & (abs(root[active]).max(axis=(1, 2)) < 1e100)]
    return Mode(point, height, root, reached, quadratic)


@cache
def axis_pairs(dimension: int) -> tuple[Array, Array, Array]:
    """For second differences: the first and the second axis of each pair, and a step along both, (d, pairs)."""
    (first, second), eye = np.triu_indices(dimension, 1), np.eye(dimension)
    return first, second, eye[:, first] + eye[:, second]


def _derivatives(function: Callable[[Array], Array], center: Array, dimension: int) -> tuple[Array, Array, Array]:
    """The gradient and Hessian at 0, and whether the second differences agree at two step sizes."""
    step = np.clip(np.sqrt(abs(center) * 1e-10), 2e-3, 0.1)
    eye, (first, second, diagonals) = np.eye(dimension), axis_pairs(dimension)
    directions = np.hstack([eye, 2 * eye, diagonals])
    ahead, behind = np.split(function(np.hstack([directions, -directions])[..., None] * step) - center, 2)
    slopes, bends = (ahead - behind) / (2 * step), (ahead + behind) / step**2
    near, far = bends[:dimension], bends[dimension : 2 * dimension] / 4
    hessian = eye * ((4 * near - far) / 3).T[:, None]
    mixed = (bends[2 * dimension :] - near[first] - near[second]).T / 2
    hessian[:, first, second] = hessian[:, second, first] = mixed
    gradient = (8 * slopes[:dimension] - slopes[dimension : 2 * dimension]).T / 6
    finite = np.isfinite(bends).all(axis=0)
    smooth = finite & (abs(near - far) <= 0.05 * abs(near) + 1e-3).all(axis=0)
    return np.where(finite[:, None], gradient, 0), np.where(smooth[:, None, None], hessian, -eye), smooth
