"""The shrinkage plot: where each estimator moves each observed value."""

from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from riskstudy.core.types import Array
from riskstudy.data.fit import Fit
from riskstudy.report.figures import labels, theme
from riskstudy.report.figures.grid import PanelGrid
from riskstudy.study.report_options import ReportOptions

_MOST_ROWS = 40
"""With more values than this there is no room for their names, and estimates are drawn against the values."""
_MOST_AS_VECTORS = 2000
_ESTIMATE: dict[str, Any] = {"marker": "o", "linestyle": "", "color": theme.COLOURS[0]}
_OBSERVED: dict[str, Any] = _ESTIMATE | {"color": theme.FAINT, "markerfacecolor": "white", "markersize": 5.5}
_INTERVAL: dict[str, Any] = {"color": "#b5d3e7"}
_UNSHRUNK: dict[str, Any] = {"color": theme.FAINT, "linewidth": 0.8, "linestyle": (0, (4, 2))}


def shrinkage(fit: Fit, ax: Any = None) -> Figure:
    """Each observed value with its estimate and interval, in a panel for each estimator of `rs.fit`'s result.

    Parameters
    ----------
    fit : Fit
        What `rs.fit` returns.
    ax : Axes or list of Axes, optional
        Axes to draw on, one for each estimator.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import riskstudy as rs
    >>> figure = rs.plot.shrinkage(rs.fit([1.0, 5.0, -3.0], 1))
    """
    y, by_row = fit.values.to_numpy(dtype=float), len(fit.sd) <= _MOST_ROWS
    names = list(map(str, fit.values.index)) if by_row else []
    quantity, rows = str(fit.values.name or "value"), str(fit.values.index.name or "row")
    settings = theme.settings("paper", "".join([*names, *fit.fitted, quantity, rows]), own_figure=ax is None)
    with matplotlib.style.context(settings, after_reset=ax is None):
        titles = [f"{name} (failed)" if fitted.failure else name for name, fitted in fit.fitted.items()]
        size = (2.6 if titles[1:] else 4.2, max(1.2, 1.1 * len(y) * labels.row_height(names))) if by_row else None
        grid = PanelGrid(ReportOptions(), settings, ax, titles, size=size, rigid=by_row)
        drawn = [own.parts.get(part, y) for own in fit.fitted.values() for part in ("estimate", "lower", "upper")]
        limits = _limits(np.concatenate([y, *drawn]))
        for panel, fitted in zip(grid.axes, fit.fitted.values(), strict=True):
            if by_row:
                _draw_rows(panel, y, fitted.parts)
                grid.name_ticks(panel.yaxis, names)
                panel.set(xlabel=quantity, ylabel=rows, xlim=limits, ylim=(len(y), 0))
            else:
                _draw_cloud(panel, y, fitted.parts)
                panel.set(xlabel=f"observed {quantity}", ylabel="estimate", xlim=_limits(y), ylim=limits)
        grid.legend = _legend(fit, by_row)
        return grid.finish("Observed values and their estimates")


def _limits(values: Array) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    margin = 0.05 * (np.ptp(finite) or abs(finite[0]) or 1)
    return finite.min() - margin, finite.max() + margin


def _draw_rows(ax: Axes, y: Array, parts: dict[str, Array]) -> None:
    rows = np.arange(len(y)) + 0.5
    if "lower" in parts and "upper" in parts:
        ax.hlines(rows, parts["lower"], parts["upper"], linewidth=6, **_INTERVAL)
    ax.hlines(rows, y, parts["estimate"], color=theme.FAINT, linewidth=0.8)
    ax.plot(y, rows, **_OBSERVED)
    ax.plot(parts["estimate"], rows, **_ESTIMATE)


def _draw_cloud(ax: Axes, y: Array, parts: dict[str, Array]) -> None:
    many = len(y) > _MOST_AS_VECTORS
    if "lower" in parts and "upper" in parts:
        # One broken line draws far faster than a collection of them.
        ends = np.column_stack([parts["lower"], parts["upper"], np.full(len(y), np.nan)])
        for piece in np.array_split(np.arange(len(y)), len(y) // _MOST_AS_VECTORS + 1):
            ax.plot(y[piece].repeat(3), ends[piece].ravel(), linewidth=0.8, rasterized=many, **_INTERVAL)
    ax.plot(_limits(y), _limits(y), **_UNSHRUNK)
    ax.plot(y, parts["estimate"], markersize=2, markeredgewidth=0, rasterized=many, **_ESTIMATE)


def _legend(fit: Fit, by_row: bool) -> dict[str, Artist]:
    styles = {"Observed": _OBSERVED} if by_row else {"No shrinkage": _UNSHRUNK}
    styles["Estimate"] = _ESTIMATE
    if any("lower" in fitted.parts for fitted in fit.fitted.values()):
        styles[f"{100 * fit.level:g}% interval"] = _INTERVAL | {"linewidth": 6, "solid_capstyle": "butt"}
    return {label: Line2D([], [], **style) for label, style in styles.items()}
