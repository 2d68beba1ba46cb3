"""A count of successes."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from riskstudy.core.types import Array, Params
from riskstudy.distributions import counts, families
from riskstudy.distributions.base import Distribution, Values
from riskstudy.models.noise import Noise
from riskstudy.models.parameter import Parameter
from riskstudy.models.protocols import (
    Conjugacy,
    HasConjugatePrior,
    HasCountStatistic,
    HasInformation,
    HasNewObservation,
    HasUnbiasedMle,
    NaturalParameters,
)


class Binomial(HasCountStatistic, HasInformation, HasUnbiasedMle, HasConjugatePrior, HasNewObservation):
    """The number of successes in n trials, each with probability θ.

    A data set is the count, and a new observation is the count in n more trials, or in `new_n`.
    """

    conjugacy: ClassVar[Conjugacy] = "beta"
    mle_is_sample_mean: ClassVar[bool] = True

    n: Annotated[int, Field(gt=0, le=10**12)]
    """The number of trials."""
    new_n: Annotated[int, Field(gt=0, le=10**12)] | None = None
    """The number of trials behind a new observation. By default it is n."""

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"theta": Parameter(0, 1, closed=True)}

    @property
    def n_values(self) -> int:
        return 1

    @property
    def data_shape(self) -> tuple[int, ...]:
        return ()

    @property
    def largest_count(self) -> float:
        return self.n

    def count_law(self, theta: Values) -> counts.Binomial:
        return counts.Binomial(self.n, theta)

    def mle(self, statistic: Array) -> dict[str, Array]:
        return {"theta": statistic / self.n}

    def mle_variance(self, theta: Array) -> Array:
        return np.asarray(theta * (1 - theta) / self.n)

    def log_likelihood(self, statistic: Array, params: Params) -> Array:
        return self.count_law(params["theta"]).log_pdf(statistic)

    @np.errstate(divide="ignore")
    def information(self, params: Params) -> Array:
        return np.asarray(1 / self.mle_variance(params["theta"]))

    def jeffreys(self, name: str, jointly: bool) -> NaturalParameters:
        return NaturalParameters(-0.5, -0.5)

    def kernel(self, statistic: Array, given: Params) -> NaturalParameters:
        return NaturalParameters(statistic, self.n - statistic)

    def guesses(self, statistic: Array) -> dict[str, Array]:
        return {"theta": (statistic[None] + 0.5) / (self.n + 1)}

    def observation(self, params: Params) -> counts.Binomial:
        return counts.Binomial(self.new_n or self.n, params["theta"])

    def predictive(self, theta: Distribution, given: Params) -> Distribution | None:
        return counts.BetaBinomial(self.new_n or self.n, theta.a, theta.b) if isinstance(theta, families.Beta) else None

    def explaining(self, observation: Array) -> list[Array]:
        n = self.new_n or self.n
        angle = np.arcsin(np.sqrt(np.clip(observation / n, 0, 1)))
        steps = (score / (2 * np.sqrt(n)) for score in (-8, -4, -2, 0, 2, 4, 8))
        return [np.sin(np.clip(angle + step, 0, np.pi / 2)) ** 2 for step in steps]

    def draw_observation(self, noise: Noise, params: Params) -> Array:
        return (Binomial(n=self.new_n) if self.new_n else self).draw_statistic(noise, params)

    def possible(self, data: Array) -> tuple[Array, str]:
        return (data >= 0) & (data <= self.n) & (data == np.floor(data)), f"whole numbers from 0 to {self.n}"
