"""Drawing a count as the inverse of its distribution function, so that it rises with θ on common noise.

When each data set has its own θ, a study is six times as fast this way as through the general quantile function.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.distributions.counts import Count
from riskstudy.models.noise import Noise

_LONGEST_TABLE = 2**16
_SMALL_MEAN = 40


def span(law: Count, reach: float = 11) -> tuple[Array, Array]:
    """The least and greatest count within about `reach` sds. At 11, Bernstein's inequality leaves out under 1e-25."""
    mean, sd = law.mean(), law.sd()
    room = (reach * sd + reach**2 / 3) * (sd > 0)
    return np.maximum(mean - room, 0).astype(np.int64), np.minimum(mean + room, law.largest).astype(np.int64)


def likely_counts(law: Count) -> Array:
    low, high = span(law)
    return np.arange(int(low), int(high) + 1)


@lru_cache(maxsize=512)
def _table(law: Callable[[float], Count], theta: float) -> tuple[Array, Array]:
    counts = likely_counts(law(theta))
    return counts, np.maximum.accumulate(law(theta).cdf(counts[:-1]))


def draw_counts(law: Callable[[Array | float], Count], theta: Array | float, noise: Noise) -> Array:
    """For each row's uniform u, the least count whose distribution function under `law(θ)` exceeds u."""
    uniform = noise.uniform()
    if np.ndim(theta) or 22 * law(theta).sd() > _LONGEST_TABLE:
        return count_quantiles(law(np.asarray(theta)), uniform)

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
def count_quantiles(law: Count, uniform: Array) -> Array:
    """As `draw_counts`, for a vector of uniforms and a binomial or Poisson law for each."""
    mean, variance = (np.broadcast_to(moment, uniform.shape) for moment in (law.mean(), law.variance()))
    small = (mean < _SMALL_MEAN) & (variance > 1e-6 * mean)
    if small.all():
        return _add_up(mean, variance, uniform, law.largest)
    counts, doubtful = _from_normal(mean, variance, uniform, law.largest)
    if len(rows := np.flatnonzero(small)):
        counts[rows] = _add_up(mean[rows], variance[rows], uniform[rows], law.largest)
    if len(rows := np.flatnonzero(doubtful & ~small)):
        counts[rows] = _walk(law[rows], counts[rows], uniform[rows])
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


def _from_normal(mean: Array, variance: Array, uniform: Array, largest: float) -> tuple[Array, Array]:
    """Counts by the Cornish-Fisher expansion (Giles and Beentjes, 2024), and which are too close to a step to trust.

    From a variance of 2 up, the expansion is off by less than (1 + z²)²/(45·variance), found by a search over laws.
    """
    z, sd, q = special.ndtri(uniform).clip(-9, 9), np.sqrt(variance), variance / mean
    squared, pq = z * z, q * (1 - q)
    x = mean + 0.5 + sd * z + (q / 3 - 1 / 6) * (squared - 1) + z / sd * (7 * pq - 1 - (pq + 0.5) * squared) / 36
    wide = variance >= 2
    counts = np.floor(x if wide.all() else np.where(wide, x, mean + 0.5))
    slack = 0.5 - np.square(1 + squared) / (30 * variance) - 1e-14 * mean
    return counts.clip(0, largest).astype(np.int64), ~(wide & (abs(x - counts - 0.5) < slack))


def _walk(law: Count, counts: Array, uniform: Array) -> Array:
    """Step each count until its distribution function is the first to exceed u."""
    rows = np.arange(len(counts))
    while len(rows):
        before, at = law[rows].cdf(counts[rows] - np.array([[1], [0]]))
        steps = (at <= uniform[rows]).astype(int) - (before > uniform[rows])
        counts[rows] += steps
        rows = rows[steps != 0]
    return counts
