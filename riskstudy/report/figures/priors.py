"""Risk averaged over a prior."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from riskstudy.report.figures import curves
from riskstudy.report.figures.chart import Chart
from riskstudy.report.figures.risks import ceiling, chart_of
from riskstudy.report.figures.sheet import Panel, Sheet
from riskstudy.report.figures.view import NothingToDraw, View
from riskstudy.report.rows import Row, distinct, grouped, key_of

_HATCHES = ("", "////", "\\\\\\\\", "....", "xxxx", "||||")
_PRIOR_HEIGHT = 0.2


def bayes_risk(view: View) -> Figure:
    """The Bayes risk of each estimator under each prior."""
    return curves.draw(view, _by_prior(view, view.rows("bayes_risk"), "Bayes risk", "Bayes risk"))


def regret(view: View) -> Figure:
    """How far each Bayes risk is above that of the Bayes rule for the prior."""
    rows = [row for row in view.rows("regret") if not math.isnan(row["estimate"])]
    chart = _by_prior(view, rows, "Regret: Bayes risk above the least possible", "Regret")
    chart.rule, chart.signed, chart.bands = 0, True, "paired 95% bands"
    return curves.draw(view, chart)


def _by_prior(view: View, rows: list[Row], title: str, label: str) -> Chart:
    """Along a factor with many levels, or else along the priors."""
    factors = view.factors("bayes_risk")
    x = view.along(rows, factors)
    if x is None or (x != view.options.x and len(distinct(rows, x)) < 5):
        x = "prior" if len(distinct(rows, "prior")) > 1 else None
    return Chart(rows, [*factors, "prior"], x, title, label, label.lower().replace(" ", "_"))


def risk_over_prior(view: View) -> Figure:
    """The risk curves above the priors that weight them: Bayes risk is the weighted average of each curve."""
    weights = view.table("prior_weights")
    if not weights:
        raise NothingToDraw(
            "this figure needs [bayes_risk], and a parameter space of one factor that sets θ or its norm."
        )
    (x,) = view.layout.space
    settings = [name for name in view.factors("prior_weights") if name != x]
    by_setting = grouped(weights, settings)
    priors = distinct(weights, "prior")[: len(_HATCHES)]

    def shade(sheet: Sheet, panel: Panel, rows: list[Row]) -> None:
        steps = {}
        for (prior,), own in grouped(by_setting.get(key_of(rows[0], settings), ()), ["prior"]).items():
            at, weight = np.array(sorted((row[x], row["prior_weight"]) for row in own)).T
            edges = np.r_[at[0], (at[1:] + at[:-1]) / 2, at[-1]]
            if prior in priors and weight.any():
                steps[prior] = edges, weight / np.diff(panel.ax.xaxis.get_transform().transform(edges))
        for prior, (edges, density) in steps.items():
            hatch = _HATCHES[priors.index(prior)]
            key = Patch(facecolor="none" if hatch else "#00000022", edgecolor="#777777", hatch=hatch, linewidth=0.6)
            heights = _PRIOR_HEIGHT * density / max(other.max() for _, other in steps.values())
            corners = np.repeat(edges, 2), np.r_[0, np.repeat(heights, 2), 0]
            style: dict[str, Any] = {"fc": key.get_facecolor(), "ec": key.get_edgecolor(), "hatch": hatch, "lw": 0.6}
            panel.ax.fill(*corners, transform=panel.ax.get_xaxis_transform(), label=prior, **style)
            sheet.legend[f"Prior {prior} "] = key

    chart = chart_of(view, view.rows("risk"), "Risk, and the prior that weights it", "Risk")
    chart.name, chart.x, chart.extra, chart.floor = "risk_over_prior", x, shade, _PRIOR_HEIGHT
    chart.ceiling = ceiling(view)
    chart.notes.append("Along the bottom is the prior's density, on a scale of its own.")
    if len(distinct(weights, "prior")) > len(priors):
        chart.notes.append(f"The first {len(priors)} priors are shown.")
    return curves.draw(view, chart)
