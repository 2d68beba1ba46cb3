"""The zip plot, which shows single replicates."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy import stats

from riskstudy.report import words
from riskstudy.report.figures import scales
from riskstudy.report.figures.theme import INK, RULE
from riskstudy.report.figures.view import FigureView, NothingToDraw

_DRAWN = 250
"""Intervals in a panel, evenly spaced in rank."""
_COLOURS = {"Covers": "#9ecae1", "Misses": "#8c2d04"}


def zip_plot(view: FigureView) -> Figure:
    """Intervals ranked by their distance from the true value; those that miss it form the top of the zip.

    After Morris, White and Crowther (2019). It needs `keep = "estimates"`.
    """
    if (rows := _intervals(view)).empty:
        raise NothingToDraw('a zip plot needs keep = "estimates", and an estimator with "se", or "lower" and "upper".')
    facets = view.facets(rows, [*view.factors(rows), "prior"], ["estimator"])
    grid = view.grid(facets, None if facets.count < 3 else (2.15, 1.7))
    for ax, title, own in zip(grid.axes, facets.titles, facets.frames, strict=True):
        misses = (own["lower"] > 0) | (own["upper"] < 0)
        distance = ((own["lower"] + own["upper"]).abs() / (own["upper"] - own["lower"])).fillna(0)
        centiles = (np.arange(count := min(_DRAWN, len(own))) + 0.5) / count
        chosen = np.lexsort((distance, misses))[(centiles * len(own)).astype(int)]
        ends = own[["lower", "upper"]].to_numpy()[chosen]
        scales.set_limits(ax, "x", [*np.quantile(np.append(ends[np.isfinite(ends)], 0), [0.02, 0.98]), 0], ends)
        for name, where in zip(_COLOURS, (~misses.to_numpy()[chosen], misses.to_numpy()[chosen]), strict=True):
            lower, upper = ends[where].clip(*ax.get_xlim()).T
            ax.hlines(100 * centiles[where], lower, upper, _COLOURS[name], linewidth=0.6, label=name)
        ax.axvline(0, color=INK, linewidth=0.6)
        ax.axhline(100 * view.layout.level, **RULE)
        ax.set(ylim=(0, 100), xlabel="Interval minus true value", ylabel="Centile of distance")
        ax.set_title(f"{title}: {1 - misses.mean():.1%} cover".removeprefix(": "))
        ax.grid(False)
    grid.legend = {name: Line2D([], [], color=colour, lw=3) for name, colour in _COLOURS.items()}
    grid.legend[f"Nominal {words.percent(view.layout.level)}"] = Line2D([], [], **RULE)
    grid.notes.append(f"Each panel draws up to {_DRAWN} intervals, evenly spaced in rank.")
    return grid.finish(facets.heading("Zip plot"))


def _intervals(view: FigureView) -> pd.DataFrame:
    """The replicates that have an interval, their own or else Wald's, with its ends less the true value."""
    rows = view.table("estimates")
    given = rows.reindex(columns=["true_value", "estimate", "se", "lower", "upper"])
    reach, own = stats.norm.isf((1 - view.layout.level) / 2), given["lower"].notna() & given["upper"].notna()
    ends = {
        end: given[end].where(own, given["estimate"] + side * reach * given["se"]) - given["true_value"]
        for end, side in (("lower", -1), ("upper", 1))
    }
    cells = rows.filter([*view.factors(rows), *view.target, "prior", "estimator"]).assign(**ends)
    return cells[cells["estimator"].isin(view.estimators)].dropna(subset=["lower", "upper"])
