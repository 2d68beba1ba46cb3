"""The randomness behind a batch of data sets.

A model turns noise into data and seeds no generator itself. The engine decides what the noise is: independent
draws, Sobol points or quadrature nodes. Noise does not depend on the parameters, so one draw serves a whole
grid, and asking twice for the same thing gives the same read-only array.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import numpy as np
from scipy import special

from riskstudy.core.types import Array

T = TypeVar("T")


@dataclass(frozen=True)
class Variate:
    """Independent copies of one continuous distribution: one a data set, or `width` of them."""

    name: str
    """Variates with different names are independent, and those with the same name are the same."""
    width: int | None
    draw: Callable[[np.random.Generator, tuple[int, ...]], Array] = field(compare=False)
    quantile: Callable[[Array], Array] | None = field(default=None, compare=False)
    """Without it, the variate is always drawn at random and rules out exact risk."""
    in_order: bool = field(default=False, compare=False)
    """Whether a shorter draw is always the start of a longer one."""
    gamma_shape: float | None = field(default=None, compare=False)
    """For a gamma variate, its shape, which gives its probability nearer to zero than any quantile reaches."""
    log_pdf: Callable[[Array], Array] | None = field(default=None, compare=False)
    """The log density, which shows the order of a tail farther out than any quantile reaches."""


class Noise(ABC):
    """The random numbers behind a batch of `size` data sets, which a model's `draw_batch` turns into data.

    A request gives an array of shape (size,), or (size, width) if it has a `width`. The same request gives the same
    numbers, so give each independent one its own `name`.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._shared: dict[Hashable, Any] = {}

    @abstractmethod
    def _values(self, variate: Variate) -> Array: ...

    @abstractmethod
    def rng(self, name: str) -> np.random.Generator:
        """A NumPy generator for the whole batch. Ask once for each name: the same name gives the same numbers."""

    @abstractmethod
    def each_rng(self, name: str) -> Callable[[int], np.random.Generator]:
        """Maps a row to that data set's own generator, for code that handles one data set at a time."""

    @abstractmethod
    def independent(self, name: str) -> "Noise":
        """Noise for the same data sets that is independent of this, as for a future observation."""

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """`make()`, worked out once for every parameter value that uses this noise."""
        if key not in self._shared:
            self._shared[key] = make()
        return cast(T, self._shared[key])

    def of(self, variate: Variate) -> Array:
        return self.shared(variate, lambda: self._values(variate))

    def normal(self, width: int | None = None, name: str = "") -> Array:
        """Standard normal variates."""
        return self.of(Variate(f"normal {name}", width, _normal, normal_quantile, in_order=True))

    def uniform(self, width: int | None = None, name: str = "") -> Array:
        """Uniform variates from 0 to 1."""
        return self.of(Variate(f"uniform {name}", width, _uniform, np.asarray, in_order=True))

    def gamma(self, shape: float, width: int | None = None, name: str = "") -> Array:
        """Gamma variates of rate 1. Twice one of shape k/2 is χ² on k degrees of freedom."""
        return self.of(
            Variate(
                f"gamma {shape} {name}",
                width,
                lambda rng, size: rng.standard_gamma(shape, size),
                lambda u: special.gammaincinv(shape, u),
                in_order=True,
                gamma_shape=shape,
            )
        )


def _normal(rng: np.random.Generator, size: tuple[int, ...]) -> Array:
    return rng.standard_normal(size)


def normal_quantile(u: Array) -> Array:
    return np.asarray(special.ndtri(u))


def _uniform(rng: np.random.Generator, size: tuple[int, ...]) -> Array:
    return rng.random(size)


class RandomNoise(Noise):
    """Noise straight from one generator, for drawing data outside a study."""

    def __init__(self, size: int, rng: np.random.Generator) -> None:
        super().__init__(size)
        self._rng = rng

    def _values(self, variate: Variate) -> Array:
        shape = (self.size,) if variate.width is None else (self.size, variate.width)
        return np.asfortranarray(variate.draw(self._rng, shape))

    def rng(self, name: str) -> np.random.Generator:
        return self._rng

    def each_rng(self, name: str) -> Callable[[int], np.random.Generator]:
        return lambda row: self._rng

    def independent(self, name: str) -> Noise:
        return self.shared(("independent", name), lambda: RandomNoise(self.size, self._rng))
