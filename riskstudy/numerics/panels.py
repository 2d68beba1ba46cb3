"""Adaptive quadrature of many densities at once.

Each density is moved to the line, and then to t, where u = center + stretch·sinh(t): the peak is spread over
a few units of t, and any tail dies within a few more. Panels in t carry a Gauss-Lobatto rule, whose last two
Legendre coefficients estimate its error. Panels that miss the tolerance are halved, in all rows together.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.mode_search import ModeSearch, mode_search
from riskstudy.numerics.peaks import no_nan
from riskstudy.numerics.rules import gauss_lobatto
from riskstudy.numerics.unconstrain import Integrand

ORDER = 16
TOLERANCE = 1e-8
"""For one panel's error estimate, as a share of the row's integral and of its highest moment up to the second."""
MOMENT_MARGIN = 0.1
"""A moment this close in order to being infinite converges too slowly to be found."""

_RUNGS = np.array([0.6, 1.2, 2, 3, 4.5, 7, 11, 17, 28, 50, 100, 250])
LADDER = np.concatenate([-_RUNGS[::-1], [0], _RUNGS])
STRETCH = 3.0
_NEGLIGIBLE = -26.0
_MOST_PANELS = 600
_MOST_ROUNDS = 64
_CHUNK = 1024


@dataclass(frozen=True)
class Frame:
    """The coordinate t of each row."""

    integrand: Integrand
    center: Array
    stretch: Array

    def to_t(self, x: Array | float) -> Array:
        return self.from_line(self.integrand.line.to_line(x))

    def from_line(self, u: Array) -> Array:
        return np.asarray(np.arcsinh((u - self.center) / self.stretch))

    def to_x(self, t: Array) -> Array:
        return self.integrand.line.from_line(self.center + self.stretch * np.sinh(t))

    def evaluate(self, t: Array, rows: Array) -> tuple[Array, Array]:
        """x, and the log density of t less log(stretch)."""
        x, logs = self.integrand.evaluate(self.center[rows] + self.stretch[rows] * np.sinh(t), rows)
        return x, logs + np.log(np.cosh(t))


class Panels(NamedTuple):
    """One entry a panel, on the last axis."""

    row: Array
    left: Array
    half: Array
    """Half its width."""
    top: Array
    """The largest log density at its nodes. `sums` and `values` are in units of exp(top)."""
    sums: Array
    """The integrals of 1, z and z², and error estimates for 1 and for the highest of them that is finite."""
    column: Array
    """Where its values at the nodes are kept."""

    def __call__(self, chosen: Array) -> "Panels":
        return Panels(*(part.take(chosen, axis=-1) for part in self))

    @staticmethod
    def join(groups: list["Panels"]) -> "Panels":
        return Panels(*(np.concatenate(parts, axis=-1) for parts in zip(*groups, strict=True)))


@dataclass(frozen=True)
class Quadrature:
    frame: Frame
    panels: Panels
    values: list[Array]
    """Blocks of (ORDER, columns)."""
    ladder: Array
    """The log density of t at `LADDER`."""
    peak: Array
    """`totals` are in units of exp(peak)."""
    totals: Array
    origin: Array
    unit: Array
    """z = (x − origin)/unit."""
    error: Array
    """The estimated relative error of each row."""

    @property
    @np.errstate(all="ignore")
    def log_integral(self) -> Array:
        finite = np.where(self.peak == -np.inf, -np.inf, self.peak + np.log(self.totals[0] * self.frame.stretch))
        return np.where(self.frame.integrand.improper, np.inf, finite)


@cache
def _functionals() -> Array:
    """From values at the nodes to the integral over [−1, 1], and to the last two Legendre coefficients."""
    coefficients = gauss_lobatto(ORDER)[1]
    return np.stack([2 * coefficients[0], coefficients[-2], coefficients[-1]])


@np.errstate(all="ignore")
def integrate(integrand: Integrand, guesses: Array, kinks: Array | None = None, thorough: bool = False) -> Quadrature:
    """Integrate each density, given `guesses` near its peaks and any `kinks`: each (points, size) or (points, 1)."""
    probes = integrand.line.to_line(np.broadcast_to(guesses, (len(guesses), integrand.size)))
    return _Refinement(integrand, mode_search(integrand, probes, thorough)).run(kinks)


class _Refinement:
    def __init__(self, integrand: Integrand, found: ModeSearch) -> None:
        self.size, self.found = integrand.size, found
        self.frame = Frame(integrand, found.center, STRETCH * found.width)
        self.origin, log_slope, _ = integrand.line.unfold(found.center)
        self.unit = np.maximum(np.exp(log_slope) * found.width, 1 / integrand.reach)
        self.order = np.clip(np.floor(integrand.moments.min(axis=0) - MOMENT_MARGIN), 0, 2)
        self.sound = np.isfinite(found.height) & ~integrand.improper
        # No rule can beat the rounding of x and of the log density.
        self.noise = 16 * np.finfo(float).eps * (abs(self.origin) / self.unit + abs(found.height))
        self.values: list[Array] = []
        self.columns = 0

    def run(self, kinks: Array | None) -> Quadrature:
        rows, found = np.arange(self.size), self.found
        x, ladder = self.frame.evaluate(np.repeat(LADDER[:, None], self.size, axis=1), rows)
        ladder = no_nan(ladder)
        t = self.frame.from_line(found.probes)
        heights = found.probe_heights + np.log(np.cosh(t))
        seen = self._matters(self.frame.integrand.line.from_line(found.probes), heights)
        spanned = np.vstack([np.where(self._matters(x, ladder), LADDER[:, None], 0), np.where(seen, t, 0)])
        wanted = (LADDER[1:, None] >= spanned.min(axis=0)) & (LADDER[:-1, None] <= spanned.max(axis=0)) & self.sound
        owner, rung = np.nonzero(wanted.T)
        new = owner, LADDER[rung], np.diff(LADDER)[rung] / 2
        if kinks is not None:
            new = self._cut(*new, self.frame.to_t(kinks))
        pool = self._measure(*new)
        # A cut puts a node on each hidden probe, and so its peak into the error estimates.
        if (hidden := self._hidden(pool, t, heights, seen & self.sound)).any():
            again = np.isin(pool.row, np.nonzero(hidden)[1])
            cut = self._cut(pool.row[again], pool.left[again], pool.half[again], np.where(hidden, t, np.nan))
            pool = Panels.join([pool(np.flatnonzero(~again)), self._measure(*cut)])
        panels, peak, totals = self._refine(pool)
        error = np.fmax(totals[3] / totals[0], totals[4] / self._highest_moment(totals))
        heavy = self.frame.integrand.moments.min(axis=0) < MOMENT_MARGIN
        reach, line = self.frame.integrand.reach, self.frame.integrand.line
        gap = np.minimum(self.origin - line.low, line.high - self.origin)
        out_of_reach = (abs(self.origin) > reach / 1e3) | (gap < 1e3 / reach)
        peak = np.where(self.sound, peak, found.height)
        error = np.where(self.sound & ~heavy & ~out_of_reach & (totals[0] > 0), error, np.inf)
        return Quadrature(self.frame, panels, self.values, ladder, peak, totals, self.origin, self.unit, error)

    def _matters(self, x: Array, logs: Array) -> Array:
        weight = self.order * np.log1p(abs(x - self.origin) / self.unit)
        return np.asarray((logs + weight > self.found.height + _NEGLIGIBLE) & (abs(x) < self.frame.integrand.reach))

    def _hidden(self, panels: Panels, t: Array, heights: Array, asked: Array) -> Array:
        """Which of the probes `asked` about stand well above the nodes on each side, and so mark an unseen peak."""
        hidden, t = asked.copy(), t[asked]
        # Complex numbers are ordered by their real parts first.
        panel = np.searchsorted(panels.row + 1j * panels.left, np.nonzero(asked)[1] + 1j * t, "right") - 1
        after = np.searchsorted(gauss_lobatto(ORDER)[0][1:-1], (t - panels.left[panel]) / panels.half[panel] - 1) + 1
        beside = np.maximum(self.values[0][after - 1, panel], self.values[0][after, panel])
        hidden[asked] = heights[asked] > np.log(1.5 * beside) + panels.top[panel]
        return hidden

    def _cut(self, row: Array, left: Array, half: Array, cuts: Array) -> tuple[Array, Array, Array]:
        first, last = np.full(self.size, np.inf), np.full(self.size, -np.inf)
        np.minimum.at(first, row, left)
        np.maximum.at(last, row, left + 2 * half)
        inside, live = (cuts > first) & (cuts < last), np.flatnonzero(first < last)
        owners = np.concatenate([row, np.nonzero(inside)[1], live])
        edges = np.concatenate([left, cuts[inside], last[live]])
        order = np.lexsort((edges, owners))
        owners, edges = owners[order], edges[order]
        keep = (np.diff(owners) == 0) & (np.diff(edges) > 0)
        return owners[:-1][keep], edges[:-1][keep], np.diff(edges)[keep] / 2

    def _highest_moment(self, totals: Array) -> Array:
        return np.asarray(np.where(self.order == 2, totals[2], totals[0]))

    def _refine(self, pool: Panels) -> tuple[Panels, Array, Array]:
        peak, totals = np.full(self.size, -np.inf), np.zeros((5, self.size))
        finished, most = [], np.bincount(pool.row, minlength=self.size) + _MOST_PANELS
        for round_ in range(_MOST_ROUNDS + 1):
            row = pool.row
            np.maximum.at(peak, row, pool.top)
            shares = pool.sums * np.exp(pool.top - peak[row])
            counts = np.bincount(row, minlength=self.size)
            live = np.flatnonzero(counts)
            for part, total in zip(shares, totals, strict=True):
                total[live] = np.bincount(row, part, self.size)[live]
            error = np.fmax(shares[3] / totals[0, row], shares[4] / self._highest_moment(totals)[row])
            split = (error > TOLERANCE) & (pool.sums[3] > self.noise[row] * pool.sums[0]) & (counts < most)[row]
            split &= (pool.half > 1e-15 * abs(pool.left)) & (round_ < _MOST_ROUNDS)
            busy = np.zeros(self.size, dtype=bool)
            busy[row[split]] = True
            finished.append(pool(np.flatnonzero(~busy[row])))
            if not split.any():
                break
            parents = pool(np.flatnonzero(split))
            lefts = np.stack([parents.left, parents.left + parents.half], axis=1).ravel()
            children = self._measure(parents.row.repeat(2), lefts, parents.half.repeat(2) / 2)
            pool = Panels.join([pool(np.flatnonzero(busy[row] & ~split)), children])
        return Panels.join(finished), peak, totals

    def _measure(self, row: Array, left: Array, half: Array) -> Panels:
        nodes, functionals = gauss_lobatto(ORDER)[0][:, None] + 1, _functionals()
        top, sums, values = np.empty(len(row)), np.empty((5, len(row))), np.empty((ORDER, len(row)))
        # Chunks fit in the cache. None has a single column, which would be added up in another order.
        edges = np.linspace(0, len(row), -(-len(row) // _CHUNK) + 1).astype(int)
        for part in map(slice, edges[:-1], edges[1:]):
            rows = row[part]
            x, logs = self.frame.evaluate(left[part] + half[part] * nodes, rows)
            top[part] = np.maximum(logs.max(axis=0), -1e300)
            logs -= top[part]
            density = np.exp(logs, out=values[:, part])
            z = x - self.origin[rows]
            z /= self.unit[rows]
            first = density * z
            z *= first
            plain, second = (np.einsum("kn,np->kp", functionals, terms) for terms in (density, z))
            sums[:3, part] = plain[0], np.einsum("n,np->p", functionals[0], first), second[0]
            sums[3:, part] = abs(plain[1]) + abs(plain[2]), abs(second[1]) + abs(second[2])
            if (heavy := self.order[rows] < 2).any():
                tail = abs(np.einsum("kn,np->kp", functionals[1:], first)).sum(axis=0) * self.order[rows]
                sums[4, part] = np.where(heavy, tail, sums[4, part])
        self.values.append(values)
        self.columns += len(row)
        return Panels(row, left, half, top, sums * half, np.arange(self.columns - len(row), self.columns))
