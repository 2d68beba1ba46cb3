"""A sample of Poisson counts."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveInt
from scipy import special

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.distributions import counts, families
from riskstudy.distributions.base import Distribution, Values
from riskstudy.models.counting import split_evenly
from riskstudy.models.noise import Noise
from riskstudy.models.parameter import Parameter
from riskstudy.models.protocols import Conjugacy, HasCountStatistic, HasInformation, HasUnbiasedMle, NaturalParameters
from riskstudy.models.summarised import Summarised

_LARGEST_MEAN = 1e12


class Poisson(HasCountStatistic, Summarised, HasInformation, HasUnbiasedMle):
    """n Poisson counts with mean θ. The statistic is their total."""

    conjugacy: ClassVar[Conjugacy] = "gamma"
    mle_is_sample_mean: ClassVar[bool] = True

    n: PositiveInt = 1
    """The number of counts."""

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"theta": Parameter(low=0, closed=True)}

    @property
    def largest_count(self) -> float:
        return np.inf

    def count_law(self, theta: Values) -> counts.Poisson:
        if np.max(theta, initial=0) * self.n > _LARGEST_MEAN:
            raise InputError(f"n·theta = {np.max(theta) * self.n:g} is too large. Keep it below {_LARGEST_MEAN:g}.")
        return counts.Poisson(self.n * theta)

    def complete(self, statistic: Array, noise: Noise, params: Params) -> Array:
        return statistic[:, None] if self.n == 1 else split_evenly(statistic, self.n, noise)

    def statistic(self, data: Array) -> Array:
        return np.asarray(data.sum(axis=1))

    def mle(self, statistic: Array) -> dict[str, Array]:
        return {"theta": statistic / self.n}

    def mle_variance(self, theta: Array) -> Array:
        return np.asarray(theta / self.n)

    def log_likelihood(self, statistic: Array, params: Params) -> Array:
        mean = self.n * params["theta"]
        return np.asarray(special.xlogy(statistic, mean) - mean - special.gammaln(statistic + 1))

    def log_remainder(self, data: Array) -> Array:
        total = data.sum(axis=1)
        return np.asarray(special.gammaln(total + 1) - special.gammaln(data + 1).sum(axis=1) - total * np.log(self.n))

    @np.errstate(divide="ignore")
    def information(self, params: Params) -> Array:
        return np.asarray(1 / self.mle_variance(params["theta"]))

    def jeffreys(self, name: str, jointly: bool) -> NaturalParameters:
        return NaturalParameters(-0.5, 0)

    def kernel(self, statistic: Array, given: Params) -> NaturalParameters:
        return NaturalParameters(statistic, self.n)

    def guesses(self, statistic: Array) -> dict[str, Array]:
        return {"theta": (statistic[None] + 0.5) / self.n}

    def observation(self, params: Params) -> counts.Poisson:
        return counts.Poisson(params["theta"])

    def predictive(self, theta: Distribution, given: Params) -> Distribution | None:
        return counts.GammaPoisson(theta.a, theta.rate) if isinstance(theta, families.Gamma) else None

    def explaining(self, observation: Array) -> list[Array]:
        return [np.maximum(np.sqrt(abs(observation)) + step, 0) ** 2 for step in (-4, -2, -1, 0, 1, 2, 4)]

    def draw_observation(self, noise: Noise, params: Params) -> Array:
        return Poisson().draw_statistic(noise, params)

    def possible(self, data: Array) -> tuple[Array, str]:
        return (data >= 0) & (data == np.floor(data)), "whole numbers of 0 or more"
