"""The marks of one panel: lines with bands, dots with bars or lollipops, and flags for cells with no number."""

from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from riskstudy.core.types import Array
from riskstudy.report.figures import scales
from riskstudy.report.figures.chart import FLAGS, Chart, Series
from riskstudy.report.figures.sheet import Panel
from riskstudy.report.figures.theme import INK, RULE
from riskstudy.report.figures.view import View

EXACT: dict[str, Any] = {"color": "black", "linewidth": 0.45}
LANE = 0.055
"""The share of a panel's height that a row of flags takes."""


def _markers(view: View, series: Series) -> dict[str, Any]:
    key = view.key(series.look)
    return {"color": key.get_color(), "marker": key.get_marker(), "mfc": key.get_markerfacecolor(), "mew": 0.8}


def _clipped(series: Series, limits: tuple[float, float]) -> tuple[Array, Array]:
    missing = np.isnan(series.estimate)
    lower, upper = (np.where(missing, np.nan, np.clip(end, *limits)) for end in (series.lower, series.upper))
    return lower, upper


def draw_lines(view: View, panel: Panel, chart: Chart, own: list[Series], levels: list[float]) -> None:
    ax, asked = panel.ax, view.options.x_scale
    if asked == "log" or (asked == "auto" and (chart.log_x or scales.by_ratios(levels))):
        scales.set_scale(ax, "x", [np.array(levels, dtype=float)])
    scales.set_limits(ax, "x", np.array(levels, dtype=float), np.array([]))
    panel.x_label, panel.y_label, panel.x_levels = view.name(chart.x or ""), chart.label, levels
    thick, size = mpl.rcParams["lines.linewidth"], mpl.rcParams["lines.markersize"]
    for series, covered in zip(own, _covered(ax, own), strict=True):
        colour, _, dashes = view.looks[series.look]
        lower, upper = _clipped(series, ax.get_ylim())
        if (upper > lower).any():
            top = np.where(series.open, series.estimate, upper)
            ax.fill_between(series.x, lower, top, color=colour, alpha=0.2 if len(own) < 7 else 0.1, lw=0)
        # A curve that later ones would hide is drawn wider, so that it shows on both sides of them.
        grown = min(covered, 5)
        wide = thick * (1 + 0.9 * grown**0.8)
        dashes = dashes if dashes == "-" else (0, tuple(length * thick / wide for length in dashes[1]))
        ax.plot(series.x, series.line, color=colour, linestyle=dashes, linewidth=wide, label=series.look)
        if _has_exact(chart, series):
            ax.plot(series.x, series.exact, zorder=2.2, label="exact", **EXACT)
        step = max(1, len(series.x) // 6) if len(series.x) > 8 else 1
        marked = np.arange(len(series.x)) % step == series.place * max(1, step // series.total) % step
        alone = np.isnan(np.r_[np.nan, series.line[:-1]]) & np.isnan(np.r_[series.line[1:], np.nan])
        marked |= alone | series.open
        shown = series.x[marked], series.estimate[marked]
        large = size * (1 + (0.5 if step == 1 else 0.15) * grown**0.8)
        ax.plot(*shown, linestyle="", markersize=large, zorder=2.5, **_markers(view, series))
        _bars(ax, series.x, lower, upper, colour, alone)
    _flag(view, ax, own)


def _covered(ax: Axes, own: list[Series]) -> list[int]:
    """For each curve, how deep the pile is of later ones that lie on it for most of its length."""
    scale = ax.yaxis.get_transform()
    near = 0.012 * np.ptp(scale.transform(np.array(ax.get_ylim())))
    heights = [scale.transform(series.line) for series in own]
    depths = [0] * len(own)
    for first in reversed(range(len(own))):
        for later in range(first + 1, len(own)):
            _, here, there = np.intersect1d(own[first].x, own[later].x, return_indices=True)
            close = abs(heights[first][here] - heights[later][there]) < near
            if close.sum() > 0.8 * np.isfinite(heights[first]).sum():
                depths[first] = max(depths[first], depths[later] + 1)
    return depths


def _bars(ax: Axes, at: Array, lower: Array, upper: Array, colour: str, where: Any = True) -> None:
    """Error bars, as one broken line."""
    if (chosen := where & (upper > lower)).any():
        ends = np.column_stack([lower, upper, np.full(len(at), np.nan)])[chosen].ravel()
        ax.plot(np.repeat(at[chosen], 3), ends, color=colour, linewidth=1.3, solid_capstyle="butt")


def _flag(view: View, ax: Axes, own: list[Series]) -> None:
    """Mark infinite and failed cells along the top, a row for each estimator, and bands that are open above."""
    flagged = [series for series in own if series.flags]
    for lane, series in enumerate(flagged):
        height = 0.965 - lane * min(LANE, 0.45 / len(flagged))
        for name, where in series.flags.items():
            style = _flag_style(name, view.looks[series.look].colour)
            ax.plot(series.x[where], [height] * where.sum(), transform=ax.get_xaxis_transform(), **style)
    for series in own:
        if series.open.any():
            at = series.x[series.open], series.estimate[series.open]
            ax.plot(*at, **_arrow(view.looks[series.look].colour))


def _flag_style(name: str, colour: str) -> dict[str, Any]:
    face = colour if name == "Off the scale" else "white"
    return {"marker": FLAGS[name], "linestyle": "", "color": colour, "mfc": face, "mew": 1.1}


def _arrow(colour: str, across: bool = False, size: float = 20) -> dict[str, Any]:
    corners = np.array([(0, 0), (0, 1), (-0.2, 0.7), (0, 1), (0.2, 0.7)])
    path = mpl.path.Path(corners[:, :: -1 if across else 1])
    return {"marker": path, "markersize": size, "linestyle": "", "color": colour, "mfc": "none", "mew": 0.9}


def draw_dots(view: View, panel: Panel, chart: Chart, own: list[Series], names: list[str]) -> None:
    """Side by side at each level of a factor that has no order."""
    ax = panel.ax
    panel.x_label, panel.y_label, panel.x_names = view.name(chart.x or ""), chart.label, names
    ax.set_xlim(-0.5, len(names) - 0.5)
    ax.xaxis.grid(False)
    for start in range(1, min(len(names), 60)):
        ax.axvline(start - 0.5, color="#bbbbbb", linewidth=0.6, zorder=0.5)
    for series in own:
        series.x = series.x + (series.place - (series.total - 1) / 2) * min(0.8 / series.total, 0.2)
        _bars(ax, series.x, *_clipped(series, ax.get_ylim()), view.looks[series.look].colour)
        ax.plot(series.x, series.estimate, linestyle="", zorder=2.5, label=series.look, **_markers(view, series))
    _flag(view, ax, own)


def draw_lollipops(view: View, panel: Panel, chart: Chart, own: list[Series], names: list[str]) -> None:
    ax = panel.ax
    panel.x_label, panel.y_names = chart.label, names
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.yaxis.grid(False)
    root = max(chart.rule or 0, ax.get_xlim()[0])
    for series in own:
        colour = view.looks[series.look].colour
        ax.plot([root, *series.estimate], [series.place] * 2, color=colour, linewidth=0.6, alpha=0.6)
        lower, upper = _clipped(series, ax.get_xlim())
        if not series.open.any():
            ax.plot([*lower, *upper], [series.place] * 2, color=colour, linewidth=2.2, solid_capstyle="butt")
        else:
            ax.plot(series.estimate, series.x, **_arrow(colour, across=True))
        ax.plot(series.estimate, series.x, linestyle="", zorder=2.5, label=series.look, **_markers(view, series))
        for name in series.flags:
            ax.plot([0.96], series.x, transform=ax.get_yaxis_transform(), **_flag_style(name, colour))


def _has_exact(chart: Chart, series: Series) -> bool:
    return bool(np.any(np.isfinite(series.exact) & (series.exact != chart.rule)))


def legend_keys(chart: Chart, every: list[Series], numeric: bool) -> dict[str, Any]:
    keys = {
        f"{name} ": Line2D([], [], **_flag_style(name, INK))
        for name in FLAGS
        if any(name in series.flags for series in every)
    }
    if any(series.open.any() for series in every):
        keys["Band open above (heavy tail) "] = Line2D([], [], **_arrow(INK, not chart.x, 13))
    if numeric and any(_has_exact(chart, series) for series in every):
        keys["Exact "] = Line2D([], [], **EXACT)
    if chart.rule_name:
        keys[f"{chart.rule_name} "] = Line2D([], [], **RULE)
    return keys
