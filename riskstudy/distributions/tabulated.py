"""Distributions known by a log density, and integrated numerically.

SciPy's distributions can be built from a density too, but integrate one element at a time, afresh for each question.
"""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Nodes, Substitution, Values
from riskstudy.distributions.mapped import mapped
from riskstudy.distributions.views import reshape, take_rows
from riskstudy.numerics.density import EDGES, MOMENT_MARGIN, TOLERANCE, DensityIntegral
from riskstudy.numerics.panels import ORDER, PLACES, RULE
from riskstudy.numerics.peaks import RowFunction
from riskstudy.numerics.roots import find_root
from riskstudy.numerics.rules import clenshaw_curtis, horner, total
from riskstudy.numerics.tables import count_below, pick
from riskstudy.numerics.unconstrain import UnconstrainedDensity, UnconstrainingTransform

WORST_ERROR = 1e-5
"""A row whose error estimate stays above this has failed."""

_FINE_EDGES = np.interp(np.arange(2 * len(EDGES) - 1) / 2, np.arange(len(EDGES)), EDGES)[:, None]
_DEEP = -120.0


def tabulate(
    log_density: RowFunction,
    low: Values,
    high: Values,
    guesses: Array,
    kinks: Array | None = None,
    thorough: bool = False,
    reach: float = 1e100,
) -> "Tabulated":
    """The distributions proportional to exp(log_density(x, rows)) between `low` and `high`.

    `guesses`, (guesses, size), holds a point near each peak; with `thorough`, other peaks are searched for.
    """
    return Tabulated(
        UnconstrainedDensity(log_density, UnconstrainingTransform(low, high), guesses.shape[1], reach),
        guesses,
        kinks,
        thorough,
    )


def normalised(
    log_density: Callable[[Array], Array], low: float, high: float, thorough: bool, guesses: Array
) -> Distribution | None:
    """The one distribution proportional to exp(log_density), or None if that has no finite integral."""
    law = tabulate(lambda x, rows: log_density(x), low, high, guesses[:, None], thorough=thorough)
    if law.log_integral[0] == np.inf:
        return None
    if law.log_integral[0] == -np.inf:
        raise InputError(f"the density is zero wherever it was tried from {low:g} to {high:g}. Check its range.")
    if not law.sound[0]:
        raise InputError(f"the density cannot be integrated from {low:g} to {high:g}. Check it for NaN, or narrow it.")
    return reshape(law, ())


class _PanelTable(NamedTuple):
    """Each row's panels in order, (panels, size), padded with empty ones."""

    edges: Array
    panel: Array
    mass: Array
    below: Array
    above: Array
    """The probability below and above each edge."""
    density: Array
    """(ORDER, all panels): the density at the nodes, times the panel's width."""


@cache
def _antiderivative() -> Array:
    """From `density` at the nodes to the probability up to s, as a power series. A panel runs from s = −1 to 1."""
    series = np.polynomial.chebyshev.chebint(clenshaw_curtis(ORDER)[1][1:], lbnd=-1, scl=0.5)
    powers = [np.polynomial.chebyshev.cheb2poly(column) for column in series.T]
    return np.stack(powers, axis=1)


