"""Values against one factor, with bands: a line for each estimator and a panel for each setting."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from riskstudy.core.types import Array
from riskstudy.report import words
from riskstudy.report.figures import labels, marks, scales
from riskstudy.report.figures.grid import PanelGrid
from riskstudy.report.figures.theme import RULE, Look
from riskstudy.report.figures.view import MOST_ESTIMATORS, Facets, FigureView, is_numeric, levels, matched

_NUMBERS = ["estimate", "lower", "upper", "exact"]


@dataclass
class Chart:
    """Rows with an `estimate` and a `status`, and perhaps `lower`, `upper` and `exact`, and how to show them."""

    name: str
    """The figure's name in `[report]`."""
    rows: pd.DataFrame
    x: str | None
    """With none, each estimator is a lollipop."""
    title: str
    label: str
    """What the values are. Under squared error, an opening "Risk" becomes "MSE"."""
    rule: float | None = None
    """A value to draw a line at."""
    rule_name: str = ""
    signed: bool = False
    """Whether the values are gaps from zero."""
    log: bool | None = None
    """Whether the scale is logarithmic, unless the options say. By default, where one curve dwarfs another."""
    log_x: bool = False
    joined: bool = True
    """Whether to join the points, where `x` is a number."""
    parts: Sequence[str] = ()
    """More columns to have panels for, side by side on one scale."""
    bands: str = "95% bands"
    notes: list[str] = field(default_factory=list)
    ceiling: "pd.Series[float] | float" = np.nan
    """For each row, a value to cut curves off at. A panel takes the greatest among its rows."""
    jumps: Callable[[pd.DataFrame], list[float]] = lambda rows: []
    """Where the curves through a panel's rows jump."""
    extra: Callable[[PanelGrid, Axes, pd.DataFrame, pd.DataFrame], None] | None = None
    """Draws more on each panel, given its rows and its points."""
    floor: float = 0
    """The share of each panel to keep free for that: at the bottom, or beyond the ends of lollipops."""


def draw(view: FigureView, chart: Chart) -> Figure:
    """Lines along a number, dots side by side along names, or lollipops."""
    x, notes = chart.x, [*chart.notes, *view.direction_note(chart.rows)]
    names, looks = _lines(view, chart, notes)
    rows = chart.rows[chart.rows["estimator"].isin(names)]
    settings = [name for name in (*view.factors(rows), "prior") if name != x and name in rows]
    facets = view.facets(rows, settings, chart.parts)
    along = levels(rows, x, rising=not chart.joined) if x else []
    joined = bool(x and chart.joined and is_numeric(rows, x) and np.isfinite(along).all())
    points = _points(view, chart, rows.loc[np.concatenate([own.index for own in facets.frames])], names, looks, joined)
    # Exact lines beside simulated ones would part curves that are the same.
    exact = joined and points["exact"].isna().equals(points["estimate"].isna())
    points["through"] = points["exact" if exact else "estimate"]
    points["exact"] = points["exact"].where((points["exact"] != chart.rule) & (joined and not exact))
    panels = [_cut_off(points[points["row"].isin(own.index)], notes) for own in facets.frames]
    grid = _grid(view, facets, chart, looks, len(along) * (not joined))
    alike = _keys(facets, view.criteria)
    sharing = alike if view.options.share_y else _keys(facets, [*view.criteria, *settings])
    dwarfed = {key for key, own in zip(alike, panels, strict=True) if scales.dwarfed(_peaks(own), chart.signed)}
    grid.x_levels = along if joined else ()
    for place, (ax, own) in enumerate(zip(grid.axes, panels, strict=True)):
        peers = [other for other, key in zip(panels, sharing, strict=True) if key == sharing[place]]
        notes.append(_scale(view, chart, ax, pd.concat(peers), alike[place] in dwarfed))
        _draw_panel(view, chart, grid, ax, facets.frames[place], own, looks, along)
    keys = {name: look.key(joined) for name, look in looks.items() if x}
    nominal = {f"{chart.rule_name} ": Line2D([], [], **RULE)} if chart.rule_name else {}
    grid.legend = keys | marks.legend(pd.concat(panels), across=not x) | nominal | grid.legend
    grid.notes[:0] = [_reading(view, chart, points, joined, exact), *notes]
    return grid.finish(facets.heading(chart.title))


