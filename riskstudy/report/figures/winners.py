"""Which estimator has the least risk, as the table `best` has it: a strip under curves, rings on dots, and a map."""

from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from riskstudy.report import words
from riskstudy.report.figures import labels
from riskstudy.report.figures.curves import Chart
from riskstudy.report.figures.grid import PanelGrid
from riskstudy.report.figures.theme import INK
from riskstudy.report.figures.view import FigureView, NothingToDraw, is_numeric, levels
from riskstudy.report.frames import rows_at, standings, varying

_STRIP = 0.075
"""The share of a panel's height that the strip takes."""
_MARK: dict[str, Any] = {"linestyle": "", "color": INK, "mfc": "white", "mew": 0.4}
_RING: dict[str, Any] = {"linestyle": "", "marker": "o", "markersize": 10, "mfc": "none", "mew": 0.9}


def _leaders(view: FigureView, table: str = "risk") -> pd.DataFrame:
    """At each point, the rows of the best estimator and of any that are not shown to be worse."""
    return view.admitted(standings(view.results, table)).dropna(subset="standing")


def add_strip(view: FigureView, chart: Chart, table: str = "risk") -> None:
    """Below curves of "risk" or "bayes_risk", a strip in the colour of the best estimator at each point."""
    x = chart.x
    if x not in view.layout.factors or not is_numeric(chart.rows, x) or not np.isfinite(chart.rows[x]).all():
        return
    # With `limits`, the whole height of the panel is for the values that were asked for.
    wanted = view.options.mark_best and chart.name not in view.options.limits
    if not wanted or chart.rows["estimator"].nunique() < 2 or (leaders := _leaders(view, table)).empty:
        return

    def strip(grid: PanelGrid, ax: Axes, rows: pd.DataFrame, _: pd.DataFrame) -> None:
        point = [*view.factors(rows), *view.criteria, *["prior"] * (table == "bayes_risk")]
        here, at = rows_at(leaders, rows, point), levels(rows, x, rising=True)
        by_point = {level: list(own) for level, own in here.groupby(x)["estimator"]}
        scale, drawn = ax.xaxis.get_transform(), set(rows["estimator"])
        middles = scale.transform(np.array(at, dtype=float))
        edges = np.r_[middles[0], (middles[1:] + middles[:-1]) / 2, middles[-1]]
        for best, run in groupby(range(len(at)), lambda place: by_point.get(at[place], [])):
            first, last = edges[(places := list(run))[0]], edges[places[-1] + 1]
            left, middle, right = scale.inverted().transform(np.array([first, (first + last) / 2, last]))
            for label, (low, high) in zip(best, pairwise(np.linspace(0, _STRIP, len(best) + 1)), strict=True):
                look = view.looks[label]
                colour = look.colour if label in drawn else "none"
                ax.axvspan(left, right, low, high, facecolor=colour, linewidth=0, label=f"best: {label}")
                if best == [label] and label in drawn and last - first > 0.04 * np.ptp(edges):
                    ax.plot(middle, _STRIP / 2, marker=look.marker, transform=ax.get_xaxis_transform(), **_MARK)
        ax.text(-0.02, _STRIP / 2, "Best", size=labels.font_size(), ha="right", va="center", transform=ax.transAxes)

    chart.extra, chart.floor = strip, _STRIP + 0.015
    split = ", and is split between any that are tied or cannot be told apart" * any(leaders["standing"] != "best")
    chart.notes.append(f"The strip shows the best estimator at each grid point{split}.")


