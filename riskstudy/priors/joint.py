"""A prior bound to a model: a distribution on all its parameters."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np

from riskstudy.core.component import describe
from riskstudy.core.errors import InputError, located, unknown
from riskstudy.core.types import Array, Params
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution
from riskstudy.models.base import Model
from riskstudy.models.noise import Noise, Variate
from riskstudy.priors.ends import Crowded
from riskstudy.priors.scalar import ScalarPrior


@runtime_checkable
class ForOneNumber(Protocol):
    """What `Independent` needs of a `Prior`."""

    @classmethod
    def config_name(cls) -> str: ...

    def scalar_prior(self, model: Model, name: str, low: float, high: float) -> ScalarPrior: ...


@dataclass(frozen=True, eq=False)
class Joint(ABC):
    """A prior on all the parameters of one model."""

    model: Model

    normalised: ClassVar[bool] = True
    """Whether the density is made up of normalised priors on single numbers, one prior for each parameter."""

    @property
    @abstractmethod
    def proper(self) -> bool: ...

    @property
    def has_evidence(self) -> bool:
        """Whether its density has its constant, if it is proper."""
        return self.normalised

    @abstractmethod
    def draw(self, noise: Noise) -> Params:
        """One value of the parameters for each row."""

    def theta_moments(self) -> tuple[Any, Any] | None:
        """The mean and variance of each coordinate of θ, if they are finite."""
        return None

    def theta_normal(self) -> tuple[Any, Any] | None:
        """The mean and sd, if θ's coordinates are independent and normal."""
        return None

    def quantile(self, u: Array) -> Array:
        """The quantile function of a scalar θ."""
        raise InputError("this prior has no quantile function.")

    def atoms(self) -> tuple[Array, Array]:
        """The values of a scalar θ that have positive probability, and those probabilities."""
        return np.empty(0), np.empty(0)


