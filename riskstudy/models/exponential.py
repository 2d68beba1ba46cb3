"""Waiting times."""

from typing import ClassVar

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution
from riskstudy.models.noise import Noise
from riskstudy.models.protocols import Conjugacy, HasInformation, NaturalParameters
from riskstudy.models.summarised import Summarised


class Exponential(Summarised, HasInformation):
    """n waiting times with density θ·exp(−θx), so θ is the rate. The statistic is their total."""

    conjugacy: ClassVar[Conjugacy] = "gamma"

    def draw_statistic(self, noise: Noise, params: Params) -> Array:
        return np.asarray(noise.gamma(self.n) / params["theta"])

    def complete(self, statistic: Array, noise: Noise, params: Params) -> Array:
        def shares() -> Array:
            gaps = noise.gamma(1, self.n, "shares")
            return np.asarray(gaps / gaps.sum(axis=1, keepdims=True))

        return statistic[:, None] if self.n == 1 else statistic[:, None] * noise.shared(self, shares)

    def statistic(self, data: Array) -> Array:
        return np.asarray(data.sum(axis=1))

    def mle(self, statistic: Array) -> dict[str, Array]:
        return {"theta": self.n / statistic}

    def log_likelihood(self, statistic: Array, params: Params) -> Array:
        return np.asarray(self.n * np.log(params["theta"]) - params["theta"] * statistic)

    def information(self, params: Params) -> Array:
        return np.asarray(self.n / np.square(params["theta"]))

    def jeffreys(self, name: str, jointly: bool) -> NaturalParameters:
        return NaturalParameters(-1, 0)

    def kernel(self, statistic: Array, given: Params) -> NaturalParameters:
        return NaturalParameters(self.n, statistic)

    def observation(self, params: Params) -> families.Gamma:
        return families.Gamma(1.0, params["theta"])

    def draw_observation(self, noise: Noise, params: Params) -> Array:
        return np.asarray(noise.gamma(1) / params["theta"])

    def predictive(self, theta: Distribution, given: Params) -> Distribution | None:
        return families.Pareto(theta.a, 0.0, theta.rate) if isinstance(theta, families.Gamma) else None

    def explaining(self, observation: Array) -> list[Array]:
        return [multiple / observation for multiple in (0.01, 0.1, 1, 4, 12, 30)]

    def possible(self, data: Array) -> tuple[Array, str]:
        return data > 0, "positive numbers"