class Tabulated(Distribution):
    """Moments come straight from the quadrature; probabilities from the polynomial through each panel's nodes.

    Probabilities are good to about 1e-9 in absolute terms, so a tail far smaller than that may come out as 0.
    """

    def __init__(
        self,
        density: UnconstrainedDensity,
        guesses: Array,
        kinks: Array | None,
        thorough: bool,
        tolerance: float = TOLERANCE,
    ) -> None:
        self._density, self._hints = density, (guesses, kinks, thorough)
        self._rows = np.arange(density.size)
        self._result = DensityIntegral(density, guesses, kinks, thorough, tolerance)
        self.log_integral: Array = self._result.log_integral
        """+∞ where the integral diverges, and −∞ where the density is zero."""
        self.error: Array = np.zeros(density.size)
        self.add_error(self._result.error)

    def add_error(self, error: Array) -> None:
        """Count in a relative error in the density itself."""
        self.error = self.error + error
        self.sound: Array = self.error < WORST_ERROR
        self._nan_if_failed = np.where(self.sound, 0.0, np.nan)

    @property
    def moments(self) -> Array:
        """The order from which moments are infinite."""
        return np.asarray(self._density.moments.min(axis=0))

    @property
    def shape(self) -> tuple[int, ...]:
        return (self._density.size,)

    def map(self, function: Callable[[Array], Array]) -> Distribution:
        return mapped(self, function)

    def __getitem__(self, rows: Any) -> Distribution:
        return take_rows(self, rows)

    def support(self) -> tuple[Values, Values]:
        return self._density.line.low, self._density.line.high

    @np.errstate(all="ignore")
    def mean(self) -> Array:
        result = self._result
        mean = result.origin + result.unit * result.totals[1] / result.totals[0]
        below, above = self._divergence(1)
        return np.asarray(mean + (above - below) + self._nan_if_failed)

    @np.errstate(all="ignore")
    def variance(self) -> Array:
        first, second = self._result.totals[1:3] / self._result.totals[0]
        tails = self._divergence(2).sum(axis=0)
        return np.asarray(np.where(tails == 0, self._result.unit**2 * (second - first**2), tails) + self._nan_if_failed)

    def _divergence(self, order: int) -> Array:
        """For each tail: 0 if this moment is in reach, ∞ if it is infinite, and NaN if it is too nearly so."""
        spare = self._density.moments - order
        return np.where(spare >= MOMENT_MARGIN, 0, np.where(spare <= 0, np.inf, np.nan))

    @np.errstate(all="ignore")
    def log_pdf(self, x: Values) -> Array:
        x = np.broadcast_to(x, np.broadcast_shapes(np.shape(x), self.shape))
        low, high = self.support()
        inside = np.clip(x, np.nextafter(low, high) + 1e-100 * np.equal(low, 0), np.nextafter(high, low))
        logs = self._density.log_density(inside.reshape(-1, len(self)), self._rows).reshape(x.shape)
        return np.asarray(np.where((x < low) | (x > high), -np.inf, logs - self.log_integral) + self._nan_if_failed)

    @np.errstate(all="ignore")
    def log_mgf(self, t: float) -> Array:
        base, origin = self._density, self._result.origin
        tilted = UnconstrainedDensity(
            lambda x, rows: base.log_density(x, rows) + t * (x - origin[rows]), base.line, base.size
        )
        law = Tabulated(tilted, *self._hints)
        known = np.where(law.sound | (law.log_integral == np.inf), law.log_integral, np.nan)
        return np.asarray(t * origin + known - self.log_integral + self._nan_if_failed)

    @cached_property
    @np.errstate(all="ignore")
    def _table(self) -> _PanelTable:
        result = self._result
        panels = result.panels.take(np.lexsort((result.panels.low, result.panels.owner)))
        whole = result.totals[0, panels.owner]
        density = panels.samples[0] * ((panels.high - panels.low) / whole)
        counts = np.bincount(panels.owner, minlength=len(self))
        ends, place = np.cumsum(counts), np.arange(max(counts.max(initial=0), 1))[:, None]
        panel = np.where(place < counts, ends - counts + place, len(panels.owner))
        last = np.append(0.0, panels.high)[ends]
        edges = np.vstack([np.where(place < counts, np.append(panels.low, 0)[panel], last), last])
        masses, nothing = np.append(panels.value[0] / whole, 0)[panel], np.zeros((1, len(self)))
        below = np.vstack([nothing, masses.cumsum(axis=0)])
        above = np.vstack([masses[::-1].cumsum(axis=0)[::-1], nothing])
        return _PanelTable(edges, panel, masses, below, above, np.pad(density, ((0, 0), (0, 1))))

    @cached_property
    def _series(self) -> Array:
        return np.asarray(np.einsum("kn,np->kp", _antiderivative(), self._table.density))

    @np.errstate(all="ignore")
    def _locate(self, x: Values) -> tuple[Array, Array]:
        """The panel that holds x, and the probability between its left edge and x."""
        table, t = self._table, self._result.coordinate.to_t(x)
        place = np.clip(count_below(table.edges, t) - 1, 0, len(table.panel) - 1)
        left, right = pick(table.edges, place), pick(table.edges, place + 1)
        s = np.where(t >= right, 1, np.where(t <= left, -1, 2 * (t - left) / (right - left) - 1))
        part = horner(self._series[:, pick(table.panel, place)], s)
        whole = pick(table.mass, place)
        return place, np.where(s == 1, whole, np.where(s == -1, 0, np.clip(part, 0, whole))) + self._nan_if_failed

    def cdf(self, x: Values) -> Array:
        place, part = self._locate(x)
        return np.asarray(np.minimum(pick(self._table.below, place) + part, 1))

    def sf(self, x: Values) -> Array:
        place, part = self._locate(x)
        return np.asarray(np.clip(pick(self._table.above, place) - part, 0, 1))

    @np.errstate(all="ignore")
    def quantile(self, q: Values) -> Array:
        table = self._table
        place = np.clip(
            count_below(table.below, np.minimum(q, table.below[-1]), strictly=True) - 1, 0, len(table.panel) - 1
        )
        series, rest = self._series[:, pick(table.panel, place)], q - pick(table.below, place)
        s = find_root(lambda s: horner(series, s) - rest, -1.0, 1.0, 1e-12)
        left, right = pick(table.edges, place), pick(table.edges, place + 1)
        low, high = self.support()
        x = self._result.coordinate.to_x(left + (s + 1) / 2 * (right - left))
        return np.asarray(
            np.where(np.less_equal(q, 0), low, np.where(np.greater_equal(q, 1), high, x)) + self._nan_if_failed
        )

    @np.errstate(all="ignore")
    def coarse_nodes(self) -> Nodes:
        """The rule that found the integral."""
        table = self._table
        t = table.edges[:-1, None] + np.diff(table.edges, axis=0)[:, None] * PLACES[:, None]
        weights = np.moveaxis(table.density[:, table.panel], 0, 1) * RULE[0, :, None]
        return Nodes(self._inside(t.reshape(-1, len(self))), weights.reshape(-1, len(self)) + self._nan_if_failed)

    def _inside(self, t: Array) -> Array:
        reach, x = self._density.reach, self.inside(self._result.coordinate.to_x(t))
        return np.asarray(np.clip(x, np.where(np.equal(self.support()[0], 0), 1 / reach, -reach), reach))

    @np.errstate(all="ignore")
    def substitution(self) -> Substitution:
        """The panels, and one more at each end that runs far deeper into the tail, for functions that grow there."""
        result, edges, reach = self._result, self._table.edges, self._density.reach
        deep = np.where(result.at_edges > result.level + np.log(result.totals[0]) + _DEEP, EDGES[:, None], 0)
        first = np.minimum(edges[0], EDGES.take(np.searchsorted(EDGES, deep.min(axis=0)) - 1, mode="clip"))
        last = np.maximum(edges[-1], EDGES.take(np.searchsorted(EDGES, deep.max(axis=0)) + 1, mode="clip"))
        first, last = (
            np.fmax(first, result.coordinate.to_t(-reach / 2)),
            np.fmin(last, result.coordinate.to_t(reach / 2)),
        )

        def at(t: Array) -> tuple[Array, Array]:
            t = np.broadcast_to(t, np.broadcast_shapes(t.shape, self.shape))
            logs = result.coordinate.evaluate(t.reshape(-1, len(self)), self._rows)[1].reshape(t.shape)
            return self._inside(t), np.exp(logs - result.level) / result.totals[0] + self._nan_if_failed

        # An outermost panel that is empty would hide a tail that has not died away.
        return Substitution(
            np.vstack([first, np.clip(edges, first + 1e-2, last - 1e-2), last]), result.coordinate.to_t, at
        )

    @np.errstate(all="ignore")
    def nodes(self, breaks: Sequence[Values] = ()) -> Nodes:
        substitution = self.substitution()
        first, last = substitution.edges[[0, -1]]
        fine = np.clip(_FINE_EDGES[((first <= _FINE_EDGES) & (last >= _FINE_EDGES)).any(axis=1)], first, last)
        _, values, weights = substitution.rule(np.sort(np.vstack([substitution.edges, fine]), axis=0), breaks, 10)
        return Nodes(values, weights / total(weights) + self._nan_if_failed, weights < np.exp(0.8 * _DEEP))

    @np.errstate(all="ignore")
    def outline(self) -> Array:
        edges, (low, high) = self._table.edges, self.support()
        steps = edges[:-1, None] + np.diff(edges, axis=0)[:, None] * np.arange(6)[:, None] / 6
        points = self._inside(np.vstack([steps.reshape(-1, len(self)), edges[-1]]))
        first, last = np.where(np.isfinite(low), low, points[0]), np.where(np.isfinite(high), high, points[-1])
        return np.asarray(np.vstack([first, points, last]) + self._nan_if_failed)