def _draw_panel(
    view: FigureView,
    chart: Chart,
    grid: PanelGrid,
    ax: Axes,
    rows: pd.DataFrame,
    points: pd.DataFrame,
    looks: dict[str, Look],
    along: list[Any],
) -> None:
    limits = ax.get_ylim() if chart.x else ax.get_xlim()
    # Ends are cut far outside the panel, and not at its edge, or a band would part from a curve that leaves it.
    beyond = 1000 * (limits[1] - limits[0])
    linear = (ax.get_yscale() if chart.x else ax.get_xscale()) == "linear"
    reach = limits[0] - beyond * linear, limits[1] + beyond
    points = points.assign(**{end: np.clip(points[end].to_numpy(), *reach) for end in ("lower", "upper")})
    squared = [words.risk_name(loss) for loss in levels(rows, "loss")] == ["mean squared error"]
    label = chart.label.replace("Risk", "MSE", 1) if squared else chart.label
    ax.set(xlabel=view.name(chart.x) if chart.x else label, ylabel=label if chart.x else " ")
    if not chart.x:
        marks.lollipops(ax, points, looks, max(chart.rule or 0, limits[0]))
        grid.name_ticks(ax.yaxis, list(looks))
        ax.set_ylim(len(looks), 0)
    elif grid.x_levels:
        marks.lines(ax, points, looks, chart.jumps(rows))
        asked = view.options.x_scale
        if asked == "log" or (asked == "auto" and (chart.log_x or scales.by_ratios(along))):
            scales.set_log(ax, "x", along)
        scales.set_limits(ax, "x", along)
    else:
        marks.dots(ax, points, looks)
        ax.vlines(range(1, min(len(along), 60)), *limits, color="#bbbbbb", linewidth=0.6, zorder=0.5)
        grid.name_ticks(ax.xaxis, list(words.level_names(along).values()))
        ax.set_xlim(0, len(along))
    marks.flags(ax, points, looks, across=not chart.x)
    if chart.extra:
        chart.extra(grid, ax, rows, points)


def _lines(view: FigureView, chart: Chart, notes: list[str]) -> tuple[dict[str, str], dict[str, Look]]:
    """The name of each estimator's line, and each line's look. Along a tuning factor, many estimators share a line."""
    if chart.x not in view.layout.tuning:
        names = {label: view.label(label) for label in view.present(chart.rows, notes)}
        return names, {name: view.looks[label] for label, name in names.items()}
    others = [name for name in view.layout.tuning if name != chart.x]
    names, looks = {}, dict[str, Look]()
    for _, row in chart.rows.drop_duplicates("estimator").iterrows():
        label = row["estimator"]
        family, rest = view.layout.families[label], words.point(view.layout, row, others)
        name = (f"{family} ({rest})" if rest else family) + view.label(label).removeprefix(label)
        if name in looks or len(looks) < MOST_ESTIMATORS:
            names[label] = name
            looks.setdefault(name, view.looks[label if rest else family])
        else:
            notes.append(f"The first {MOST_ESTIMATORS} lines are shown.")
    return names, looks


def _points(
    view: FigureView, chart: Chart, rows: pd.DataFrame, names: dict[str, str], looks: dict[str, Look], joined: bool
) -> pd.DataFrame:
    """What to draw for each row, in order along each line, under column names that no factor can get in the way of."""
    points = rows.reindex(columns=_NUMBERS).astype(float)
    points["line"] = rows["estimator"].map(names)
    points["place"] = points["line"].map({name: place for place, name in enumerate(looks)})
    points["top"] = chart.ceiling
    fallbacks = view.fallbacks("bayes_risk" if "prior" in rows else "risk")
    cell = [x for x in (*view.factors(rows), *view.target, "prior", "estimator") if x in rows and x in fallbacks]
    fell_back = matched(rows, fallbacks, cell)["status"].notna()
    estimate = points["estimate"]
    flagged = [estimate == np.inf, estimate == -np.inf, rows["status"] == "failed", fell_back]
    points["flag"] = np.select(flagged, list(marks.FLAGS)[:4], "")
    points.loc[~np.isfinite(estimate), _NUMBERS] = np.nan
    points["exact"] = points["exact"].where(np.isfinite(points["exact"]) & (view.layout.method != "exact"))
    points["open"] = points["upper"] == np.inf
    points["upper"] = points["upper"].mask(points["open"], estimate)
    if chart.x is None:
        points["x"] = points["place"] + 0.5
    else:
        along = levels(chart.rows[chart.rows["estimator"].isin(names)], chart.x, rising=not chart.joined)
        at = {level: level if joined else place + 0.5 for place, level in enumerate(along)}
        # An estimator that lacks this tuning factor has its one value at every level.
        points["x"] = [at.get(level, [*at.values()]) for level in rows[chart.x]]
        points = points.explode("x").astype({"x": float})
        if not joined:
            points["spacing"] = min(0.84 / len(looks), 0.2)
            points["x"] += (points["place"] - (len(looks) - 1) / 2) * points["spacing"]
    return points.sort_values(["place", "x"]).reset_index(names="row")


