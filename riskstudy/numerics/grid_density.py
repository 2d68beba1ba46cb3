"""Means, quantiles, modes and highest-density intervals of smooth densities that are known at evenly spaced nodes.

A *position* counts nodes from the first. Between the nodes, a density that has no shorter waves than they can carry
is a sum of sinc functions, and its log is close to the polynomial through the nearest seven. Every answer is checked,
and is NaN where the nodes cannot give it to the tolerance.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.numerics.rules import horner, times, total
from riskstudy.numerics.unconstrain import UnconstrainingTransform

_NEAREST = np.arange(-3, 4)
_THROUGH_NEAREST = np.linalg.inv(np.vander(_NEAREST, increasing=True))
_NEWTON_STEPS, _MOST_HPD_STEPS = 4, 10
_FINER = 8
"""A function is looked at this many times between two nodes, for jumps and corners."""


@cache
def functionals(count: int) -> Array:
    """From values at the nodes to their two shortest waves, and to what may lie beyond each end."""
    phases, ends = np.pi * np.arange(count), np.eye(count)[[0, -1]] * count / 4
    return np.vstack([np.cos(phases), np.cos(0.875 * phases), np.sin(0.875 * phases), ends])


@cache
def _partial_sums(count: int) -> Array:
    """(powers, lags): what a node adds to the integral up to s steps past another node, as a polynomial for |s| ≤ 1."""
    places = np.polynomial.chebyshev.chebpts1(12)
    shares = 0.5 + special.sici(np.pi * (places[:, None] - np.arange(-count, count)))[0] / np.pi
    return np.linalg.solve(np.vander(places, increasing=True), shares)


@dataclass(frozen=True)
class SinhGrid:
    """Grids on which the value at a position is center + stretch·sinh(first + step·position), moved off the line.

    Each number is one for all the grids, or one for each.
    """

    line: UnconstrainingTransform
    center: Array
    stretch: Array | float
    first: Array | float
    step: Array | float

    def __getitem__(self, which: Array) -> "SinhGrid":
        parts = (np.take(part, which) if np.ndim(part) else part for part in (self.stretch, self.first, self.step))
        return SinhGrid(self.line[which], self.center[which], *parts)

    def on_line(self, positions: Array) -> Array:
        return np.asarray(self.center + self.stretch * np.sinh(self.first + self.step * positions))

    def values(self, positions: Array) -> Array:
        return self.line.from_line(self.on_line(positions))

    def log_spacing(self, positions: Array) -> Array:
        """The log of the change in the value from one node to the next."""
        spacing = self.stretch * self.step * np.cosh(self.first + self.step * positions)
        return np.asarray(np.log(spacing) + self.line.unfold(self.on_line(positions))[1] + 0 * self.center)


@dataclass(frozen=True, eq=False)
class GridDensity:
    """A batch of densities. Many may share one of the `grids`, whose nodes are then worked out once."""

    grids: SinhGrid
    which: Array
    """The grid of each density."""
    masses: Array
    """(nodes, batch): the probability at each node."""
    tolerance: float

    @property
    def _positions(self) -> Array:
        return np.arange(len(self.masses))[:, None]

    def _values(self, positions: Array) -> Array:
        return self.grids[self.which].values(positions)

    def _finely(self, function: Callable[[Array], Array]) -> Array:
        """The function on each grid, with `_FINER` points from one node to the next."""
        values = self.grids.values(np.arange((len(self.masses) - 1) * _FINER + 1)[:, None] / _FINER)
        return np.asarray(function(values), dtype=float)

    def mean(self, function: Callable[[Array], Array]) -> Array:
        """Of a function that is as smooth as the density wherever that matters."""
        fine = self._finely(function)
        bumps = np.pad(abs(np.diff(fine, 4, axis=0)), ((_FINER // 2 + 2, _FINER // 2 + 1), (0, 0)), mode="edge")
        roughness = bumps.reshape(len(self.masses), _FINER, -1).max(axis=1).take(self.which, axis=1)
        values = fine[::_FINER].take(self.which, axis=1)
        mean = total(self.masses * values)
        terms = self.masses * (values - mean)
        error = abs(times(functionals(len(terms)), terms)).max(axis=0) + total(self.masses * roughness)
        return np.where(error <= 3 * self.tolerance * total(abs(terms)), mean, np.nan)

    def direction(self, function: Callable[[Array], Array]) -> Array:
        """1 where the function rises all along the grid, −1 where it falls, and else 0."""
        steps = np.diff(self._finely(function), axis=0)
        return np.asarray(1 * (steps > 0).all(axis=0) - (steps < 0).all(axis=0))[self.which]

    def quantile(self, q: float) -> Array:
        """For a q that is not so far out that what lies beyond the nodes matters."""
        return self._values(self._position_of(q))

    def _cdf_around(self, node: Array) -> Array:
        """The probability below s steps past each node, as a polynomial in s."""
        count, shares = len(self.masses), _partial_sums(len(self.masses))
        series = np.empty((len(shares), len(node)))
        for shared in np.flatnonzero(np.bincount(node)):
            own = np.flatnonzero(node == shared)
            series[:, own] = times(shares[:, count - shared : 2 * count - shared], self.masses.take(own, axis=1))
        return series

    @cached_property
    def _cumulative(self) -> Array:
        # NumPy is several times quicker at this along the last axis.
        return np.ascontiguousarray(self.masses.T).cumsum(axis=1).T

    def _position_of(self, q: float) -> Array:
        node = (self._cumulative[:-1] < q).sum(axis=0)
        series = self._cdf_around(node)
        series[0] -= q
        s, density = _root(series, self.tolerance)
        return np.where(self._is_dense(density), node + s, np.nan)

    def _is_dense(self, density: Array) -> Array:
        """Whether an error in a probability would move its quantile little, as it would not in a valley."""
        return np.asarray(self._roughness <= 10 * self.tolerance * density)

    @cached_property
    def _roughness(self) -> Array:
        """The size of the shortest waves, times the highest mass."""
        return np.asarray(abs(times(functionals(len(self.masses)), self.masses)).max(axis=0) * self.masses.max(axis=0))

    @cached_property
    def _heights(self) -> Array:
        """The density of the value itself at each node."""
        return np.asarray(self.masses * np.exp(-self.grids.log_spacing(self._positions)).take(self.which, axis=1))

    def _log_around(self, node: Array) -> Array:
        """The log density s steps past each node, as a polynomial in s. It is NaN too near an end of the grid."""
        count, size = self.masses.shape
        heights = self._heights.take((node + _NEAREST[:, None]) * size + np.arange(size), mode="clip")
        return np.where((node >= 3) & (node < count - 3), times(_THROUGH_NEAREST, np.log(heights)), np.nan)

    def _one_peak_above(self, level: Array) -> Array:
        heights = self._heights
        peaks = heights > level
        peaks[1:] &= heights[1:] > heights[:-1]
        peaks[:-1] &= heights[:-1] >= heights[1:]
        return np.asarray(peaks.sum(axis=0) == 1)

    @cached_property
    def _peak(self) -> Array:
        """The highest node, or the first if another peak is half as high."""
        top = self._heights.max(axis=0)
        return np.asarray((self._heights == top).argmax(axis=0) * self._one_peak_above(top / 2))

    def mode(self, leniency: float) -> Array:
        """Where one smooth peak stands well above any other. At a faint corner, `leniency` multiplies the error."""
        series = self._log_around(self._peak)
        s, bend = _root(_derivative(series), self.tolerance)
        # The last two terms move the slope by this much, and those that are left out by less.
        smooth = 4 * abs(series[-2:]).sum(axis=0) <= leniency * self.tolerance * np.sqrt(-bend)
        return self._values(np.where(smooth, self._peak + s, np.nan))

    def around_peak(self) -> Array:
        """The value at the highest node, between one on each side, where that peak stands well above any other."""
        return self._values(np.where(self._peak > 0, self._peak, np.nan) + np.array([[-2], [0], [2]]))

    def hpd(self, level: float) -> Array:
        """The two ends, where the region is one interval: Newton's method, from the equal-tailed one."""
        ends = np.array([self._position_of((1 - level) / 2), self._position_of((1 + level) / 2)])
        moving = np.ones(len(self.which), dtype=bool)
        for _ in range(_MOST_HPD_STEPS):
            cdf, density, log, slope, roughness = np.swapaxes([self._at(end) for end in ends], 0, 1)
            excess, tilt = cdf[1] - cdf[0] - level, log[1] - log[0]
            steps = (density[::-1] * tilt - slope[::-1] * excess) / (density[1] * slope[0] - density[0] * slope[1])
            ends += np.where(moving, np.clip(steps, -2, 2), 0)
            if not (moving := moving & (abs(steps).max(axis=0) > np.sqrt(self.tolerance) / 10)).any():
                break
        sound = (roughness <= 10 * self.tolerance * abs(slope)) & self._is_dense(density)
        single = self._one_peak_above(np.exp(log[0]) / 2)
        return self._values(np.where(sound.all(axis=0) & single & ~moving, ends, np.nan))

    def _at(self, positions: Array) -> tuple[Array, ...]:
        """The cdf and its slope, the log density and its slope, and a bound on the error in the log density."""
        node = np.clip(np.nan_to_num(np.rint(positions)), 0, len(self.masses) - 1).astype(int)
        s, cdf, log = positions - node, self._cdf_around(node), self._log_around(node)
        return (*(horner(series, s) for series in (cdf, _derivative(cdf), log, _derivative(log))), 4 * abs(log[-1]))


def _derivative(series: Array) -> Array:
    return np.asarray(series[1:] * np.arange(1, len(series))[:, None])


def _root(series: Array, tolerance: float) -> tuple[Array, Array]:
    """Each polynomial's root within 1 of zero, or NaN if Newton's method finds none, and the slope there."""
    slopes, s = _derivative(series), -series[0] / series[1]
    for _ in range(_NEWTON_STEPS):
        slope = horner(slopes, s)
        s -= (step := horner(series, s) / slope)
    return np.where((abs(s) <= 1) & (abs(step) <= tolerance), s, np.nan), slope
