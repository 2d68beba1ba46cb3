"""The random-effects model of meta-analysis."""

from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution
from riskstudy.models.noise import Noise
from riskstudy.models.parameter import Parameter
from riskstudy.models.protocols import (
    Conjugacy,
    HasConjugatePrior,
    HasInformation,
    HasNewObservation,
    NaturalParameters,
)
from riskstudy.models.random_sds import RandomSds, SdPrior, as_pairs, possible_pairs, with_sds
from riskstudy.numerics.variance_component import VarianceComponent, WeightedRegression

_LEAST_TAU = 1e-8
"""In units of the least sd. The information about τ is 0 at τ = 0, and would leave θ without a standard error."""


class MetaAnalysis(HasInformation, HasConjugatePrior, HasNewObservation):
    """Study i reports y_i ~ N(θ, τ² + sd_i²): its own true effect is N(θ, τ²), and its sd is known.

    The parameters are `theta` and `tau`. A data set is y or, with `random_sd`, (y, sd) as the two rows of an array.
    A new observation is the true effect in a new study.
    """

    conjugacy: ClassVar[Conjugacy] = "normal"

    sd: PositiveFloat | Annotated[tuple[PositiveFloat, ...], Field(min_length=1)] | None = None
    """The studies' standard errors: a list, or with `studies` one number."""
    studies: PositiveInt | None = None
    """The number of studies, unless `sd` lists them."""
    random_sd: SdPrior = None
    """In place of `sd`, a prior that the standard errors are drawn from for each data set."""
    new_sd: NonNegativeFloat = 0.0
    """The standard error of the new study, to predict what it will report and not its true effect."""

    @model_validator(mode="after")
    def _one_source_of_sds(self) -> Self:
        if (self.sd is None) == (self.random_sd is None):
            raise InputError("give either sd, a list of standard errors, or random_sd, a prior to draw them from.")
        if isinstance(self.sd, tuple) and self.studies not in (None, len(self.sd)):
            raise InputError(f"sd lists {len(self.sd)} values but studies = {self.studies}. Leave studies out.")
        if not isinstance(self.sd, tuple) and self.studies is None:
            raise InputError("the number of studies is missing. Give it as in studies = 5.")
        _ = self.sds
        return self

    @property
    def k(self) -> int:
        """The number of studies."""
        return self.studies or np.size(self.sd or ())

    @cached_property
    def _random_sds(self) -> RandomSds:
        return RandomSds(self.random_sd, self, self.k)

    @property
    def sds(self) -> Array | RandomSds:
        """The studies' standard errors, or what draws them."""
        return self._random_sds if self.sd is None else np.full(self.k, self.sd)

    @property
    def fixed_variances(self) -> Array | None:
        """The squared standard errors, unless they are drawn for each data set."""
        return None if self.sd is None else np.square(np.full(self.k, self.sd))

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"theta": Parameter(), "tau": Parameter(low=0, closed=True)}

    def draw_batch(self, noise: Noise, params: Params) -> Array:
        theta, tau = (np.asarray(params[name])[..., None] for name in ("theta", "tau"))
        sd = self.sds.draw(noise) if isinstance(self.sds, RandomSds) else self.sds
        y: Array = theta + np.sqrt(sd**2 + tau**2) * noise.normal(self.k)
        return with_sds(y, sd) if self.sd is None else y

    def statistic(self, data: Any) -> Any:
        return as_pairs(data, self.k) if self.sd is None else data

    def possible(self, data: Array) -> tuple[Array | bool, str]:
        return possible_pairs(data.reshape(2, -1)) if self.sd is None else super().possible(data)

    def values_and_variances(self, statistic: Array) -> tuple[Array, Array]:
        """y and sd², each (batch, studies). Variances that do not change are one row."""
        variances = self.fixed_variances
        return (statistic[:, 0], np.square(statistic[:, 1])) if variances is None else (statistic, variances[None])

    def variance_component(self, statistic: Array) -> tuple[Array, VarianceComponent]:
        """The plain mean of each data set, and the data less that mean, ready to have τ² fitted."""
        y, variance = (np.ascontiguousarray(part.T) for part in self.values_and_variances(statistic))
        mean = y.mean(axis=0)
        return mean, VarianceComponent(y - mean, variance, WeightedRegression.on_constant(self.k))

    def mle(self, statistic: Array) -> dict[str, Array]:
        mean, data = self.variance_component(statistic)
        tau_squared = data.estimate("likelihood")
        w = data.precisions(tau_squared)
        return {"theta": mean + (w * data.offsets).sum(axis=0) / w.sum(axis=0), "tau": np.sqrt(tau_squared)}

    def guesses(self, statistic: Array) -> dict[str, Array]:
        y, variance = self.values_and_variances(statistic)
        tau_squared = tau_squared_guesses(y.var(axis=1), variance)
        return {"theta": np.divide(*marginal_kernel(y, variance, tau_squared)), "tau": np.sqrt(tau_squared)}

    def log_likelihood(self, statistic: Array, params: Params) -> Array:
        return marginal_log_likelihood(*self.values_and_variances(statistic), params["theta"], np.square(params["tau"]))

    def kernel(self, statistic: Array, given: Params) -> NaturalParameters:
        return marginal_kernel(*self.values_and_variances(statistic), np.square(given["tau"]))

    def information(self, params: Params) -> Array:
        """With random sds, it is averaged over them."""
        sds, counts = (self.sds.law.nodes()[:2]) if isinstance(self.sds, RandomSds) else (self.sds, np.ones(self.k))
        counts = counts * self.k / counts.sum()
        tau = np.maximum(params["tau"], _LEAST_TAU * sds[counts > 1e-6].min()) + 0 * np.asarray(params["theta"])
        w = 1 / (sds**2 + tau[..., None] ** 2)
        return np.asarray(np.stack([w @ counts, 2 * tau**2 * (w**2 @ counts)], axis=-1)[..., None] * np.eye(2))

    def observation(self, params: Params) -> families.Normal:
        return families.Normal(np.asarray(params["theta"]), np.hypot(params["tau"], self.new_sd))

    def predictive(self, theta: Distribution, given: Params) -> Distribution | None:
        if not isinstance(theta, families.Normal):
            return None
        return families.Normal(theta.center, np.sqrt(np.square(theta.scale) + np.square(given["tau"]) + self.new_sd**2))


