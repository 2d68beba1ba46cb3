"""Where functions of one variable lie above a level."""

from collections.abc import Callable

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.peaks import around, no_nan, refine, without_repeats
from riskstudy.numerics.roots import find_root
from riskstudy.numerics.tables import first_marked, pick, runs

_MOST_TURNS = 32


class LevelSets:
    """A batch of functions, with rising grids (points, *shape) on which each of their turns shows."""

    @np.errstate(all="ignore")
    def __init__(self, function: Callable[[Array], Array], grid: Array, exact: bool = False) -> None:
        """With `exact`, the turns are at grid points already."""
        grid = grid if exact else without_repeats(grid)
        self.function, self.grid, self.values = function, grid, no_nan(function(grid))
        rises = np.diff(self.values, axis=0)
        positions, real = first_marked(rises[:-1] * rises[1:] < 0, _MOST_TURNS)
        self.turns = np.where(real, pick(grid, positions + 1), grid[0])
        """The turning points, padded with the grid's first."""
        if exact or not real.any():
            return
        sign = np.sign(pick(rises, positions)) * real
        turns, _ = refine(
            lambda x: sign * function(x), around(grid, positions + 1), sign * around(self.values, positions + 1)
        )
        self.turns = np.where(real, turns, grid[0])
        both = np.concatenate([grid, self.turns])
        order = np.argsort(both, axis=0, kind="stable")
        self.grid = np.take_along_axis(both, order, axis=0)
        self.values = np.take_along_axis(np.concatenate([self.values, no_nan(function(self.turns))]), order, axis=0)

    @np.errstate(all="ignore")
    def above(self, level: Array | float, strictly: bool = False) -> tuple[Array, Array]:
        """The starts and ends of the stretches that reach `level`: each (pieces, *shape), padded with NaN.

        A stretch that runs off the grid ends at −∞ or ∞.
        """
        starts, ends, real = runs(self.values > level if strictly else self.values >= level)
        within, beyond = np.stack([starts, ends]), np.stack([starts - 1, ends + 1])
        near, far = pick(self.grid, within), pick(self.grid, np.clip(beyond, 0, len(self.grid) - 1))

        def excess(x: Array) -> Array:
            gap = no_nan(self.function(x)) - level
            return np.where(gap == 0, -1e-300 if strictly else 1e-300, gap)

        crossings = find_root(excess, near, np.where(real, far, near), 1e-13 * abs(far - near))
        crossings = np.where(beyond < 0, -np.inf, np.where(beyond == len(self.grid), np.inf, crossings))
        start, end = np.where(real, crossings, np.nan)
        return start, end
