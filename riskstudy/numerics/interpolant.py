"""A slow function of one number, read from a table that is filled in where it is asked for.

The line is cut into pages. A page is filled in all at once and by itself, so a value never depends on which others
were asked for. Chebyshev series are fitted to panels one unit wide, quartered until their last coefficients meet the
tolerance, and then cut into small cubics, which are quick to read. Where that fails, as at a jump, the table is NaN.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev

from riskstudy.core.types import Array
from riskstudy.numerics.rules import clenshaw_curtis, horner

_ORDER = 13
_UNIT = 128
"""The cubics in one unit."""
_PAGE = 16 * _UNIT
_MOST_SPLITS = 12
_ROUNDING = 1e-12
_CHUNK = 2**13


@cache
def _to_cubics(cells: int) -> Array:
    """From a panel's series to the cubic on each of its cells, in powers of 0 to 1, and the error of that cubic."""
    nodes = chebyshev.chebpts1(5)
    series = np.linalg.inv(chebyshev.chebvander(nodes, 4))
    powers = np.linalg.solve(np.vander((nodes[:4] + 1) / 2, increasing=True), chebyshev.chebvander(nodes[:4], 3))
    values = chebyshev.chebvander((2 * np.arange(cells)[:, None] + nodes + 1) / cells - 1, _ORDER - 1)
    return np.asarray((np.vstack([powers @ series[:4], series[4]]) @ values).transpose(1, 2, 0))


class Interpolant:
    """`function` maps points to (channels, points). It should change little within a unit, and is tabulated on
    `pages` pages of 16 units to each side of the middle one. `tolerance` is a share of a channel's change over a unit.

    A function that is constant at a panel's nodes may jump out and back between two of them, unless it is `monotone`.
    """

    def __init__(
        self, function: Callable[[Array], Array], channels: int, tolerance: float, monotone: bool, pages: int = 16
    ) -> None:
        self._most_pages = pages
        self._function, self._tolerance, self._monotone = function, tolerance, monotone
        self._blank = np.full((channels, 1, 4), np.nan)
        self._pages: dict[int, Array] = {}
        self._table = 0, self._blank

    @np.errstate(all="ignore")
    def __call__(self, x: Array, origin: float = 0.0, unit: float = 1.0) -> tuple[Array, Array]:
        """The values at (x − origin)/unit, and the positions at which the function itself has to be called."""
        values = self._read(x, origin, unit)
        if not np.isnan(values[0].min(initial=0)):
            return values, np.empty(0, dtype=int)
        rest = np.flatnonzero(np.isnan(values[0]))
        pages = np.floor((np.floor((x[rest] - origin) * (_UNIT / unit)) + _PAGE // 2) / _PAGE)
        wanted = np.unique(pages[abs(pages) <= self._most_pages].astype(int))
        if new := {page: self._page(page) for page in wanted.tolist() if page not in self._pages}:
            known = self._pages = self._pages | new
            gap = self._blank.repeat(_PAGE, axis=1)
            run = [known.get(page, gap) for page in range(min(known), max(known) + 1)]
            self._table = min(known) * _PAGE - _PAGE // 2 - 1, np.concatenate([self._blank, *run, self._blank], axis=1)
            return self(x, origin, unit)
        return values, rest

    def _read(self, x: Array, origin: float, unit: float) -> Array:
        first, table = self._table
        values = np.empty((len(table), len(x)))
        for start in range(0, len(x), _CHUNK):
            share = x[start : start + _CHUNK] - origin
            share *= _UNIT / unit
            share -= (floor := np.floor(share))
            cell = np.subtract(floor, first, out=floor).astype(np.intp)
            for value, cubics in zip(values[:, start : start + _CHUNK], table, strict=True):
                horner(cubics.take(cell, axis=0, mode="clip").T, share, out=value)
        return values

    def _page(self, page: int) -> Array:
        table, (nodes, rows) = self._blank.repeat(_PAGE, axis=1), clenshaw_curtis(_ORDER)
        cells, starts = _UNIT, np.arange(0, _PAGE, _UNIT)
        while cells and 0 < len(starts) <= 4 * _MOST_SPLITS:
            places = starts[:, None] + cells * nodes + _PAGE * (page - 0.5)
            values = self._function(places.ravel() / _UNIT).reshape(-1, *places.shape)
            # Measured from the first node, a constant stays exact.
            base, change = values[..., :1], np.ptp(values, axis=2, keepdims=True)
            series = (values - base) @ rows[1:].T
            allowed = self._tolerance * change * _UNIT / cells + _ROUNDING * abs(base)
            fits = (abs(series[..., -2:]) <= allowed).all(axis=(0, 2))
            cubics = series @ _to_cubics(cells)[:, None]
            cubics[0] += base
            sound = (abs(cubics[4]) <= allowed).all(axis=0) & fits[:, None] & (change.any(axis=0) | self._monotone)
            table[:, starts[:, None] + np.arange(cells)] = np.moveaxis(np.where(sound, cubics[:4], np.nan), 0, -1)
            cells //= 4
            starts = (starts[~fits & np.isfinite(values).any(axis=(0, 2)), None] + cells * np.arange(4)).ravel()
        return table
