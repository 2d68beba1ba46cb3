"""The posterior of (μ, τ), by adaptive quadrature for each data set.

Given τ², the y_i are independent N(μ, v_i + τ²), so the likelihood of μ is normal. Under a normal or flat prior
μ is integrated out exactly, and under any other by a second quadrature.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.atoms import Atoms
from riskstudy.distributions.base import Distribution
from riskstudy.distributions.families import LOG_ROOT_2PI
from riskstudy.distributions.mixture import Blend
from riskstudy.distributions.tabulated import Tabulated, tabulate
from riskstudy.numerics.bump_grid import packed
from riskstudy.numerics.peaks import RowFunction
from riskstudy.numerics.rules import shares_of
from riskstudy.priors.hierarchical import TwoLevel
from riskstudy.priors.scalar import ScalarPrior

_NEGLIGIBLE = 1e-14


class Components(NamedTuple):
    """The posterior of (μ, τ²) as a weighted sum over values of τ² and normals for μ. Each is (components, batch)."""

    weights: Array
    tau_squared: Array
    mu: Array
    mu_variance: Array


class Updated:
    """The posterior of one number in each row, with every part of a mixed prior updated by itself."""

    def __init__(
        self, scalar_prior: ScalarPrior, log_likelihood: RowFunction, guesses: Array, reach: float = 1e100
    ) -> None:
        self._parts, masses = zip(
            *(self._update(leaf, weight, log_likelihood, guesses, reach) for weight, leaf in scalar_prior.components),
            strict=True,
        )
        self.log_integral, self._weights = shares_of(np.array(masses))

    @staticmethod
    def _update(
        leaf: ScalarPrior, weight: float, log_likelihood: RowFunction, guesses: Array, reach: float
    ) -> tuple[Distribution, Array]:
        size = guesses.shape[1]
        if leaf.law is not None and leaf.discrete:
            values, probabilities = (np.repeat(part[:, None], size, axis=1) for part in leaf.law.atoms())
            logs = np.log(probabilities) + log_likelihood(values, np.arange(size))
            whole, shares = shares_of(logs)
            return Atoms(values, shares), np.log(weight) + whole
        if leaf.law is not None:
            guesses = np.vstack([guesses, np.full(size, leaf.law.median())])
        law = tabulate(
            lambda x, rows: leaf.log_density(x) + log_likelihood(x, rows),
            leaf.low,
            leaf.high,
            guesses,
            thorough=leaf.opaque,
            reach=reach,
        )
        return law, np.log(weight) + np.where(law.sound | np.isinf(law.log_integral), law.log_integral, np.nan)

    @property
    def law(self) -> Distribution:
        return self._parts[0] if len(self._parts) == 1 else Blend.of(self._parts, self._weights)

    def nodes(self) -> tuple[Array, Array]:
        """Values and weights, each (nodes, batch)."""
        rules = [part.coarse_nodes() if isinstance(part, Tabulated) else part.nodes() for part in self._parts]
        weights = [
            np.where(share == 0, 0, share * rule.weights) for share, rule in zip(self._weights, rules, strict=True)
        ]
        kept, values = _pruned(np.concatenate(weights), np.concatenate([rule.values for rule in rules]))
        return values, kept


def _pruned(weights: Array, *arrays: Array) -> tuple[Array, ...]:
    """Without the components that weigh nothing. A row of NaN keeps one."""
    keep = (weights > _NEGLIGIBLE) | (np.arange(len(weights)) == weights.argmax(axis=0)[:, None]).T
    keep, weights, *rest = packed(keep.T, weights.T, *(np.broadcast_to(array, keep.shape).T for array in arrays))
    return np.where(keep, weights, 0).T, *(np.where(keep, array, array[:, :1]).T for array in rest)


@dataclass(frozen=True, eq=False)
class Hyperposterior:
    joint: TwoLevel
    y: Array

    @cached_property
    def _groups(self) -> tuple[Array, Array, int]:
        """The means of observations with one variance, their sums of squares about those, and their number."""
        if len(self.joint.variance) > 1:
            return self.y, np.zeros(len(self.y)), 1
        count = self.y.shape[1]
        return self.y.mean(axis=1, keepdims=True), count * self.y.var(axis=1), count

    def _likelihood(self, tau_squared: Array, rows: Array) -> tuple[Array, Array, Array]:
        """The likelihood of μ given τ²: the log of its peak, where that is, and its precision."""
        means, within, count = self._groups
        w = 1 / (self.joint.variance + tau_squared[..., None])
        precision = w.sum(axis=-1)
        center = np.vecdot(w, means[rows]) / precision
        squares = count * np.vecdot(w, np.square(means[rows] - center[..., None])) + within[rows] * w[..., 0]
        peak = (count * np.log(w).sum(axis=-1) - squares) / 2 - self.y.shape[1] * LOG_ROOT_2PI
        return peak, center, count * precision

    def _mu_by_quadrature(self, center: Array, precision: Array) -> Updated:
        center, precision = center.ravel(), precision.ravel()
        return Updated(self.joint.mu, lambda mu, at: -precision[at] / 2 * np.square(mu - center[at]), center[None])

    def _mu_exactly(self, center: Array, precision: Array) -> tuple[Array, Array, Array] | None:
        """log ∫ prior(μ)·exp(−precision·(μ − center)²/2) dμ, and the posterior mean and variance of μ."""
        if (fixed := self.joint.fixed_mu) is not None:
            return -precision / 2 * np.square(center - fixed), np.full(center.shape, fixed), np.zeros(center.shape)
        if (kernel := self.joint.mu.kernels.get("normal")) is None:
            return None
        variance = 1 / (precision + kernel.second)
        mean = center + (kernel.first - kernel.second * center) * variance
        peak = self.joint.mu.log_density(mean) - precision / 2 * np.square(mean - center)
        return peak + LOG_ROOT_2PI + np.log(variance) / 2, mean, variance

    def _log_likelihood(self, spread: Array, rows: Array) -> Array:
        peak, center, precision = self._likelihood(spread**self.joint.power, rows)
        if exact := self._mu_exactly(center, precision):
            return np.asarray(peak + exact[0])
        return np.asarray(peak + self._mu_by_quadrature(center, precision).log_integral.reshape(peak.shape))

    @cached_property
    def spread(self) -> Updated:
        """The posterior of τ or τ². Its peaks are near the spread of the data, or near some of the variances."""
        variance, scatter = self.joint.variance, self.y.var(axis=1)
        about_mu = np.square(self.y - (self.joint.fixed_mu or 0)).mean(axis=1)
        ladder = np.exp(np.arange(np.log(variance.min()) - 1, np.log(variance.max()) + 3, 2))
        guesses = np.vstack([scatter, about_mu, np.repeat(ladder[:, None], len(self.y), axis=1)])
        guesses = np.maximum(guesses, ladder[0]) ** (1 / self.joint.power)
        return Updated(self.joint.spread, self._log_likelihood, guesses, 1e100 ** (1 / self.joint.power))

    def components(self) -> Components:
        spread, weights = self.spread.nodes()
        tau_squared = spread**self.joint.power
        _, center, precision = self._likelihood(tau_squared, np.arange(len(self.y)))
        if exact := self._mu_exactly(center, precision):
            return Components(weights, tau_squared, *exact[1:])
        mu, shares = self._mu_by_quadrature(center, precision).nodes()
        weights = (shares * weights.ravel()).reshape(-1, len(self.y))
        return Components(*_pruned(weights, np.tile(tau_squared, (len(mu), 1)), mu.reshape(weights.shape), np.zeros(1)))
