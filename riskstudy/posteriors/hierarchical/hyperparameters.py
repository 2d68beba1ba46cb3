"""The posterior of (μ, τ), which the ordinary back ends find once θ is integrated out of the model.

The y_i are then independent N(μ, v_i + τ²), so given τ the likelihood of μ is that of one normal observation.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.distributions import families
from riskstudy.models.noise import Noise
from riskstudy.models.normal_means import ONE_MEAN
from riskstudy.models.parameter import Parameter
from riskstudy.models.protocols import Conjugacy, HasConjugatePrior, NaturalParameters
from riskstudy.numerics.bump_grid import packed
from riskstudy.posteriors.base import Posterior
from riskstudy.posteriors.collapsed import CollapsedDensity
from riskstudy.posteriors.exact import solve
from riskstudy.posteriors.quadrature import coarse_nodes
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

    The statistic is y. If the v_i are equal, it is the mean and the variance of y.
    """

    conjugacy: ClassVar[Conjugacy] = "normal"

    p: int
    variance: tuple[float, ...]
    """The v_i: just one, if they are equal."""
    power: int

    @cached_property
    def _variance(self) -> Array:
        return np.array(self.variance)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"theta": Parameter(), "spread": Parameter(low=0, closed=True)}

    @property
    def n_statistic_values(self) -> int:
        return 2 if len(self.variance) == 1 else self.p

    def _precisions(self, params: Params) -> Array:
        return np.asarray(1 / (self._variance + np.asarray(params["spread"])[..., None] ** self.power))

    def draw_batch(self, noise: Noise, params: Params) -> Array:
        return np.asarray(
            np.asarray(params["theta"])[..., None] + noise.normal(self.p) / self._precisions(params) ** 0.5
        )

    def statistic(self, data: Array) -> Array:
        return np.array([data.mean(axis=1), data.var(axis=1)]).T if len(self.variance) == 1 else data

    def log_likelihood(self, statistic: Array, params: Params) -> Array:
        w, mu = self._precisions(params), np.asarray(params["theta"])
        if len(self.variance) == 1:
            logs = self.p * (np.log(w[..., 0]) - w[..., 0] * (np.square(statistic[:, 0] - mu) + statistic[:, 1]))
        else:
            logs = np.log(w).sum(axis=-1) - np.vecdot(w, np.square(statistic - mu[..., None]))
        return np.asarray(logs / 2 - self.p * families.LOG_ROOT_2PI)

    def kernel(self, statistic: Array, given: Params) -> NaturalParameters:
        w = self._precisions(given)
        if len(self.variance) == 1:
            return NaturalParameters(self.p * w[..., 0] * statistic[:, 0], self.p * w[..., 0])
        return NaturalParameters(np.vecdot(w, statistic), w.sum(axis=-1))

    def guesses(self, statistic: Array) -> dict[str, Array]:
        """The likelihood peaks where τ² is near the variance of the data, or near some of the v_i."""
        mean, scatter = statistic.T if len(self.variance) == 1 else (statistic.mean(axis=1), statistic.var(axis=1))
        ladder = np.exp(np.arange(np.log(self._variance.min()) - 1, np.log(self._variance.max()) + 3, 2))
        tau_squared = np.vstack([np.maximum(scatter, ladder[0]), np.repeat(ladder[:, None], len(mean), axis=1)])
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
        values, weights, _ = np.broadcast_arrays(*coarse_nodes(spread.marginal("spread")))
        weights, values = _pruned(weights, values)
        mu, tau_squared = self._mu_given(self.statistic, {"spread": values})[0].marginal(), values**self._power
        if isinstance(mu, families.Normal):
            return Components(
                weights, tau_squared, mu.mean().reshape(values.shape), mu.variance().reshape(values.shape)
            )
        mus, shares, _ = np.broadcast_arrays(*coarse_nodes(mu))
        weights = (shares * weights.ravel()).reshape(-1, self.size)
        tiled = np.tile(tau_squared, (len(mus), 1))
        return Components(*_pruned(weights, tiled, mus.reshape(weights.shape), np.zeros(1)))


def _pruned(weights: Array, *arrays: Array) -> tuple[Array, ...]:
    """The weights and arrays without the components that weigh nothing. A row of NaN keeps one."""
    keep = (weights > _NEGLIGIBLE_WEIGHT) | (np.arange(len(weights)) == weights.argmax(axis=0)[:, None]).T
    keep, weights, *rest = packed(keep.T, weights.T, *(np.broadcast_to(array, keep.shape).T for array in arrays))
    return np.where(keep, weights, 0).T, *(np.where(keep, array, array[:, :1]).T for array in rest)
