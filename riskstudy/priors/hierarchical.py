"""Priors under which normal means share a normal distribution whose own parameters are unknown."""

import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import NonNegativeFloat, model_validator
from scipy import special

from riskstudy.core.errors import InputError, located
from riskstudy.core.types import Array, Params
from riskstudy.distributions.atoms import Atoms
from riskstudy.distributions.base import Distribution
from riskstudy.models.base import Model
from riskstudy.models.noise import Noise
from riskstudy.models.protocols import HasNormalNoise
from riskstudy.models.random_sds import NormalMeansRandomSd
from riskstudy.priors.base import Prior
from riskstudy.priors.joint import Joint
from riskstudy.priors.noninformative import Flat, Jeffreys
from riskstudy.priors.scalar import ScalarPrior


@dataclass(frozen=True, eq=False)
class TwoLevel(Joint):
    """θ_i ~ N(μ, τ²), with independent priors on μ and on the spread: τ or τ². A fixed value is an atom."""

    model: HasNormalNoise | NormalMeansRandomSd
    mu: ScalarPrior
    spread: ScalarPrior
    power: int
    """τ² is the spread to this power."""
    key: str

    @property
    def p(self) -> int:
        """The number of means."""
        return self.model.parameters["theta"].shape[0]

    @property
    def variance(self) -> Array:
        """The sampling variances: just one if they are equal, and none if they come with the data."""
        if isinstance(self.model, NormalMeansRandomSd):
            return np.empty(0)
        return np.square([self.model.sphere.sd] if self.model.sphere else self.model.noise_sds, dtype=float)

    def values_and_variances(self, data: Array) -> tuple[Array, Array]:
        """The observations of a batch of data sets, and their sampling variances."""
        return (data, self.variance) if len(self.variance) else (data[:, 0], np.square(data[:, 1]))

    @property
    def fixed_mu(self) -> float | None:
        return _only_value(self.mu)

    @property
    def proper(self) -> bool:
        return self.mu.law is not None and self.spread.law is not None

    def _laws(self) -> tuple[Distribution, Distribution]:
        if self.mu.law is None or self.spread.law is None:
            raise InputError("this prior is improper, so nothing can be drawn from it. Give mu and tau proper priors.")
        return self.mu.law, self.spread.law

    def draw(self, noise: Noise) -> Params:
        mu, spread = (
            law.quantile(np.maximum(noise.uniform(name=f"prior {name} {self.key}"), 2**-54))[:, None]
            for name, law in zip(("mu", "spread"), self._laws(), strict=True)
        )
        return {"theta": mu + spread ** (self.power / 2) * noise.normal(self.p, f"prior theta {self.key}")}

    def theta_moments(self) -> tuple[Any, Any] | None:
        if not self.proper:
            return None
        mu, spread = self._laws()
        variance = mu.variance() + (spread.mean() if self.power == 1 else spread.variance() + spread.mean() ** 2)
        return (float(mu.mean()), float(variance)) if np.isfinite(variance) else None

    def theta_normal(self) -> tuple[Any, Any] | None:
        spread = _only_value(self.spread)
        return None if self.fixed_mu is None or spread is None else (self.fixed_mu, spread ** (self.power / 2))


def _only_value(scalar_prior: ScalarPrior) -> float | None:
    return scalar_prior.low if scalar_prior.low == scalar_prior.high else None


def hyperparameter_prior(given: float | Prior, model: Model, name: str, low: float) -> ScalarPrior:
    """A prior's option that is a number or itself a prior, for a quantity that is at least `low`."""
    if not isinstance(given, Prior):
        atom = Atoms(np.array([float(given)]), np.ones(1))
        return ScalarPrior(given, given, atom.log_pdf, atom)
    with located(name):
        if isinstance(given, Jeffreys):
            raise InputError('"jeffreys" is for a parameter of the model. Use "flat", or a proper prior.')
        scalar_prior = given.scalar_prior(model, name, low, np.inf)
        if scalar_prior.low < low:
            raise InputError(
                f"the {given.config_name()} prior allows negative values. Choose one that does not, or cut this "
                'one with { use = "truncated", prior = … }.'
            )
    return scalar_prior


def _normal_means(prior: Prior, model: Model) -> HasNormalNoise | NormalMeansRandomSd:
    if not isinstance(model, HasNormalNoise | NormalMeansRandomSd):
        raise InputError(
            f'the {prior.config_name()} prior needs the model "normal_means", not "{model.config_name()}".'
        )
    return model


class HierarchicalNormal(Prior):
    """θ_i ~ N(μ, τ²) for normal means, where μ and τ are each fixed or given a prior (Lindley and Smith, 1972).

    The default is flat in μ and in τ, whose posterior is proper for three means or more. The posterior is found by
    quadrature, or with method = "gibbs" by sampling.
    """

    mu: float | Prior = Flat()
    """A number, or a prior."""
    tau: NonNegativeFloat | Prior | None = None
    """A number, or a prior on τ. The default is "flat"."""
    tau_squared: NonNegativeFloat | Prior | None = None
    """A number, or a prior on τ², in place of `tau`."""

    @model_validator(mode="after")
    def _one_spread(self) -> Self:
        if self.tau is not None and self.tau_squared is not None:
            raise InputError("tau and tau_squared are both given. Keep one.")
        return self

    def joint(self, model: Model) -> Joint:
        means = _normal_means(self, model)
        if self.tau_squared is None:
            power, spread = 2, hyperparameter_prior(Flat() if self.tau is None else self.tau, model, "tau", 0)
        else:
            power, spread = 1, hyperparameter_prior(self.tau_squared, model, "tau_squared", 0)
        return TwoLevel(
            means, hyperparameter_prior(self.mu, model, "mu", -np.inf), spread, power, json.dumps(self.spec())
        )


class Harmonic(Prior):
    """Stein's improper prior ‖θ‖^(2 − p) for three or more normal means (Stein, 1981).

    With a common sd its posterior mean is minimax and admissible, and dominates James-Stein. The prior is the
    same as θ_i ~ N(0, τ²) with τ² uniform from 0 to ∞.
    """

    def joint(self, model: Model) -> Joint:
        means = _normal_means(self, model)
        if (p := means.parameters["theta"].shape[0]) < 3:
            raise InputError(
                f"the harmonic prior needs three means or more: with p = {p} its posterior is improper. "
                'Add when = "$p >= 3", or use another prior.'
            )
        # This height for τ² makes the density of θ exactly ‖θ‖^(2 − p).
        height = np.log(2) + p / 2 * np.log(np.pi) - special.gammaln(p / 2 - 1)
        flat = hyperparameter_prior(Flat(), model, "tau_squared", 0)
        spread = ScalarPrior(0, np.inf, lambda x: np.full(np.shape(x), height), kernels=flat.kernels)
        return TwoLevel(means, hyperparameter_prior(0.0, model, "mu", -np.inf), spread, 1, "harmonic")
