"""Grids of panels that follow scattered bumps of unequal widths, and interpolation on them.

Nothing is integrated here: the grids hold the candidate atoms of a nonparametric prior.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.tables import count_below

NODES = 14
"""Chebyshev nodes in a panel. They give a normal density to 1e-7 of its height on a panel three sds wide."""
POINTS = 120
"""Evenly spaced points in a panel."""
_WIDTH = 3


def packed(keep: Array, *arrays: Array) -> tuple[Array, ...]:
    """`keep` and each array, with every row's kept entries moved to the front and the columns of none cut off."""
    order = np.argsort(~keep, axis=1, kind="stable")[:, : keep.sum(axis=1).max()]
    rows = np.arange(len(keep))[:, None]
    return tuple(array[rows, order] for array in (keep, *arrays))


@dataclass(frozen=True)
class BumpGrid:
    """For each row, intervals in rising order. Rows are padded to one length with panels that are not `real`."""

    real: Array
    left: Array
    width: Array

    @classmethod
    def around(cls, centers: Array, scales: Array, reach: float = 1.05) -> "BumpGrid":
        """Panels that cover center ± reach·scale, and are at most three scales wide within six scales of a centre."""
        widths = _WIDTH * dyadic(scales)
        origin = np.median(centers, axis=1, keepdims=True)
        centers = centers - origin
        count = int(np.ceil((2 * _WIDTH * scales / widths).max()))
        cells = np.floor(centers / widths)
        edges = ((cells[:, None] + np.arange(-count, count + 2)[:, None]) * widths).reshape(len(centers), -1)
        edges.sort(axis=1)
        real, left, right = packed(edges[:, 1:] > edges[:, :-1], edges[:, :-1], edges[:, 1:])
        # A panel is wanted if more of the intervals center ± scale begin before its end than end before its start.
        begun = rank(centers - reach * scales, right)
        ended = rank(centers + reach * scales, left)
        inside = (right >= centers.min(axis=1, keepdims=True)) & (left <= centers.max(axis=1, keepdims=True))
        real, left, right = packed(real & inside & (begun > ended), left, right)
        return cls(real, np.where(real, left, 0) + origin, np.where(real, right - left, 0))

    def __getitem__(self, rows: Array | slice) -> "BumpGrid":
        return BumpGrid(*packed(self.real[rows], self.left[rows], self.width[rows]))

    def at(self, fractions: Array) -> Array:
        """The points at these fractions of the way across every panel, in one row."""
        return np.asarray(self.left[..., None] + self.width[..., None] * fractions).reshape(len(self.left), -1)

    @property
    def nodes(self) -> Array:
        return self.at((np.polynomial.chebyshev.chebpts1(NODES) + 1) / 2)

    @property
    def points(self) -> Array:
        return self.at(np.arange(POINTS) / POINTS)


def interpolate(at_nodes: Array) -> Array:
    """A smooth function at the panels' `points`, from its values at their `nodes`."""
    return np.asarray(at_nodes.reshape(len(at_nodes), -1, NODES) @ _interpolation()).reshape(len(at_nodes), -1)


@cache
def _interpolation() -> Array:
    chebyshev = np.polynomial.chebyshev
    known = chebyshev.chebvander(chebyshev.chebpts1(NODES), NODES - 1)
    return np.linalg.solve(known.T, chebyshev.chebvander(2 * np.arange(POINTS) / POINTS - 1, NODES - 1).T)


def dyadic(scales: Array) -> Array:
    """Each scale, rounded down to the smallest times a power of two."""
    return np.asarray(scales.min() * np.exp2(np.floor(np.log2(scales / scales.min()))))


def rank(values: Array, limits: Array) -> Array:
    """How many of each row's values are below each of its limits."""
    return count_below(np.sort(values, axis=1).T, limits.T, strictly=True).T
