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
        """The log likelihood less its peak, in a new array of shape (batch, atoms, observations)."""
        values: Array = y[:, None, :] - atoms[:, :, None]
        np.square(values, out=values)
        values *= -0.5 / sd**2
        return values

    def rounding(self, y: Array, sd: Array) -> Array:
        """For each row, a bound on the rounding error of `log` near the bumps."""
        return np.zeros(len(y))

    def __call__(self, atoms: Array, y: Array, sd: Array) -> Array:
        """The likelihood over its peak."""
        values = self.log(atoms, y, sd)
        # Products of smaller values would be subnormal numbers, which are slow.
        return np.exp(values.clip(-300, 0, out=values), out=values)


class PoissonKernel(Kernel):
    reach: ClassVar[float] = 1.5

    def place(self, theta: Array) -> Array:
        return np.sqrt(theta)

    def theta(self, place: Array) -> Array:
        return np.square(place)

    def factors(self, place: Array) -> tuple[Array, Array]:
        """Two functions of θ, and two of a raw rate, whose products add up to the log likelihood at size 1.

        Both are taken at `place`, and stacked on axis 1.
        """
        theta = self.theta(place)
        return np.stack([np.log(theta + _TINY), theta], axis=1), np.stack([theta, np.full(theta.shape, -1)], axis=1)

    def log(self, atoms: Array, y: Array, sd: Array) -> Array:
        at_peak, of_counts = self.factors(y)
        of_counts /= 4 * sd**2
        values: Array = self.factors(atoms)[0].mT @ of_counts
        values -= np.einsum("bjo,bjo->bo", at_peak, of_counts)[:, None]
        return values

    def rounding(self, y: Array, sd: Array) -> Array:
        """It passes the solver's own tolerance at counts of about ten million."""
        at_peak, of_counts = self.factors(y)
        return np.asarray(np.finfo(float).eps * ((1 + abs(at_peak)) * abs(of_counts) / sd**2).sum(axis=1).max(axis=1))


class BinomialKernel(PoissonKernel):
    def place(self, theta: Array) -> Array:
        return np.asarray(np.arcsin(np.sqrt(theta)))

    def theta(self, place: Array) -> Array:
        return np.square(np.sin(place))

    def factors(self, place: Array) -> tuple[Array, Array]:
        shares = np.square(np.stack([np.sin(place), np.cos(place)], axis=1))
        return np.log(shares + _TINY), shares


NORMAL = Kernel()
OF_COUNTS = {"gamma": PoissonKernel(), "beta": BinomialKernel()}
"""By the family of the model's conjugate prior."""
