"""The zip plot, which shows single replicates."""

from itertools import groupby, islice
from operator import itemgetter

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy import special

from riskstudy.report import words
from riskstudy.report.figures import scales
from riskstudy.report.figures.theme import INK, RULE
from riskstudy.report.figures.view import MOST_PANELS, NothingToDraw, View
from riskstudy.report.rows import Row

_MOST_REPLICATES = 100_000
"""Of each cell, to rank."""
_DRAWN = 250
"""Intervals in a panel, evenly spaced in rank."""
_COVERS, _MISSES = "#9ecae1", "#8c2d04"


def zip_plot(view: View) -> Figure:
    """Intervals ranked by their distance from the true value; those that miss it form the top of the zip.

    After Morris, White and Crowther (2019). It needs `keep = "estimates"`.
    """
    factors, cells = view.factors("estimates"), _cells(view)
    if not cells:
        raise NothingToDraw('a zip plot needs keep = "estimates", and an estimator with "se", or "lower" and "upper".')
    under_prior = ["prior"] * bool(view.layout.priors)
    panels = view.cut(cells[:MOST_PANELS], [*factors, *under_prior, "estimator"])
    sheet = view.sheet(panels, None if len(cells) < 3 else (2.15, 1.7))
    for panel, (_, (cell,)) in zip(sheet.panels, panels.parts, strict=True):
        ax, (lower, upper) = panel.ax, cell["ends"]
        misses = (lower > 0) | (upper < 0)
        with np.errstate(all="ignore"):
            order = np.lexsort((np.nan_to_num(abs(lower + upper) / (upper - lower)), misses))
        shown = order[((np.arange(min(_DRAWN, len(order))) + 0.5) * len(order) / min(_DRAWN, len(order))).astype(int)]
        height = 100 * (np.arange(len(shown)) + 0.5) / len(shown)
        ends = np.concatenate([lower[shown], upper[shown], [0]])
        scales.set_limits(ax, "x", np.append(np.quantile(ends[np.isfinite(ends)], [0.02, 0.98]), 0), ends)
        for colour, own in ((_COVERS, ~misses[shown]), (_MISSES, misses[shown])):
            x = np.clip(np.column_stack([lower[shown], upper[shown], height * np.nan])[own], *ax.get_xlim())
            ax.plot(x.ravel(), np.repeat(height[own], 3), color=colour, linewidth=0.6, solid_capstyle="butt")
        ax.axvline(0, color=INK, linewidth=0.6)
        ax.axhline(100 * view.layout.level, **RULE)
        ax.set_ylim(0, 100)
        ax.grid(False)
        panel.title = f"{panel.title}: {100 * (1 - misses.mean()):.1f}% cover".removeprefix(": ")
        panel.x_label, panel.y_label = "Interval minus true value", "Centile of distance"
    sheet.legend = {"Covers": Line2D([], [], color=_COVERS, lw=3), "Misses": Line2D([], [], color=_MISSES, lw=3)}
    sheet.legend[f"Nominal {words.percent(view.layout.level)}"] = Line2D([], [], **RULE)
    sheet.notes.append(f"Each panel draws up to {_DRAWN} intervals, evenly spaced in rank.")
    sheet.notes += [f"The first {MOST_PANELS} cells are shown."] * (len(cells) > MOST_PANELS)
    return sheet.finish(panels.heading("Zip plot"))


def _cells(view: View) -> list[Row]:
    """The first cells that have intervals, each with their `ends` less the true value. The table may be very long."""
    table = view.results.tables.get("estimates")
    if table is None or not ({"lower", "upper"} <= table.types.keys() or {"estimate", "se"} <= table.types.keys()):
        return []
    columns = list(table.types)
    lead = columns.index("replicate")
    reach = -special.ndtri((1 - view.layout.level) / 2)
    cells: list[Row] = []
    for key, rows in groupby(table.rows, itemgetter(slice(lead))):
        cell = dict(zip(columns, key, strict=False))
        if cell["estimator"] not in view.estimators or not view.admits(cell):
            continue
        numbers = np.array([row[lead:] for row in islice(rows, _MOST_REPLICATES)], dtype=float).T
        given = dict(zip(columns[lead:], numbers, strict=True))
        parts = ("true_value", "estimate", "se", "lower", "upper")
        truth, estimate, se, lower, upper = (given.get(name, numbers[0] * np.nan) for name in parts)
        wald = estimate - reach * se, estimate + reach * se
        ends = np.where(np.isnan(lower) | np.isnan(upper), wald, (lower, upper)) - truth
        if (known := ~np.isnan(ends).any(axis=0)).any():
            cells.append(cell | {"ends": ends[:, known]})
        if len(cells) > MOST_PANELS:
            break
    return cells
