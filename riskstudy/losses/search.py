"""The least of a function of one number, for each row of a batch."""

from collections.abc import Callable

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.rules import leading

_HUGE = 1e300


@np.errstate(all="ignore")
def least(
    objective: Callable[[Array], Array],
    candidates: Array,
    limits: tuple[float, float] = (-np.inf, np.inf),
    rough: Callable[[Array], Array] | None = None,
) -> Array:
    """For each row, where `objective` is least within `limits`, or NaN if it is nowhere finite or falls for ever.

    `objective` maps one point a row to one value a row. The search starts at the best of `candidates`, which is
    (points, rows), as ranked by `rough` if that is given, and goes downhill from there, beyond them if need be.
    """
    from scipy.optimize import elementwise

    candidates = np.clip(candidates, *limits)
    values = np.nan_to_num(np.array([(rough or objective)(points) for points in candidates]), nan=np.inf, posinf=np.inf)
    best = np.take_along_axis(candidates, values.argmin(axis=0)[None], axis=0)[0]
    gaps = np.where(candidates == best, np.inf, abs(candidates - best)).min(axis=0)
    step = np.where(np.isfinite(gaps), gaps, np.where(best == 0, 1, abs(best)) / 8)
    rows = np.arange(len(best))

    def scaled(steps: Array, picked: Array) -> Array:
        # Beyond a limit the function is continued as a rising line, so that a minimum at the limit has a bracket.
        wanted, points = best[picked] + step[picked] * steps, best.copy()
        points[picked] = np.clip(wanted, *limits)
        found = np.nan_to_num(objective(points)[picked], nan=_HUGE, posinf=_HUGE, neginf=-_HUGE)
        return np.asarray(found + np.minimum(abs(found) + 1e-300, 1e280) * abs(wanted - points[picked]) / step[picked])

    zero = np.zeros(len(best))
    bracket = elementwise.bracket_minimum(scaled, zero, xl0=zero - 1, xr0=zero + 1, args=(rows,), maxiter=100)
    found = elementwise.find_minimum(scaled, bracket.bracket, args=(rows,), tolerances={"xatol": 1e-6, "xrtol": 1e-9})
    start = scaled(zero, rows)
    result = np.where(found.f_x < start, np.clip(best + step * found.x, *limits), best)
    sound = (abs(np.fmin(found.f_x, start)) < _HUGE) & (bracket.status != -2)
    return np.where(sound, result, np.nan)


def spread_scores(ndim: int) -> Array:
    """Normal scores at whose quantiles a search for an action starts, the median first."""
    inner = np.array([0.25, 0.5, 0.8, 1.2, 1.7, 2.5, 4])
    return leading(np.concatenate([[0], inner, -inner]), ndim)
