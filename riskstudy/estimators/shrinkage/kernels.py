"""Each model's likelihood, on a scale where it is a bump about one known sd wide around the observation.

For counts that is the scale which steadies their variance: √θ for Poisson counts and arcsin √θ for binomial ones. A
count of size s then has the sd 1/(2√s), so the observation and its sd give back the count and its size.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from riskstudy.core.types import Array

_TINY = 1e-300


@dataclass(frozen=True)
class Kernel:
    """That of a normal observation. Those of counts override it."""

    reach: ClassVar[float] = 1.05
    """Beyond this many sds the bump is convex, so the best prior has no atom that far from every observation."""

    def place(self, theta: Array) -> Array:
        """θ on the kernel's scale."""
        return theta

    def theta(self, place: Array) -> Array:
        return place

    def log(self, atoms: Array, y: Array, sd: Array) -> Array:
        """The log likelihood less its peak, in a new array."""
        values: Array = y - atoms
        np.square(values, out=values)
        values *= -0.5 / sd**2
        return values

    def __call__(self, atoms: Array, y: Array, sd: Array) -> Array:
        """The likelihood over its peak, of shape (batch, atoms, observations)."""
        values = self.log(atoms[:, :, None], y[:, None, :], sd)
        # Products of smaller values would be subnormal numbers, which are slow.
        return np.exp(values.clip(-300, 0, out=values), out=values)


class PoissonKernel(Kernel):
    reach: ClassVar[float] = 1.5

    def place(self, theta: Array) -> Array:
        return np.sqrt(theta)

    def theta(self, place: Array) -> Array:
        return np.square(place)

    def log(self, atoms: Array, y: Array, sd: Array) -> Array:
        theta, rate = self.theta(atoms), self.theta(y)
        return np.asarray((_log_ratio(rate, theta) + (rate - theta)) / (4 * sd**2))


class BinomialKernel(PoissonKernel):
    def place(self, theta: Array) -> Array:
        return np.asarray(np.arcsin(np.sqrt(theta)))

    def theta(self, place: Array) -> Array:
        return np.square(np.sin(place))

    def log(self, atoms: Array, y: Array, sd: Array) -> Array:
        successes = _log_ratio(self.theta(y), self.theta(atoms))
        return np.asarray((successes + _log_ratio(np.cos(y) ** 2, np.cos(atoms) ** 2)) / (4 * sd**2))


NORMAL = Kernel()
OF_COUNTS = {"gamma": PoissonKernel(), "beta": BinomialKernel()}
"""By the family of the model's conjugate prior."""


def _log_ratio(rate: Array, theta: Array) -> Array:
    """rate·log(θ/rate), which is 0 where the rate is."""
    return np.asarray(rate * (np.log(theta + _TINY) - np.log(rate + _TINY)))
