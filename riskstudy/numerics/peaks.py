"""Maxima of many functions of one variable at once. The functions are on a log scale: a drop of 1 is large.

SciPy's `elementwise.find_minimum` needs a strict bracket with finite values, and these peaks may lie at an end of the
range or beside a cliff.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.newton import best_in_each

RowFunction: TypeAlias = Callable[[Array, Array], Array]
"""Maps points (m, r), and the numbers (r,) of the rows that they belong to, to values (m, r)."""

_EPSILON = np.finfo(float).eps
_GOLDEN = (3 - np.sqrt(5)) / 2


def no_nan(values: Array) -> Array:
    """`values` with −∞ for NaN."""
    return np.asarray(np.fmax(values, -np.inf))


def grid_peaks(values: Array, most: int) -> tuple[Array, Array]:
    """The positions along axis 0 of the `most` highest local maxima, highest first, and which are real."""
    wall = np.full((1, *values.shape[1:]), -np.inf)
    peak = (values > np.concatenate([wall, values[:-1]])) & (values >= np.concatenate([values[1:], wall]))
    heights, positions = np.where(peak, values, -np.inf), []
    for _ in range(min(most, max(int(peak.sum(axis=0).max(initial=0)), 1))):
        positions.append(heights.argmax(axis=0)[None])
        np.put_along_axis(heights, positions[-1], -np.inf, axis=0)
    found = np.concatenate(positions)
    return found, np.arange(len(found)).reshape(-1, *[1] * (values.ndim - 1)) < peak.sum(axis=0)


def without_repeats(grid: Array) -> Array:
    """A rising grid with its repeated points moved to the end, where they cannot close a bracket too soon."""
    repeats = np.diff(grid, axis=0) <= 4 * _EPSILON * abs(grid[1:])
    if not repeats.any():
        return grid
    return np.sort(np.concatenate([grid[:1], np.where(repeats, grid[-1], grid[1:])]), axis=0)


def around(grid: Array, positions: Array) -> Array:
    """The grid points before, at and after `positions`, on a new first axis."""
    return np.stack([np.take_along_axis(grid, np.clip(positions + step, 0, len(grid) - 1), 0) for step in (-1, 0, 1)])


@np.errstate(all="ignore")
def refine(function: Callable[[Array], Array], bracket: Array, values: Array) -> tuple[Array, Array]:
    """A local maximum inside each bracket (low, best so far, high) with these values, and its height.

    Brent's method: parabolas through the three best points, and golden sections where those gain too little, as
    at kinks, cliffs and ends. It stops when both ends are within 1e-10 of the best, and takes one last parabola.
    """
    (a, x, b), (fa, fx, fb) = bracket, values
    w, fw, v, fv, last, before = a, fa, b, fb, b - a, b - a
    for step in range(160):
        close = 1e-10 + 1e3 * _EPSILON * abs(fx)
        level = fx - np.minimum(fa, fb) <= close
        # Equal values at an end and its neighbour may have a peak between them.
        active = ~level & (b - a > 4 * _EPSILON * abs(x)) if step else b > a
        if not (active := active & np.isfinite(fx)).any():
            break
        near = (fw - fx) / (w - x)
        bend = (near - (fv - fx) / (v - x)) / (v - w)
        move, least = (near / bend + w - x) / 2, np.sqrt(close / 4 / bend)
        longer = np.where(b - x > x - a, b, a) - x
        # Once the top is found, a step of `least` to each side brings the ends in.
        found = abs(move) < least
        move = np.where(found, np.copysign(least, longer), move)
        trusted = (bend > 0) & (x + move > a) & (x + move < b) & (abs(move) < before / 2)
        move = np.where(trusted, move, _GOLDEN * longer)
        before, last = last, np.where(trusted & ~found, abs(move), np.where(trusted, last / 4, abs(longer)))
        trial = x + move
        value = no_nan(function(trial))
        better = active & (value > fx)
        loser, lost = np.where(better, x, trial), np.where(better, fx, value)
        x, fx = np.where(better, trial, x), np.where(better, value, fx)
        lower, upper = active & ((move > 0) == better), active & ((move > 0) != better)
        a, fa = np.where(lower, loser, a), np.where(lower, lost, fa)
        b, fb = np.where(upper, loser, b), np.where(upper, lost, fb)
        second = lost >= fw
        v, fv = np.where(second, w, loser), np.where(second, fw, lost)
        w, fw = np.where(second, loser, w), np.where(second, lost, fw)
    left, right = (x - a) * (fx - fb), (b - x) * (fx - fa)
    vertex = x + ((b - x) * right - (x - a) * left) / (2 * (left + right))
    return np.where(level & (a <= vertex) & (vertex <= b), vertex, x), fx


def highest(function: Callable[[Array], Array], grid: Array, most: int = 4) -> Array:
    """Where each function is highest, given a rising grid (points, *shape) that shows each of its peaks.

    The `most` highest peaks on the grid are refined. The result is NaN where the function is nowhere above −∞.
    """
    with np.errstate(all="ignore"):
        grid = without_repeats(grid)
        values = no_nan(function(grid))
    positions, real = grid_peaks(values, most)
    points, heights = refine(function, around(grid, positions), around(values, positions))
    best = np.where(real, heights, -np.inf).argmax(axis=0)[None]
    return np.where(real[0], np.take_along_axis(points, best, axis=0)[0], np.nan)


@np.errstate(all="ignore")
def climb(function: RowFunction, start: Array, height: Array, rows: Array) -> tuple[Array, Array, Array]:
    """From `start`, where the function is `height`, to the top of a peak of any width at any distance.

    Returns a point within about one width of the top, its height, and that width: the sd of a matching normal.
    """
    center, top = start.astype(float), height.astype(float)
    width = np.maximum(1.0, 1e-6 * abs(center))
    active = np.flatnonzero(np.isfinite(top))
    shrunk = np.zeros(len(active), dtype=bool)
    for _ in range(200):
        if not len(active):
            break
        x, fx, h = center[active], top[active], width[active]
        left, right = no_nan(function(np.stack([x - h, x + h]), rows[active]))
        side = np.maximum(left, right)
        drop = fx - (left + right) / 2
        drop = np.where(np.isinf(drop) & (side > -np.inf), fx - side, drop)
        fitted = h * np.clip(np.where(drop > 0, 1 / np.sqrt(2 * drop), np.inf), 1 / 64, 16)
        done = (fx >= side) & (((drop <= 3) & ((drop >= 0.02) | shrunk)) | (h < 4 * _EPSILON * abs(x)))
        width[active[done]] = np.where(drop >= 0.02, fitted, h)[done]
        step = np.where(drop > 0, np.clip(np.nan_to_num((right - left) / (4 * drop)), -1e3, 1e3), 0)
        active, x, fx, h, left, right, side, fitted, step = (
            values[~done] for values in (active, x, fx, h, left, right, side, fitted, step)
        )
        if not len(active):
            break
        newton = no_nan(function((x + h * step)[None], rows[active]))[0]
        leaps, steps = newton > np.maximum(fx, side), side > fx
        center[active] = np.where(leaps, x + h * step, np.where(steps, np.where(right > left, x + h, x - h), x))
        top[active] = np.maximum(np.maximum(fx, side), newton)
        width[active] = np.where(leaps, np.where(abs(step) == 1e3, 1e3 * h, fitted), np.where(steps, 3 * h, fitted))
        shrunk = ~steps & (fitted < h)
        going = np.isfinite(top[active]) & (width[active] < 1e120)
        active, shrunk = active[going], shrunk[going]
    return center, top, width


@np.errstate(all="ignore")
def highest_of_rows(function: RowFunction, grid: Array, most: int = 6) -> Array:
    """As `highest` for a grid (points, size), but spending nothing on rows that have fewer peaks than others."""
    rows, grid = np.arange(grid.shape[1]), without_repeats(grid)
    values = no_nan(function(grid, rows))
    positions, real = grid_peaks(values, most)
    brackets, heights = around(grid, positions)[:, real], around(values, positions)[:, real]
    return highest_among(function, len(rows), np.nonzero(real)[1], brackets, heights)[0]


def highest_among(
    function: RowFunction, size: int, owners: Array, brackets: Array, values: Array
) -> tuple[Array, Array]:
    """For each of `size` rows, the highest peak in the brackets that it owns and its height, or NaN if it has none."""
    peaks = np.array(refine(lambda x: function(x[None], owners)[0], brackets, values))
    found, best = np.full((2, size), np.nan), best_in_each(owners, peaks[1])
    found[:, owners[best]] = peaks[:, best]
    return found[0], found[1]
