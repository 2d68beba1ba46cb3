"""Risk averaged over a prior."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from riskstudy.report.figures import curves, winners
from riskstudy.report.figures.curves import Chart
from riskstudy.report.figures.grid import PanelGrid
from riskstudy.report.figures.risks import ceiling, draw_risks
from riskstudy.report.figures.view import FigureView, NothingToDraw, levels
from riskstudy.report.frames import rows_at

_HATCHES = ("", "////", "\\\\\\\\", "....", "xxxx", "||||")
_PRIOR_HEIGHT = 0.2
_MOST_LOLLIPOP_PANELS = 12


def bayes_risk(view: FigureView) -> Figure:
    """The Bayes risk of each estimator under each prior, with the least marked."""
    rows = view.rows("bayes_risk")
    chart = Chart("bayes_risk", rows, _along(view, rows, _MOST_LOLLIPOP_PANELS), "Bayes risk", "Bayes risk")
    if chart.x not in (None, "prior"):
        winners.add_strip(view, chart, "bayes_risk")
    else:
        winners.add_rings(view, chart)
    return curves.draw(view, chart)


def regret(view: FigureView) -> Figure:
    """How far each Bayes risk is above that of the Bayes rule for the prior."""
    if not levels(rows := view.rows("regret"), "estimate"):
        raise NothingToDraw("the study has no rows for this figure.")
    rows, title = rows.dropna(subset="estimate"), "Regret: Bayes risk above the least possible"
    chart = Chart("regret", rows, _along(view, rows), title, "Regret", rule=0, signed=True, bands="paired 95% bands")
    return curves.draw(view, chart)


def _along(view: FigureView, rows: pd.DataFrame, most_panels: int = 0) -> str | None:
    """A factor with many levels; or else the priors, unless each can have its panel within `most_panels`."""
    x = view.along(rows)
    if x and (x == view.options.x or rows[x].nunique() > 4):
        return x
    panels = len(rows.drop_duplicates([*view.factors(rows), "prior", *view.criteria]))
    return "prior" if rows["prior"].nunique() > 1 and panels > most_panels else None


def risk_over_prior(view: FigureView) -> Figure:
    """The risk curves above the priors that weight them: Bayes risk is the weighted average of each curve."""
    if (weights := view.table("prior_weights")).empty:
        raise NothingToDraw(
            "this figure needs [bayes_risk], and a parameter space of one factor that sets θ or its norm."
        )
    (x,), priors = view.layout.space, levels(weights, "prior")

    def shade(grid: PanelGrid, ax: Axes, rows: pd.DataFrame, _: pd.DataFrame) -> None:
        here = rows_at(weights, rows, [*view.factors(weights), *view.target]).sort_values(x)
        steps = {}
        for prior, hatch in zip(priors, _HATCHES, strict=False):
            at, weight = here.loc[here["prior"] == prior, [x, "prior_weight"]].to_numpy(dtype=float).T
            if weight.any():
                edges = np.r_[at[0], (at[1:] + at[:-1]) / 2, at[-1]]
                steps[prior] = weight / np.diff(ax.xaxis.get_transform().transform(edges)), edges, hatch
        for prior, (density, edges, hatch) in steps.items():
            heights = _PRIOR_HEIGHT * density / max(other.max() for other, _, _ in steps.values())
            style: dict[str, Any] = {"fc": "none" if hatch else "#00000022", "ec": "#777777", "hatch": hatch, "lw": 0.6}
            along = ax.get_xaxis_transform()
            grid.legend[f"Prior {prior} "] = ax.stairs(heights, edges, fill=True, transform=along, **style)

    rows = view.rows("risk")
    chart = Chart("risk_over_prior", rows, x, "Risk, and the prior that weights it", "Risk")
    chart.extra, chart.floor, chart.ceiling = shade, _PRIOR_HEIGHT, ceiling(view, rows)
    chart.notes.append("Along the bottom is the prior's density, on a scale of its own.")
    chart.notes += [f"The first {len(_HATCHES)} priors are shown."] * (len(priors) > len(_HATCHES))
    return draw_risks(view, chart)
