"""Σ_i f(z_i) for each row of z, where f gives many numbers at once, from a table of f.

Reading the table between its rows and adding up the results is one product of a sparse matrix and the table. That
takes under a nanosecond for each number that f would have worked out, whatever f is.
"""

from collections.abc import Callable

import numpy as np
import scipy

from riskstudy.core.types import Array

_CELLS = 2048
_CROWDED = 4.0
"""Half of the cells lie within this many units of the middle."""
_MOST_CALLS = 24
"""The most numbers that the function itself is asked for, on average for each term of a long row."""


class TabulatedSums:
    """`function` maps points and their kinds, each (k,), to (k, columns). A kind is a number below `kinds`.

    It should change little within one `unit`, and be wanted most often near `middle`. It is called instead in any cell
    where a straight line misses the first `checked` columns by more than `tolerance` on average. The columns are
    logs, so a miss counts for less the further the value is below the highest.
    """

    @np.errstate(all="ignore")
    def __init__(
        self,
        function: Callable[[Array, Array], Array],
        kinds: int,
        middle: float,
        unit: float,
        checked: int,
        tolerance: float,
    ) -> None:
        self._function, self._middle, self._scale = function, middle, _CROWDED * unit
        places = np.linspace(-1, 1, 2 * _CELLS + 1)
        z = middle + self._scale * places / (1 - abs(places))
        values = np.array([function(z, np.full(len(z), kind)) for kind in range(kinds)])
        edges, centers = values[:, ::2], values[:, 1::2]
        misses = centers - (edges[:, :-1] + edges[:, 1:]) / 2
        sound = (abs(misses) / (1 + np.nanmax(centers[..., :checked]) - centers))[..., :checked].mean(
            axis=2
        ) <= tolerance
        self._sound = np.pad(sound, ((0, 0), (0, 1))).ravel()
        # A chord misses by two thirds as much on average, which a long sum would gather if it were not made up.
        misses = np.pad(np.where(sound[..., None], misses, 0), ((0, 0), (1, 1), (0, 0)))
        edges[..., :checked] += (misses[:, :-1] + misses[:, 1:])[..., :checked] / 3
        self._table = np.nan_to_num(edges, posinf=0, neginf=0).reshape(-1, edges.shape[2])

    @np.errstate(all="ignore")
    def __call__(self, z: Array, kinds: Array | None = None) -> Array:
        """(columns, rows), for finite z of shape (rows, n). It is NaN in a row that the table does little for."""
        (rows, n), places = z.shape, z.ravel() - self._middle
        places /= (abs(places) + self._scale) * (2 / _CELLS)
        places += _CELLS // 2
        cells, shares = np.empty((len(places), 2), np.int32), np.empty((len(places), 2))
        np.minimum(places, _CELLS - 1, out=cells[:, 0], casting="unsafe")
        np.subtract(places, cells[:, 0], out=shares[:, 1])
        np.subtract(1, shares[:, 1], out=shares[:, 0])
        if kinds is not None:
            cells[:, 0] += kinds.ravel() * (_CELLS + 1)
        np.add(cells[:, 0], 1, out=cells[:, 1])
        shares[rest := np.flatnonzero(~self._sound.take(cells[:, 0]))] = 0
        starts = np.arange(rows + 1, dtype=np.int32) * (2 * n)
        reading = scipy.sparse.csr_array((shares.ravel(), cells.ravel(), starts), (rows, len(self._table)))
        sums = reading @ self._table
        costly = np.bincount(rest // n, minlength=rows) * sums.shape[1] > _MOST_CALLS * (n + 64)
        sums[costly] = np.nan
        if len(rest := rest[~costly[rest // n]]):
            terms = self._function(z.take(rest), 0 * rest if kinds is None else kinds.take(rest))
            owners, first = np.unique(rest // n, return_index=True)
            sums[owners] += np.add.reduceat(terms, first)
        return np.ascontiguousarray(sums.T)
