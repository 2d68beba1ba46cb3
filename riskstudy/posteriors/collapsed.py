"""The collapsed Gibbs sampler (Liu, 1994) for a normal sample: chains for sd alone, and then θ given each draw."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.distributions.base import Distribution, Nodes
from riskstudy.distributions.cloud import Cloud
from riskstudy.distributions.families import LOG_ROOT_2PI
from riskstudy.distributions.views import Deferred
from riskstudy.posteriors.base import Points
from riskstudy.posteriors.sampled import DRAWS, EQUAL_WEIGHTS, Sampled
from riskstudy.posteriors.unnormalised import UnnormalisedPosterior
from riskstudy.priors.scalar import ScalarPrior


@dataclass(frozen=True, eq=False)
class _WithoutTheta(UnnormalisedPosterior):
    theta: ScalarPrior
    """The conjugate prior under which θ is integrated out."""

    def log(self, params: Params, rows: Array) -> Array:
        (mean, rms), n, variance = self._columns.take(rows, axis=-1), self.model.n_values, np.square(params["sd"])
        pull, precision = self.theta.kernels["normal"]
        if precision:
            center, total = pull / precision, variance * (precision / n) + 1
            squares = precision * np.square(mean - center) / total + np.log(total)
        else:
            center, squares = mean, -np.square(pull) / n * variance
        squares += n * np.square(rms) / variance + (n - 1) * np.log(variance)
        constant = self.theta.log_density(np.asarray(center)) - (n - 1) * LOG_ROOT_2PI - np.log(n) / 2
        return np.asarray(self.joint.log_density(params) - 0.5 * squares + constant)

    def guesses(self, name: str) -> Array:
        """Where θ's prior is at odds with the data, sd has a second peak that spans the gap."""
        mean, rms = self._columns
        return np.vstack([super().guesses(name), np.hypot(rms, mean - self.theta.landmarks[0])])

    def theta_given(self, sd: Array) -> tuple[Array, Array]:
        """Its mean and precision."""
        (pull, precision), sharpness = self.theta.kernels["normal"], self.model.n_values / np.square(sd)
        return (sharpness * self._columns[0] + pull) / (total := sharpness + precision), total

    def theta_cloud(self, sd: Array, moments: Array, seed: int) -> Cloud:
        center, precision = self.theta_given(sd)
        draws = center + np.random.default_rng(seed).standard_normal(sd.shape) / np.sqrt(precision)
        return Cloud(Nodes(draws, EQUAL_WEIGHTS), moments=moments)


class Collapsed(Sampled):
    product: _WithoutTheta

    def __init__(self, product: UnnormalisedPosterior, rng: np.random.Generator) -> None:
        joint = replace(product.joint, scalar_priors={"sd": product.joint.scalar_priors["sd"]})
        super().__init__(_WithoutTheta(joint, product.statistic, product.joint.scalar_priors["theta"]), "gibbs", rng)
        self.joint = product.joint

    def _free(self, name: str) -> Distribution:
        if name == "sd":
            return super()._free(name)
        # Far out, θ's spread is in proportion to sd if its prior is improper.
        sd, moments = self._values["sd"], np.where(self.product.theta.law is None, self._moments["sd"], np.inf)
        # The conditional means vary far less than draws would (Rao and Blackwell).
        mean = sum(self.product.theta_given(part)[0].sum(axis=0) for part in np.split(sd, 40)) / DRAWS
        cloud = partial(self.product.theta_cloud, sd, moments, self._seed + 1)
        return Deferred((self.size,), cloud, lambda: np.where(moments > 1, mean, np.nan))

    def _free_points(self) -> Points:
        return Points({**self._values, "theta": self.marginal("theta").points().values}, EQUAL_WEIGHTS)
