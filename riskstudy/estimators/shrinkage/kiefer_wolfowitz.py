"""The mixing distribution that maximises the likelihood of normal observations.

The atoms lie on a grid whose spacing h is at most 1/40 of the sd of any observation nearby. Splitting an atom
between its two neighbours on the grid costs at most (h/sd)²/8 of log-likelihood an observation, so no finer
grid gains more than 7.9e-5. The solver is the constrained Newton method of Wang (2007).
"""

from typing import NamedTuple

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.bump_grid import NODES, POINTS, Panels, dyadic, interpolate, packed, rank
from riskstudy.numerics.nonnegative import nonnegative_step

TOLERANCE = 5e-7
"""The largest gradient left on the grid. With the error of interpolation, it bounds the shortfall by 1e-6."""
MOST_MEANS = 500_000
TOO_WIDE = (
    "the NPMLE was not found: the values are spread over more than about 1,500 sds (fewer with over 10,000 means). "
    'Use "empirical_bayes" or "spike_and_slab"'
)
_MOST_PANELS = 500
_MOST_ENTRIES = 2**26
_CHUNK_ENTRIES = 2**20
_MOST_STEPS = 200
_DEEPEST_FALL = 0.999
"""The largest share of its density that an observation may lose in one step."""
_EM_STEPS = 3


class Mixing(NamedTuple):
    """Discrete distributions, one a row, padded with zero weights. A row that was not fitted is NaN."""

    atoms: Array
    weights: Array


def kernel(atoms: Array, y: Array, sd: Array) -> Array:
    """exp(−(y − atom)²/2sd²), of shape (batch, atoms, observations)."""
    values: Array = y[:, None, :] - atoms[:, :, None]
    np.square(values, out=values)
    values *= -0.5 / sd**2
    # Products of smaller values would be subnormal numbers, which are slow.
    np.maximum(values, -300, out=values)
    return np.exp(values, out=values)


def fit_mixing(y: Array, sd: Array) -> Mixing:
    """The NPMLE for each row of `y`. Rows that need more than the limits above allow are NaN."""
    panels = Panels.around(y, sd)
    counts = panels.real.sum(axis=1)
    fits = np.flatnonzero((counts <= _MOST_PANELS) & (counts * NODES * len(sd) <= _MOST_ENTRIES))
    found: list[tuple[Array, Array, Array]] = []
    if fits.size:
        most = counts[fits].max()
        size = max(1, _CHUNK_ENTRIES // (most * NODES * max(len(sd), most)))
        for start in range(0, len(fits), size):
            rows = fits[start : start + size]
            found += _solve(rows, y[rows], sd, panels[rows])
    atoms, weights = np.full((2, len(y), max((part.shape[1] for _, part, _ in found), default=1)), np.nan)
    for rows, some_atoms, some_weights in found:
        atoms[rows], weights[rows] = some_atoms[:, :1], 0
        atoms[rows, : some_atoms.shape[1]], weights[rows, : some_atoms.shape[1]] = some_atoms, some_weights
    return Mixing(atoms, weights)


def _solve(rows: Array, y: Array, sd: Array, panels: Panels) -> list[tuple[Array, Array, Array]]:
    """Rows with their atoms and weights, in the groups in which they converge."""
    at_nodes, grid = kernel(panels.nodes, y, sd), panels.points
    on_grid = np.repeat(panels.real, POINTS, axis=1)
    support, weights = _histogram(y, sd, np.where(on_grid, grid, np.inf))
    likelihood = kernel(np.take_along_axis(grid, support, axis=1), y, sd)
    density = _mix(weights, likelihood)
    for _ in range(_EM_STEPS):
        weights, density = _em_step(likelihood, weights, density)

    found, live = [], np.arange(len(y))
    for _ in range(_MOST_STEPS):
        gradient = np.where(on_grid[live], interpolate(_average(at_nodes, 1 / density)) - 1, -1)
        done = gradient.max(axis=1) <= TOLERANCE
        if done.any():
            found.append((rows[live[done]], grid[live[done, None], support[done]], weights[done]))
            if done.all():
                break
            live, at_nodes, gradient, support, weights, density = (
                array[~done] for array in (live, at_nodes, gradient, support, weights, density)
            )
        free, support, weights = _with_peaks(gradient, support, weights)
        likelihood = kernel(grid[live[:, None], support], y[live], sd)
        likelihood /= density[:, None, :]
        weights, change = _newton_step(likelihood, weights, free)
        weights, change = _em_step(likelihood, weights, change)
        density *= change
    return found


def _histogram(y: Array, sd: Array, grid: Array) -> tuple[Array, ...]:
    """A start with few atoms: each observation, rounded to about its own sd. Gives positions and weights."""
    step = dyadic(sd)
    low, high = y.min(axis=1, keepdims=True), y.max(axis=1, keepdims=True)
    rounded = np.minimum(low + step * np.round((y - low) / step), high)
    positions = np.maximum(rank(grid, rounded) - 1, 0) + grid.shape[1] * np.arange(len(y))[:, None]
    counts = np.bincount(positions.ravel(), minlength=grid.size).reshape(grid.shape)
    return packed(counts > 0, np.broadcast_to(np.arange(grid.shape[1]), grid.shape), counts / len(sd))[1:]


def _mix(weights: Array, likelihood: Array) -> Array:
    return np.asarray(weights[:, None, :] @ likelihood)[:, 0]


def _average(likelihood: Array, factors: Array) -> Array:
    return np.asarray((likelihood @ factors[:, :, None])[..., 0] / factors.shape[1])


def _em_step(likelihood: Array, weights: Array, density: Array) -> tuple[Array, Array]:
    """Better weights, and their density. This at once restores the mass of an outlier that a Newton step starved."""
    weights = weights * _average(likelihood, 1 / density)
    return weights, _mix(weights, likelihood)


def _with_peaks(gradient: Array, support: Array, weights: Array) -> tuple[Array, ...]:
    """The atoms that have weight, joined by the gradient's positive local maxima: a mask, positions and weights."""
    wanted = gradient > TOLERANCE / 4
    wanted[:, 1:] &= gradient[:, 1:] > gradient[:, :-1]
    wanted[:, :-1] &= gradient[:, :-1] >= gradient[:, 1:]
    spread = np.zeros(gradient.shape)
    row, column = np.nonzero(weights)
    spread[row, support[row, column]] = weights[row, column]
    return packed(wanted | (spread > 0), np.broadcast_to(np.arange(gradient.shape[1]), gradient.shape), spread)


def _newton_step(ratios: Array, weights: Array, free: Array) -> tuple[Array, Array]:
    """Weights that raise mean(log density) − Σ weights, and the factors by which the densities change.

    `ratios` is each atom's likelihood over the present density.
    """
    count = ratios.shape[2]
    slope = _average(ratios, np.ones((len(ratios), count))) - 1
    move = nonnegative_step(ratios @ ratios.transpose(0, 2, 1) / count, -slope, weights, free) - weights
    change, promised = _mix(move, ratios), (slope * move).sum(axis=1)
    length = _DEEPEST_FALL / np.maximum(-change.min(axis=1), _DEEPEST_FALL)
    for _ in range(30):
        gain = np.log1p(length[:, None] * change).mean(axis=1) - length * move.sum(axis=1)
        if not (short := gain < 1e-4 * length * promised - 1e-14).any():
            break
        length[short] /= 2
    return weights + length[:, None] * move, 1 + length[:, None] * change
