"""What every sampling distribution provides."""

from abc import abstractmethod
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np

from riskstudy.core.component import Component
from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.distributions.base import Distribution, Values
from riskstudy.distributions.counts import Count
from riskstudy.distributions.families import Normal
from riskstudy.models.counting import likely_counts
from riskstudy.models.noise import Noise, RandomNoise
from riskstudy.models.parameter import Parameter
from riskstudy.models.sphere import Sphere

Conjugacy: TypeAlias = Literal["normal", "beta", "gamma", "pareto"]


class NaturalParameters(NamedTuple):
    """A function of θ in a two-parameter exponential family. Multiplying two of them adds their fields.

    normal: exp(first·θ − second·θ²/2).   beta: θ^first·(1 − θ)^second.
    gamma: θ^first·exp(−second·θ).        pareto: θ^first, above the least θ that the data allow.
    """

    first: Values
    second: Values


class Model(Component):
    """A family of distributions for one data set.

    Data are drawn in two steps: a sufficient statistic, and then the observations given it. Rules that work
    from the likelihood read the statistic alone, and still see the same data sets as the rest. A model with
    no smaller sufficient statistic uses the observations as its statistic.
    """

    kind: ClassVar[str] = "model"
    conjugacy: ClassVar[Conjugacy | None] = None
    """The family that the likelihood belongs to as a function of θ, if `kernel` gives it."""

    def with_truth(self, params: Params) -> "Model":
        """This model, once it has seen one set of true values: a user's generator learns its parameters so."""
        return self

    @property
    @abstractmethod
    def parameters(self) -> dict[str, Parameter]:
        """The unknown parameters, `theta` first."""

    @property
    @abstractmethod
    def n_values(self) -> int:
        """How many numbers one data set holds, which sets how many are drawn at a time."""

    @property
    def n_statistic_values(self) -> int:
        """How many numbers the statistic holds. If fewer than `n_values`, completing it takes more noise."""
        return self.n_values

    @property
    def one_at_a_time(self) -> bool:
        """Whether drawing a batch is a Python loop over its data sets."""
        return False

    @property
    def draws_by_window(self) -> bool:
        """Whether its observations come from `noise.rng`, and so depend on which data sets are drawn together."""
        return self.wraps_function and not self.one_at_a_time

    @property
    def largest_count(self) -> float | None:
        """If the statistic is one count 0, 1, 2…, its largest value (perhaps infinite)."""
        return None

    @property
    def sphere(self) -> Sphere | None:
        """The geometry of the data, if they are θ plus normal noise that is the same in all directions."""
        return None

    @property
    def noise_sds(self) -> Array | None:
        """The sd of each coordinate, if the data are a vector θ plus independent normal noise."""
        return None

    @abstractmethod
    def draw_statistic(self, noise: Noise, params: Params) -> Any:
        """The statistics of `noise.size` data sets, under one value of `params` or one for each."""

    def complete(self, statistic: Any, noise: Noise, params: Params) -> Any:
        """The observations, drawn given their statistic."""
        return statistic

    def statistic(self, data: Any) -> Any:
        """The sufficient statistics of a batch of data sets."""
        return data

    def sample(self, params: Params, size: int, rng: np.random.Generator) -> Any:
        """A batch of `size` data sets."""
        noise = RandomNoise(size, rng)
        return self.complete(self.draw_statistic(noise, params), noise, params)

    def outcomes(self, params: Params) -> tuple[Array, Array]:
        """For a count: consecutive values that hold all but a negligible tail, and their probabilities."""
        law = self.count_law(params["theta"])
        values = likely_counts(law)
        probabilities = law.mass(values)
        return values, probabilities / probabilities.sum()

    def count_law(self, theta: Values) -> Count:
        """The distribution of the statistic, if that is a count."""
        raise InputError(f"the {self.config_name()} model is not discrete.")

    def mle(self, statistic: Any) -> dict[str, Array]:
        """The maximum likelihood estimate of each parameter."""
        raise self._lacks("likelihood, so it has no MLE")

    def mle_variance(self, theta: Array) -> Array | None:
        """The variance of each coordinate of θ's MLE, if that is unbiased with a variance quadratic in θ."""
        return None

    @property
    def mle_is_normal(self) -> bool:
        return False

    @property
    def has_likelihood(self) -> bool:
        return type(self).log_likelihood is not Model.log_likelihood

    @property
    def opaque(self) -> bool:
        """Whether the likelihood is a user's, and so may have peaks anywhere."""
        return False

    def by_coordinate(self, statistic: Any) -> tuple["Model", Any] | None:
        """If each coordinate of θ has data of its own: the model of one, and the statistics of them all, row by row."""
        return None

    def log_likelihood(self, statistic: Any, params: Params) -> Array:
        """The log density of the data, less `log_remainder`.

        Each of `params` is one value or a batch, and may have more axes in front of the batch, as has the result.
        """
        raise self._lacks("likelihood")

    def log_remainder(self, data: Any) -> Values:
        """The part of the data's log density that no parameter enters and the statistic does not fix."""
        return 0.0

    def information(self, params: Params) -> Array:
        """The Fisher information in one data set: a number for one scalar parameter, and else a matrix over
        the coordinates of all the parameters, on the last two axes."""
        raise self._lacks("Fisher information")

    def jeffreys(self, name: str, jointly: bool) -> NaturalParameters | None:
        """Powers of θ and of 1 − θ that are proportional to Jeffreys's prior for one parameter, if there are any.

        It is the factor of √det I if `jointly`, and else the root of the parameter's own information.
        """
        return None

    def kernel(self, statistic: Any, given: Params) -> NaturalParameters:
        """The likelihood of θ as a member of `conjugacy`, given the other parameters."""
        raise self._lacks("conjugate priors")

    def bounds(self, statistic: Any, name: str) -> tuple[Values, Values]:
        """The range of a parameter outside which the likelihood is zero."""
        return self.parameters[name].low, self.parameters[name].high

    def guesses(self, statistic: Any) -> dict[str, Array]:
        """Values of the parameters, (guesses, batch), one of which is near each peak of the likelihood."""
        return {name: value[None] for name, value in self.mle(statistic).items()}

    def kinks(self, statistic: Any) -> Array | None:
        """Values of θ, (kinks, batch), at which the likelihood is not smooth."""
        return None

    def observation(self, params: Params) -> Distribution:
        """The distribution of a new observation."""
        raise self._lacks("formula for a new observation")

    def explaining(self, observation: Array) -> list[Array]:
        """Values of a scalar θ between which the density of this observation is a smooth, gentle function of θ."""
        return []

    def draw_observation(self, noise: Noise, params: Params) -> Array:
        """A new observation for each data set. Pass noise that is independent of the data's."""
        law = self.observation(params)
        if isinstance(law, Normal):
            return law.at_score(noise.normal(self.observation_size))
        return law.quantile(noise.uniform(self.observation_size))

    @property
    def observation_size(self) -> int | None:
        """The number of coordinates of one observation, or None for a number."""
        return None

    @property
    def data_shape(self) -> tuple[int, ...]:
        return (self.n_values,)

    def possible(self, data: Array) -> tuple[Array | bool, str]:
        """Which observed values this model could have produced, and in words what those are."""
        return True, "numbers"

    def observed(self, data: Any) -> Any:
        """One data set from a user as a batch of one, refused if this model could not have produced it."""
        try:
            values = np.asarray(data, dtype=float)
        except (TypeError, ValueError):
            raise InputError("data: these are not numbers. Give a number or a list of numbers.") from None
        if values.squeeze().shape != np.empty(self.data_shape).squeeze().shape:
            raise InputError(
                f"data: one data set of this {self.config_name()} model is {np.prod(self.data_shape, dtype=int)} "
                f"number(s), but these have the shape {values.shape}. Correct the data, or the model's size."
            )
        possible, words = self.possible(values)
        if (wrong := ~(np.isfinite(values) & possible)).any():
            raise InputError(f"data: {values[wrong][0]:g} cannot come from this model. Give finite {words}.")
        return values.reshape(1, *self.data_shape)

    def _lacks(self, what: str) -> InputError:
        return InputError(f"the {self.config_name()} model has no {what}.")
