"""Many Poisson or binomial means, with one count each."""

from abc import abstractmethod
from functools import cached_property
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.distributions import counts
from riskstudy.models.counting import binomials, draw_counts, random_uniforms
from riskstudy.models.noise import Noise
from riskstudy.models.parameter import Parameter
from riskstudy.models.protocols import (
    Conjugacy,
    HasConjugatePrior,
    HasIndependentCoordinates,
    HasInformation,
    HasLikelihood,
    HasUnbiasedMle,
    NaturalParameters,
)

_LARGEST = 10**12
Trials = Annotated[int, Field(gt=0, le=_LARGEST)]


class CountMeans(HasInformation, HasUnbiasedMle, HasConjugatePrior, HasIndependentCoordinates):
    """Count i has the mean size_i·θ_i, where its size is an exposure or a number of trials."""

    size_option: ClassVar[str]
    """The option that gives the sizes."""
    largest_theta: ClassVar[float]

    p: PositiveInt
    """The number of means."""

    @model_validator(mode="after")
    def _one_size_a_mean(self) -> Self:
        if isinstance(sizes := getattr(self, self.size_option), tuple) and len(sizes) != self.p:
            raise InputError(f"{self.size_option} lists {len(sizes)} values but p = {self.p}. Give one, or one a mean.")
        return self

    @cached_property
    def _size_bytes(self) -> bytes:
        """Not an array, which would break the comparison of two models."""
        return np.full(self.p, getattr(self, self.size_option), dtype=float).tobytes()

    @property
    def sizes(self) -> Array:
        return np.frombuffer(self._size_bytes)

    @staticmethod
    @abstractmethod
    def law(size: Array, theta: Array) -> counts.Count:
        """The distribution of each count."""

    @staticmethod
    @abstractmethod
    def count_kernel(count: Array, size: Array) -> NaturalParameters:
        """The likelihood of each count, as a member of the conjugate family."""

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"theta": Parameter(0, self.largest_theta, closed=True, shape=(self.p,))}

    def draw_batch(self, noise: Noise, params: Params) -> Array:
        size = np.asarray(getattr(self, self.size_option), dtype=float)  # One size for all is quicker to draw from.
        law = self.law(size, np.asarray(params["theta"], dtype=float))
        if (largest := law.mean().max()) > _LARGEST:
            raise InputError(f"{self.size_option}·theta = {largest:g} is too large. Keep it below {_LARGEST:g}.")
        return draw_counts(law, random_uniforms(noise, self.p))

    def mle(self, statistic: Array) -> dict[str, Array]:
        return {"theta": statistic / self.sizes}

    def guesses(self, statistic: Array) -> dict[str, Array]:
        return {"theta": self.off_the_ends(statistic, self.sizes)[None]}

    @classmethod
    def off_the_ends(cls, count: Array, size: Array) -> Array:
        """The posterior mean under Jeffreys's prior, which is strictly inside θ's range."""
        return np.asarray((count + 0.5) / (size + 1 / cls.largest_theta))

    @classmethod
    def unit_variance(cls, theta: Array) -> Array:
        """The variance of a count of size 1."""
        return np.asarray(theta * (1 - theta / cls.largest_theta))

    def mle_variance(self, theta: Array) -> Array:
        return np.asarray(self.unit_variance(theta) / self.sizes)

    def log_likelihood(self, statistic: Array, params: Params) -> Array:
        return np.asarray(self.law(self.sizes, params["theta"]).log_pdf(statistic).sum(axis=-1))

    @np.errstate(all="ignore")
    def information(self, params: Params) -> Array:
        return np.where(np.eye(self.p), 1 / self.mle_variance(params["theta"])[..., None], 0)

    def kernel(self, statistic: Array, given: Params) -> NaturalParameters:
        return self.count_kernel(statistic, self.sizes)

    def by_coordinate(self, statistic: Array) -> tuple[HasLikelihood, Array]:
        one = _OneCount(like=type(self)(p=1, **{self.size_option: 1}))
        return one, np.array([statistic.ravel(), np.tile(self.sizes, len(statistic))]).T

    def possible(self, data: Array) -> tuple[Array, str]:
        counts = data.reshape(self.p)
        allowed = (counts >= 0) & (counts <= self.sizes * self.largest_theta) & (counts == np.floor(counts))
        words = "whole numbers of 0 or more" if self.largest_theta > 1 else "whole numbers from 0 to n"
        return allowed.reshape(data.shape), words


class PoissonMeans(CountMeans):
    """One count x_i ~ Poisson(exposure_i·θ_i) for each of p rates."""

    conjugacy: ClassVar[Conjugacy] = "gamma"
    size_option: ClassVar[str] = "exposure"
    largest_theta: ClassVar[float] = np.inf

    exposure: PositiveFloat | tuple[PositiveFloat, ...] = 1.0
    """The time or population at risk, or a list with one for each rate."""

    @staticmethod
    def law(size: Array, theta: Array) -> counts.Poisson:
        return counts.Poisson(size * theta)

    @staticmethod
    def count_kernel(count: Array, size: Array) -> NaturalParameters:
        return NaturalParameters(count, size)

    def jeffreys(self, name: str, jointly: bool) -> NaturalParameters:
        return NaturalParameters(-0.5, 0)


class BinomialMeans(CountMeans):
    """One count x_i ~ Binomial(n_i, θ_i) for each of p probabilities."""

    conjugacy: ClassVar[Conjugacy] = "beta"
    size_option: ClassVar[str] = "n"
    largest_theta: ClassVar[float] = 1.0

    n: Trials | tuple[Trials, ...]
    """The number of trials, or a list with one for each probability."""

    @staticmethod
    def law(size: Array, theta: Array) -> counts.Binomial:
        return binomials(size, theta)

    @staticmethod
    def count_kernel(count: Array, size: Array) -> NaturalParameters:
        return NaturalParameters(count, size - count)

    def jeffreys(self, name: str, jointly: bool) -> NaturalParameters:
        return NaturalParameters(-0.5, -0.5)


class _OneCount(HasConjugatePrior):
    """One of many counts. Its statistic is the count and its size."""

    like: CountMeans

    @property
    def conjugacy(self) -> Conjugacy:  # type: ignore[override]
        return self.like.conjugacy

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"theta": Parameter(0, self.like.largest_theta, closed=True)}

    def draw_batch(self, noise: Noise, params: Params) -> Array:
        count = self.like.draw_batch(noise, {"theta": np.expand_dims(params["theta"], -1)})
        return np.column_stack([count, np.ones(noise.size)])

    def mle(self, statistic: Array) -> dict[str, Array]:
        return {"theta": statistic[:, 0] / statistic[:, 1]}

    def guesses(self, statistic: Array) -> dict[str, Array]:
        return {"theta": self.like.off_the_ends(*statistic.T)[None]}

    def log_likelihood(self, statistic: Array, params: Params) -> Array:
        return self.like.law(statistic[:, 1], params["theta"]).log_pdf(statistic[:, 0])

    def kernel(self, statistic: Array, given: Params) -> NaturalParameters:
        return self.like.count_kernel(*statistic.T)
