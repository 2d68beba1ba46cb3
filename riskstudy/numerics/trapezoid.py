"""The integrals, means and quantiles of many smooth densities of one or two numbers, by the trapezoid rule.

Each number is moved to the line, and then to t, where u = center + stretch·sinh(t). A coarse grid finds the range of
t that matters. A grid on that range passes if, along every line of nodes, the shortest waves that it can carry are
below the tolerance. If not, their size says how fine the next should be. A row that no grid passes is NaN.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics import special
from riskstudy.numerics.line import Line
from riskstudy.numerics.panels import STRETCH, TOLERANCE
from riskstudy.numerics.roots import find_root
from riskstudy.numerics.rules import horner, total
from riskstudy.numerics.survey import Survey

_COARSE = np.array([-9, -6.5, -5, -4, -3, -2.3, -1.6, -0.8, 0, 0.8, 1.6, 2.3, 3, 4, 5, 6.5, 9])
_COUNTS = np.array([48, 72, 100, 140, 200, 280, 400])
_NEGLIGIBLE = 1e-10
_MOST_NODES = 30_000
_CHUNK = 2**16


@cache
def _functionals(count: int) -> Array:
    """From values at the nodes to their two shortest waves, and to what may lie beyond each end."""
    phases, ends = np.pi * np.arange(count), np.eye(count)[[0, -1]] * count / 4
    return np.vstack([np.cos(phases), np.cos(0.875 * phases), np.sin(0.875 * phases), ends])


@cache
def _partial_sums(count: int) -> Array:
    """(powers, lags): what a node adds to the integral up to s steps past another node, as a polynomial for |s| ≤ 1.

    Between the nodes, a density that has no shorter waves than they can carry is a sum of sinc functions.
    """
    places = np.polynomial.chebyshev.chebpts1(12)
    shares = 0.5 + special.sici(np.pi * (places[:, None] + np.arange(-count, count)))[0] / np.pi
    return np.linalg.solve(np.vander(places, increasing=True), shares)


def _chunks(rows: Array, nodes: int) -> list[Array]:
    """Runs of rows that fit in the cache, but are long enough for NumPy's inner loops.

    A lone row is doubled, or it would be added up in another order.
    """
    return np.array_split(rows.repeat(1 + (len(rows) == 1)), len(rows) // max(_CHUNK // nodes, 32) + 1)


class Trapezoid:
    """`log_density` takes each number's values, which broadcast to (..., r), and the numbers (r,) of their rows.

    The places in `found` have a first axis for the numbers.
    """

    @np.errstate(all="ignore")
    def __init__(
        self, log_density: Callable[[list[Array], Array], Array], lines: Sequence[Line], found: Survey
    ) -> None:
        self._log_density, self._lines, self._found, self._axes = log_density, lines, found, range(len(lines))
        self._stretch, size = STRETCH * found.width, len(found.height)
        origins, slopes, _ = zip(*(line.unfold(u) for line, u in zip(lines, found.center, strict=True)), strict=True)
        self._origin, self._unit = np.array(origins), np.exp([slope + np.zeros(size) for slope in slopes]) * found.width
        self._probes = np.arcsinh((found.probes - found.center[:, None]) / self._stretch[:, None])
        spread = np.cosh(self._probes).prod(axis=0)
        self._peaks = np.exp(found.probe_heights - found.height) * spread
        self._peaks[~(self._peaks * spread * STRETCH > _NEGLIGIBLE)] = 0
        self._low, self._span, self.means = np.full((3, len(lines), size), np.nan)
        self.log_integral, self.error = np.full((2, size), np.nan)
        self._marginals: list[list[tuple[Array, Array]]] = [[] for _ in lines]
        bounded = [self._bound(part) for part in _chunks(np.arange(size), len(_COARSE) ** len(lines))]
        self._settle(np.unique(np.concatenate(bounded)))

    def _settle(self, rows: Array) -> None:
        """Try the coarsest grid that any row still wants, until no row wants one that is allowed."""
        levels = np.zeros(self._low.shape, dtype=int)
        last_counts, last_logs = np.zeros((2, *levels.shape))
        while len(rows):
            wanted = np.ravel_multi_index(tuple(levels[:, rows]), [len(_COUNTS) + 1] * len(levels))
            now, rows = rows[wanted == wanted.min()], rows[wanted > wanted.min()]
            level = levels[:, now[:1]]
            if level.max() == len(_COUNTS) or (counts := _COUNTS[level]).prod() > _MOST_NODES:
                continue
            errors = np.hstack([self._try(part, counts[:, 0]) for part in _chunks(now, counts.prod())])[:, : len(now)]
            # A smooth density's log error falls in a straight line with the number of nodes.
            logs, failed = np.log(np.clip(errors, 1e-300, 0.1)), errors > TOLERANCE
            fall = np.maximum(last_logs[:, now] - logs, 0) / (counts - last_counts[:, now])
            needed = counts + 1.2 * (logs - np.log(TOLERANCE)) / fall
            levels[:, now] = np.where(failed, np.searchsorted(_COUNTS, needed, "right"), level)
            last_counts[:, now], last_logs[:, now] = counts * failed, logs * failed
            rows = np.concatenate([rows, now[failed.any(axis=0)]])

    def _density(self, places: Sequence[Array], rows: Array) -> tuple[Array, list[Array]]:
        """The density of t on the grid of these `places`, and each number's standard scores."""
        values, scores, slopes, offset = [], [], [], -self._found.height[rows]
        for axis, t in enumerate(places):
            shape = [len(t) if other == axis else 1 for other in self._axes] + [-1]
            u = np.sinh(t) * self._stretch[axis, rows]
            u += self._found.center[axis, rows]
            x, log_slope, _ = self._lines[axis][rows].unfold(u.reshape(shape))
            offset = offset + log_slope
            values.append(x)
            slopes.append(np.cosh(t).reshape(shape))
            scores.append((x.reshape(u.shape) - self._origin[axis, rows]) * (1 / self._unit[axis, rows]))
        density = self._log_density(values, rows) + offset
        np.exp(np.clip(density, -200, 200, out=density), out=density)
        for slope in slopes:
            density *= slope
        return density, scores

    def _marginal(self, density: Array, axis: int) -> Array:
        return density if len(self._axes) == 1 else density.sum(axis=1 - axis)

    def _bound(self, rows: Array) -> Array:
        """Set the range of t, and return the rows in which it holds all that matters."""
        density, scores = self._density([_COARSE[:, None] for _ in self._axes], rows)
        density, closed = np.fmax(density, 0), np.isfinite(self._found.height[rows])
        for axis, z in enumerate(scores):
            marginal = self._marginal(density, axis)
            matters = (marginal * (1 + abs(z)) > _NEGLIGIBLE) & (marginal > np.exp(-150))
            probes = np.where(self._peaks[:, rows] > 0, self._probes[axis][:, rows], 0)
            t = np.vstack([matters * _COARSE[:, None], probes])
            first, last = np.searchsorted(_COARSE, t.min(axis=0)) - 1, np.searchsorted(_COARSE, t.max(axis=0), "right")
            closed &= (first >= 0) & (last < len(_COARSE))
            self._low[axis, rows] = _COARSE[first]
            self._span[axis, rows] = _COARSE.take(last, mode="clip") - _COARSE[first]
        return rows[closed]

    def _try(self, rows: Array, counts: Array) -> Array:
        """Keep the results of the rows that this grid resolves, and return each axis's error."""
        steps = self._span[:, rows] / (counts[:, None] - 1)
        places = [self._low[axis, rows] + steps[axis] * np.arange(counts[axis])[:, None] for axis in self._axes]
        density, scores = self._density(places, rows)
        errors, moments = np.empty((2, len(counts), len(rows)))
        marginals = [self._marginal(density, axis) for axis in self._axes]
        for axis, (count, marginal) in enumerate(zip(counts, marginals, strict=True)):
            whole, first = marginal.sum(axis=0), marginal * scores[axis]
            by_line = abs(_functionals(count) @ density.reshape(counts[:axis].prod(), count, -1))
            waves = by_line.reshape(len(by_line), 5, -1, len(rows)).sum(axis=(0, 2)), abs(_functionals(count) @ first)
            errors[axis], moments[axis] = np.max(waves, axis=(0, 1)) / whole, first.sum(axis=0) / whole
        good = np.flatnonzero(errors.max(axis=0) <= TOLERANCE)
        # A probe that stands well above all the nodes around it marks a peak that the grid has missed.
        done = rows[good]
        corner = (self._probes[..., done] - self._low[:, None, done]) / steps[:, None, good]
        corner = np.clip(corner.astype(int), 0, counts[:, None, None] - 2)
        beside = [density[*(corner.T + move).T, good] for move in product((0, 1), repeat=len(counts))]
        good = good[(self._peaks[:, done] <= 1.5 * np.max(beside, axis=0)).all(axis=0)]
        done, volume = rows[good], whole * (self._stretch[:, rows] * steps).prod(axis=0)
        self.log_integral[done] = self._found.height[done] + np.log(volume[good])
        self.means[:, done] = self._origin[:, done] + self._unit[:, done] * moments[:, good]
        self.error[done] = errors.max(axis=0)[good]
        for kept, marginal in zip(self._marginals, marginals, strict=True) if len(done) else ():
            kept.append((done, marginal[:, good]))
        return np.asarray(errors)

    @np.errstate(all="ignore")
    def quantile(self, axis: int, q: float) -> Array:
        """For a q that is not so far out that the tolerance matters."""
        series, node = np.full((12, len(self.error)), np.nan), np.zeros(len(self.error))
        steps = node.copy()
        for rows, marginal in self._marginals[axis]:
            count, below = len(marginal), marginal.cumsum(axis=0)
            node[rows], steps[rows] = (nearest := (below < q * below[-1]).sum(axis=0)), count - 1
            lags, shares = nearest - np.arange(count)[:, None] + count, marginal / below[-1]
            series[:, rows] = [total(weights.take(lags) * shares) for weights in _partial_sums(count)]
        series[0] -= q
        t = (
            self._low[axis]
            + self._span[axis] * (node + find_root(lambda s: horner(series, s), -1.0, 1.0, 1e-12)) / steps
        )
        return self._lines[axis].from_line(self._found.center[axis] + self._stretch[axis] * np.sinh(t))
