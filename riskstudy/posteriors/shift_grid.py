"""The trapezoid rule for a location or scale family, in a simulation.

The nodes lie at fixed offsets from a centre, which is a rounded middle of the sample. So an observation's terms in the
log likelihood depend on its distance from the centre alone, and are read from a table; and the prior is worked out
once for each distinct centre. A row that fails the checks moves to its highest node, and tries a finer, wider grid.

Beyond each end of a grid stand a few *guards*, each twice as far out as the last. Their values bound the density
between them from above, so that a far peak or a heavy tail cannot go unseen.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from riskstudy.core.types import Array
from riskstudy.models.shifts import Shifts
from riskstudy.numerics.grid_density import GridDensity, SinhGrid, functionals
from riskstudy.numerics.peaks import no_nan
from riskstudy.numerics.rules import times, total
from riskstudy.numerics.tabulated_sums import TabulatedSums
from riskstudy.numerics.trapezoid import Grids, Run
from riskstudy.posteriors.unnormalised import UnnormalisedPosterior
from riskstudy.priors.joint import Independent
from riskstudy.priors.scalar import ScalarPrior

_FIRST_STEP, _MOST_NODES = 0.072, 320
_REACHES = np.array([5, 6, 7, 8, 10, 12, 16, 20, 28, 40])
"""How many widths of a typical posterior the first grid may reach to a side."""
_CLOSE_REACH, _LONGEST_REACH = 20, 240
"""Within the first, no peak can hide between two nodes."""
_FIRST_DROP = 22
"""The first grid ends where the log likelihood has fallen by this much on average."""
_STRETCH = 6.0
_FARTHEST = 32
"""The last guard stands at least this many of the family's spreads out, and answers for all that lies beyond."""
_SHARES = np.array([0.05, 0.4, 1])
"""A function is tried at these shares of the way from one guard to the next, and at its peaks."""
_FLOOR = -1e9
"""Stands in for the log of zero."""
_CHUNK = 2**18


def shifts_in(joint: Independent) -> Shifts | None:
    """The model as a sample of shifts, if it is one whose posteriors are smooth enough for these grids."""
    shifts: Shifts | None = None if joint.model.opaque else getattr(joint.model, "shifts", None)
    prior = joint.scalar_priors.get("theta")
    return shifts if prior and joint.normalised and not prior.has_atoms else None


class _Stencil:
    """The offsets of one grid's nodes and then its guards, and the table of an observation's terms at them."""

    def __init__(self, shifts: Shifts, width: float, count: int, reaches: tuple[int, int], tolerance: float) -> None:
        self.count, self.reach, self._shifts = count, max(reaches), shifts
        ends = np.multiply(reaches, [-width, width])
        self.first, last = np.arcsinh(ends / (_STRETCH * width))
        self.step = (last - self.first) / (count - 1)
        t = self.first + self.step * np.arange(count)
        doublings = np.ceil(np.log2(_FARTHEST * shifts.spread / abs(ends))).clip(1)
        sides = [end * 2 ** np.arange(number + 1) for end, number in zip(ends, doublings, strict=True)]
        self._inner = inner = np.concatenate(sides)
        self._is_last = (inner == inner.min()) | (inner == inner.max())
        self.nodes = _STRETCH * width * np.sinh(t)
        self.offsets = np.concatenate([self.nodes, 2 * inner])
        self.log_lengths = np.log(np.concatenate([_STRETCH * width * self.step * np.cosh(t), 2 * abs(inner)]))
        unit = np.sqrt(2 * width * shifts.spread)
        self.sums = TabulatedSums(self._terms, shifts.sides, shifts.middle, unit, count, tolerance / 10)

    def columns(self, log: Callable[[Array], Array], peaks: Array) -> Array:
        """(offsets, k), for k functions of the offset that have these `peaks`, (peaks, k).

        A guard has the value of the lowest line that starts on the function, at the guard before, and stays above it.
        The sum of such lines is a line, and stays above the sum of the functions. The last has the highest value.
        """
        inner, last = self._inner[:, None], self._is_last[:, None]
        at_peaks = np.clip(peaks[:, None] / inner - 1, _SHARES[0], np.where(last, np.inf, 1))
        start, *others = (np.fmax(log(inner * (1 + share)), _FLOOR) for share in (0, *_SHARES, *at_peaks))
        rises = [(value - start) / share for value, share in zip(others, (*_SHARES, *at_peaks), strict=True)]
        guards = np.where(last, np.max([start, *others], axis=0), start + np.max(rises, axis=0))
        return np.vstack([np.fmax(log(self.nodes[:, None]), _FLOOR), guards])

    def _terms(self, z: Array, side: Array) -> Array:
        shifts = self._shifts
        return self.columns(lambda offsets: shifts.log_density(z - offsets, side), z - shifts.peaks[:, None]).T


