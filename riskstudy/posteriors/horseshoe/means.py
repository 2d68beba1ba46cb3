"""The posterior of θ under the horseshoe: each coordinate is a mixture of normals over its scale s."""

from dataclasses import dataclass, replace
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
from riskstudy.posteriors.horseshoe.scales import ScaleRule, TauPosterior

_MEANS_A_BLOCK = 2**9
"""Each takes a number for every scale, so this many at a time stay in the cache."""
_TAU_STRATA = 32


@dataclass(frozen=True, eq=False)
class HorseshoeMeans(Proxy):
    """Given s, θ_i is N(k·y_i, k·sd_i²) with k = s²/(s² + sd_i²). The coordinates depend on each other through τ."""

    rule: ScaleRule
    y: Array
    noise_sds: Array
    with_noise: bool = False
    """Whether it is the distribution of a new observation of each mean, and not of the mean."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.y.shape

    @property
    def discrete(self) -> bool:
        return False

    def _blocks(self) -> list[tuple[slice, slice]]:
        (size, p), step = self.shape, max(_MEANS_A_BLOCK // self.shape[1], 1)
        rows, columns = range(0, size, step), range(0, p, _MEANS_A_BLOCK)
        return [(slice(row, row + step), slice(first, first + _MEANS_A_BLOCK)) for row in rows for first in columns]

    def _likelihood(self, rows: slice, columns: slice) -> Array:
        return self.rule.likelihood(self.y[rows, columns], self.noise_sds[columns])

    @cached_property
    def _log_likelihood(self) -> Array:
        """Each data set's, on the lattice of τ."""
        logs = np.zeros((len(self.y), self.rule.scale_prior.shape[1]))
        for rows, columns in self._blocks():
            logs[rows] += np.log(self._likelihood(rows, columns) @ self.rule.scale_prior).sum(axis=1)
        return logs

    @cached_property
    def tau(self) -> TauPosterior:
        return self.rule.tau_posterior(self._log_likelihood)

    def _given_scale(self, rows: slice = slice(None), columns: slice = slice(None)) -> families.Normal:
        """The components, (scales, rows, columns)."""
        variance, scale_squared = np.square(self.noise_sds[columns]), self.rule.scale_squared[:, None, None]
        kept = scale_squared / (scale_squared + variance)
        return families.Normal(kept * self.y[rows, columns], np.sqrt((kept + self.with_noise) * variance))

    def _mixture(self, rows: slice = slice(None), columns: slice = slice(None)) -> NormalMixture:
        likelihood, prior = self._likelihood(rows, columns), self.rule.scale_prior
        on_lattice = (self.tau.weights[rows] @ self.rule.to_nodes)[:, None]
        weights = np.maximum(likelihood * (on_lattice / (likelihood @ prior) @ prior.T), 0)
        weights /= weights.sum(axis=-1, keepdims=True)
        return NormalMixture(self._given_scale(rows, columns), np.ascontiguousarray(np.moveaxis(weights, -1, 0)))

    @cached_property
    def inner(self) -> Distribution:
        return self._mixture()

    def _ask(self, question: str, *x: Values) -> Array:
        if any(np.ndim(value) for value in x):
            return super()._ask(question, *x)
        answers = np.empty(self.shape)
        for block in self._blocks():
            answers[block] = getattr(self._mixture(*block), question)(*x)
        return answers

    def mode(self) -> Array:
        """The density of θ is infinite at 0."""
        return super().mode() if self.with_noise else np.zeros(self.shape)

    def __getitem__(self, rows: Any) -> "HorseshoeMeans":
        return replace(self, y=self.y[rows])

    def points(self) -> Nodes:
        """τ takes equally likely values, and given it the coordinates are independent."""
        size, p = self.shape
        cube = cube_points(2 * p + 1)
        strata = (cube[:, 0] * _TAU_STRATA).astype(int)
        order, values = self.rule.log_tau.argsort(), np.empty((len(cube), size, p))
        for row in range(size):
            rows = slice(row, row + 1)
            chosen = np.searchsorted(
                self.tau.weights[row, order].cumsum(), (np.arange(_TAU_STRATA) + 0.5) / _TAU_STRATA
            )
            likelihood, normal = self._likelihood(rows, slice(None))[0], self._given_scale(rows)
            for stratum, prior in enumerate(self.rule.scale_prior_at(self.rule.log_tau[order[chosen]]).T):
                own, cdf = cube[strata == stratum, 1:], (likelihood * prior).cumsum(axis=1)
                scales = (cdf < own[:, :p, None] * cdf[:, -1:]).sum(axis=-1)
                mean, sd = (np.asarray(part)[scales, 0, np.arange(p)] for part in (normal.center, normal.scale))
                values[strata == stratum, row] = mean + sd * special.ndtri(own[:, p:])
        return Nodes(values, np.full((len(cube), 1), 1 / len(cube)))

    def joint_log_pdf(self, x: Values) -> Array:
        """The average over τ of the product of the coordinates' densities given τ."""
        whole = np.broadcast_to(x, np.broadcast_shapes(np.shape(x), self.shape))
        likelihood, normal = self._likelihood(slice(None), slice(None)), self._given_scale()
        answers = []
        for layer in whole.reshape(-1, *self.shape):
            logs = np.moveaxis(normal.log_pdf(layer), 0, -1) + np.log(likelihood)
            top = logs.max(axis=-1, keepdims=True)
            given_tau = (np.log(np.exp(logs - top) @ self.rule.scale_prior) + top).sum(axis=1) - self._log_likelihood
            answers.append(special.logsumexp(given_tau @ self.rule.to_nodes.T, b=self.tau.weights, axis=1))
        return np.reshape(answers, whole.shape[:-1])
