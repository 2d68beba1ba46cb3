"""Values against one factor, with bands: a line for each estimator and a panel for each setting."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from riskstudy.core.types import Array
from riskstudy.report import words
from riskstudy.report.figures import lettering, scales
from riskstudy.report.figures.sheet import Panel, Sheet
from riskstudy.report.figures.theme import INK
from riskstudy.report.figures.view import MOST_ESTIMATORS, View
from riskstudy.report.rows import NAN, Row, are_numbers, distinct, grouped

_FLAGS = {"Infinite": "^", "Minus infinity": "v", "Failed": "x"}
_EXACT: dict[str, Any] = {"color": "black", "linewidth": 0.45}
_LANE = 0.055
"""The share of a panel's height that a row of flags takes."""


@dataclass
class Chart:
    """Rows with an `estimate`, and perhaps `lower`, `upper`, `exact` and `status`, and how to show them."""

    rows: list[Row]
    factors: Sequence[str]
    x: str | None
    """With none, each estimator is a lollipop."""
    title: str
    label: str
    """What the values are."""
    name: str = ""
    """The figure's name in `[report]`."""
    rule: float | None = None
    """A value to draw a line at."""
    rule_name: str = ""
    signed: bool = False
    """Whether the values are gaps from zero."""
    log: bool | None = None
    """Whether the scale is logarithmic, unless the options say. By default, where one curve dwarfs another."""
    log_x: bool = False
    bands: str = "95% bands"
    notes: list[str] = field(default_factory=list)
    extra: Callable[[Sheet, Panel, list[Row]], None] | None = None
    """Draws more on each panel."""
    floor: float = 0
    """The share of each panel to keep free at the bottom, for that."""


class Series:
    """One line of one panel."""

    def __init__(self, look: str, rows: Sequence[Row], x: Sequence[float], total: int) -> None:
        self.look = look
        order = np.argsort(x)
        rows = [rows[min(place, len(rows) - 1)] for place in order]  # One row makes a level line.
        self.x = np.array(x, dtype=float)[order]
        numbers = [[row.get(name, NAN) for name in ("estimate", "lower", "upper", "exact")] for row in rows]
        self.estimate, self.lower, self.upper, exact = np.array(numbers, dtype=float).T
        finite = np.isfinite(self.estimate)
        self.exact = np.where(finite & np.isfinite(exact), exact, np.nan)
        self.open = finite & (self.upper == np.inf)
        failed = np.array([row.get("status") == "failed" for row in rows])
        flags = zip(_FLAGS, (self.estimate == np.inf, self.estimate == -np.inf, failed), strict=True)
        self.flags = {name: where for name, where in flags if where.any()}
        self.estimate = np.where(finite, self.estimate, np.nan)
        self.line = self.estimate
        """What the line passes through."""
        self.place, self.total = 0, total