@dataclass(frozen=True, eq=False)
class Independent(Joint):
    """Independent priors for the parameters and for their coordinates."""

    scalar_priors: Mapping[str, ScalarPrior]
    fixed: Params
    key: str = ""
    """The prior as text, which names its noise."""

    @classmethod
    def of(cls, model: Model, priors: Mapping[str, Any]) -> "Independent":
        """From a `Prior` or a fixed value for each parameter."""
        for name in priors:
            if name not in model.parameters:
                error = unknown("parameter", name, model.parameters)
                raise InputError(f'{error} To name one prior with its options, add use = "…".')
        scalar_priors, fixed = {}, {}
        for name, parameter in model.parameters.items():
            if name not in priors:
                example = ", ".join(f"{other} = …" for other in model.parameters)
                raise InputError(f'the parameter "{name}" has no prior. Give one each, as in {{ {example} }}.')
            if isinstance(priors[name], ForOneNumber):
                scalar_priors[name] = _fitted(priors[name], model, name)
            else:
                with located(name):
                    fixed[name] = parameter.check(priors[name])
        return cls(model, scalar_priors, fixed, json.dumps(describe(priors), sort_keys=True))

    @property
    def proper(self) -> bool:
        return all(scalar_prior.law is not None for scalar_prior in self.scalar_priors.values())

    @property
    def opaque(self) -> bool:
        """Whether the likelihood or a prior is a user's, so that their product may have peaks anywhere."""
        return self.model.opaque or any(scalar_prior.opaque for scalar_prior in self.scalar_priors.values())

    def law(self, name: str = "theta") -> Distribution:
        """The distribution of each coordinate of a parameter that is not fixed."""
        law = self.scalar_priors[name].law
        if law is None:
            raise InputError(f"the prior on {name} is improper, so nothing can be drawn from it. Use a proper one.")
        return law

    def draw(self, noise: Noise) -> Params:
        return {
            name: self._drawn(noise, name)
            if name in self.scalar_priors
            else np.broadcast_to(self.fixed[name], (noise.size, *np.shape(self.fixed[name])))
            for name in self.model.parameters
        }

    @cached_property
    def _crowded(self) -> dict[str, Crowded | None]:
        """Not for a scale: the data follow that all the way to 0, so its log must be of the value that they see."""
        scales = [name for name, own in self.model.parameters.items() if own.interval == "(0, inf)"]
        return {name: None if name in scales else Crowded.of(prior) for name, prior in self.scalar_priors.items()}

    def _drawn(self, noise: Noise, name: str) -> Array:
        values, shape = noise.of(self._variate(name)), self.model.parameters[name].shape
        if crowded := self._crowded[name]:
            values = crowded.decoded(values)
        return values.reshape(-1, *shape) if len(shape) > 1 else values

    def _variate(self, name: str) -> Variate:
        law, parameter = self.law(name), self.model.parameters[name]
        draw = self.scalar_priors[name].draw or (lambda rng, size: law.quantile(np.maximum(rng.random(size), 2**-54)))
        key, in_order = f"prior {name} {self.key}", not self.scalar_priors[name].opaque
        if crowded := self._crowded[name]:
            return Variate(key, parameter.size, partial(crowded.draw, draw), crowded.quantile, in_order)
        # A draw can underflow to an end of the range where the model is not defined.
        ends = (parameter.low, parameter.high)
        low, high = ends if parameter.closed else (max(ends[0], -1e300) or 1e-300, min(ends[1], 1e300))
        return Variate(
            key,
            parameter.size,
            lambda rng, size: np.clip(draw(rng, size), low, high),
            lambda u: np.clip(law.quantile(u), low, high),
            in_order,
            log_pdf=None if law.discrete else law.log_pdf,
        )

    @cached_property
    def _own_axes(self) -> dict[str, tuple[int, ...]]:
        return {name: tuple(range(-len(own.shape), 0)) for name, own in self.model.parameters.items()}

    def log_density(self, params: Params) -> Array:
        """The log prior density of the parameters that are not fixed, inside their ranges. `params` has them all."""
        logs = ((name, scalar_prior.log_density(params[name])) for name, scalar_prior in self.scalar_priors.items())
        terms = [values.sum(axis=axes) if (axes := self._own_axes[name]) else values for name, values in logs]
        return np.asarray(sum(terms[1:], terms[0]) if terms else 0.0)

    def theta_moments(self) -> tuple[Any, Any] | None:
        if "theta" in self.fixed:
            return self.fixed["theta"], 0.0
        law = self.scalar_priors["theta"].law if "theta" in self.scalar_priors else None
        if law is None or not np.isfinite(law.variance()):
            return None
        return float(law.mean()), float(law.variance())

    def theta_normal(self) -> tuple[Any, Any] | None:
        law = self.scalar_priors["theta"].law if "theta" in self.scalar_priors else None
        return (law.center, law.scale) if isinstance(law, families.Normal) else None

    def quantile(self, u: Array) -> Array:
        name = next(iter(self.model.parameters))
        return np.full(np.shape(u), self.fixed[name]) if name in self.fixed else self.law(name).quantile(u)

    def atoms(self) -> tuple[Array, Array]:
        name = next(iter(self.model.parameters))
        if name in self.fixed:
            return np.array([self.fixed[name]]), np.ones(1)
        values, masses = self.law(name).atoms()
        return values[masses > 0], masses[masses > 0]


def _fitted(prior: ForOneNumber, model: Model, name: str) -> ScalarPrior:
    parameter = model.parameters[name]
    if parameter.positive_definite:
        raise InputError(
            f"{name} is a covariance matrix, and a prior on each entry would not keep it one. "
            'Make the whole prior { use = "inverse_wishart", df = … }.'
        )
    scalar_prior = prior.scalar_prior(model, name, parameter.low, parameter.high)
    if scalar_prior.low < parameter.low or scalar_prior.high > parameter.high:
        raise InputError(
            f"the {prior.config_name()} prior runs from {scalar_prior.low:g} to {scalar_prior.high:g}, but {name} "
            f"of the {model.config_name()} model lies in {parameter.interval}. Choose a prior on that range, or cut "
            'this one to it with { use = "truncated", prior = … }.'
        )
    if scalar_prior.law is not None:
        values, masses = scalar_prior.law.atoms()
        for value in values[masses > 0][[0, -1]] if masses.any() else ():
            with located(f"the {prior.config_name()} prior on {name}"):
                parameter.check(float(value))
    return scalar_prior
