"""One trapezoid rule in τ for all data sets y_i ~ N(μ, v_i + τ²) with the same v, so that sums are matrix products.

Every other node gives a second rule. A row on which the two disagree, or whose weight reaches an end, is left
to adaptive quadrature.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.distributions import families
from riskstudy.distributions.normal_mixture import NormalMixture
from riskstudy.priors.scalar import ScalarPrior

_AGREEMENT = 1e-5
"""Halving the step about squares the error, so the finer rule is then far closer than this."""
_NEGLIGIBLE = 1e-12
_ENTRIES = 2**16
_MOST_WEIGHTS = 2**24


class Hierarchy(NamedTuple):
    """The variances v of p observations, or just one if they are equal, and the priors on μ and the spread."""

    variance: Array
    p: int
    mu: ScalarPrior
    spread: ScalarPrior
    power: int = 2
    """τ² is the spread to this power."""


def _nodes(joint: Hierarchy) -> tuple[Array, Array]:
    """Values of the spread, and the log of their spacing.

    They are even in x = log(1 + τ²/v), where the likelihood's width is √(2/p), and thin out doubly exponentially
    toward both ends.
    """
    least, spread = joint.variance.min(), joint.spread
    step = 0.7 / np.sqrt(joint.p + 8)
    last = np.log(10_000 * joint.variance.max() / least) / step
    k = np.arange(-33, last + 6 * np.log(60 / step))
    bend, tail = np.exp(-k / 5 - 2.7), np.exp((k - last) / 6) / last
    even = 4 * step * np.logaddexp(0, k / 4 - bend)
    x = even * (1 + tail)
    rate = 4 * step * special.expit(k / 4 - bend) * (1 / 4 + bend / 5) * (1 + tail) + even * tail / 6
    x, rate = x[x < 120], rate[x < 120]
    free = (least * np.expm1(x)) ** (1 / joint.power)
    squeeze = 1 / (1 + free / (spread.high - spread.low))
    return spread.low + free * squeeze, np.log(free * rate / (-np.expm1(-x) * joint.power) * squeeze**2)


def _factors(w: Array, joint: Hierarchy) -> tuple[Array, ...]:
    """Matrices whose product is w = 1/(v + τ²), (nodes, means). It has a low rank unless the v are far apart."""
    variance = joint.variance
    if len(variance) == 1:
        return w, np.ones((1, joint.p))
    if len(variance) < 32 or variance.max() > 1e6 * variance.min():
        return (w,)
    shares = w * variance
    some = shares[:: len(shares) // 128 + 1]
    _, values, right = np.linalg.svd(some / some.max(axis=1, keepdims=True), full_matrices=False)
    right = right[values > 1e-15 * values[0]]
    return shares @ right.T, right / variance


class Lattice:
    def __init__(self, joint: Hierarchy) -> None:
        self._joint, self._kernel = joint, joint.mu.kernels.get("normal")
        spread, log_spacing = _nodes(joint)
        self._w = 1 / (joint.variance + spread[:, None] ** joint.power)
        count = joint.p / len(joint.variance)
        self._logs = log_spacing + joint.spread.log_density(spread) + count * np.log(self._w).sum(axis=1) / 2
        if self._kernel:
            self._mu_variance = 1 / (count * self._w.sum(axis=1) + self._kernel.downward)
            self._logs += np.log(self._mu_variance) / 2
        self._factors = _factors(self._w, joint)
        self._signs = np.vstack([np.ones(len(spread)), (-1.0) ** np.arange(len(spread))])
        self.rows = max(_ENTRIES // len(spread), 1)
        """How many data sets to take at once, so that their weights stay in the processor's cache."""

    @classmethod
    def of(cls, joint: Hierarchy) -> "Lattice | None":
        """The rule for a prior that has a single smooth density for the spread, and a closed form for μ."""
        spread = joint.spread
        smooth = not (spread.discrete or spread.parts or spread.opaque)
        closed = joint.mu.low == joint.mu.high or "normal" in joint.mu.kernels
        small = len(_nodes(joint)[0]) * len(joint.variance) <= _MOST_WEIGHTS if smooth else False
        return cls(joint) if small and closed else None

    def mu(self, y: Array) -> NormalMixture:
        """μ's posterior under a normal or flat prior. It is NaN in the rows that this rule cannot vouch for."""
        origin, weights, mu = self._weighted(y.T)
        used = np.flatnonzero((weights > _NEGLIGIBLE).any(axis=1) | (np.arange(len(weights)) == 0))
        sds = np.sqrt(self._mu_variance)[:, None]
        # If the last node matters to the spread, the mean may not exist.
        weights *= np.where(weights[-1] * sds[-1] < 1e-8 * (sds.T @ weights), 1, np.nan)
        return NormalMixture(families.Normal(origin + mu[used], sds[used]), weights[used])

    def mean(self, y: Array) -> Array:
        """The posterior mean of each θ_i ~ N(μ, τ²) that a y_i measures, with NaN in the same rows."""
        result = np.empty(y.shape, order="F")
        for start in range(0, len(y), self.rows):
            result[start : start + self.rows] = self._mean(y[start : start + self.rows].T).T
        return result

    def _over_means(self, values: Array) -> Array:
        """Σ_i w_i·values_i at each node."""
        for factor in reversed(self._factors):
            values = factor @ values if len(values) > 1 else factor * values
        return values

    def _over_nodes(self, values: Array) -> Array:
        """Σ w_i·values over the nodes, for each mean."""
        for factor in self._factors:
            values = factor.T @ values if len(values) > 1 else factor.T * values
        return values

    def _weighted(self, y: Array) -> tuple[Array, Array, Array]:
        """For data sets in columns: an origin near μ; and at each node, its probability and μ's mean from there."""
        variance = self._joint.variance[:, None]
        origin = (y / variance).mean(axis=0) / (1 / variance).mean() if self._kernel else np.array(self._joint.mu.low)
        offsets, mu = y - origin, np.zeros(1)
        logs = self._over_means(-0.5 * np.square(offsets))
        logs += self._logs[:, None]
        if self._kernel:
            pull = self._over_means(offsets)
            pull += self._kernel.upward - self._kernel.downward * origin
            mu = pull * self._mu_variance[:, None]
            pull *= mu
            pull *= 0.5
            logs += pull
        logs -= logs.max(axis=0)
        weights = np.exp(np.maximum(logs, -200, out=logs), out=logs)
        total, alternating = self._signs @ weights
        sound = (np.abs(alternating) < _AGREEMENT * total) & (weights[0] + weights[-1] < 1e-10)
        weights *= np.where(sound, 1 / total, np.nan)
        return origin, weights, mu

    def _mean(self, y: Array) -> Array:
        origin, weights, mu = self._weighted(y)
        moves = (y - origin) * self._over_nodes(weights)
        if self._kernel:
            mu *= weights
            moves -= self._over_nodes(mu)
        moves *= self._joint.variance[:, None]
        return np.asarray(y - moves)
