"""The integrals, means and marginals of many smooth densities of one or two numbers, by the trapezoid rule.

Each number is moved to the line, and then to t, where u = center + stretch·sinh(t). A coarse grid finds the range of
t that matters. A grid on that range passes if, along every line of nodes, the shortest waves that it can carry are
below the tolerance. If not, their size says how fine the next should be. A row that no grid passes is NaN.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.density import STRETCH
from riskstudy.numerics.grid_density import GridDensity, SinhGrid, functionals
from riskstudy.numerics.mode_search import ModeSearch
from riskstudy.numerics.peaks import no_nan
from riskstudy.numerics.rules import total
from riskstudy.numerics.unconstrain import UnconstrainingTransform

_COARSE = np.array([-9, -6.5, -5, -4, -3, -2.3, -1.6, -0.8, 0, 0.8, 1.6, 2.3, 3, 4, 5, 6.5, 9])
_COUNTS = np.array([48, 72, 100, 140, 200, 280, 400])
_MOST_NODES = 80_000
_CHUNK = 2**16


class Run(NamedTuple):
    """Some rows that were resolved together, and the marginal density of each number in them."""

    rows: Array
    marginals: list[GridDensity]


class Grids(ABC):
    """What a trapezoid rule found for each row. All of it is NaN in a row that the rule could not resolve."""

    def __init__(self, numbers: int, size: int) -> None:
        self.error, self.means = np.full(size, np.nan), np.full((numbers, size), np.nan)
        self.runs: list[Run] = []

    @abstractmethod
    def log_integral(self) -> Array: ...

    @np.errstate(all="ignore")
    def ask(self, axis: int, question: Callable[[GridDensity], Array], shape: tuple[int, ...] = ()) -> Array:
        """Each row's answer, of this `shape`, to a question about the marginal density of one number."""
        answers = np.full((len(self.error), *shape), np.nan)
        for rows, marginals in self.runs:
            answers[rows] = question(marginals[axis])
        return answers


class GridSums(NamedTuple):
    """What is needed of the density of t on a grid."""

    marginals: list[Array]
    waves: Callable[[int], Array]
    """The sizes of the `functionals` along one axis, added up over the lines of nodes."""
    at: Callable[..., Array]
    """The density at an index for each axis, and one for the row."""


