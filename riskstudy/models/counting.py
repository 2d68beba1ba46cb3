"""Drawing a count as the inverse of its distribution function, so that it rises with θ on common noise.

A law that serves many data sets is tabulated, which is ten times as fast as NumPy's generator. Where each data set has
its own law, a study is six times as fast this way as through SciPy's quantile function.
"""

from dataclasses import fields, replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.distributions.base import Values
from riskstudy.distributions.counts import Binomial, Count
from riskstudy.models.noise import Noise, Variate
from riskstudy.numerics.chunks import in_chunks, power_of_two

_MOST_BINS = 2**17
"""In one table, over all its laws."""
_MOST_TABULATED_TOTAL = 2**9
_SMALL_MEAN = 40
_COUNTS_A_CHUNK = 2**15


def span(law: Count, reach: float = 11) -> tuple[Array, Array]:
    """The least and greatest count within about `reach` sds. At 11, Bernstein's inequality leaves out under 1e-25."""
    mean, sd = law.mean(), law.sd()
    room = (reach * sd + reach**2 / 3) * (sd > 0)
    return np.maximum(mean - room, 0).astype(np.int64), np.minimum(mean + room, law.largest).astype(np.int64)


def likely_counts(law: Count) -> Array:
    low, high = span(law)
    return np.arange(int(low), int(high) + 1)


def binomials(trials: Array, p: Values) -> Binomial:
    """Binomial laws that differ in their number of trials."""
    return Binomial(trials, p)  # type: ignore[arg-type]  # Its probabilities and moments take any n.


def random_uniforms(noise: Noise, width: int) -> Array:
    """Uniforms for several counts a data set. They have no quantile function, so no integral is tried over them."""
    return noise.of(Variate("counts", width, lambda rng, size: rng.random(size), in_order=True))


def draw_counts(law: Count, uniform: Array) -> Array:
    """For each uniform u, the least count whose distribution function exceeds u.

    `law` is binomial or Poisson: one for all the uniforms, one for each column, or one for each.
    """
    if len(law.shape) < uniform.ndim:
        columns = (np.full(law.shape, value, dtype=float).tobytes() for value in _parameters(law).values())
        if tabulated := _table_for(type(law), *columns):
            table, which = tabulated
            return table.counts(uniform, which if which.any() else 0)
    return count_quantiles(law, uniform)


def split_evenly(totals: Array, n: int, noise: Noise) -> Array:
    """Multinomial counts in `n` equally likely cells, found by halving the cells again and again."""
    uniforms, groups, cells = random_uniforms(noise, n - 1).T, totals[None], []
    while n > 1:
        # From an odd number of cells, one is set aside first.
        uniform, uniforms = uniforms[: len(groups)], uniforms[len(groups) :]
        taken = _binomial_counts(groups, 1 / (n if n % 2 else 2), uniform)
        if n % 2:
            cells.append(taken)
            groups, n = groups - taken, n - 1
        else:
            groups, n = np.concatenate([taken, groups - taken]), n // 2
    return np.concatenate([*cells, groups]).T


