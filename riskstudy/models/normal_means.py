"""Many normal means, one observation each."""

from typing import ClassVar, Self

import numpy as np
from pydantic import PositiveFloat, PositiveInt, model_validator

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution
from riskstudy.models.noise import Noise
from riskstudy.models.parameter import Parameter
from riskstudy.models.protocols import (
    Conjugacy,
    HasConjugatePrior,
    HasIndependentCoordinates,
    HasInformation,
    HasLikelihood,
    HasNewObservation,
    HasNormalNoise,
    HasUnbiasedMle,
    NaturalParameters,
)


class NormalMeans(
    HasNormalNoise, HasInformation, HasUnbiasedMle, HasConjugatePrior, HasIndependentCoordinates, HasNewObservation
):
    """One observation y_i ~ N(θ_i, sd_i²) of each of p means."""

    conjugacy: ClassVar[Conjugacy] = "normal"
    mle_is_sample_mean: ClassVar[bool] = True

    p: PositiveInt
    """The number of means."""
    sd: PositiveFloat | tuple[PositiveFloat, ...] = 1.0
    """The known standard deviation, or a list with one for each mean."""

    @model_validator(mode="after")
    def _one_sd_a_mean(self) -> Self:
        if isinstance(self.sd, tuple) and len(self.sd) != self.p:
            raise InputError(f"sd lists {len(self.sd)} values but p = {self.p}. Give one, or one a mean.")
        return self

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"theta": Parameter(shape=(self.p,))}

    @property
    def n_values(self) -> int:
        return self.p

    @property
    def noise_sds(self) -> Array:
        return np.broadcast_to(self.sd, self.p)

    def mle(self, statistic: Array) -> dict[str, Array]:
        return {"theta": statistic}

    def mle_variance(self, theta: Array) -> Array:
        return np.broadcast_to(np.square(self.sd), theta.shape)

    @property
    def mle_is_normal(self) -> bool:
        return True

    def log_likelihood(self, statistic: Array, params: Params) -> Array:
        return np.asarray(self.observation(params).log_pdf(statistic).sum(axis=-1))

    def information(self, params: Params) -> Array:
        return np.diag(1 / self.mle_variance(np.empty(self.p)))

    def jeffreys(self, name: str, jointly: bool) -> NaturalParameters:
        return NaturalParameters(0, 0)

    def kernel(self, statistic: Array, given: Params) -> NaturalParameters:
        precision = 1 / np.square(self.sd)
        return NaturalParameters(statistic * precision, precision)

    def by_coordinate(self, statistic: Array) -> tuple[HasLikelihood, Array]:
        return ONE_MEAN, np.array([statistic.ravel(), np.resize(self.sd, statistic.size)]).T

    def observation(self, params: Params) -> families.Normal:
        return families.Normal(np.asarray(params["theta"]), np.asarray(self.sd))

    def predictive(self, theta: Distribution, given: Params) -> Distribution | None:
        if not isinstance(theta, families.Normal):
            return None
        return families.Normal(theta.center, np.hypot(theta.scale, self.sd))

    @property
    def observation_size(self) -> int:
        return self.p


class _OneMean(HasConjugatePrior):
    """One of many normal means. Its statistic is the observation and its sd."""

    conjugacy: ClassVar[Conjugacy] = "normal"

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"theta": Parameter()}

    @property
    def n_values(self) -> int:
        return 2

    def draw_batch(self, noise: Noise, params: Params) -> Array:
        return np.array([params["theta"] + noise.normal(), np.ones(noise.size)]).T

    def mle(self, statistic: Array) -> dict[str, Array]:
        return {"theta": statistic[:, 0]}

    def log_likelihood(self, statistic: Array, params: Params) -> Array:
        return families.Normal(params["theta"], statistic[:, 1]).log_pdf(statistic[:, 0])

    def kernel(self, statistic: Array, given: Params) -> NaturalParameters:
        precision = 1 / np.square(statistic[:, 1])
        return NaturalParameters(statistic[:, 0] * precision, precision)


ONE_MEAN = _OneMean()