_stencil = lru_cache(maxsize=48)(_Stencil)
"""Most tables take about a megabyte, and a prior may need ten of them."""


@lru_cache(maxsize=256)
def _first_grid(shifts: Shifts, n: int, prior: ScalarPrior) -> tuple[float, int, Array]:
    """The sd of u in a typical posterior, the number of nodes, and their reach to each side in those sds.

    They are rounded, so that similar priors share their tables.
    """
    precision = n * shifts.information
    if prior.law is not None:
        precision += (2 / np.ptp(shifts.line.to_line(prior.law.quantile(np.array([0.16, 0.84]))))) ** 2
    width = float(2 ** (np.round(-4 * np.log2(precision)) / 8))
    drops = n * shifts.expected_drop(np.outer([-width, width], _REACHES - 1))
    # The prior's part of the precision counts as if it had an exponential tail.
    drops += 2 * (1 - n * shifts.information / precision) ** 0.5 * _REACHES
    reaches = _REACHES[(drops[:, :-1] < _FIRST_DROP).sum(axis=1)]
    return width, 4 * round(np.arcsinh(reaches / _STRETCH).sum() / _FIRST_STEP / 4 + 0.5), reaches


def _errors(stencil: _Stencil, logs: Array, masses: Array, moments: Array) -> tuple[Array, Array]:
    """For the integral or the mean: the size of the shortest waves, and a bound on what the nodes do not see.

    `logs` are those of the masses at the nodes and the guards, less that of the heaviest node.
    """
    sizes = np.maximum(*(abs(times(functionals(stencil.count), terms)) for terms in (masses, moments / 4)))
    unseen = logs[stencil.count :].max(axis=0)
    if stencil.reach > _CLOSE_REACH:
        unseen = np.maximum(unseen, _sharp_peaks(logs[: stencil.count]))
    return sizes[:3].max(axis=0), 3 * (sizes[3:].max(axis=0) + np.exp(unseen) * masses.max(axis=0))


def _sharp_peaks(logs: Array) -> Array:
    """The top of the highest parabola through three nodes that is too narrow for them, as a far peak may be."""
    before, at, after = logs[:-2], logs[1:-1], logs[2:]
    bend = 2 * at - before - after
    return np.asarray(np.where((at >= before) & (at >= after) & (bend > 4), at + bend / 8, -np.inf).max(axis=0))