def _studies_first(values: Array, ndim: int) -> Array:
    """From (batch, studies) to (studies, …, batch), in front of `ndim` axes. NumPy is slow along a short last axis."""
    return values.T.reshape(values.shape[-1], *[1] * (ndim - 1), -1)


def marginal_log_likelihood(y: Array, variance: Array, mean: Array, tau_squared: Array) -> Array:
    """The log density of y_i ~ N(mean, variance_i + τ²), where `y` and `variance` have the studies on the last axis."""
    ndim = max(np.ndim(mean), np.ndim(tau_squared))
    total = np.add(_studies_first(variance, ndim), tau_squared, order="C")
    errors = np.subtract(_studies_first(y, ndim), mean, order="C")
    squares = np.einsum("i...,i...->...", errors, errors / total)
    return np.asarray(-(squares + np.log(total, out=total).sum(axis=0)) / 2 - y.shape[-1] * families.LOG_ROOT_2PI)


def marginal_kernel(y: Array, variance: Array, tau_squared: Array) -> NaturalParameters:
    """That density as a normal curve in the mean."""
    w = np.add(_studies_first(variance, np.ndim(tau_squared)), tau_squared, order="C")
    np.reciprocal(w, out=w)
    return NaturalParameters(np.einsum("i...,i...->...", w, _studies_first(y, np.ndim(tau_squared))), w.sum(axis=0))


def tau_squared_guesses(scatter: Array, variance: Array) -> Array:
    """Values of τ², (guesses, batch), near the likelihood's peaks: the data's `scatter`, and some of the variances."""
    first, last = np.log(variance.min(axis=-1)) - 1, np.log(variance.max(axis=-1)) + 3
    steps = 2.0 * np.arange(np.ceil(np.max(last - first) / 2))[:, None]
    ladder = np.exp(np.minimum(first + steps, last)) + 0 * scatter
    return np.vstack([np.maximum(scatter, ladder[0]), ladder])
