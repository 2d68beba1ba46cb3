"""A slow function of two numbers, read from Chebyshev series that are fitted where it is asked for.

The plane is cut into unit squares. Each is fitted by itself, so a value never depends on which others were asked for.
A square on which the series misses the tolerance is quartered, twice at most. Where that fails too, the result is NaN.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from riskstudy.core.types import Array
from riskstudy.numerics.rules import clenshaw_curtis, times, total

_ORDER = 8
_MOST_SPLITS = 2
_REACH = 512
_ROUNDING = 1e-12


class Surface:
    """`function` maps points (2, k) to (channels, k), and is tabulated within 512 units of zero.

    `tolerance` maps the middles of squares (2, k) to the error allowed, as a share of a channel's change over a unit.
    """

    def __init__(self, function: Callable[[Array], Array], channels: int, tolerance: Callable[[Array], Array]) -> None:
        self._function, self._channels, self._tolerance = function, channels, tolerance
        self._series: dict[tuple[int, int], Array | None] = {}
        """By the number of splits and of the square: (channels, order, order), or None if it did not fit."""

    @np.errstate(all="ignore")
    def __call__(self, points: Array) -> Array:
        values = np.full((self._channels, points.shape[1]), np.nan)
        rest = np.flatnonzero((abs(points) < _REACH).all(axis=0))
        for splits in range(_MOST_SPLITS + 1):
            if len(rest):
                rest = self._read(points, rest, splits, values)
        return values

    def _read(self, points: Array, wanted: Array, splits: int, values: Array) -> Array:
        """Fill in the `values` of the `wanted` points whose squares fit, and return the others."""
        places = points.take(wanted, axis=1) * 2**splits
        corners = np.floor(places)
        numbers = (corners[0] * (2 * _REACH << splits) + corners[1]).astype(int)
        order = np.argsort(numbers)
        starts = np.flatnonzero(np.diff(numbers[order], prepend=numbers[order[0]] - 1))
        keys = [(splits, number) for number in numbers[order[starts]].tolist()]
        if new := [at for at, key in enumerate(keys) if key not in self._series]:
            fitted = self._fit(corners[:, order[starts[new]]], 2.0**-splits)
            self._series |= {keys[at]: series for at, series in zip(new, fitted, strict=True)}
        powers = np.moveaxis(chebyshev.chebvander(2 * (places - corners).take(order, axis=1) - 1, _ORDER - 1), 2, 1)
        wanted, rest = wanted[order], [wanted[:0]]
        for key, own in zip(keys, map(slice, starts, [*starts[1:], None]), strict=True):
            if (series := self._series[key]) is None:
                rest.append(wanted[own])
                continue
            for value, matrix in zip(values, series, strict=True):
                value[wanted[own]] = total(powers[0, :, own] * times(matrix, powers[1, :, own]))
        return np.concatenate(rest)

    def _fit(self, corners: Array, side: float) -> list[Array | None]:
        nodes, rows = clenshaw_curtis(_ORDER)
        points = side * (corners[..., None, None] + np.array(np.meshgrid(nodes, nodes, indexing="ij"))[:, None])
        values = self._function(points.reshape(2, -1)).reshape(-1, *points.shape[1:])
        # Measured from the first node, a constant stays exact.
        base = values[..., 0, 0]
        series = rows[1:] @ (values - base[..., None, None]) @ rows[1:].T
        errors = abs(series[..., -1, :]).sum(axis=-1) + abs(series[..., -1]).sum(axis=-1)
        errors += (abs(series[..., -2, :]).sum(axis=-1) + abs(series[..., -2]).sum(axis=-1)) / 10
        allowed = self._tolerance(side * (corners + 0.5)) * np.ptp(values, axis=(2, 3)) / side + _ROUNDING * abs(base)
        series[..., 0, 0] += base
        return [series[:, at] if fits else None for at, fits in enumerate((errors <= allowed).all(axis=0))]
