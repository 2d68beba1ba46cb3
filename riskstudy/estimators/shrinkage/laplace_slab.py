"""The prior (1 − w)·δ₀ + w·Laplace(rate) for normal means: its maximum likelihood fit, and its posteriors.

In units of its sd, an observation is z and the rate is b. The slab's marginal density over the spike's is
r = (b/2)[R(b − z) + R(b + z)], where R is Mills's ratio (Johnstone and Silverman, 2004), and R′(x) = xR(x) − 1.
The fit takes Newton's steps for a whole batch at once, which scipy.optimize cannot.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.numerics.condense import WORTH_CONDENSING, condensed
from riskstudy.numerics.newton import best_in_each, falling_root

_FAR = 20.0
"""Further than this beyond b, the spike has no posterior weight in floating point, and R is held at R(−20)."""
_NARROWEST = 256.0
"""The largest rate tried, times the smallest sd. A narrower slab cannot be told from the spike."""


class Slab(NamedTuple):
    """One fitted prior a row."""

    weight: Array
    rate: Array


def _mills(x: Array) -> Array:
    """Mills's ratio: the normal tail probability over the normal density."""
    scaled = x.clip(-_FAR, np.inf)
    scaled *= np.sqrt(0.5)
    special.erfcx(scaled, out=scaled)
    scaled *= np.sqrt(np.pi / 2)
    return np.asarray(scaled)


class MarginalLikelihood:
    """The marginal likelihood of rows of |z| at one b a row, as a function of the weight.

    Each value stands for its share of the observations, or without `shares` for one. `toward` and `away` are the
    terms R(b − z) and R(b + z), which come from θ on the side of y and on the other side.
    """

    def __init__(self, size: Array, b: Array, shares: Array | None = None) -> None:
        self.size, self.b, self._shares = size, b, shares
        self.near, self.far = b - size, b + size
        self.toward, self.away = _mills(self.near), _mills(self.far)
        self.ratio = b / 2 * (self.toward + self.away)
        self.excess = self.ratio - 1

    def total(self, terms: Array, rows: Array | slice = slice(None)) -> Array:
        """The sum of `terms` over each row's observations."""
        return np.asarray(terms.sum(axis=1) if self._shares is None else np.vecdot(terms, self._shares[rows]))

    def best_weight(self, start: Array) -> Array:
        """The w that maximises the likelihood, which is concave in it, by Halley's steps from `start`."""
        weight = (self.total(self.excess) > 0).astype(float)
        inside = np.flatnonzero((weight > 0) & (self.total(self.excess / self.ratio) < 0))
        with np.errstate(divide="ignore"):
            poles = 1 / self.excess[inside]

        def step(w: Array, rows: Array) -> tuple[Array, Array]:
            terms = (poles if len(rows) == len(poles) else poles[rows]) + w[:, None]
            np.reciprocal(terms, out=terms)
            squares = np.square(terms)
            score, second, third = (self.total(power, inside[rows]) for power in (terms, squares, squares * terms))
            return score, score * second / (second**2 - score * third)

        ends = np.zeros(len(inside)), np.ones(len(inside))
        weight[inside] = falling_root(step, *ends, start[inside].clip(1e-6, 0.99), relative=1e-3)
        return np.asarray(weight)

    def density(self, weight: Array) -> Array:
        """The marginal density over the spike's."""
        return np.asarray((1 - weight[:, None]) + weight[:, None] * self.ratio)

    def log_baseline(self) -> Array:
        """The log-likelihood at w = 0, plus whatever holding R at R(−20) has taken out of `density`."""
        beyond = self.b * (self.b / 2 - self.size) - _FAR**2 / 2
        return self.total(np.where(self.near < -_FAR, beyond, -(self.size**2) / 2))

    def log_value(self, weight: Array) -> Array:
        """The log-likelihood, but for a constant."""
        return np.asarray(self.total(np.log(self.density(weight))) + self.log_baseline())

    @cached_property
    def _mills_derivative(self) -> Array:
        """The derivative of R(b − z) + R(b + z) in b."""
        return np.asarray(self.near * self.toward + self.far * self.away - 2)

    def _zero_if_rounding(self, derivative: Array) -> Array:
        """Where the slab is far narrower than the sd, a derivative is smaller than its own rounding error."""
        return np.where(self.near > 4 * _NARROWEST, 0, derivative) if self.b.max() > 4 * _NARROWEST else derivative

    def slope(self, weight: Array) -> Array:
        """Each observation's term of the derivative in log rate, over w, so that it still points the way at w = 0."""
        return self._zero_if_rounding((self.ratio + self.b**2 / 2 * self._mills_derivative) / self.density(weight))

    def newton_step(self, weight: Array) -> tuple[Array, Array]:
        """The slope in log rate, and Newton's move to its root while the weight stays at its best."""
        density, first = self.density(weight), self.slope(weight)
        mills_second = self.toward * (1 + self.near**2) + self.away * (1 + self.far**2) - 2 * self.b
        second = self._zero_if_rounding(
            first + self.b**2 * (self._mills_derivative + self.b / 2 * mills_second) / density
        )
        scores = self.excess / density
        through_weight = -self.total(first * scores) * self.total(first / density) / self.total(scores**2)
        curvature = self.total(second - weight[:, None] * first**2) + np.where(weight % 1 > 0, through_weight, 0)
        slope = self.total(first)
        return slope, -slope / curvature


