"""Scales and limits under which no curve is flattened by another."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from riskstudy.core.types import Array

DWARFED = 30
"""How many times larger one curve may be than another, on a linear scale."""


def by_ratios(levels: Sequence[float]) -> bool:
    """Whether these levels are more evenly spaced on a logarithmic axis."""
    x = np.sort(np.array(levels, dtype=float))
    if len(x) < 3 or x[0] <= 0 or x[-1] < 8 * x[0]:
        return False
    steps, ratios = np.diff(x), np.diff(np.log(x))
    return bool(steps.std() / steps.mean() > 1.5 * ratios.std() / ratios.mean())


def dwarfed(peaks: Array, signed: bool) -> bool:
    """Whether a linear scale would flatten one of the curves with these peaks. A few differences may well be near 0."""
    peaks = peaks[peaks > 0]
    return len(peaks) > 1 and peaks.max() > DWARFED * (4 * _middle(peaks) if signed else peaks.min())


def _middle(peaks: Array) -> float:
    return float(np.quantile(peaks[peaks > 0], 0.5, method="lower"))


def set_log(ax: Axes, side: str, values: Any, peaks: Array | None = None) -> str:
    """Make the side "x" or "y" logarithmic, with a linear part around zero if a value needs one. Gives a note."""
    values = _finite(values)
    if not values.any():
        return ""
    setter = ax.set_xscale if side == "x" else ax.set_yscale
    if values.min() > 0:
        setter("log")
        return "The scale is logarithmic."
    sizes = peaks if peaks is not None and (peaks > 0).any() else abs(values)
    small = values[values > 0].min() if values.min() == 0 else _middle(sizes) / 3
    setter("symlog", linthresh=10.0 ** math.floor(math.log10(max(small, abs(values).max() / 1e8))))
    return "The scale is logarithmic, but linear next to zero."


def set_limits(ax: Axes, side: str, values: Any, bounds: Any = (), fixed: Any = None) -> None:
    """Show all `values`, and `bounds` unless they are far wider; or else just the `fixed` range."""
    axis = ax.xaxis if side == "x" else ax.yaxis
    scale, log = axis.get_transform(), axis.get_scale() == "log"
    values, bounds = (scale.transform(x[(x > 0) | (not log)]) for x in map(_finite, (values, bounds)))
    low, high = (values.min(), values.max()) if values.size else (0.0, 1.0)
    reach = max((high - low) / 4, 0.5) if log else 50 * max(abs(low), abs(high)) or np.inf
    low, high = max(bounds.min(initial=low), low - reach), min(bounds.max(initial=high), high + reach)
    margin = 0.05 * (high - low if high - low > 1e-9 * max(abs(low), abs(high)) else 4 * (abs(high) or 1))
    ax.set(**{f"{side}lim": fixed or scale.inverted().transform(np.array([low - margin, high + margin]))})


def leave_room(ax: Axes, side: str, below: float = 0, above: float = 0) -> None:
    """Widen the limits, to leave these shares of the panel free for marks that stand for no number."""
    axis = ax.xaxis if side == "x" else ax.yaxis
    if side == "y":
        ax.spines["left"].set_bounds(*ax.get_ylim())
    ends = axis.get_transform().transform(np.array(axis.get_view_interval()))
    ends = ends + np.ptp(ends) / (1 - below - above) * np.array([-below, above])
    ax.set(**{f"{side}lim": axis.get_transform().inverted().transform(ends)})


def _finite(values: Any) -> Array:
    flat: Array = np.ravel(np.asarray(values, dtype=float))
    return flat[np.isfinite(flat)]
