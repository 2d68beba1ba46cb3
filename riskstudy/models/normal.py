"""A normal sample."""

from typing import ClassVar, Self

import numpy as np
from pydantic import PositiveFloat, PositiveInt, model_validator

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution, Values
from riskstudy.models.noise import Noise
from riskstudy.models.parameter import Parameter
from riskstudy.models.protocols import (
    Conjugacy,
    HasInformation,
    HasNewObservation,
    HasNormalSample,
    HasSufficientStatistic,
    HasUnbiasedMle,
    NaturalParameters,
)


class Normal(HasSufficientStatistic, HasInformation, HasUnbiasedMle, HasNormalSample, HasNewObservation):
    """n observations from N(θ, sd²), with sd known or a second parameter.

    The statistic is the sample mean. If sd is unknown, a second column holds its MLE √(Σ(x − x̄)²/n).
    """

    conjugacy: ClassVar[Conjugacy] = "normal"
    mle_is_sample_mean: ClassVar[bool] = True

    n: PositiveInt
    """The sample size."""
    sd: PositiveFloat | None = None
    """The known standard deviation. Leave it out, and `sd` is an unknown parameter."""

    @model_validator(mode="after")
    def _enough_for_sd(self) -> Self:
        if self.sd is None and self.n < 2:
            raise InputError("one observation says nothing about an unknown sd. Give sd, or n of 2 or more.")
        return self

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"theta": Parameter()} if self.sd else {"theta": Parameter(), "sd": Parameter(low=0)}

    @property
    def n_values(self) -> int:
        return self.n

    @property
    def n_statistic_values(self) -> int:
        return len(self.parameters)

    @property
    def normal_sample_size(self) -> int | None:
        return None if self.sd else self.n

    def draw_statistic(self, noise: Noise, params: Params) -> Array:
        if self.sd:
            error = self.sd / np.sqrt(self.n)
            return np.asarray(params["theta"] + noise.shared(self, lambda: error * noise.normal()))
        spread = noise.shared(self, lambda: np.sqrt(2 / self.n * noise.gamma((self.n - 1) / 2)))
        mean, sd = statistic = np.empty((2, noise.size))
        np.multiply(params["sd"] / np.sqrt(self.n), noise.normal(), out=mean)
        mean += params["theta"]
        np.multiply(params["sd"], spread, out=sd)
        return statistic.T

    def complete(self, statistic: Array, noise: Noise, params: Params) -> Array:
        if self.n == 1:
            return statistic[:, None]

        def residuals() -> Array:
            z = noise.normal(self.n, "residuals")
            z = z - z.mean(axis=1, keepdims=True)
            return np.asarray(z * (self.sd or 1 / np.sqrt(np.square(z).mean(axis=1, keepdims=True))))

        shared = noise.shared((self, "residuals"), residuals)
        return np.asarray(statistic[:, None] + shared if self.sd else statistic[:, :1] + statistic[:, 1:] * shared)

    def statistic(self, data: Array) -> Array:
        return np.asarray(data.mean(axis=1)) if self.sd else np.array([data.mean(axis=1), data.std(axis=1)]).T

    def mle(self, statistic: Array) -> dict[str, Array]:
        return {"theta": statistic} if self.sd else {"theta": statistic[:, 0], "sd": statistic[:, 1]}

    def mle_variance(self, theta: Array) -> Array | None:
        return np.full(np.shape(theta), self.sd**2 / self.n) if self.sd else None

    @property
    def mle_is_normal(self) -> bool:
        return self.sd is not None

    def log_likelihood(self, statistic: Array, params: Params) -> Array:
        if self.sd:
            return families.Normal(params["theta"], self.sd / np.sqrt(self.n)).log_pdf(statistic)
        sd = params["sd"]
        squares = np.square((statistic[:, 0] - params["theta"]) / sd) + np.square(statistic[:, 1] / sd)
        return np.asarray(-self.n * (squares / 2 + (np.log(sd) + families.LOG_ROOT_2PI)))

    def log_remainder(self, data: Array) -> Values:
        if self.sd is None:
            return 0.0
        constant = (self.n - 1) * (np.log(self.sd) + families.LOG_ROOT_2PI) + np.log(self.n) / 2
        return np.asarray(-self.n * data.var(axis=1) / (2 * self.sd**2) - constant)

    def information(self, params: Params) -> Array:
        if self.sd:
            return np.full(np.shape(params["theta"]), self.n / self.sd**2)
        return np.asarray(np.multiply.outer(np.diag([1.0, 2.0]), self.n / np.square(params["sd"]).T).T)

    def jeffreys(self, name: str, jointly: bool) -> NaturalParameters:
        return NaturalParameters(0 if name == "theta" else -2 if jointly else -1, 0)

    def kernel(self, statistic: Array, given: Params) -> NaturalParameters:
        precision = self.n / np.square(self.sd or given["sd"])
        return NaturalParameters(self.mle(statistic)["theta"] * precision, precision)

    def explaining(self, observation: Array) -> list[Array]:
        return [observation + self.sd * score for score in (-8, -4, -2, 0, 2, 4, 8)] if self.sd else []

    def observation(self, params: Params) -> families.Normal:
        return families.Normal(params["theta"], self.sd or params["sd"])

    def predictive(self, theta: Distribution, given: Params) -> Distribution | None:
        if not isinstance(theta, families.Normal):
            return None
        return families.Normal(theta.center, np.hypot(theta.scale, self.sd or given["sd"]))
