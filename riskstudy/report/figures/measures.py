"""Performance measures: coverage, size and power, bias and variance."""

import math
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from riskstudy.core.errors import unknown
from riskstudy.report import words
from riskstudy.report.figures import curves, scales
from riskstudy.report.figures.chart import Chart
from riskstudy.report.figures.risks import chart_of
from riskstudy.report.figures.sheet import Panel
from riskstudy.report.figures.theme import INK
from riskstudy.report.figures.view import NothingToDraw, View
from riskstudy.report.rows import Row, distinct, grouped, ordered

_RATES = ("coverage", "bias_eliminated_coverage", "rejection_rate")
_AROUND_ZERO = ("bias", "relative_precision", "model_se_error")
_MOST_BARS = 30


def measured(view: View, measure: str) -> list[Row]:
    """The rows of one measure, with bands of 1.96 Monte Carlo errors."""
    low, high = (0, 1) if measure in _RATES else (-math.inf, math.inf)
    rows = [row for row in view.rows("measures") if row["measure"] == measure]
    if not any(math.isfinite(row["estimate"]) for row in rows):
        reason = unknown("measure", measure, distinct(view.rows("measures"), "measure"))
        raise NothingToDraw(f"no estimator has a finite {measure}." if rows else f"the study has {reason}")
    ends = np.clip([[row["estimate"] + side * 1.96 * row["mcse"] for side in (-1, 1)] for row in rows], low, high)
    return [
        row | {"lower": lower, "upper": math.inf if row["status"] == "heavy_tail" else upper}
        for row, (lower, upper) in zip(rows, ends.tolist(), strict=True)
    ]


def _chart(view: View, measure: str) -> Chart:
    name = words.measure_name(measure)
    chart = chart_of(view, measured(view, measure), name, name, "measures")
    chart.name = measure
    if measure in _RATES:
        nominal = 1 - view.layout.level if measure == "rejection_rate" else view.layout.level
        chart.rule, chart.rule_name, chart.log = nominal, f"Nominal {words.percent(nominal)}", False
    elif measure in _AROUND_ZERO:
        chart.rule, chart.signed = 0, True
    return chart


def measure_curves(view: View, measure: str = "bias") -> Figure:
    """Any one measure, such as measure="empirical_se", with 95% bands."""
    return curves.draw(view, _chart(view, measure))


def coverage(view: View) -> Figure:
    """How often each interval holds the true value, against the nominal level."""
    return measure_curves(view, "coverage")


def interval_length(view: View) -> Figure:
    """The mean length of each interval: the price of its coverage."""
    return measure_curves(view, "interval_length")


def rejection_rate(view: View) -> Figure:
    """How often each test rejects: its size where the null hypothesis holds, and its power elsewhere."""
    chart = _chart(view, "rejection_rate")
    chart.title = "Size and power"
    return curves.draw(view, chart)


def lollipop(view: View, measure: str = "bias") -> Figure:
    """Each estimator's distance from the ideal value of a measure, in a panel for each combination of the factors."""
    chart = _chart(view, measure)
    chart.name, chart.x = "lollipop", None
    return curves.draw(view, chart)


