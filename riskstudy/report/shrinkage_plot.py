"""The shrinkage plot: where each estimator moves each observed value."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from riskstudy.core.types import Array
from riskstudy.data.fit import Fit
from riskstudy.report.figures import lettering, theme
from riskstudy.report.figures.sheet import Sheet, themed
from riskstudy.study.report_options import ReportOptions

_MOST_ROWS = 40
"""With more values than this there is no room for their names, and estimates are drawn against the values."""
_MOST_AS_VECTORS = 2000
_ESTIMATE: dict[str, Any] = {"marker": "o", "linestyle": "", "color": theme.COLOURS[0]}
_OBSERVED: dict[str, Any] = _ESTIMATE | {"color": theme.FAINT, "markerfacecolor": "white", "markersize": 5.5}
_INTERVAL: dict[str, Any] = {"color": "#b5d3e7"}
_UNSHRUNK: dict[str, Any] = {"color": theme.FAINT, "linewidth": 0.8, "linestyle": (0, (4, 2))}


def shrinkage(fit: Fit, ax: Any = None) -> Figure:
    """Each observed value with its estimate and interval, in a panel for each estimator of `rs.fit`'s result."""
    y, by_row = fit.observed.values, len(fit.sd) <= _MOST_ROWS
    names = list(map(str, range(len(y)) if fit.observed.rows is None else fit.observed.rows)) if by_row else []
    quantity, rows = str(fit.observed.name or "value"), str(fit.observed.rows_name or "row")
    settings = theme.settings("paper", [*names, *fit.fitted, quantity, rows], own_figure=ax is None)
    with themed(settings, afresh=ax is None):
        count = len(fit.fitted)
        size = (4.2 if count == 1 else 2.6, max(1.2, 1.1 * len(y) * lettering.row_height(names))) if by_row else None
        sheet = Sheet(ReportOptions(), settings, ax, count, panel=size, rigid=by_row)
        drawn = [own.parts.get(part, y) for own in fit.fitted.values() for part in ("estimate", "lower", "upper")]
        limits = _limits(np.concatenate([y, *drawn]))
        for panel, (name, fitted) in zip(sheet.panels, fit.fitted.items(), strict=True):
            panel.title = f"{name} (failed)" if fitted.failure else name
            if by_row:
                panel.x_label, panel.y_label, panel.y_names = quantity, rows, names
                _draw_rows(panel.ax, y, fitted.parts)
                panel.ax.set(xlim=limits, ylim=(len(y) - 0.5, -0.5))
            else:
                panel.x_label, panel.y_label = f"observed {quantity}", "estimate"
                _draw_cloud(panel.ax, y, fitted.parts)
                panel.ax.set(xlim=_limits(y), ylim=limits)
        sheet.legend = _legend(fit, by_row)
        return sheet.finish("Observed values and their estimates")


def _limits(values: Array) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    margin = 0.05 * (np.ptp(finite) or abs(finite[0]) or 1)
    return finite.min() - margin, finite.max() + margin


def _draw_rows(ax: Axes, y: Array, parts: dict[str, Array]) -> None:
    rows = np.arange(len(y))
    ax.grid(False, axis="y")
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
