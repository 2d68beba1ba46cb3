"""Which estimator has the least risk, as the table `best` has it: a strip under curves, rings on dots, and a map."""

from itertools import groupby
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
from riskstudy.report.figures.view import CRITERIA, NothingToDraw, View, is_numeric, levels, matched, varying
from riskstudy.report.frames import standings

_STRIP = 0.075
"""The share of a panel's height that the strip takes."""
_PALE = "Pale: another is tied with it, or cannot be told from it."
_MARK: dict[str, Any] = {"linestyle": "", "color": INK, "mfc": "white", "mew": 0.4}
_RING: dict[str, Any] = {"linestyle": "", "marker": "o", "markersize": 10, "mfc": "none", "mew": 0.9}


def _winners(view: View) -> pd.DataFrame:
    """A row for the best at each point, whose `standing` is "best" only where all others are shown to be worse."""
    rows = view.admitted(standings(view.results, "risk")).dropna(subset="standing")
    contested = rows.duplicated([*view.factors(rows), *CRITERIA], keep=False)
    return rows.assign(standing=rows["standing"].mask(contested, "contested"))[rows["standing"] == "best"]


def _shade(view: View, estimator: str, standing: str) -> Any:
    return sns.blend_palette(["white", view.looks[estimator].colour], as_cmap=True)(0.85 if standing == "best" else 0.3)


def add_strip(view: View, chart: Chart) -> None:
    """Below curves along the parameter space, a strip in the colour of the best estimator at each point."""
    x = chart.x
    if x not in view.layout.space or not is_numeric(chart.rows, x) or not np.isfinite(chart.rows[x]).all():
        return
    if chart.rows["estimator"].nunique() < 2 or (winners := _winners(view)).empty:
        return

    def strip(grid: PanelGrid, ax: Axes, rows: pd.DataFrame, _: pd.DataFrame) -> None:
        best = matched(at := rows.drop_duplicates(x).sort_values(x), winners, [*view.factors(rows), *CRITERIA])
        scale, along = ax.xaxis.get_transform(), ax.get_xaxis_transform()
        middles = scale.transform(at[x].to_numpy(dtype=float))
        edges = np.r_[middles[0], (middles[1:] + middles[:-1]) / 2, middles[-1]]
        cells = list(zip(best["estimator"].fillna(""), best["standing"].fillna(""), strict=True))
        drawn = set(rows["estimator"])
        for (label, standing), run in groupby(range(len(cells)), cells.__getitem__):
            if label in drawn:
                first, last = edges[(places := list(run))[0]], edges[places[-1] + 1]
                left, middle, right = scale.inverted().transform(np.array([first, (first + last) / 2, last]))
                ax.axvspan(
                    left, right, 0, _STRIP, facecolor=_shade(view, label, standing), lw=0, label=f"best: {label}"
                )
                if last - first > 0.04 * np.ptp(edges):
                    ax.plot(middle, _STRIP / 2, marker=view.looks[label].marker, transform=along, **_MARK)
                grid.notes += [_PALE] * (standing != "best")
        ax.text(-0.02, _STRIP / 2, "Best", size=labels.font_size(), ha="right", va="center", transform=ax.transAxes)

    chart.extra, chart.floor = strip, _STRIP + 0.015
    chart.notes.append("The strip shows the best estimator at each grid point.")


def add_rings(view: View, chart: Chart) -> None:
    """Ring the least Bayes risk under each prior, and any that are tied with it. Lollipops also get their values."""
    standing = standings(view.results, "bayes_risk")["standing"]

    def rings(grid: PanelGrid, ax: Axes, rows: pd.DataFrame, points: pd.DataFrame) -> None:
        points = points.assign(standing=points["row"].map(standing)).dropna(subset="estimate")
        for name, kinds, colour in (("Least", ["best", "tied"], INK), ("Not shown to be worse", ["undecided"], "#aaa")):
            if not (own := points[points["standing"].isin(kinds)]).empty:
                at = (own["x"], own["estimate"]) if chart.x else (own["estimate"], own["x"])
                (grid.legend[f"{name} "],) = ax.plot(*at, label=name, color=colour, **_RING)
        for _, point in () if chart.x else points.iterrows():
            value, _ = words.supported(
                point["estimate"], max(rows["mcse"][point["row"]], 2e-3 * abs(point["estimate"]))
            )
            weight = "bold" if point["standing"] in ("best", "tied") else "normal"
            style: dict[str, Any] = {"size": 0.9 * labels.font_size(), "va": "center", "weight": weight}
            end = np.fmax(point["estimate"], point["upper"]), point["x"]
            ax.annotate(value, end, (7, 0), textcoords="offset points", in_layout=False, **style)

    chart.extra, chart.floor = rings, 0 if chart.x else 0.25


def winner_map(view: View) -> Figure:
    """The estimator with the least risk at each pair of levels. A pale cell is one where another may be as good."""
    risks = view.table("risk")
    factors = varying(risks, view.factors(risks))
    factors.sort(key=lambda name: (name != view.options.x, name not in view.layout.space, -risks[name].nunique()))
    if len(factors) < 2:
        raise NothingToDraw("a map needs two factors with several levels each.")
    x, y, *others = factors
    facets = view.facets(_winners(view), others)
    across, up = (pd.Index(levels(risks, name, rising=True)) for name in (x, y))
    grid = view.grid(facets)
    for ax, own in zip(grid.axes, facets.frames, strict=True):
        column, row = across.get_indexer(pd.Index(own[x])), up.get_indexer(pd.Index(own[y]))
        codes = np.full((len(up), len(across)), np.nan)
        codes[row, column], kinds = pd.MultiIndex.from_frame(own[["estimator", "standing"]]).factorize()
        colours = [_shade(view, *kind) for kind in kinds]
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
        grid.legend[view.label(label)] = Patch(facecolor=_shade(view, label, "best")), mark
    grid.notes += [_PALE] * bool((shown["standing"] != "best").any()) + view.direction_note(risks)
    return grid.finish(facets.heading("The estimator with the least risk"))
