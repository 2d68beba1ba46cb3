"""Modes and highest-density regions of any distribution, which SciPy does not give."""

from typing import Protocol

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.levels import LevelSets
from riskstudy.numerics.peaks import highest
from riskstudy.numerics.roots import find_root
from riskstudy.numerics.tables import first_marked, pick, runs

_PLATEAU = 1e-6


class _Law(Protocol):
    """What is needed of a `Distribution`."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def discrete(self) -> bool: ...
    def cdf(self, x: Array) -> Array: ...
    def quantile(self, q: Array) -> Array: ...
    def log_pdf(self, x: Array) -> Array: ...
    def support(self) -> tuple[Array | float, Array | float]: ...
    def atoms(self) -> tuple[Array, Array]: ...
    def outline(self) -> Array: ...


@np.errstate(all="ignore")
def highest_point(law: _Law) -> Array:
    """The heaviest atom if there is any, and else the highest point of the density."""
    values, masses = law.atoms()
    if not len(values):
        return _highest_density(law)
    heaviest = pick(np.broadcast_to(values, masses.shape), masses.argmax(axis=0)) + 0 * masses.max(axis=0)
    return heaviest if law.discrete else np.where(masses.max(axis=0) == 0, _highest_density(law), heaviest)


def _highest_density(law: _Law) -> Array:
    return snapped_to_an_end(law, highest(law.log_pdf, law.outline()))


def snapped_to_an_end(law: _Law, point: Array) -> Array:
    """`point`, or an end of the support that only rounding parts it from."""
    for end in law.support():
        point = np.where(abs(point - end) <= 8 * np.spacing(abs(point)) + 1e-99, end, point)
    return point


@np.errstate(all="ignore")
def highest_region(law: _Law, level: float) -> Array:
    """Atoms come first, the heaviest first, as they have no length. The density supplies what they lack."""
    values, masses = law.atoms()
    starts, ends, held = _heaviest_atoms(values, masses, level, joined=law.discrete)
    if not law.discrete:
        first, last = _densest(law, level - held, values, masses)
        covered = ((starts[:, None] >= first) & (starts[:, None] <= last)).any(axis=1)
        starts, ends = (np.concatenate([np.where(covered, np.nan, a), b]) for a, b in ((starts, first), (ends, last)))
    order = np.argsort(starts, axis=0)[: max(int((~np.isnan(starts)).sum(axis=0).max(initial=0)), 1)]
    pieces = np.stack([np.take_along_axis(side, order, axis=0) for side in (starts, ends)], axis=-1)
    return np.moveaxis(pieces, 0, -2)


def _heaviest_atoms(values: Array, masses: Array, level: float, joined: bool) -> tuple[Array, Array, Array]:
    """With `joined`, a run of neighbouring atoms is one piece."""
    if not len(values):
        return values, values, np.zeros(values.shape[1:])
    values = np.broadcast_to(values, masses.shape)
    order = np.argsort(-masses, axis=0, kind="stable")
    ranked = np.take_along_axis(masses, order, axis=0)
    chosen = np.empty(masses.shape, dtype=bool)
    np.put_along_axis(chosen, order, (ranked.cumsum(axis=0) - ranked < level - 1e-12) & (ranked > 0), axis=0)
    *sides, real = runs(chosen) if joined else (first_marked(chosen)[0], *first_marked(chosen))
    start, end = (np.where(real, pick(values, side), np.nan) for side in sides)
    return start, end, (masses * chosen).sum(axis=0)


def _densest(law: _Law, wanted: Array, atoms: Array, masses: Array) -> tuple[Array, Array]:
    """The stretches of highest density that hold the probability `wanted`, not counting atoms."""
    grid = law.outline()
    density = LevelSets(law.log_pdf, grid, exact=len(grid) == 3)
    low, high = law.support()

    def pieces(threshold: Array) -> tuple[Array, Array]:
        start, end = density.above(threshold)
        return np.maximum(start, low), np.minimum(end, high)

    def surplus(start: Array, end: Array) -> Array:
        inside = law.cdf(end) - law.cdf(start)
        if len(atoms):
            inside = inside - (masses * ((atoms > start[:, None]) & (atoms <= end[:, None]))).sum(axis=1)
        return np.asarray(np.where(np.isnan(start), 0, inside).sum(axis=0) - wanted)

    levels = law.log_pdf(law.quantile(np.linspace(0.02, 0.98, 9).reshape(-1, *[1] * len(law.shape))))
    top = np.maximum(np.where(density.values < np.inf, density.values, -np.inf).max(axis=0), levels.max(axis=0))
    top = top + np.where((density.values == np.inf).any(axis=0), 700, 1e-9)
    typical = np.where(levels > -np.inf, levels, top).min(axis=0)

    def threshold(step: Array) -> Array:
        return np.asarray(typical + np.sinh(step))

    step = find_root(lambda step: surplus(*pieces(threshold(step))), -5.0, np.arcsinh(top - typical), 1e-11)
    start, end = pieces(threshold(step))
    if (flat := abs(surplus(start, end)) > _PLATEAU).any():
        # The density is flat at the threshold, so any part of the plateau will do. Each piece gives up the same
        # share of what lies outside the higher ground in it, or around its middle if there is none.
        wide, core = np.stack(pieces(threshold(step) - 1e-8)), np.stack(pieces(threshold(step) + 1e-8))
        within = (core[0][:, None] >= wide[0]) & (core[1][:, None] <= wide[1])
        inner = np.where(within, core[:, :, None], np.nan)
        hull = np.where(within.any(axis=0), [np.fmin.reduce(inner[0]), np.fmax.reduce(inner[1])], wide.mean(axis=0))
        share = find_root(lambda share: surplus(*(hull + share * (wide - hull))), np.zeros(law.shape), 1.0, 1e-13)
        trimmed = hull + share * (wide - hull)
        length = max(len(start), len(wide[0]))
        start, end = np.where(flat, _padded(trimmed, length), _padded(np.stack([start, end]), length))
    missing = (wanted <= 1e-12) | np.isnan(step)
    sides = np.where(missing, np.nan, [start, end])
    # A density that only falls from one end may be too steep for any threshold, but a quantile gives its region.
    first, last = density.values[0], density.values[-1]
    falls = ~(np.diff(density.values, axis=0) > 0).any(axis=0) & (first > last) & np.isfinite(low)
    if not len(atoms) and falls.any():
        ends = np.stack(np.broadcast_arrays(low, law.quantile(wanted)))
        sides = np.where(falls, _padded(ends[:, None], len(start)), sides)
    return sides[0], sides[1]


def _padded(sides: Array, length: int) -> Array:
    return np.concatenate([sides, np.full((2, length - sides.shape[1], *sides.shape[2:]), np.nan)], axis=1)
