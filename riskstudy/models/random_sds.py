"""Normal observations whose known sds are drawn afresh for each data set, and come with it."""

import json
import pkgutil
from functools import cached_property
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import BeforeValidator, PositiveInt

from riskstudy.core.errors import InputError, located
from riskstudy.core.types import Array, Params
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution
from riskstudy.models.base import Model
from riskstudy.models.noise import Noise, Variate
from riskstudy.models.normal_means import ONE_MEAN
from riskstudy.models.parameter import Parameter
from riskstudy.models.protocols import HasIndependentCoordinates, HasLikelihood

_SD_RANGE = 1e-75, 1e75
"""Draws are held to this, so that squared precisions neither underflow nor overflow."""


def _parse_prior(spec: Any) -> Any:
    # Priors are bound to models and so import them, which is why this one is looked up by name.
    return None if spec is None else pkgutil.resolve_name("riskstudy.priors.base:Prior").parse(spec)


SdPrior: TypeAlias = Annotated[Any, BeforeValidator(_parse_prior)]


class RandomSds:
    """Draws `size` independent sds for each data set from a prior."""

    def __init__(self, prior: Any, model: Model, size: int) -> None:
        with located("random_sd"):
            scalar = prior.scalar_prior(model, "sd", 0, np.inf)
            if scalar.law is None or scalar.low < 0 or scalar.law.cdf(0.0) > 0:
                raise InputError(
                    f"the sds cannot be drawn from this {prior.config_name()} prior. Choose a proper one on positive "
                    'numbers, such as { use = "uniform", low = 0.1, high = 0.5 }.'
                )
        self.law: Distribution = scalar.law
        self._sampler, self._size, self._name = scalar.draw, size, f"sds {json.dumps(prior.spec(), sort_keys=True)}"
        self._in_order = not scalar.opaque

    def _sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return self._sampler(rng, shape) if self._sampler else self.law.quantile(np.maximum(rng.random(shape), 2**-54))

    def draw(self, noise: Noise) -> Array:
        variate = Variate(self._name, self._size, self._sample, self.law.quantile, self._in_order)
        return np.asarray(noise.shared((variate, "in range"), lambda: noise.of(variate).clip(*_SD_RANGE)))


def with_sds(y: Array, sd: Array) -> Array:
    """A batch of data sets (y, sd), of shape (batch, 2, size), with the batch innermost in memory."""
    return np.array([y.T, sd.T]).transpose(2, 0, 1)


def as_pairs(data: Any, size: int) -> Array:
    """A batch of data sets (y, sd) as one array, even if a user's generator gave each as a tuple."""
    try:
        pairs = np.array(data.tolist(), dtype=float) if data.dtype == object else data
    except (TypeError, ValueError):
        pairs = np.empty(0)
    if pairs.shape[1:] != (2, size):
        raise InputError(f"each data set should be (y, sd), with {size} numbers in each.")
    return np.asarray(pairs)


def possible_pairs(data: Array) -> tuple[Array, str]:
    """`Model.possible` for a data set (y, sd)."""
    return (data > 0) | np.array([[True], [False]]), "numbers as (y, sd), with positive sds"


class NormalMeansRandomSd(HasIndependentCoordinates):
    """y_i ~ N(θ_i, sd_i²) for p means, where the sds are known but are drawn afresh for each data set.

    A data set is (y, sd), as the two rows of an array.
    """

    p: PositiveInt
    """The number of means."""
    random_sd: SdPrior
    """The prior that the sds are drawn from."""

    def model_post_init(self, context: Any) -> None:
        _ = self.sds

    @cached_property
    def sds(self) -> RandomSds:
        return RandomSds(self.random_sd, self, self.p)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"theta": Parameter(shape=(self.p,))}

    def draw_batch(self, noise: Noise, params: Params) -> Array:
        sd = self.sds.draw(noise)
        return with_sds(params["theta"] + sd * noise.normal(self.p), sd)

    def statistic(self, data: Any) -> Array:
        return as_pairs(data, self.p)

    def possible(self, data: Array) -> tuple[Array | bool, str]:
        return possible_pairs(data)

    def mle(self, statistic: Array) -> dict[str, Array]:
        return {"theta": statistic[:, 0]}

    def log_likelihood(self, statistic: Array, params: Params) -> Array:
        return np.asarray(families.Normal(params["theta"], statistic[:, 1]).log_pdf(statistic[:, 0]).sum(axis=-1))

    def by_coordinate(self, statistic: Array) -> tuple[HasLikelihood, Array]:
        return ONE_MEAN, np.array([statistic[:, 0].ravel(), statistic[:, 1].ravel()]).T
