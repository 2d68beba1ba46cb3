"""The integrals and first two moments of many densities that are known by their logs.

Each density is moved to the whole line, and then to t, where u = center + stretch·sinh(t): the peak is spread over a
few units of t, and any tail dies within a few more. Adaptive quadrature does the rest.
"""

from dataclasses import dataclass

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.mode_search import ModeSearch, mode_search
from riskstudy.numerics.panels import PLACES, Factors, Panels, by_owner
from riskstudy.numerics.peaks import no_nan
from riskstudy.numerics.quadrature import Accuracy, first_panels, refine
from riskstudy.numerics.unconstrain import UnconstrainedDensity

TOLERANCE = 1e-8
"""The usual relative error to aim for, in each integral and in each of the first two moments that is finite."""
MOMENT_MARGIN = 0.1
"""A moment this close in order to being infinite converges too slowly to be found."""
STRETCH = 3.0
"""The stretch, in widths of the peak."""

_POSITIVE_EDGES = np.array([0.6, 1.2, 2, 3, 4.5, 7, 11, 17, 28, 50, 100, 250])
EDGES = np.concatenate([-_POSITIVE_EDGES[::-1], [0], _POSITIVE_EDGES])
"""The values of t between which the first panels lie, as far out as a density matters."""
_OVERFLOWING = 300.0
_MOST_PANELS = 600
_CHUNK = 1024
_POLE_WIDTH = 1e-30


@dataclass(frozen=True)
class SinhCoordinate:
    """The coordinate t of each row."""

    density: UnconstrainedDensity
    center: Array
    stretch: Array

    def from_line(self, u: Array) -> Array:
        return np.asarray(np.arcsinh((u - self.center) / self.stretch))

    def to_line(self, t: Array) -> Array:
        """The log or log odds of x, which keeps its distance from an end of the range where x itself is rounded."""
        return np.asarray(self.center + self.stretch * np.sinh(t))

    def to_t(self, x: Array | float) -> Array:
        return self.from_line(self.density.line.to_line(x))

    def to_x(self, t: Array) -> Array:
        return self.density.line.from_line(self.to_line(t))

    def evaluate(self, t: Array, rows: Array) -> tuple[Array, Array]:
        """x, and the log density of t less log(stretch)."""
        x, logs = self.density.evaluate(self.center[rows] + self.stretch[rows] * np.sinh(t), rows)
        return x, logs + np.log(np.cosh(t))


