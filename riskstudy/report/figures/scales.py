"""Scales and limits under which no curve is flattened by another."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from riskstudy.core.types import Array

_DWARFED = 30
"""How many times larger one curve may be than another, on a linear scale."""


def by_ratios(levels: Sequence[float]) -> bool:
    """Whether these levels are more evenly spaced on a logarithmic axis."""
    x = np.sort(np.array(levels, dtype=float))
    if len(x) < 3 or x[0] <= 0 or x[-1] < 8 * x[0]:
        return False
    steps, ratios = np.diff(x), np.diff(np.log(x))
    return bool(steps.std() / steps.mean() > 1.5 * ratios.std() / ratios.mean())


def peaks(curves: Sequence[Array]) -> list[float]:
    """The largest size of each curve that has one, in order."""
    sizes = (np.abs(curve[np.isfinite(curve)]).max(initial=0) for curve in curves)
    return sorted(float(size) for size in sizes if size > 0)


def dwarfed(curves: Sequence[Array], signed: bool) -> bool:
    """Whether a linear scale would flatten a curve. A few differences may well be close to zero."""
    sizes = peaks(curves)
    return len(sizes) > 1 and sizes[-1] > _DWARFED * (4 * sizes[(len(sizes) - 1) // 2] if signed else sizes[0])


def set_scale(ax: Axes, side: str, curves: Sequence[Array]) -> bool:
    """Make a side logarithmic, with a linear part around zero if some value needs one. Gives whether it does."""
    values = np.concatenate(curves)
    values = values[np.isfinite(values)]
    if not values.any():
        return False
    setter = ax.set_xscale if side == "x" else ax.set_yscale
    if values.min() > 0:
        setter("log")
        return False
    sizes = peaks(curves)
    small = values[values > 0].min() if values.min() == 0 else sizes[(len(sizes) - 1) // 2] / 3
    setter("symlog", linthresh=10.0 ** math.floor(math.log10(max(small, sizes[-1] / 1e8))))
    return True


def set_limits(ax: Axes, side: str, values: Array, bounds: Array, below: float = 0, above: float = 0) -> None:
    """Show all `values`, and `bounds` unless they are far wider, with shares of the panel left free at each end."""
    transform = (ax.xaxis if side == "x" else ax.yaxis).get_transform()
    positive = (ax.get_xscale() if side == "x" else ax.get_yscale()) == "log"
    values, bounds = (transform.transform(x[np.isfinite(x) & ((x > 0) | (not positive))]) for x in (values, bounds))
    low, high = (values.min(), values.max()) if values.size else (0.0, 1.0)
    reach = max((high - low) / 4, 0.5) if positive else 50 * max(abs(low), abs(high)) or np.inf
    low, high = max(bounds.min(initial=low), low - reach), min(bounds.max(initial=high), high + reach)
    extent = high - low if high - low > 1e-9 * max(abs(low), abs(high)) else 4 * (abs(high) or 1)
    extent /= 1 - below - above
    ends = transform.inverted().transform(np.array([low - (0.05 + below) * extent, high + (0.05 + above) * extent]))
    (ax.set_xlim if side == "x" else ax.set_ylim)(*ends)
