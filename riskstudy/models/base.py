"""What every sampling distribution provides."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from riskstudy.core.component import Component
from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.models.noise import Noise, RandomNoise
from riskstudy.models.parameter import Parameter
from riskstudy.models.sphere import Sphere


class Model(Component):
    """A family of distributions for one data set.

    Data are drawn in two steps: a sufficient statistic, and then the observations given it. Rules that work
    from the likelihood read the statistic alone, and still see the same data sets as the rest. A model with
    no smaller sufficient statistic uses the observations as its statistic.
    """

    kind: ClassVar[str] = "model"

    @property
    @abstractmethod
    def parameters(self) -> dict[str, Parameter]:
        """The unknown parameters, `theta` first."""

    @property
    @abstractmethod
    def width(self) -> int:
        """How many numbers one data set holds, which sets how many are drawn at a time."""

    @property
    def statistic_width(self) -> int:
        """How many numbers the statistic holds. If fewer than `width`, completing it takes more noise."""
        return self.width

    @property
    def largest_count(self) -> float | None:
        """If the statistic is one count 0, 1, 2…, its largest value (perhaps infinite)."""
        return None

    @property
    def sphere(self) -> Sphere | None:
        """The geometry of the data, if they are θ plus normal noise that is the same in all directions."""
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
        raise InputError(f"the {self.config_name()} model is not discrete.")

    def mle(self, statistic: Any) -> dict[str, Array]:
        """The maximum likelihood estimate of each parameter."""
        raise InputError(f"the {self.config_name()} model has no likelihood, so it has no MLE.")

    def mle_variance(self, theta: Array) -> Array | None:
        """The variance of each coordinate of θ's MLE, if that is unbiased with a variance quadratic in θ."""
        return None

    @property
    def mle_is_normal(self) -> bool:
        return False
