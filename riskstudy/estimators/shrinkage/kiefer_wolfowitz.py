"""The mixing distribution that maximises the likelihood of some observations, under one of the `kernels`.

The atoms lie on a grid whose spacing h is at most 1/40 of the sd of any observation nearby. Splitting an atom
between its two neighbours on the grid costs at most (h/sd)²/8 of log-likelihood an observation, so no finer
grid gains more than 7.9e-5. The solver is the constrained Newton method of Wang (2007).
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from riskstudy.core.types import Array
from riskstudy.estimators.shrinkage.kernels import NORMAL, Kernel
from riskstudy.numerics.bump_grid import NODES, POINTS, BumpGrid, dyadic, interpolate, packed, rank
from riskstudy.numerics.chunks import in_chunks
from riskstudy.numerics.condense import WORTH_CONDENSING, condensed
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


class Mixing(NamedTuple):
    """Discrete distributions, one a row, padded with zero weights. A row that was not fitted is NaN."""

    atoms: Array
    weights: Array


def fit_mixing(y: Array, sd: Array, kernel: Kernel = NORMAL, shares: Array | None = None) -> Mixing:
    """The NPMLE for each row of `y`. Rows that need more than the limits above allow are NaN.

    Each value stands for its share of the observations, or without `shares` for one.
    """
    shares = np.full(y.shape, 1 / len(sd)) if shares is None else shares
    panels = BumpGrid.around(y, sd, kernel.reach)
    counts = panels.real.sum(axis=1)
    fits = np.flatnonzero((counts <= _MOST_PANELS) & (counts * NODES * len(sd) <= _MOST_ENTRIES))
    size = max(1, _CHUNK_ENTRIES // (2 * POINTS * counts[fits].max(initial=1)))
    groups = [fits[start : start + size] for start in range(0, len(fits), size)]
    found = [_fit(kernel, y[rows], sd, shares[rows], panels[rows]) for rows in groups]
    atoms, weights = np.full((2, len(y), max((part.atoms.shape[1] for part in found), default=1)), np.nan)
    for rows, part in zip(groups, found, strict=True):
        atoms[rows], weights[rows] = part.atoms[:, :1], 0
        atoms[rows, : part.atoms.shape[1]], weights[rows, : part.atoms.shape[1]] = part
    return Mixing(atoms, weights)


def _fit(kernel: Kernel, y: Array, sd: Array, shares: Array, panels: BumpGrid) -> Mixing:
    """The NPMLE for rows whose grids fit in memory together."""
    grid = np.where(np.repeat(panels.real, POINTS, axis=1), panels.points, np.inf)

    def solved(values: Array, sds: Array, shares: Array, weights: Array) -> Array:
        rows = _CHUNK_ENTRIES // (panels.nodes.shape[1] * max(values.shape[1], panels.real.shape[1]))
        return np.asarray(in_chunks(partial(_solve, kernel, sds), rows, values, shares, weights, panels.nodes, grid))

    if len(sd) >= WORTH_CONDENSING and not np.ptp(sd) and not np.ptp(shares):
        # Most steps are taken on a summary of the data, and the last few on the data themselves. With 10,000
        # means that makes a study four times as fast.
        values, their_shares = condensed(y, sd[0] / 4)
        start = _histogram(values, sd[:1], their_shares, grid)
        rough = solved(values, sd[:1], their_shares, start)
        start = np.where(np.isnan(rough), start, rough)
    else:
        start = _histogram(y, sd, shares, grid)
    weights = solved(y, sd, shares, start)
    return Mixing(*packed(weights != 0, np.where(grid < np.inf, grid, grid[:, :1]), weights)[1:])


def _histogram(y: Array, sd: Array, shares: Array, grid: Array) -> Array:
    """Weights on the grid to start from, with few atoms: each observation, rounded to about its own sd."""
    step = dyadic(sd)
    low, high = y.min(axis=1, keepdims=True), y.max(axis=1, keepdims=True)
    rounded = np.minimum(low + step * np.round((y - low) / step), high)
    positions = np.maximum(rank(grid, rounded) - 1, 0) + grid.shape[1] * np.arange(len(y))[:, None]
    return np.bincount(positions.ravel(), shares.ravel(), grid.size).reshape(grid.shape)


def _solve(kernel: Kernel, sd: Array, y: Array, shares: Array, start: Array, nodes: Array, grid: Array) -> Array:
    """The weights on the grid that maximise Σ shares·log density. Padding in the grid is infinite."""
    at_nodes, on_grid = kernel(nodes, y, sd), grid < np.inf
    grid = np.where(on_grid, grid, grid[:, :1])
    _, support, weights = _gathered(start > 0, start)
    likelihood = kernel(np.take_along_axis(grid, support, axis=1), y, sd)
    weights, density = _em_step(likelihood, shares, weights, _mixture_density(weights, likelihood))

    result, live = np.full(start.shape, np.nan), np.arange(len(y))
    tolerance = np.maximum(TOLERANCE, kernel.rounding(y, sd))
    for _ in range(_MOST_STEPS):
        gradient = np.where(on_grid[live], interpolate(_weighted_likelihood(at_nodes, shares / density)) - 1, -1)
        grid_weights = np.zeros(gradient.shape)
        np.put_along_axis(grid_weights, support, weights, axis=1)
        if (done := gradient.max(axis=1) <= tolerance[live]).any():
            result[live[done]] = grid_weights[done]
            if done.all():
                break
            live, at_nodes, gradient, grid_weights, shares, density = (
                array[~done] for array in (live, at_nodes, gradient, grid_weights, shares, density)
            )
        free, support, weights = _gathered(_peaks(gradient) | (grid_weights > 0), grid_weights)
        likelihood = kernel(grid[live[:, None], support], y[live], sd)
        likelihood *= (1 / density)[:, None, :]
        weights, change = _em_step(likelihood, shares, *_newton_step(likelihood, shares, weights, free))
        density *= change
    return result


def _gathered(chosen: Array, weights: Array) -> tuple[Array, ...]:
    """The chosen atoms of the grid, moved to the front: a mask, their positions and their weights."""
    return packed(chosen, np.broadcast_to(np.arange(chosen.shape[1]), chosen.shape), weights)


def _peaks(gradient: Array) -> Array:
    """The atoms that would most raise the likelihood: the gradient's positive local maxima."""
    peaks = gradient > TOLERANCE / 4
    peaks[:, 1:] &= gradient[:, 1:] > gradient[:, :-1]
    peaks[:, :-1] &= gradient[:, :-1] >= gradient[:, 1:]
    return peaks


