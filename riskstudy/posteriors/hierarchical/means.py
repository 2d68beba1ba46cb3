"""The posterior of θ, as a mixture over the components of the posterior of (μ, τ²)."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution, Nodes, Values
from riskstudy.distributions.normal_mixture import NormalMixture
from riskstudy.distributions.views import Proxy
from riskstudy.numerics.rules import cube_points
from riskstudy.numerics.tables import count_below, pick
from riskstudy.posteriors.hierarchical.hyperparameters import Components

_LEAST_VARIANCE = 1e-300


class NormalGivenHyperparameters(Proxy):
    """Given τ² and μ, θ_i is N(y_i − B_i·(y_i − μ), v_i·(1 − B_i)), where B_i = v_i/(v_i + τ²)."""

    def __init__(self, y: Array, variance: Array, components: Components, extra: Values = 0.0) -> None:
        """`extra` is the variance of independent noise added to each θ_i."""
        self._y, self._variance, self._components, self._extra = y, variance, components, extra

    def _given(self, tau_squared: Array, mu: Array) -> tuple[Array, Array, Array]:
        """B, and θ's conditional mean and variance."""
        share = self._variance / (self._variance + tau_squared[..., None])
        own = np.maximum(share * tau_squared[..., None] + self._extra, _LEAST_VARIANCE)
        return share, share * mu[..., None] + share * (tau_squared[..., None] / self._variance) * self._y, own

    @cached_property
    def inner(self) -> Distribution:
        weights, tau_squared, mu, mu_variance = self._components
        share, mean, own = self._given(tau_squared, mu)
        return NormalMixture(
            families.Normal(mean, np.sqrt(own + share**2 * mu_variance[..., None])), weights[..., None]
        )

    def __getitem__(self, rows: Any) -> "NormalGivenHyperparameters":
        components = Components(*(part[:, rows] for part in self._components))
        variance, extra = (
            part[rows] if np.ndim(part) == 2 else part for part in (self._variance, np.asarray(self._extra))
        )
        return NormalGivenHyperparameters(self._y[rows], variance, components, extra)

    def with_noise(self) -> "NormalGivenHyperparameters":
        """The distribution of a new observation of every mean."""
        return NormalGivenHyperparameters(self._y, self._variance, self._components, self._variance)

    def points(self) -> Nodes:
        cube = cube_points(self._y.shape[1] + 2)
        weights, *parts = self._components
        chosen = np.minimum(count_below(weights.cumsum(axis=0), cube[:, :1] + np.zeros(len(self._y))), len(weights) - 1)
        tau_squared, mu, mu_variance = (pick(part, chosen) for part in parts)
        scores = special.ndtri(cube[:, 1:])
        _, mean, own = self._given(tau_squared, mu + np.sqrt(mu_variance) * scores[:, :1])
        values = mean + np.sqrt(own) * scores[:, None, 1:] + 0 * weights.sum(axis=0)[:, None]
        return Nodes(values, np.full((len(cube), 1), 1 / len(cube)))

    def joint_log_pdf(self, x: Values) -> Array:
        """Each component's covariance is diagonal but for the rank-one term that μ brings."""
        weights, tau_squared, mu, mu_variance = self._components
        share, mean, own = (
            np.broadcast_to(part, (*mu.shape, self._y.shape[1])) for part in self._given(tau_squared, mu)
        )
        error = np.broadcast_to(x, np.broadcast_shapes(np.shape(x), self._y.shape))[..., None, :, :] - mean
        inflation = 1 + mu_variance * np.vecdot(share, share / own)
        squares = np.vecdot(error, error / own) - mu_variance * np.vecdot(error, share / own) ** 2 / inflation
        logs = -(squares + np.log(inflation) + np.log(2 * np.pi * own).sum(axis=-1)) / 2
        return np.asarray(special.logsumexp(logs, b=weights, axis=-2))