class ShiftGrid(Grids):
    """For a density that has `shifts_in` it."""

    @np.errstate(all="ignore")
    def __init__(self, density: UnnormalisedPosterior) -> None:
        super().__init__(1, density.size)
        shifts, self._prior = shifts_in(density.joint), density.joint.scalar_priors["theta"]
        assert shifts is not None
        self._density, self._shifts = density, shifts
        self._y, self._sides = shifts.of(np.ascontiguousarray(density.statistic))
        n, ordered = self._y.shape[1], np.sort(self._y, axis=1)
        self._width, count, reaches = _first_grid(shifts, n, self._prior)
        self._centers = ordered[:, (n + 1) // 4 : n - (n + 1) // 4].mean(axis=1) - shifts.middle
        # Rounding must not move the nodes.
        rows = np.flatnonzero(np.isfinite(ordered[:, 0] + ordered[:, -1]) & (abs(self._centers) < 1e9 * self._width))
        self._widenings = np.zeros(density.size, dtype=int)
        # Corners make short waves, but small errors.
        self._leniency = 1 if density.model.kinks(density.statistic) is None else 4
        count *= self._leniency
        while len(rows) and count <= _MOST_NODES and 0 < self._width < np.inf:
            widenings, again = self._widenings[rows], []
            for widened in np.unique(widenings):
                own, reach = rows[widenings == widened], np.minimum(reaches * 3**widened, _LONGEST_REACH)
                stencil = _stencil(shifts, self._width, count, tuple(reach), density.tolerance)
                again += [self._try(stencil, part) for part in np.array_split(own, len(own) * count // _CHUNK + 1)]
            rows, count = np.concatenate(again), 2 * count

    def _log_prior(self, u: Array) -> Array:
        prior, (theta, log_slope, _) = self._prior, self._shifts.line.unfold(u)
        logs, inside = np.full(u.shape, -np.inf), (prior.low < theta) & (theta < prior.high)
        logs[inside] = prior.log_density(theta[inside])
        return no_nan(logs + log_slope)

    def _prior_terms(self, stencil: _Stencil, centers: Array) -> Array:
        """The log prior at each offset from each centre. It is NaN at a node beside a peak that the nodes miss."""
        landmarks = self._shifts.line.to_line(self._prior.landmarks)
        peaks, heights = landmarks[:, None] - centers, self._log_prior(landmarks)[:, None] + 0 * centers
        terms = stencil.columns(lambda offsets: self._log_prior(centers + offsets), peaks)
        if self._prior.opaque:
            between = np.interp(np.arange(8 * stencil.count - 8) / 8, np.arange(stencil.count), stencil.nodes)[:, None]
            peaks = np.vstack([peaks, between + 0 * centers])
            heights = np.vstack([heights, self._log_prior(centers + between)])
        after, column = np.searchsorted(stencil.nodes[:-1], peaks).clip(1), np.arange(len(centers))
        within = (stencil.nodes[0] < peaks) & (peaks < stencil.nodes[-1])
        missed = within & (heights > np.maximum(terms[after - 1, column], terms[after, column]) + 0.2)
        terms[0, missed.any(axis=0)] = np.nan
        return terms

    def _try(self, stencil: _Stencil, rows: Array) -> Array:
        """Keep the results of the rows that this grid resolves, and return those that a finer one might."""
        count, width, line, tolerance = stencil.count, self._width, self._shifts.line, self._density.tolerance
        centers, which = np.unique(np.rint(self._centers[rows] * (2 / width)) * (width / 2), return_inverse=True)
        logs = stencil.sums(self._y[rows] - centers[which, None], None if self._sides is None else self._sides[rows])
        origins, log_slopes, _ = line.unfold(centers)
        units = width * np.exp(log_slopes + 0 * centers)
        gaps = (line.from_line(centers + stencil.offsets[:, None]) - origins) / units
        weights = self._prior_terms(stencil, centers) + stencil.log_lengths[:, None]
        weights[count:] += np.log1p(np.minimum(abs(gaps[count:]), 1e300))  # What a guard could add to the mean.
        logs += weights.take(which, axis=1)
        logs -= (top := logs[:count].max(axis=0))
        masses = np.exp(np.maximum(logs[:count], -200))
        masses /= total(masses)
        moments = masses * gaps[:count].take(which, axis=1)

        waves, beyond = _errors(stencil, logs, masses, moments)
        beyond[top < _FLOOR / 2] += 1
        error = waves / self._leniency + beyond
        good, again = np.flatnonzero(error <= tolerance), np.flatnonzero(error > tolerance)
        if len(good):
            done, means = rows[good], origins[which] + units[which] * total(moments)
            self.error[done], self.means[0, done] = error[good], means[good]
            grids = SinhGrid(line, centers, _STRETCH * width, stencil.first, stencil.step)
            marginal = GridDensity(grids, which[good], masses.take(good, axis=1), tolerance * self._leniency)
            self.runs.append(Run(done, [marginal]))

        heights = logs.take(again, axis=1) - stencil.log_lengths[:, None]
        self._centers[rows[again]] = centers[which[again]] + stencil.offsets[heights.argmax(axis=0)]
        self._widenings[rows[again]] += beyond[again] > tolerance / 2
        # No finer grid will mend a density that drops to nothing from well above it.
        cliffs = np.diff(heights[:count] < _FLOOR / 2, axis=0) * np.maximum(masses[1:, again], masses[:-1, again])
        return np.asarray(rows[again[cliffs.max(axis=0) < 100 * tolerance]])

    @np.errstate(all="ignore")
    def log_integral(self) -> Array:
        """It is prior × likelihood / posterior, at any one θ: here, the heaviest node."""
        found = np.full(len(self.error), np.nan)
        for rows, (marginal,) in self.runs:
            grids, node = marginal.grids[marginal.which], marginal.masses.argmax(axis=0)
            height = self._density.log({"theta": grids.values(node)[None]}, rows)[0]
            found[rows] = height + grids.log_spacing(node) - np.log(marginal.masses.max(axis=0))
        return found
