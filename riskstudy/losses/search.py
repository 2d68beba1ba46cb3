"""The least of a function of one number, for each row of a batch."""

from collections.abc import Callable

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution
from riskstudy.numerics.peaks import around, grid_peaks, no_nan, refine, without_repeats
from riskstudy.numerics.rules import leading
from riskstudy.numerics.tables import pick

_SCORES = np.array([0.2, 0.4, 0.6, 0.85, 1.1, 1.4, 1.8, 2.3, 3, 4])
_BEYOND = np.array([0.25, 0.6, 1.5, 4])
_STARTS = 3
_MOST_STRIDES = 100


def candidates(law: Distribution, limits: tuple[float, float]) -> Array:
    """Actions to start from, (points, *shape): quantiles of `law`, steps across the widest gap between them, a few
    beyond them that `law` allows, and even steps between `limits` if those are finite."""
    ndim, (low, high) = len(law.shape), law.support()
    inner = law.at_score(leading(np.concatenate([-_SCORES[::-1], [0], _SCORES]), ndim))
    reach = leading(_BEYOND, ndim) * (inner[-1] - inner[0])
    outer = np.concatenate([inner[0] - reach, inner[-1] + reach])
    outer = np.where((low < outer) & (outer < high), outer, inner[0])
    gaps = np.diff(inner[2:-2], axis=0)
    across = pick(inner[2:], gaps.argmax(axis=0)) + leading(np.arange(1, 5) / 5, ndim) * gaps.max(axis=0)
    even = [] if law.discrete else [across]
    if np.isfinite(limits).all():
        even.append(np.linspace(*limits, 17).reshape(-1, *[1] * ndim) + 0 * inner[0])
    return np.concatenate([inner, outer, *even])


@np.errstate(all="ignore")
def least(
    objective: Callable[[Array], Array],
    starts: Array,
    limits: tuple[float, float] = (-np.inf, np.inf),
    rough: Callable[[Array], Array] | None = None,
) -> Array:
    """For each row, where `objective` is least within `limits`, or NaN if it is nowhere finite or falls for ever.

    `objective` maps one point a row to one value a row. It is followed downhill from each of the three lowest dips
    among `starts`, which is (points, rows), as ranked by `rough` if that is given.
    """
    grid = without_repeats(np.sort(np.clip(starts, *limits), axis=0))
    positions, real = grid_peaks(no_nan(-np.array([(rough or objective)(points) for points in grid])), _STARTS)
    tops = [_climb(lambda x: no_nan(-objective(x)), around(grid, at[None])[:, 0], limits) for at in positions]
    points, heights = np.array(tops).swapaxes(0, 1)
    best = np.where(real, heights, -np.inf).argmax(axis=0)
    return np.where(real[0] & np.isfinite(pick(heights, best)), pick(points, best), np.nan)


def _climb(height: Callable[[Array], Array], bracket: Array, limits: tuple[float, float]) -> tuple[Array, Array]:
    """The top that lies uphill from the middle of `bracket`, and its height, which is ∞ if it has no end."""
    a, x, b = bracket
    stride = np.where(b > a, b - a, np.where(x == 0, 1, abs(x)) / 8)
    # A neighbour that is too close would not show which way is up.
    bracket = np.clip([np.minimum(a, x - stride / 4), x, np.maximum(b, x + stride / 4)], *limits)
    values = np.array([height(points) for points in bracket])
    for _ in range(_MOST_STRIDES):
        if not (moving := values.max(axis=0) > values[1]).any():
            break
        up = values[2] > values[0]
        trial = np.where(
            moving, np.clip(3 * np.where(up, bracket[2], bracket[0]) - 2 * bracket[1], *limits), bracket[1]
        )
        bracket, values = (
            np.where(moving, np.where(up, [old[1], old[2], new], [new, old[0], old[1]]), old)
            for old, new in ((bracket, trial), (values, height(trial)))
        )
    # In these units the search ends when it is within a millionth of the bracket's depth.
    drops = np.where(np.isfinite(values), values[1] - values, 0).max(axis=0)
    scale = 1e-4 / np.where(drops > 0, drops, np.maximum(abs(values[1]), 1e-300))
    point, gain = refine(lambda x: (height(x) - values[1]) * scale, bracket, (values - values[1]) * scale)
    return np.where(gain > 0, point, bracket[1]), np.where(moving, np.inf, values[1] + np.fmax(gain, 0) / scale)
