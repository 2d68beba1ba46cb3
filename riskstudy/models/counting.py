"""Drawing a count as the inverse of its distribution function, so that it rises with θ on common noise."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.counts import Count
from riskstudy.models.noise import Noise
from riskstudy.numerics import special

_LONGEST_TABLE = 2**16
_SMALL_MEAN = 40


def likely_counts(law: Count) -> Array:
    """Consecutive counts that leave out less than 1e-25 on each side (by Bernstein's inequality)."""
    mean, reach = float(law.mean()), 11 * float(law.sd()) + 40
    return np.arange(max(int(mean - reach), 0), int(min(mean + reach, law.largest)) + 1)


@lru_cache(maxsize=512)
def _table(law: Callable[[float], Count], theta: float) -> tuple[Array, Array]:
    counts = likely_counts(law(theta))
    return counts, np.maximum.accumulate(law(theta).cdf(counts[:-1]))


def draw_counts(law: Callable[[Array | float], Count], theta: Array | float, noise: Noise) -> Array:
    """For each row's uniform u, the least count whose distribution function under `law(θ)` exceeds u."""
    uniform = noise.uniform()
    if np.ndim(theta) or 22 * law(theta).sd() > _LONGEST_TABLE:
        return _row_by_row(law, np.broadcast_to(theta, uniform.shape), uniform)

    def sort() -> tuple[Array, Array]:
        order = np.argsort(uniform)
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        return uniform[order], ranks

    ordered, ranks = noise.shared("sorted uniforms", sort)
    counts, below = _table(law, float(theta))
    ends = np.concatenate([[0], np.searchsorted(ordered, below), [len(ordered)]])
    return np.repeat(counts, ends[1:] - ends[:-1]).take(ranks, mode="wrap")


@np.errstate(all="ignore")
def _row_by_row(law: Callable[[Array], Count], theta: Array, uniform: Array) -> Array:
    whole = law(theta)
    mean, variance = whole.mean(), whole.variance()
    small = (mean < _SMALL_MEAN) & (variance > 1e-6 * mean)
    counts = _add_up(np.where(small, mean, 1), np.where(small, variance, 1), uniform, whole.largest)
    if len(rest := np.flatnonzero(~small)):
        counts[rest] = _walk(law, theta[rest], uniform[rest])
    return counts


def _add_up(mean: Array, variance: Array, uniform: Array, largest: float) -> Array:
    """Take the probabilities of 0, 1, 2… from u until it is used up.

    For binomial and Poisson counts alike, P(k + 1)/P(k) = a·(1 − k/largest)/(k + 1), where a = mean²/variance.
    """
    a = mean * mean / variance
    probability = np.exp(-mean if largest == np.inf else -largest * np.log1p(a / largest))
    left, counts = uniform - probability, np.zeros(len(uniform), dtype=np.int64)
    rows: Array = np.arange(len(uniform))
    steps: Array = np.zeros(len(uniform), dtype=np.uint8)
    for k in range(int(min(largest, 4 * _SMALL_MEAN))):
        more = left >= 0
        if 3 * np.count_nonzero(more) < len(more):  # Most rows are done, so go on with the rest alone.
            counts[rows], kept = steps, np.flatnonzero(more)
            a, probability, left, rows, steps, more = (
                each.take(kept) for each in (a, probability, left, rows, steps, more)
            )
            if not len(kept):
                break
        steps += more.view(np.uint8)
        probability *= a
        probability *= (1 - k / largest) / (k + 1)
        left -= probability
    counts[rows] = steps
    return counts


def _walk(law: Callable[[Array], Count], theta: Array, uniform: Array) -> Array:
    """Start at the Cornish-Fisher approximation, which is nearly always right, and step until it is."""
    whole, z = law(theta), np.clip(special.ndtri(uniform), -9, 9)
    mean, variance = whole.mean(), whole.variance()
    # For binomial and Poisson counts alike, the third cumulant over the second is 2·variance/mean − 1.
    skew = np.nan_to_num(2 * variance / mean - 1)
    counts = np.clip(np.rint(mean + np.sqrt(variance) * z + skew * (z * z - 1) / 6), 0, whole.largest)
    below, rows = whole.cdf(counts), np.arange(len(counts))
    while len(rows):
        here, u = law(theta[rows]), uniform[rows]
        up = below <= u
        down = ~up & (below - here.mass(counts[rows]) > u) & (counts[rows] > 0)
        down[down] = law(theta[rows[down]]).cdf(counts[rows[down]] - 1) > u[down]
        counts[rows] += up.astype(int) - down
        rows = rows[up | down]
        below = law(theta[rows]).cdf(counts[rows])
    return np.asarray(counts, dtype=np.int64)