def draw(view: View, chart: Chart) -> Figure:
    x, notes = chart.x, list[str]()
    lines = _lines(view, chart, notes)
    rows = [row for row in chart.rows if row["estimator"] in lines]
    panels = view.cut(rows, [name for name in chart.factors if name != x])
    names = dict.fromkeys(lines.values())
    levels = distinct(rows, x) if x else []
    numeric = bool(x) and are_numbers(levels) and bool(np.isfinite(levels).all())
    size = None
    if not x:
        high = lettering.row_height([name for name, _ in names]) * len(names) + 0.1
        size = (3.6 if len(panels.parts) == 1 else 2.0, max(high, 0.7))
    elif not numeric and (needed := len(levels) * (len(names) + 1) * 0.075) > 2.15:
        size = (min(max(needed, 4.9 if len(panels.parts) == 1 else 2.9), 9), 2.2)
        panels.columns = max(1, int(9 // size[0]))
    sheet = view.sheet(panels, size, rigid=not x)
    position = {level: level if numeric else place for place, level in enumerate(levels)}
    drawn: list[list[Series]] = []
    for _, own in panels.parts:
        by_line = grouped(({**row, "line": lines[row["estimator"]]} for row in own), ["line"])
        drawn.append([])
        for place, line in enumerate(names):
            if members := by_line.get((line,)):
                at = [position[row[x]] for row in members if row[x] is not None] if x else [place]
                series = Series(line[1], members, at or list(position.values()), len(names))
                series.place = place
                drawn[-1].append(series)
    every = [series for own in drawn for series in own]
    # Exact lines beside simulated ones would part curves that are the same.
    exact = numeric and all((np.isnan(series.exact) == np.isnan(series.estimate)).all() for series in every)
    for series in every if exact else ():
        series.line, series.exact = series.exact, series.exact * NAN
    losses = [own[0].get("loss") for _, own in panels.parts]
    for panel, series_of, (_, own), loss in zip(sheet.panels, drawn, panels.parts, losses, strict=True):
        peers = [other for other, same in zip(drawn, losses, strict=True) if same == loss]
        _scale(view, sheet, panel.ax, chart, series_of, peers)
        if not x:
            _lollipops(view, panel, chart, series_of, [name for name, _ in names])
        elif numeric:
            _curves(view, panel, chart, series_of, levels)
        else:
            _dots(view, panel, chart, series_of, list(words.level_names(levels).values()))
        panel.y_floor = chart.floor
        if chart.extra:
            chart.extra(sheet, panel, own)
    keys = {name: view.key(look, numeric) for name, look in names} if x else {}
    sheet.legend = keys | _keys(chart, every, numeric) | sheet.legend
    sheet.notes[:0] = [*_reading(view, chart, every, numeric, exact), *chart.notes, *notes]
    return sheet.finish(panels.heading(chart.title))


def _lines(view: View, chart: Chart, notes: list[str]) -> dict[str, tuple[str, str]]:
    """For each estimator, the name of its line and whose look that has. Along a tuning factor, many share a line."""
    if chart.x not in view.layout.tuning:
        return {label: (view.label(label), label) for label in view.present(chart.rows, notes)}
    others = [name for name in view.layout.tuning if name != chart.x]
    first = {label: own[0] for (label,), own in grouped(chart.rows, ["estimator"]).items()}
    found: dict[str, tuple[str, str]] = {}
    looks: dict[str, str] = {}
    for label in filter(first.__contains__, view.estimators):
        family, rest = view.layout.families[label], words.point(view.layout, first[label], others)
        name = (f"{family} ({rest})" if rest else family) + view.label(label).removeprefix(label)
        if name in looks or len(looks) < MOST_ESTIMATORS:
            found[label] = name, looks.setdefault(name, label if rest else family)
        else:
            notes.append(f"The first {MOST_ESTIMATORS} lines are shown.")
    return found


def _scale(view: View, sheet: Sheet, ax: Axes, chart: Chart, own: list[Series], peers: list[list[Series]]) -> None:
    side, asked = "y" if chart.x else "x", view.options.y_scale
    log = any(scales.dwarfed([s.estimate for s in panel], chart.signed) for panel in peers)
    log = asked == "log" or (asked == "auto" and (log if chart.log is None else chart.log))
    limits = view.options.limits.get(chart.name)
    log = log and not (limits and limits[0] <= 0)
    shown = [series for panel in peers for series in panel] if view.options.share_y else own
    curves = [series.estimate for series in shown]
    if log:
        broken = scales.set_scale(ax, side, curves)
        sheet.notes.append("The scale is logarithmic" + ", but linear next to zero" * broken + ".")
    values = np.concatenate(
        [
            *curves,
            *(s.line for s in shown),
            *(s.exact for s in shown if chart.x),
            [] if chart.rule is None else [chart.rule],
        ]
    )
    if not chart.x and not log and chart.rule is None:
        values = np.append(values, 0)  # A lollipop's length should mean something.
    bounds = np.concatenate([end for series in shown for end in (series.lower, series.upper)])
    lanes = sum(bool(series.flags) for series in shown) if chart.x else 2 * any(series.flags for series in shown)
    above = min(lanes * _LANE, 0.45) + 0.08 * any(series.open.any() for series in shown)
    scales.set_limits(ax, side, values, bounds, chart.floor, above)
    if limits:
        (ax.set_ylim if chart.x else ax.set_xlim)(*limits)
    if chart.rule is not None:
        line = ax.axhline if chart.x else ax.axvline
        line(chart.rule, color=INK, linewidth=0.8, linestyle=(0, (3, 2)) if chart.rule_name else "-", zorder=1.5)


def _markers(view: View, series: Series) -> dict[str, Any]:
    key = view.key(series.look)
    return {"color": key.get_color(), "marker": key.get_marker(), "mfc": key.get_markerfacecolor(), "mew": 0.8}


def _clipped(series: Series, limits: tuple[float, float]) -> tuple[Array, Array]:
    missing = np.isnan(series.estimate)
    lower, upper = (np.where(missing, np.nan, np.clip(end, *limits)) for end in (series.lower, series.upper))
    return lower, upper


def _curves(view: View, panel: Panel, chart: Chart, own: list[Series], levels: list[float]) -> None:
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
            ax.fill_between(
                series.x,
                lower,
                np.where(series.open, series.estimate, upper),
                color=colour,
                alpha=0.2 if len(own) < 7 else 0.1,
                lw=0,
            )
        # A curve that later ones would hide is drawn wider, so that it shows on both sides of them.
        grown = min(covered, 5)
        wide = thick * (1 + 0.9 * grown**0.8)
        dashes = dashes if dashes == "-" else (0, tuple(length * thick / wide for length in dashes[1]))
        ax.plot(series.x, series.line, color=colour, linestyle=dashes, linewidth=wide, label=series.look)
        if _has_exact(chart, series):
            ax.plot(series.x, series.exact, zorder=2.2, label="exact", **_EXACT)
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
            if (
                np.sum(abs(heights[first][here] - heights[later][there]) < near)
                > 0.8 * np.isfinite(heights[first]).sum()
            ):
                depths[first] = max(depths[first], depths[later] + 1)
    return depths


def _bars(
    ax: Axes, at: Array, lower: Array, upper: Array, colour: str, where: Any = True, across: bool = False
) -> None:
    """Error bars, as one broken line."""
    if (chosen := where & (upper > lower)).any():
        ends = np.column_stack([lower, upper, np.full(len(at), np.nan)])[chosen].ravel()
        coordinates = np.repeat(at[chosen], 3), ends
        ax.plot(*coordinates[:: -1 if across else 1], color=colour, linewidth=1.3, solid_capstyle="butt")


def _flag(view: View, ax: Axes, own: list[Series]) -> None:
    """Mark infinite and failed cells along the top, a row for each estimator, and bands that are open above."""
    flagged = [series for series in own if series.flags]
    for lane, series in enumerate(flagged):
        height = 0.965 - lane * min(_LANE, 0.45 / len(flagged))
        for name, where in series.flags.items():
            style = _flag_style(name, view.looks[series.look].colour)
            ax.plot(series.x[where], [height] * where.sum(), transform=ax.get_xaxis_transform(), **style)
    for series in own:
        if series.open.any():
            at = series.x[series.open], series.estimate[series.open]
            ax.plot(*at, **_arrow(view.looks[series.look].colour))


def _flag_style(name: str, colour: str) -> dict[str, Any]:
    return {"marker": _FLAGS[name], "linestyle": "", "color": colour, "mfc": "white", "mew": 1.1}


def _arrow(colour: str, across: bool = False, size: float = 20) -> dict[str, Any]:
    corners = np.array([(0, 0), (0, 1), (-0.2, 0.7), (0, 1), (0.2, 0.7)])
    path = mpl.path.Path(corners[:, :: -1 if across else 1])
    return {"marker": path, "markersize": size, "linestyle": "", "color": colour, "mfc": "none", "mew": 0.9}


def _dots(view: View, panel: Panel, chart: Chart, own: list[Series], names: list[str]) -> None:
    """Side by side at each level of a factor that has no order."""
    ax = panel.ax
    panel.x_label, panel.y_label, panel.x_names = view.name(chart.x or ""), chart.label, names
    ax.set_xlim(-0.5, len(names) - 0.5)
    ax.xaxis.grid(False)
    for start in range(1, len(names), 2):
        ax.axvspan(start - 0.5, start + 0.5, color="#f4f4f4", linewidth=0, zorder=0)
    for series in own:
        series.x = series.x + (series.place - (series.total - 1) / 2) * min(0.8 / series.total, 0.2)
        _bars(ax, series.x, *_clipped(series, ax.get_ylim()), view.looks[series.look].colour)
        ax.plot(series.x, series.estimate, linestyle="", zorder=2.5, label=series.look, **_markers(view, series))
    _flag(view, ax, own)


def _lollipops(view: View, panel: Panel, chart: Chart, own: list[Series], names: list[str]) -> None:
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


def _keys(chart: Chart, every: list[Series], numeric: bool) -> dict[str, Any]:
    keys = {
        f"{name} ": Line2D([], [], **_flag_style(name, INK))
        for name in _FLAGS
        if any(name in series.flags for series in every)
    }
    if any(series.open.any() for series in every):
        keys["No upper bound (heavy tail) "] = Line2D([], [], **_arrow(INK, not chart.x, 13))
    if numeric and any(_has_exact(chart, series) for series in every):
        keys["Exact "] = Line2D([], [], **_EXACT)
    if chart.rule_name:
        keys[f"{chart.rule_name} "] = Line2D([], [], color=INK, linewidth=0.8, linestyle=(0, (3, 2)))
    return keys


def _reading(view: View, chart: Chart, every: list[Series], numeric: bool, exact: bool) -> list[str]:
    """How to read the marks."""
    if view.layout.method == "exact":
        return ["Computed exactly, with no simulation."]
    if not any((series.upper > series.lower).any() for series in every):
        return []
    if exact:
        return [f"Lines are exact; markers are simulated, and shading shows their {chart.bands}."]
    return [f"{'Shading shows' if numeric else 'Bars are'} {chart.bands}."]