def bias_variance(view: View) -> Figure:
    """Mean squared error in its two parts: squared bias stacked on variance."""
    factors, notes = view.factors("measures"), list[str]()
    rows = []
    for own in grouped([*measured(view, "variance"), *measured(view, "bias")], [*factors, "estimator"]).values():
        if len(own) == 2:
            sound = all(row["status"] in ("ok", "conditional") for row in own)
            rows.append(own[0] | {"parts": (own[0]["estimate"], own[1]["estimate"] ** 2) if sound else (np.nan, 0)})
    labels = view.present(rows, notes)
    x = view.along(rows, factors)
    x = None if x in view.layout.tuning else x
    levels = ordered(rows, x) if x else [None]
    if len(levels) > (most := min(max(_MOST_BARS // len(labels), 3), 7)):
        least = math.ceil((len(levels) - 1) / (most - 1))
        stride = next((step for step in range(least, 2 * least) if (len(levels) - 1) % step == 0), least)
        every, levels = levels, levels[::stride]
        notes.append(f"At {len(levels)} of the {len(every)} values of {view.name(x or '')}.")
    rows = [row for row in rows if row["estimator"] in labels and row.get(x or "") in levels]
    panels = view.cut(rows, [name for name in factors if name != x])
    wide = max(0.1 * len(levels) * (len(labels) + 1), 4.9 if len(panels.parts) == 1 else 2.15)
    panels.columns = min(panels.columns or 4, max(1, int(9 // wide))) if wide > 2.9 else panels.columns
    sheet = view.sheet(panels, (wide, 2.6 if len(panels.parts) == 1 else 1.8))
    for panel, (_, own) in zip(sheet.panels, panels.parts, strict=True):
        notes += _stack(view, panel, own, labels, x, levels)
    sheet.legend = {view.label(label): view.key(label, line=False) for label in labels if x}
    sheet.legend |= {
        "Variance ": Patch(fc="#d5d5d5", ec=INK, lw=0.5),
        "Squared bias ": Patch(fc="#444444", ec=INK, lw=0.5),
    }
    sheet.notes += notes
    return sheet.finish(panels.heading("Variance and squared bias"))


def _stack(view: View, panel: Panel, rows: list[Row], labels: list[str], x: str | None, levels: list[Any]) -> list[str]:
    """Draw one panel's bars, and give what needs saying about them."""
    ax, notes = panel.ax, []
    totals = [np.array([sum(row["parts"]) for row in own]) for own in grouped(rows, ["estimator"]).values()]
    sizes = scales.peaks(totals) or [1]
    # Parts do not add up on a logarithmic scale, so bars that would flatten the rest are cut off instead.
    top = max(size for size in sizes if size <= 30 * sizes[0])
    width = 0.84 / len(labels) if x else 0.7
    boxes, faces, edges = [], [], []
    for (label,), own in grouped(rows, ["estimator"]).items():
        place, colour = labels.index(label), view.looks[label].colour
        at = np.array([levels.index(row[x]) + (place - (len(labels) - 1) / 2) * width if x else place for row in own])
        variance, squared = np.array([row["parts"] for row in own]).T
        total = variance + squared
        for middle, joint, end in zip(at, np.minimum(variance, 2 * top), np.minimum(total, 2 * top), strict=True):
            left, right = middle - 0.42 * width, middle + 0.42 * width
            for low, high, alpha in ((0, joint, 0.25), (joint, end, 1)) if np.isfinite(end) else ():
                boxes.append([(left, low), (right, low), (right, high), (left, high)])
                faces.append(to_rgba(colour, alpha))
                edges.append(colour)
        marks = np.minimum(total, 2 * top) + 0.05 * top
        if (lost := np.isnan(total)).any():
            ax.plot(at[lost], [0.04 * top] * lost.sum(), "x", color=colour, markersize=3.5)
        ax.plot(at, marks, linestyle="", marker=view.looks[label].marker, markersize=3.2, color=colour, label=label)
        notes += ["A bar that reaches the top of its panel goes on beyond it."] * bool((total > 1.12 * top).any())
        notes += ["A cross marks a failed, infinite or heavy-tailed cell."] * bool(np.isnan(total).any())
    ax.add_collection(PolyCollection(boxes, facecolors=faces, edgecolors=edges, linewidths=0.5))
    names = words.level_names(levels).values() if x else map(view.label, labels)
    panel.x_names, panel.x_label, panel.y_label = list(names), view.name(x or "Estimator"), "Mean squared error"
    ax.set(xlim=(-0.5, len(panel.x_names) - 0.5), ylim=(0, 1.12 * top))
    ax.xaxis.grid(False)
    return notes
