"""Proper priors in closed form."""

from typing import Self

from pydantic import PositiveFloat, model_validator

from riskstudy.core.errors import InputError
from riskstudy.distributions import families
from riskstudy.models.base import Model
from riskstudy.models.protocols import NaturalParameters
from riskstudy.priors.base import Prior
from riskstudy.priors.scalar import ScalarPrior


class Normal(Prior):
    """N(mean, sd²), conjugate for a normal mean and for regression coefficients."""

    mean: float = 0.0
    """The prior mean."""
    sd: PositiveFloat = 1.0
    """The prior standard deviation."""

    def scalar_prior(self, model: Model, name: str, low: float, high: float) -> ScalarPrior:
        return ScalarPrior.of(
            families.Normal(self.mean, self.sd),
            {"normal": NaturalParameters(self.mean / self.sd**2, 1 / self.sd**2)},
            lambda rng, size: rng.normal(self.mean, self.sd, size),
        )


class Beta(Prior):
    """Density proportional to θ^(a−1)·(1 − θ)^(b−1) on 0 to 1, conjugate for the binomial."""

    a: PositiveFloat
    """Prior successes."""
    b: PositiveFloat
    """Prior failures."""

    def scalar_prior(self, model: Model, name: str, low: float, high: float) -> ScalarPrior:
        return ScalarPrior.of(
            families.Beta(self.a, self.b),
            {"beta": NaturalParameters(self.a - 1, self.b - 1)},
            lambda rng, size: rng.beta(self.a, self.b, size),
        )


class Gamma(Prior):
    """Density proportional to θ^(shape−1)·exp(−rate·θ), conjugate for Poisson means and exponential rates."""

    shape: PositiveFloat
    """The shape."""
    rate: PositiveFloat = 1.0
    """The rate: the prior mean is shape/rate."""

    def scalar_prior(self, model: Model, name: str, low: float, high: float) -> ScalarPrior:
        return ScalarPrior.of(
            families.Gamma(self.shape, self.rate),
            {"gamma": NaturalParameters(self.shape - 1, self.rate)},
            lambda rng, size: rng.gamma(self.shape, 1 / self.rate, size),
        )


class Uniform(Prior):
    """Constant density from low to high."""

    low: float = 0.0
    """The lower end."""
    high: float = 1.0
    """The upper end."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.low >= self.high:
            raise InputError(f"low = {self.low:g} is not below high = {self.high:g}. Swap them, or widen the range.")
        return self

    def scalar_prior(self, model: Model, name: str, low: float, high: float) -> ScalarPrior:
        return ScalarPrior.power(NaturalParameters(0, 0), self.low, self.high)