def add_rings(view: FigureView, chart: Chart) -> None:
    """Ring the least Bayes risk or maximum risk, and any that are tied with it. Lollipops also get their values."""
    if not view.options.mark_best or chart.rows["estimator"].nunique() < 2:
        return
    standing = standings(view.results, chart.name)["standing"]

    def rings(grid: PanelGrid, ax: Axes, rows: pd.DataFrame, points: pd.DataFrame) -> None:
        points = points.assign(standing=points["row"].map(standing)).dropna(subset="estimate")
        for name, kinds, colour in (("Least", ["best", "tied"], INK), ("Not shown to be worse", ["undecided"], "#aaa")):
            if not (own := points[points["standing"].isin(kinds)]).empty:
                at = (own["x"], own["estimate"]) if chart.x else (own["estimate"], own["x"])
                (grid.legend[f"{name} "],) = ax.plot(*at, label=name, color=colour, **_RING)
        for _, point in () if chart.x else points.iterrows():
            error = np.fmax((point["estimate"] - point["lower"]) / 2, 2e-3 * abs(point["estimate"]))
            value, _ = words.supported(point["estimate"], error)
            weight = "bold" if point["standing"] in ("best", "tied") else "normal"
            style: dict[str, Any] = {"size": 0.9 * labels.font_size(), "va": "center", "weight": weight}
            end, shift = np.fmax(point["estimate"], point["upper"]), (14.0 if point["open"] else 7.0, 0.0)
            if end > ax.get_xlim()[1]:  # The bar leaves the panel, so the value goes above it.
                end, shift = point["estimate"], (5, 5.5)
            ax.annotate(value, (end, point["x"]), shift, textcoords="offset points", in_layout=False, **style)

    chart.extra, chart.floor = rings, 0 if chart.x else 0.25


def winner_map(view: FigureView) -> Figure:
    """The estimator with the least risk at each pair of levels. A pale cell is one where another may be as good."""
    risks = view.table("risk")
    factors = varying(risks, view.factors(risks))
    factors.sort(key=lambda name: (name != view.options.x, name not in view.layout.space, -risks[name].nunique()))
    if len(factors) < 2:
        raise NothingToDraw("a map needs two factors with several levels each.")
    x, y, *others = factors
    rows = _leaders(view)
    contested = rows.duplicated([*view.factors(rows), *view.criteria], keep=False)
    facets = view.facets(rows[rows["standing"] == "best"], others)
    across, up = (pd.Index(levels(risks, name, rising=True)) for name in (x, y))
    grid = view.grid(facets)
    for ax, own in zip(grid.axes, facets.frames, strict=True):
        column, row = across.get_indexer(pd.Index(own[x])), up.get_indexer(pd.Index(own[y]))
        codes = np.full((len(up), len(across)), np.nan)
        codes[row, column], kinds = pd.MultiIndex.from_arrays([own["estimator"], contested[own.index]]).factorize()
        colours = [sns.light_palette(view.looks[label].colour, 5)[1 if pale else 4] for label, pale in kinds]
        sns.heatmap(codes, cmap=colours, cbar=False, xticklabels=False, yticklabels=False, edgecolor="face", ax=ax)
        cell = 72 / ax.figure.dpi * min(ax.bbox.width / len(across), ax.bbox.height / len(up))
        for label in levels(own, "estimator"):
            won, look = (own["estimator"] == label).to_numpy(), view.looks[label]
            ax.plot(column[won] + 0.5, row[won] + 0.5, marker=look.marker, ms=min(5, cell / 2), label=label, **_MARK)
        grid.name_ticks(ax.xaxis, list(words.level_names(across.tolist()).values()))
        grid.name_ticks(ax.yaxis, list(words.level_names(up.tolist()).values()))
        ax.set(xlabel=view.name(x), ylabel=view.name(y), ylim=(0, len(up)))
    shown = pd.concat(facets.frames)
    for label in filter(set(shown["estimator"]).__contains__, view.layout.estimators):
        mark = Line2D([], [], marker=view.looks[label].marker, **_MARK)
        grid.legend[view.label(label)] = Patch(facecolor=view.looks[label].colour), mark
    grid.notes += ["Pale: another is tied with it, or cannot be told from it."] * any(contested[shown.index])
    grid.notes += view.direction_note(risks)
    return grid.finish(facets.heading("The estimator with the least risk"))
