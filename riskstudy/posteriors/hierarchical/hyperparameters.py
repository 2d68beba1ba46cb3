"""The posterior of (μ, τ), which the ordinary back ends find once θ is integrated out of the model.

The y_i are then independent N(μ, v_i + τ²), so given τ the likelihood of μ is that of one normal observation.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.distributions import families
from riskstudy.models.meta_analysis import marginal_kernel, marginal_log_likelihood, tau_squared_guesses
from riskstudy.models.noise import Noise
from riskstudy.models.normal_means import ONE_MEAN
from riskstudy.models.parameter import Parameter
from riskstudy.models.protocols import Conjugacy, HasConjugatePrior, NaturalParameters
from riskstudy.models.random_sds import with_sds
from riskstudy.numerics.bump_grid import packed
from riskstudy.posteriors.base import Posterior
from riskstudy.posteriors.collapsed import CollapsedDensity
from riskstudy.posteriors.exact import solve
from riskstudy.posteriors.unnormalised import REACH, UnnormalisedPosterior
from riskstudy.priors.hierarchical import TwoLevel
from riskstudy.priors.joint import Independent

_NEGLIGIBLE_WEIGHT = 1e-14


class Components(NamedTuple):
    """The posterior of (μ, τ²) as a weighted sum over values of τ² and normals for μ. Each is (components, batch)."""

    weights: Array
    tau_squared: Array
    mu: Array
    mu_variance: Array


class _MarginalModel(HasConjugatePrior):
    """y_i ~ N(θ, v_i + spread^power), where θ stands for μ.

    This is the model of a meta-analysis. The statistic is the data set: y, or (y, sd) if the sds are drawn with it.
    If the v_i are equal, it is the mean and the variance of y.
    """

    conjugacy: ClassVar[Conjugacy] = "normal"

    p: int
    variance: tuple[float, ...]
    """The v_i: just one if they are equal, and none if they come with the data."""
    power: int

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"theta": Parameter(), "spread": Parameter(low=0, closed=True)}

    @property
    def n_statistic_values(self) -> int:
        return 2 if len(self.variance) == 1 else len(self.variance) or 2 * self.p

    @cached_property
    def _variance(self) -> Array:
        return np.array(self.variance)

    def _groups(self, statistic: Array) -> tuple[Array, Array]:
        """The observations and their variances. Those with one common variance are replaced by their mean."""
        if not self.variance:
            return statistic[:, 0], np.square(statistic[:, 1])
        return statistic[:, : len(self.variance)], self._variance

    def draw_batch(self, noise: Noise, params: Params) -> Array:
        theta, spread = (np.asarray(params[name])[..., None] for name in ("theta", "spread"))
        y: Array = theta + np.sqrt((self._variance if self.variance else 1) + spread**self.power) * noise.normal(self.p)
        return y if self.variance else with_sds(y, np.ones(y.shape))

    def statistic(self, data: Array) -> Array:
        return np.array([data.mean(axis=1), data.var(axis=1)]).T if len(self.variance) == 1 else data

    def log_likelihood(self, statistic: Array, params: Params) -> Array:
        tau_squared = np.asarray(params["spread"]) ** self.power
        logs = marginal_log_likelihood(*self._groups(statistic), params["theta"], tau_squared)
        return (
            self.p * (logs - statistic[:, 1] / (self.variance[0] + tau_squared) / 2)
            if len(self.variance) == 1
            else logs
        )

    def kernel(self, statistic: Array, given: Params) -> NaturalParameters:
        pull, precision = marginal_kernel(*self._groups(statistic), np.asarray(given["spread"]) ** self.power)
        count = self.p if len(self.variance) == 1 else 1
        return NaturalParameters(count * pull, count * precision)

    def guesses(self, statistic: Array) -> dict[str, Array]:
        y, variance = self._groups(statistic)
        mean, scatter = statistic.T if len(self.variance) == 1 else (y.mean(axis=1), y.var(axis=1))
        tau_squared = tau_squared_guesses(scatter, variance)
        return {"theta": np.broadcast_to(mean, tau_squared.shape), "spread": tau_squared ** (1 / self.power)}


def hyperprior(joint: TwoLevel) -> Independent:
    """The priors on μ and the spread, as those of the model with θ integrated out."""
    model = _MarginalModel(p=joint.p, variance=tuple(joint.variance.tolist()), power=joint.power)
    return Independent(model, {"theta": joint.mu, "spread": joint.spread}, {})


@dataclass(frozen=True, eq=False, kw_only=True)
class SpreadDensity(CollapsedDensity):
    """The density of the spread, with μ integrated out under any prior."""

    @classmethod
    def of_data(cls, joint: Independent, y: Array, power: int) -> "SpreadDensity":
        return cls.of(UnnormalisedPosterior(joint, joint.model.statistic(y)), REACH ** (1 / power))

    def _mu_given(self, statistic: Any, params: Params) -> tuple[Posterior, families.Normal]:
        """μ's posterior at each value of the spread, as one long batch, and its likelihood as a normal curve."""
        pull, precision = np.broadcast_arrays(*HasConjugatePrior.of(self.model).kernel(statistic, params))
        center, sd = pull / precision, precision**-0.5
        one_mean = Independent(ONE_MEAN, {"theta": self.theta_prior}, {})
        posterior = solve(UnnormalisedPosterior(one_mean, np.array([center.ravel(), sd.ravel()]).T))
        return posterior, families.Normal(center, sd)

    def log_likelihood(self, params: Params, rows: Array) -> Array:
        if "normal" in self.theta_prior.kernels:
            return super().log_likelihood(params, rows)
        statistic = self.statistic_of(rows)
        if self.theta_prior.low == self.theta_prior.high:
            return self.model.log_likelihood(statistic, {**params, "theta": self.theta_prior.low})
        mu, curve = self._mu_given(statistic, params)
        height = self.model.log_likelihood(statistic, {**params, "theta": curve.center})
        area = height + np.log(curve.scale) + families.LOG_ROOT_2PI
        return np.asarray(area + mu.log_normaliser().reshape(curve.shape))

    def guesses(self, name: str) -> Array:
        """Where μ's prior is at odds with the data, τ has a second peak that spans the gap."""
        guessed = self.model.guesses(self.statistic)
        gap = abs(guessed["theta"][0] - np.median(self.theta_prior.landmarks))
        spanning = guessed[name][0] + gap ** (2 / self._power)
        return np.vstack([UnnormalisedPosterior.guesses(self, name), spanning])

    @property
    def _power(self) -> int:
        return cast(_MarginalModel, self.model).power

    def components(self, spread: Posterior) -> Components:
        """The posterior of (μ, τ²), given that of the spread."""
        values, weights, _ = np.broadcast_arrays(*spread.marginal("spread").coarse_nodes())
        weights, values = _pruned(weights, values)
        mu, tau_squared = self._mu_given(self.statistic, {"spread": values})[0].marginal(), values**self._power
        if isinstance(mu, families.Normal):
            return Components(
                weights, tau_squared, mu.mean().reshape(values.shape), mu.variance().reshape(values.shape)
            )
        mus, shares, _ = np.broadcast_arrays(*mu.coarse_nodes())
        weights = (shares * weights.ravel()).reshape(-1, self.size)
        tiled = np.tile(tau_squared, (len(mus), 1))
        return Components(*_pruned(weights, tiled, mus.reshape(weights.shape), np.zeros(1)))


def _pruned(weights: Array, *arrays: Array) -> tuple[Array, ...]:
    """The weights and arrays without the components that weigh nothing. A row of NaN keeps one."""
    keep = (weights > _NEGLIGIBLE_WEIGHT) | (np.arange(len(weights)) == weights.argmax(axis=0)[:, None]).T
    keep, weights, *rest = packed(keep.T, weights.T, *(np.broadcast_to(array, keep.shape).T for array in arrays))
    return np.where(keep, weights, 0).T, *(np.where(keep, array, array[:, :1]).T for array in rest)