class DensityIntegral:
    """Integrates each density, given `guesses` near its peaks and any `kinks`: each (points, size) or (points, 1).

    With `thorough`, peaks that no guess is near are searched for.

    Attributes
    ----------
    panels
        Their channels are the integrals of 1, z and z², where z = (x − `origin`)/`unit`, and their samples are the
        density of t. All are in units of exp(`level`). A moment that is out of reach is left as zero.
    totals
        The sums over each row's panels.
    log_integral
        +∞ where the integral diverges, and −∞ where the density is zero.
    error
        The estimated relative error of each row.
    at_edges
        The log density of t at `EDGES`.
    """

    @np.errstate(all="ignore")
    def __init__(
        self, density: UnconstrainedDensity, guesses: Array, kinks: Array | None, thorough: bool, tolerance: float
    ) -> None:
        line, size, self._negligible = density.line, density.size, np.log(tolerance / 2000)
        found = mode_search(density, line.to_line(np.broadcast_to(guesses, (len(guesses), size))), thorough)
        found = _beside_pole(density, found)
        self.coordinate = SinhCoordinate(density, found.center, STRETCH * found.width)
        self.origin, log_slope, _ = line.unfold(found.center)
        self.unit = np.maximum(np.exp(log_slope) * found.width, 1 / density.reach)
        self._order = np.clip(np.floor(density.moments.min(axis=0) - MOMENT_MARGIN), 0, 2)
        usable = np.isfinite(found.height) & ~density.improper
        # A peak at the limit of the density's reach has failed already, and would only use up panels.
        gap = np.minimum(self.origin - line.low, line.high - self.origin)
        remote = (abs(self.origin) > density.reach / 1e3) | (gap < 1e3 / density.reach)

        x, logs = self.coordinate.evaluate(np.repeat(EDGES[:, None], size, axis=1), np.arange(size))
        self.at_edges = no_nan(logs)
        probes = self.coordinate.from_line(found.probes)
        heights = found.probe_heights + np.log(np.cosh(probes))
        probes[~(self._matters(line.from_line(found.probes), heights - found.height) & usable & ~remote)] = np.nan
        spanned = np.where(self._matters(x, self.at_edges - found.height) & usable & ~remote, EDGES[:, None], 0)
        edges = _spanning(np.vstack([spanned, probes]))
        if kinks is not None:
            edges = _with_cuts(edges, self.coordinate.to_t(kinks))

        # No rule can beat the rounding of x and of the log density.
        noise = np.nan_to_num(16 * np.finfo(float).eps * (abs(self.origin) / self.unit + abs(found.height)))
        accuracy = Accuracy(
            tolerance + noise + remote, 0.0, edges.shape[1] + _MOST_PANELS, chunk=_CHUNK, coefficients=2
        )
        self._highest = np.where(usable, found.height, np.inf)
        self.level = self._highest.copy()
        while True:  # Again, if the nodes came upon a peak so much higher that it overflowed.
            self.panels = refine(self._factors, self._first_panels(edges, probes, heights, accuracy), size, accuracy)
            if not (overflowed := (self._highest > self.level) & (noise < 1)).any():
                break
            self.level[overflowed] = self._highest[overflowed]

        self.totals, errors = self.panels.totals(size)
        self.totals[:, ~np.isfinite(self.totals[0])] = np.nan
        # Where the log density is so huge that its rounding hides the peak, its height is all that can be told.
        logs = np.where(noise < 1, np.log(self.totals[0] * self.coordinate.stretch), 0 * self.totals[0])
        logs = np.where(usable, self.level + logs, np.nan)
        self.log_integral = np.where(density.improper, np.inf, np.where(found.height == -np.inf, -np.inf, logs))
        error = np.fmax.reduce(errors / by_owner(self.panels.owner, abs(self.panels.value), size))
        in_reach = ~remote & ~(density.moments.min(axis=0) < MOMENT_MARGIN)
        self.error = np.where(usable & in_reach & (self.totals[0] > 0), error, np.inf)

    def _matters(self, x: Array, logs: Array) -> Array:
        """Whether a density this far below the peak counts at x, in the integral or in a moment."""
        weight = self._order * np.log1p(abs(x - self.origin) / self.unit)
        return np.asarray((logs + weight > self._negligible) & (abs(x) < self.coordinate.density.reach))

    def _factors(self, t: Array, rows: Array) -> Factors:
        x, logs = self.coordinate.evaluate(t, rows)
        logs -= self.level[rows]
        if (huge := logs > _OVERFLOWING).any():
            huge &= logs < np.inf
            owners = np.broadcast_to(rows, t.shape)[huge]
            np.maximum.at(self._highest, owners, logs[huge] + self.level[owners])
            logs[huge] = _OVERFLOWING
        powers, order = np.empty((3, *t.shape)), self._order[rows]
        powers[0] = 1
        z = np.subtract(x, self.origin[rows], out=powers[1])
        z *= (order > 0) / self.unit[rows]
        np.minimum(np.square(z, out=powers[2]), np.where(order > 1, 1e300, 0), out=powers[2])
        return Factors(np.exp(logs, out=logs)[None], powers)

    def _first_panels(self, edges: Array, probes: Array, heights: Array, accuracy: Accuracy) -> Panels:
        """The panels between `edges`, cut again at each probe that stands well above the nodes on both sides of it.

        Such a probe marks a peak that the nodes have missed. The cut puts a node on it.
        """
        panels = first_panels(self._factors, edges, accuracy)
        hidden = ~np.isnan(probes)
        t, rows = probes[hidden], np.nonzero(hidden)[1]
        # Complex numbers are ordered by their real parts first.
        panel = np.searchsorted(panels.owner + 1j * panels.low, rows + 1j * t, "right") - 1
        low, high = panels.low[panel], panels.high[panel]
        after = np.searchsorted(PLACES[1:-1], (t - low) / (high - low)) + 1
        beside = np.maximum(panels.samples[0, after - 1, panel], panels.samples[0, after, panel])
        hidden[hidden.copy()] = heights[hidden] - self.level[rows] > np.log(1.5 * beside)
        if not (again := np.asarray(hidden.any(axis=0))).any():
            return panels
        edges = _with_cuts(edges, np.where(hidden, probes, np.nan)) * again[:, None]
        return Panels.join(panels.take(~again[panels.owner]), first_panels(self._factors, edges, accuracy))


def _beside_pole(density: UnconstrainedDensity, found: ModeSearch) -> ModeSearch:
    """Where the search ended on a pole at 0, as shrinkage priors have, put a very narrow peak just beside it.

    The coordinate t is then log |x| on each side, in which the pole is one more tail.
    """
    rows = np.flatnonzero((abs(found.center) < _POLE_WIDTH) & ((found.height == np.inf) | (found.width < _POLE_WIDTH)))
    if any(density.line.finite) or not len(rows):
        return found
    on, beside = density(np.outer([0, _POLE_WIDTH], np.ones(len(rows))), rows)
    center, height, width = found.center.copy(), found.height.copy(), found.width.copy()
    rows, beside = rows[on == np.inf], beside[on == np.inf]
    center[rows], width[rows], height[rows] = _POLE_WIDTH, _POLE_WIDTH, beside
    heights = np.where(found.probe_heights == np.inf, -np.inf, found.probe_heights)
    return ModeSearch(center, height, width, found.probes, heights)


def _spanning(places: Array) -> Array:
    """For each column of `places`, a row of the `EDGES` from the last one below them all to the first one above."""
    first = EDGES.take(np.searchsorted(EDGES, np.fmin.reduce(places)) - 1, mode="clip")
    last = EDGES.take(np.searchsorted(EDGES, np.fmax.reduce(places), "right"), mode="clip")
    return np.asarray(np.clip(EDGES, first[:, None], last[:, None]))


def _with_cuts(edges: Array, cuts: Array) -> Array:
    """Each row of `edges`, with those of its column of `cuts` that lie within it."""
    return np.sort(np.hstack([edges, np.fmin(np.fmax(cuts.T, edges[:, :1]), edges[:, -1:])]), axis=1)