class _Observations(NamedTuple):
    """Rows of |z|, their sds, and if they are condensed the share of the data that each stands for."""

    size: Array
    sd: Array
    shares: Array | None = None

    def likelihood(self, rows: Array, log_rate: Array) -> MarginalLikelihood:
        shares = None if self.shares is None else self.shares[rows]
        return MarginalLikelihood(self.size[rows], np.exp(log_rate)[:, None] * self.sd, shares)

    def find_peaks(self, owner: Array, low: Array, high: Array, start: Array, weight: Array) -> Array:
        """The log rate at a peak between each `low` and `high`. It keeps `weight` up to date."""

        def step(log_rate: Array, rows: Array) -> tuple[Array, Array]:
            likelihood = self.likelihood(owner[rows], log_rate)
            weight[rows] = likelihood.best_weight(weight[rows])
            return likelihood.newton_step(weight[rows])

        return falling_root(step, low, high, start, absolute=1e-3)


def fit_slab(y: Array, sd: Array, rate: float | None) -> Slab:
    """The weight, and the rate unless it is given, that maximise each row's marginal likelihood.

    The likelihood can have several peaks in the rate, and on sparse data it is nearly flat between them. So
    every peak that a scan brackets is climbed, and the highest is kept. Many observations with one sd are
    condensed for the scan and for most of the climb, which makes a study about five times as fast.
    """
    data = rough = _Observations(np.abs(y, order="C") / sd, sd if np.ptp(sd) else sd[:1])
    if rate is not None:
        rates = np.full(len(y), rate)
        return Slab(data.likelihood(np.arange(len(y)), np.log(rates)).best_weight(np.full(len(y), 0.1)), rates)
    if len(sd) >= WORTH_CONDENSING and len(data.sd) == 1:
        values, shares = condensed(data.size, 0.2)
        rough = _Observations(values, data.sd, shares)

    owner, scan = _scan_points(np.abs(y).max(axis=1) + sd.max(), sd.min())
    scanned = rough.likelihood(owner, scan)
    weights = scanned.best_weight(np.full(len(scan), 0.1))
    slopes = scanned.total(scanned.slope(weights))
    # The slope is positive at a row's first point. If it still is at the last, that point is a peak.
    last = np.append(owner[1:] != owner[:-1], True)
    rising = (slopes > 0) | np.roll(last, 1)
    below = np.flatnonzero(rising & (last | ~np.roll(rising, -1)))
    above = np.where(last[below], below, below + 1)
    owner, weight, low, high = owner[below], (weights[below] + weights[above]) / 2, scan[below], scan[above]
    share = (slopes[below] / np.maximum(slopes[below] - slopes[above], 1e-300)).clip(0, 1)
    peaks = rough.find_peaks(owner, low, high, low + share * (high - low), weight)
    if rough is not data:
        margin = (high - low) / 8
        peaks = data.find_peaks(owner, low - margin, high + margin, peaks, weight)
    likelihood = data.likelihood(owner, peaks)
    weight = likelihood.best_weight(weight)
    best = best_in_each(owner, likelihood.log_value(weight)) if len(owner) > len(y) else slice(None)
    return Slab(weight[best], np.exp(peaks[best]))


def _scan_points(widest: Array, least_sd: float) -> tuple[Array, Array]:
    """Row numbers and rising log rates. At a peak 1/rate is a posterior mean of |θ|, so it is below `widest`."""
    doublings = np.ceil(np.log2(widest / least_sd))
    powers = np.append(np.arange(-doublings.max(), 2.5, 0.5), [3, 4, np.log2(_NARROWEST)])
    owner, column = np.nonzero(powers >= -doublings[:, None])
    return owner, powers[column] * np.log(2) - np.log(least_sd)


class SlabPosterior:
    """Each θ is zero, or a normal cut off at zero on the side of y or on the other. Results are in y's units."""

    def __init__(self, y: Array, sd: Array, prior: Slab) -> None:
        self._unit = np.where(y < 0, -sd, sd)
        self._parts = parts = MarginalLikelihood(np.abs(y) / sd, prior.rate[:, None] * sd)
        density = parts.density(prior.weight)
        self._scale = prior.weight[:, None] * parts.b / 2 / density
        self._zero = (1 - prior.weight[:, None]) / density
        self._toward, self._away = self._scale * parts.toward, self._scale * parts.away

    @cached_property
    def _mean(self) -> Array:
        return np.asarray(self._parts.far * self._away - self._parts.near * self._toward)

    def mean(self) -> Array:
        return np.asarray(self._unit * self._mean + 0.0)

    def sd(self) -> Array:
        near, far, mean = self._parts.near, self._parts.far, self._mean
        pieces = self._toward * (1 + (near + mean) ** 2) + self._away * (1 + (far - mean) ** 2)
        variance = pieces + self._zero * mean**2 - 2 * self._scale * self._parts.b
        return np.asarray(np.abs(self._unit) * np.sqrt(np.maximum(variance, 0)))

    def median(self) -> Array:
        """It is 0 unless the side of y has over half of the probability."""
        median, here = np.zeros(self._unit.shape), self._toward > 0.5
        cut = self._parts.near[here]
        median[here] = -cut - special.ndtri_exp(np.log(0.5 / self._toward[here]) + special.log_ndtr(-cut))
        return np.asarray(self._unit * median + 0.0)