def _mixture_density(weights: Array, likelihood: Array) -> Array:
    """The mixture's density at each observation."""
    return np.asarray(weights[:, None, :] @ likelihood)[:, 0]


def _weighted_likelihood(likelihood: Array, factors: Array) -> Array:
    """For each atom, the sum over the observations of its likelihood times their `factors`."""
    return np.asarray(likelihood @ factors[:, :, None])[..., 0]


def _em_step(likelihood: Array, shares: Array, weights: Array, density: Array) -> tuple[Array, Array]:
    """Better weights, and their density. This at once restores the mass of an outlier that a Newton step starved."""
    weights = weights * _weighted_likelihood(likelihood, shares / density)
    return weights, _mixture_density(weights, likelihood)


def _newton_step(ratios: Array, shares: Array, weights: Array, free: Array) -> tuple[Array, Array]:
    """Weights that raise Σ shares·log density − Σ weights, and the factors by which the densities change.

    `ratios` is each atom's likelihood over the present density.
    """
    slope = _weighted_likelihood(ratios, shares) - 1
    hessian = (ratios * shares[:, None, :]) @ ratios.transpose(0, 2, 1)
    move = nonnegative_step(hessian, -slope, weights, free) - weights
    change, promised = _mixture_density(move, ratios), np.vecdot(slope, move)
    length = _DEEPEST_FALL / np.maximum(-change.min(axis=1), _DEEPEST_FALL)
    for _ in range(30):
        gain = np.vecdot(np.log1p(length[:, None] * change), shares) - length * move.sum(axis=1)
        if not (short := gain < 1e-4 * length * promised - 1e-14).any():
            break
        length[short] /= 2
    return weights + length[:, None] * move, 1 + length[:, None] * change