class Trapezoid(Grids):
    """`log_density` takes each number's values, which broadcast to (..., r), and the numbers (r,) of their rows.

    The places in `found` have a first axis for the numbers.
    """

    _first_levels = (0, 0)
    _work: np.ufunc = np.multiply
    """How many numbers a row takes, from the nodes on each axis."""

    @np.errstate(all="ignore")
    def __init__(
        self,
        log_density: Callable[[list[Array], Array], Array],
        lines: Sequence[UnconstrainingTransform],
        found: ModeSearch,
        tolerance: float,
    ) -> None:
        super().__init__(len(lines), len(found.height))
        self._tolerance, self._negligible = tolerance, tolerance / 100
        self._log_density, self._lines, self._found, self._axes = log_density, lines, found, range(len(lines))
        self._stretch, size = STRETCH * found.width, len(found.height)
        origins, slopes, _ = zip(*(line.unfold(u) for line, u in zip(lines, found.center, strict=True)), strict=True)
        self._origin, self._unit = np.array(origins), np.exp([slope + np.zeros(size) for slope in slopes]) * found.width
        self._probes = np.arcsinh((found.probes - found.center[:, None]) / self._stretch[:, None])
        spread = np.cosh(self._probes).prod(axis=0)
        self._peaks = np.exp(found.probe_heights - found.height) * spread
        self._peaks[~(self._peaks * spread * STRETCH > self._negligible)] = 0
        self._low, self._span = np.full((2, len(lines), size), np.nan)
        self._log_integral = np.full(size, np.nan)
        closed = [self._bound(part) for part in self._chunks(np.arange(size), [len(_COARSE)] * len(lines))]
        self._settle(np.flatnonzero(np.concatenate(closed)[:size]))

    def log_integral(self) -> Array:
        return self._log_integral

    def _chunks(self, rows: Array, counts: Sequence[int] | Array) -> list[Array]:
        """Runs of rows that fit in the cache, but are long enough for NumPy's inner loops.

        A lone row is doubled, or it would be added up in another order.
        """
        length = max(_CHUNK // self._work.reduce(counts, None), 32)
        return np.array_split(rows.repeat(1 + (len(rows) == 1)), len(rows) // length + 1)

    def _settle(self, rows: Array) -> None:
        """Try the coarsest grid that any row still wants, until no row wants one that is allowed."""
        levels = np.zeros(self._low.shape, dtype=int) + np.array(self._first_levels)[: len(self._lines), None]
        last_counts, last_logs = np.zeros((2, *levels.shape))
        while len(rows):
            wanted = np.ravel_multi_index(tuple(levels.take(rows, 1)), [len(_COUNTS) + 1] * len(levels))
            now, rows = rows[wanted == wanted.min()], rows[wanted > wanted.min()]
            level = levels[:, now[:1]]
            if level.max() == len(_COUNTS) or self._work.reduce(counts := _COUNTS[level], None) > _MOST_NODES:
                continue
            errors = np.hstack([self._try(part, counts[:, 0]) for part in self._chunks(now, counts)])[:, : len(now)]
            again = np.flatnonzero(errors.max(axis=0) > self._tolerance)
            now, errors = now[again], errors[:, again]
            # A smooth density's log error falls in a straight line with the number of nodes.
            logs, failed = np.log(np.clip(errors, 1e-300, 0.1)), errors > self._tolerance
            fall = np.maximum(last_logs[:, now] - logs, 0) / (counts - last_counts[:, now])
            needed = counts + 1.2 * (logs - np.log(self._tolerance)) / fall
            levels[:, now] = np.where(failed, np.searchsorted(_COUNTS, needed, "right"), level)
            last_counts[:, now], last_logs[:, now] = counts * failed, logs * failed
            rows = np.concatenate([rows, now])

    def _places(self, axis: int, rows: Array, count: int) -> Array:
        return np.asarray(self._low[axis, rows] + self._span[axis, rows] / (count - 1) * np.arange(count)[:, None])

    def _values(self, axis: int, t: Array, rows: Array) -> tuple[Array, Array | float]:
        """x, and log(dx/du)."""
        u = np.sinh(t) * self._stretch[axis, rows]
        u += self._found.center[axis, rows]
        return self._lines[axis][rows].unfold(u)[:2]

    def _sums(self, places: Sequence[Array], values: Sequence[tuple[Array, Any]], rows: Array) -> GridSums:
        def crossed(part: Array, axis: int) -> Array:
            return part[:, None] if axis < len(places) - 1 and np.ndim(part) else part

        density = self._log_density([crossed(x, axis) for axis, (x, _) in enumerate(values)], rows)
        density += sum((crossed(slope, axis) for axis, (_, slope) in enumerate(values)), -self._found.height[rows])
        if len(density) == len(_COARSE):  # That grid reaches so far out that a NaN is no fault.
            density = no_nan(density)
        np.exp(np.clip(density, -200, 200, out=density), out=density)
        for axis, t in enumerate(places):
            density *= crossed(np.cosh(t), axis)

        def waves(axis: int) -> Array:
            by_line = abs(functionals(count := len(places[axis])) @ density.reshape(len(density) ** axis, count, -1))
            return np.asarray(by_line.reshape(len(by_line), 5, -1, len(rows)).sum(axis=(0, 2)))

        marginals = [density] if len(places) == 1 else [density.sum(axis=1), density.sum(axis=0)]
        return GridSums(marginals, waves, lambda *index: density[index])

    def _measure(self, places: Sequence[Array], rows: Array) -> tuple[GridSums, list[Array]]:
        """The sums on the grid of these `places`, and each number's distances from its origin."""
        values = [self._values(axis, t, rows) for axis, t in enumerate(places)]
        gaps = [x - origin[rows] for (x, _), origin in zip(values, self._origin, strict=True)]
        return self._sums(places, values, rows), gaps

    def _bound(self, rows: Array) -> Array:
        """Set the range of t, and say in which rows it holds all that matters."""
        sums, gaps = self._measure([_COARSE[:, None] for _ in self._axes], rows)
        closed, seen = np.isfinite(self._found.height[rows]), self._peaks.take(rows, 1) > 0
        for axis, (marginal, gap) in enumerate(zip(sums.marginals, gaps, strict=True)):
            matters = (marginal * (1 + abs(gap) / self._unit[axis, rows]) > self._negligible) & (
                marginal > np.exp(-150)
            )
            t = np.vstack([matters * _COARSE[:, None], np.where(seen, self._probes[axis].take(rows, 1), 0)])
            low, high = self._range(axis, t.min(axis=0), t.max(axis=0))
            self._low[axis, rows], self._span[axis, rows] = low, high - low
            closed &= low < high
        return np.asarray(closed)

    def _range(self, axis: int, first: Array, last: Array) -> tuple[Array, Array]:
        """The ends of a range that holds these places, or NaN."""
        ends = np.append(_COARSE, np.nan)
        return ends[np.searchsorted(_COARSE, first) - 1], ends[np.searchsorted(_COARSE, last, "right")]

    def _try(self, rows: Array, counts: Array) -> Array:
        """Keep the results of the rows that this grid resolves, and return each axis's error."""
        sums, gaps = self._measure([self._places(axis, rows, counts[axis]) for axis in self._axes], rows)
        errors, moments = np.empty((2, len(counts), len(rows)))
        for axis, (count, marginal) in enumerate(zip(counts, sums.marginals, strict=True)):
            whole, first = marginal.sum(axis=0), marginal * gaps[axis]
            waves = sums.waves(axis), abs(functionals(count) @ first) / self._unit[axis, rows]
            errors[axis], moments[axis] = np.max(waves, axis=(0, 1)) / whole, first.sum(axis=0) / whole
        # A probe that stands well above all the nodes around it marks a peak that the grid has missed.
        steps, error = self._span.take(rows, 1) / (counts[:, None] - 1), errors.max(axis=0)
        corner = (self._probes.take(rows, 2) - self._low.take(rows, 1)[:, None]) / steps[:, None]
        corner, column = np.clip(corner.astype(int), 0, counts[:, None, None] - 2), np.arange(len(rows))
        beside = [sums.at(*(corner.T + move).T, column) for move in product((0, 1), repeat=len(counts))]
        seen = (self._peaks.take(rows, 1) <= 1.5 * np.max(beside, axis=0)).all(axis=0)
        if len(good := np.flatnonzero((error <= self._tolerance) & seen)):
            done, volume = rows[good], whole * (self._stretch.take(rows, 1) * steps).prod(axis=0)
            self._log_integral[done], self.error[done] = self._found.height[done] + np.log(volume[good]), error[good]
            self.means[:, done] = self._origin.take(done, 1) + moments.take(good, 1)
            marginals = [self._marginal(axis, done, sums.marginals[axis].take(good, 1)) for axis in self._axes]
            self.runs.append(Run(done, marginals))
        return np.asarray(np.maximum(errors, 0.1 * ~seen))

    def _marginal(self, axis: int, rows: Array, masses: Array) -> GridDensity:
        center, stretch, low, span = (
            part[axis, rows] for part in (self._found.center, self._stretch, self._low, self._span)
        )
        grids = SinhGrid(self._lines[axis][rows], center, stretch, low, span / (len(masses) - 1))
        return GridDensity(grids, np.arange(len(rows)), masses / total(masses), self._tolerance)
