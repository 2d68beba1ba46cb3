"""The geometry of y = θ + sd·z in p dimensions, with z standard normal."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riskstudy.core.types import Array
from riskstudy.models.noise import Noise


def squared_length(vectors: Array) -> Array:
    """‖v‖² along the last axis."""
    return np.asarray(np.einsum("...i,...i->...", vectors, vectors))


class Radial(NamedTuple):
    """Data sets turned so that y lies along an axis. A rule that commutes with rotations stays on that axis,
    so if it gives the signed length d, its squared error is (d − along)² + across."""

    length: Array
    """‖y‖."""
    along: Array
    """The part of θ along y."""
    across: Array
    """The squared length of the rest of θ."""


@dataclass(frozen=True)
class Sphere:
    """The noise is drawn as its part along θ and the squared length of the rest, and only then given a
    direction. So `radial` needs two numbers a data set, and describes the same data sets as `draw`."""

    p: int
    sd: float

    def _parts(self, noise: Noise) -> tuple[Array, Array]:
        def scale() -> tuple[Array, Array]:
            rest = noise.gamma((self.p - 1) / 2) if self.p > 1 else np.zeros(noise.size)
            return self.sd * noise.normal(), 2 * self.sd**2 * rest

        return noise.shared(self, scale)

    def radial(self, noise: Noise, theta: Array) -> Radial:
        return self.radial_at(noise, np.sqrt(np.vecdot(theta, theta)))

    def radial_at(self, noise: Noise, norm: Array | float) -> Radial:
        """The same, from ‖θ‖ alone."""
        parallel, rest = self._parts(noise)
        along = parallel + norm
        length = np.square(along)
        length += rest
        np.sqrt(length, out=length)
        ratio = np.divide(norm, length)
        along *= ratio
        ratio *= ratio
        ratio *= rest
        return Radial(length, along, ratio)

    def draw(self, noise: Noise, theta: Array) -> Array:
        if self.p == 1:
            return np.asarray(theta + np.where(theta < 0, -1, 1) * self._parts(noise)[0][:, None])
        norm = np.sqrt(squared_length(theta))[..., None]
        axis = np.divide(theta, norm, out=np.full(theta.shape, self.p**-0.5, order="F"), where=norm > 0)
        if theta.ndim == 2:
            return theta + self._errors(noise, axis)
        # Rounding lets every θ on one ray share its errors. Only the latest ray's are kept.
        axis = axis.round(13)
        latest: dict[bytes, Array] = noise.shared((self, "errors"), dict)
        if (key := axis.tobytes()) not in latest:
            latest.clear()
            latest[key] = self._errors(noise, axis)
        return theta + latest[key]

    def _errors(self, noise: Noise, axis: Array) -> Array:
        parallel, rest = self._parts(noise)
        z, axes = noise.normal(self.p).T, np.atleast_2d(axis).T
        across: Array = z - axes * (z * axes).sum(axis=0)
        across *= np.sqrt(rest / squared_length(across.T))
        across += axes * parallel
        return across.T