class _GuideTable:
    """The quantile functions of several laws, by equal bins of u (Chen and Asau, 1974).

    Most bins lie within one count, which is then looked up. In the others it is searched for.
    """

    def __init__(self, laws: Count, bins: int) -> None:
        self._low, high = span(laws, 9)
        self._bins, self._width = bins, int((high - self._low).max()) + 1
        below = np.maximum.accumulate(laws.cdf(self._low + np.arange(self._width)[:, None]))
        below[-1] = 1.5
        # Law i's steps are moved up by 2i, so that one sorted array holds them all.
        shifts = 2 * np.arange(len(self._low))
        self._steps = (below + shifts).T.ravel()
        at_edges = self._search(np.arange(bins + 2) / bins + shifts[:, None])  # An extra bin is for u = 1.
        self._guide = np.where(at_edges[:, :-1] == at_edges[:, 1:], at_edges[:, 1:], -1).astype(np.int16).ravel()

    def _search(self, shifted: Array) -> Array:
        return np.searchsorted(self._steps, shifted, side="right") % self._width

    def counts(self, uniform: Array, which: Array | int) -> Array:
        """The count of each uniform, under the laws that `which` numbers."""
        bins = (uniform * self._bins).astype(np.int64)
        if np.ndim(which):
            bins += which * (self._bins + 1)
        flat = bins.ravel("K")
        steps = self._guide.take(flat, mode="clip")
        split = np.flatnonzero(steps < 0)
        steps[split] = self._search(uniform.ravel("K")[split] + 2 * (flat[split] // (self._bins + 1)))
        flat[:] = steps
        if self._low.any():
            bins += self._low[which]
        return bins


@lru_cache(maxsize=512)
def _table_for(family: Any, *columns: bytes) -> tuple[_GuideTable, Array] | None:
    """A table of the distinct laws with these parameters, and the number of each in it; or None if it is too large."""
    distinct, which = np.unique([np.frombuffer(column) for column in columns], axis=1, return_inverse=True)
    laws = family(*distinct)
    width = np.ptp(span(laws, 9), axis=0).max() + 1
    bins = power_of_two(min(128 * width, _MOST_BINS / len(laws)))
    return (_GuideTable(laws, bins), which.ravel()) if bins >= 4 * width else None


def _binomial_counts(totals: Array, share: float, uniform: Array) -> Array:
    """`draw_counts` for a binomial law with each of `totals` as its number of trials."""
    bound = 2 * power_of_two(totals.max(initial=0))
    if bound > _MOST_TABULATED_TOTAL or totals.size < 16 * bound:
        return count_quantiles(binomials(totals, share), uniform)
    return _binomial_table(bound, share).counts(uniform, totals)


@lru_cache(maxsize=32)
def _binomial_table(bound: int, share: float) -> _GuideTable:
    return _GuideTable(binomials(np.arange(bound), share), 2**10)


def count_quantiles(law: Count, uniform: Array) -> Array:
    """As `draw_counts`, with no table."""
    varying = {name: value for name, value in _parameters(law).items() if np.ndim(value)}

    def of_chunk(chunk: Array, *values: Array) -> Array:
        return _quantiles(replace(law, **dict(zip(varying, values, strict=True))), chunk)

    order: Any = "F" if uniform.flags.f_contiguous else "C"
    flat = (each.ravel(order) for each in np.broadcast_arrays(uniform, *varying.values()))
    return np.reshape(in_chunks(of_chunk, _COUNTS_A_CHUNK, *flat), uniform.shape, order=order)


def _parameters(law: Count) -> dict[str, Any]:
    return {field.name: getattr(law, field.name) for field in fields(law)}


@np.errstate(all="ignore")
def _quantiles(law: Count, uniform: Array) -> Array:
    mean, variance = (np.broadcast_to(moment, uniform.shape) for moment in (law.mean(), law.variance()))
    small = (mean < _SMALL_MEAN) & (variance > 1e-6 * mean)
    if small.all():
        return _add_up(mean, variance, uniform, law.largest)
    if small.any():
        counts = np.empty(len(uniform), dtype=np.int64)
        for rows in (np.flatnonzero(small), np.flatnonzero(~small)):
            counts[rows] = _quantiles(law[rows], uniform[rows])
        return counts
    counts, doubtful = _from_normal(mean, variance, uniform, law.largest)
    if len(rows := np.flatnonzero(doubtful)):
        counts[rows] = _walk(law[rows], counts[rows], uniform[rows])
    return counts


def _add_up(mean: Array, variance: Array, uniform: Array, largest: Any) -> Array:
    """Take the probabilities of 0, 1, 2… from u until it is used up.

    For binomial and Poisson counts alike, P(k + 1)/P(k) = a·(1 − k/largest)/(k + 1), where a = mean²/variance.
    """
    a, most = mean * mean / variance, largest
    probability = np.exp(-mean if np.isinf(largest).all() else -largest * np.log1p(a / largest))
    left, counts = uniform - probability, np.zeros(len(uniform), dtype=np.int64)
    rows: Array = np.arange(len(uniform))
    steps: Array = np.zeros(len(uniform), dtype=np.uint8)
    for k in range(int(min(np.max(largest), 4 * _SMALL_MEAN))):
        more = left >= 0
        if 3 * np.count_nonzero(more) < len(more):  # Most rows are done, so go on with the rest alone.
            counts[rows], kept = steps, np.flatnonzero(more)
            a, probability, left, rows, steps, more = (
                each.take(kept) for each in (a, probability, left, rows, steps, more)
            )
            largest = largest.take(kept) if np.ndim(largest) else largest
            if not len(kept):
                break
        steps += more.view(np.uint8)
        probability *= a
        probability *= (1 - k / largest) / (k + 1)
        left -= probability
    counts[rows] = steps
    # Rounding must not carry a count past its own number of trials.
    return np.minimum(counts, most, out=counts, casting="unsafe") if np.ndim(most) else counts


def _from_normal(mean: Array, variance: Array, uniform: Array, largest: Values) -> tuple[Array, Array]:
    """Counts by the Cornish-Fisher expansion (Giles and Beentjes, 2024), and which are too close to a step to trust.

    From a variance of 2 up, the expansion is off by less than (1 + z²)²/(45·variance), found by a search over laws.
    """
    z, sd = special.ndtri(uniform).clip(-9, 9), np.sqrt(variance)
    q = 1.0 if np.isinf(largest).all() else variance / mean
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
