"""The numerical search for Bayes actions, for every row of a batch at once, which SciPy's optimisers do not offer."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.adaptive import integrator
from riskstudy.distributions.base import Distribution
from riskstudy.numerics.peaks import around, grid_peaks, no_nan, refine, without_repeats
from riskstudy.numerics.rules import leading
from riskstudy.numerics.tables import pick

Losses: TypeAlias = Callable[[Array, list[Array]], Array]
"""Maps a batch of targets, and a batch of each part of the action, to one loss a row."""

_SCORES = np.array([0.2, 0.4, 0.6, 0.85, 1.1, 1.4, 1.8, 2.3, 3, 4])
_BEYOND = np.array([0.25, 0.6, 1.5, 4])
_STARTS = 3
_PLATEAU = 1e-4
"""A dip that is not the lowest, and is shallower than this share of its value, is only the error of an integral."""
_MOST_SWEEPS = 50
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
    values = no_nan(-np.array([(rough or objective)(points) for points in grid]))
    positions, real = grid_peaks(values, _STARTS)
    nearby = around(values, positions[1:])
    real[1:] &= ~(np.ptp(nearby, axis=0) < _PLATEAU * abs(nearby[1]))
    # A row with fewer dips than others goes over its first again, which takes no longer than it did.
    positions, used = np.where(real, positions, positions[0]), real.any(axis=1) | (np.arange(len(real)) == 0)
    tops = [_climb(lambda x: no_nan(-objective(x)), around(grid, at[None])[:, 0], limits) for at in positions[used]]
    points, heights = np.array(tops).swapaxes(0, 1)
    best = np.where(real[used], heights, -np.inf).argmax(axis=0)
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


def _at_nodes(losses: Losses, values: Array, parts: list[Array]) -> Array:
    """The loss at (nodes, batch) values of the target, of one action a row."""
    values = np.broadcast_to(values, (len(values), len(parts[0]), *values.shape[2:]))
    tiled = [np.broadcast_to(part, (len(values), *part.shape)).reshape(-1, *part.shape[1:]) for part in parts]
    thetas = values.reshape(-1, *values.shape[2:]).view()
    thetas.flags.writeable = False
    return losses(thetas, tiled).reshape(values.shape[:2])


def expected_losses(losses: Losses, posterior: Distribution) -> Callable[[list[Array], float], Array]:
    """Maps the parts of an action, and a relative tolerance, to the expected loss."""
    if len(posterior.shape) > 1:
        points = posterior.points()
        return lambda parts, tolerance: points.average(_at_nodes(losses, points.values, parts))
    integrate = integrator(posterior)
    return lambda parts, tolerance: integrate(partial(_at_nodes, losses, parts=parts), parts[0], tolerance)


@np.errstate(all="ignore")
def best_action(
    losses: Losses, reads: tuple[str, ...], posterior: Distribution, limits: tuple[float, float]
) -> list[Array]:
    """The parts, named by `reads`, of the action within `limits` that has the least expected loss."""
    objective, rows = expected_losses(losses, posterior), len(posterior)
    if reads == ("reject",):
        return [np.heaviside(objective([np.zeros(rows)], 1e-9) - objective([np.ones(rows)], 1e-9), 1.0)]

    # The numbers that make up the action are improved one at a time, until a sweep moves none of them.
    starts = [posterior.median()] if len(reads) == 1 else posterior.interval(0.5)
    action = np.clip(np.stack(starts), *limits).reshape(len(starts), rows, -1)
    others = candidates(posterior, limits).reshape(-1, *action.shape[1:])
    low, high = posterior.interval(0.9999)
    settled, moving = 1e-5 * (high - low).reshape(rows, -1), np.ones(rows, dtype=bool)

    def moved_to(points: Array, part: int, coordinate: int, tolerance: float) -> Array:
        trial = action.copy()
        trial[part, :, coordinate] = points
        return objective(list(trial.reshape(-1, *posterior.shape)), tolerance)

    for _ in range(_MOST_SWEEPS):
        before = action.copy()
        for part, coordinate in np.ndindex(len(action), action.shape[2]):
            along = partial(moved_to, part=part, coordinate=coordinate)
            tried = others[..., coordinate]
            found = least(partial(along, tolerance=1e-9), tried, limits, partial(along, tolerance=1e-2))
            action[part, moving, coordinate] = found[moving]
        moving &= (abs(action - before) > settled).any(axis=(0, 2)) & (action[:, 0].size > 1)
        if not moving.any():
            break
    action[:, moving] = np.nan
    return list(action.reshape(-1, *posterior.shape))