def _cut_off(points: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """One panel's points with its ceiling as their `top`, and a flag in place of any curve that lies wholly above."""
    points = points.assign(top=np.nan_to_num(points["top"].max(), nan=np.inf, posinf=np.inf))
    if (above := points["estimate"] > points["top"]).any():
        notes.append("Values are cut off at the top.")
        hidden = above & ~points["line"].isin(points["line"][points["estimate"] <= points["top"]])
        points.loc[hidden, [*_NUMBERS, "through"]] = np.nan
        points.loc[hidden, "flag"], points.loc[hidden, "open"] = "Off the scale", False
    return points


def _grid(view: FigureView, facets: Facets, chart: Chart, looks: dict[str, Look], named_levels: int) -> PanelGrid:
    """Panels that are tall enough for their lollipops, or wide enough for their dots."""
    single = len(facets.frames) == 1
    if not chart.x:
        high = labels.row_height(list(looks)) * len(looks) + 0.1
        return view.grid(facets, (3.6 if single else 2.0, max(high, 0.7)), rigid=True)
    if (needed := named_levels * (len(looks) + 1) * 0.085) > 2.15:
        wide = min(max(needed, 4.9 if single else 2.9), 9)
        facets.columns = int(9 // wide)
        return view.grid(facets, (wide, 2.4 if single else 2.0))
    return view.grid(facets)


def _keys(facets: Facets, columns: Sequence[str]) -> list[str]:
    """For each panel, a text that is the same just where its values of these columns are."""
    return [repr([levels(own, name) for name in columns]) for own in facets.frames]


def _peaks(points: pd.DataFrame) -> Array:
    """The largest size that each curve has below the ceiling."""
    return points["estimate"].clip(upper=points["top"].max()).abs().groupby(points["place"]).max().to_numpy()


def _scale(view: FigureView, chart: Chart, ax: Axes, points: pd.DataFrame, dwarfed: bool) -> str:
    """Set the axis of values to show these points. Gives a note if it is logarithmic."""
    side, asked, fixed = "y" if chart.x else "x", view.options.y_scale, view.options.limits.get(chart.name)
    log = asked == "log" or (asked == "auto" and (dwarfed if chart.log is None else chart.log))
    log = log and not (fixed and fixed[0] <= 0)
    values, bounds = (
        np.minimum(points[columns].to_numpy(), points["top"].max())
        for columns in (["estimate", "through", "exact"], ["lower", "upper"])
    )
    note = scales.set_log(ax, side, values, _peaks(points)) if log else ""
    # A lollipop's length should mean something.
    anchor = chart.rule if chart.rule is not None else np.nan if chart.x or log else 0
    scales.set_limits(ax, side, np.append(values, anchor), bounds, fixed)
    if chart.rule is not None:
        line = ax.axhline if chart.x else ax.axvline
        line(chart.rule, zorder=1.5, **RULE if chart.rule_name else RULE | {"linestyle": "-"})
    if not fixed:
        lanes = points["line"][points["flag"] != ""].nunique()
        above = min((lanes if chart.x else 2) * marks.LANE + 0.02, 0.47) * bool(lanes) + 0.08 * points["open"].any()
        scales.leave_room(ax, side, chart.floor * bool(chart.x), above + chart.floor * (not chart.x))
    return note


def _reading(view: FigureView, chart: Chart, points: pd.DataFrame, joined: bool, exact: bool) -> str:
    """How to read the marks."""
    if view.layout.method == "exact":
        return "Computed exactly, with no simulation."
    if not (points["upper"] > points["lower"]).any():
        return ""
    if exact:
        return f"Lines are exact; markers are simulated, and shading shows their {chart.bands}."
    return f"{'Shading shows' if joined else 'Bars are'} {chart.bands}."
