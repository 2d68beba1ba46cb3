"""Risk across the parameter space: as it is, over the reference's, and minus the reference's."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from riskstudy.report.figures import curves, scales
from riskstudy.report.figures.chart import Chart
from riskstudy.report.figures.sheet import Panel, Sheet
from riskstudy.report.figures.theme import INK
from riskstudy.report.figures.view import NothingToDraw, View
from riskstudy.report.rows import NAN, Key, Row, are_numbers, distinct, grouped, key_of
from riskstudy.report.verdicts import crossing_points

_CROSSING: dict[str, Any] = {"linestyle": "", "marker": "o", "markersize": 6.5, "color": INK, "mfc": "none", "mew": 1}


def chart_of(view: View, rows: list[Row], title: str, label: str, table: str = "risk") -> Chart:
    """These rows along the study's usual factor."""
    factors = view.factors(table)
    return Chart(rows, factors, view.along(rows, factors), title, label, notes=view.direction_note(rows))


def ceiling(view: View, less: float = 0) -> Callable[[list[Row]], float] | None:
    """For a panel's rows, `[report] ceiling` less a number, times the reference's largest risk among them."""
    if (multiple := view.options.ceiling) is None:
        return None
    point, bases = _bases(view)

    def top(rows: list[Row]) -> float:
        risks = (bases[key]["estimate"] for key in grouped(rows, point) if key in bases)
        return (multiple - less) * max((risk for risk in risks if 0 < risk < math.inf), default=math.inf)

    return top


def _bases(view: View) -> tuple[list[str], dict[Key, Row]]:
    """The columns that name a point, and the reference's row at each."""
    point = [*view.factors("risk"), "loss"]
    return point, {key_of(row, point): row for row in view.table("risk") if row["estimator"] == view.layout.reference}


def risk_curves(view: View) -> Figure:
    """The risk of each estimator, with 95% bands, and exact where a formula is known."""
    chart = chart_of(view, view.rows("risk"), "Risk", "Risk")
    chart.name, chart.ceiling = "risk", ceiling(view)
    if chart.x and chart.x == sample_size(view) and scales.by_ratios(distinct(chart.rows, chart.x)):
        chart.log = True
    return curves.draw(view, chart)


def ratio_curves(view: View) -> Figure:
    """Each risk as a multiple of the reference's. Below 1 is better."""
    reference = view.label(view.layout.reference)
    chart = chart_of(view, _against_reference(view, ratio=True), f"Risk relative to {reference}", "Risk ratio")
    top = view.options.ceiling or math.inf
    chart.ceiling = lambda rows: top
    ratios = [min(row["estimate"], top) for row in chart.rows if math.isfinite(row["estimate"])]
    # Half and double are equally far from 1.
    chart.name, chart.log = "ratio", (0 < 4 * min(ratios, default=0) < max(ratios, default=0)) or None
    return _draw_paired(view, chart, 1)


def difference_curves(view: View) -> Figure:
    """Each risk minus the reference's, with the points where they cross. Below 0 is better."""
    reference = view.label(view.layout.reference)
    chart = chart_of(view, _against_reference(view, ratio=False), f"Risk minus that of {reference}", "Risk difference")
    chart.name, chart.signed, chart.ceiling = "difference", True, ceiling(view, less=1)
    return _draw_paired(view, chart, 0)


def _draw_paired(view: View, chart: Chart, level: float) -> Figure:
    settings = [*view.factors("dominance"), "loss", "estimator"]
    verdicts = grouped((row for row in view.rows("dominance") if row["rival"] == view.layout.reference), settings)

    def mark_crossings(sheet: Sheet, panel: Panel, rows: list[Row]) -> None:
        keys = grouped(rows, settings).keys() & verdicts.keys()
        if found := sorted(x for key in keys for x in crossing_points(verdicts[key][0])):
            panel.ax.plot(found, [level] * len(found), zorder=3, label="crossings", **_CROSSING)
            sheet.legend["Crossing "] = Line2D([], [], **_CROSSING)

    chart.rule = level
    chart.bands = "paired 95% bands" + ", simultaneous over the parameter space" * bool(view.layout.space)
    chart.extra = mark_crossings if [chart.x] == view.layout.space else None
    return curves.draw(view, chart)


def _against_reference(view: View, ratio: bool) -> list[Row]:
    (point, bases), reference = _bases(view), view.layout.reference
    gaps = {key_of(row, [*point, "estimator"]): row for row in view.table("differences")}
    rows = []
    for row in view.rows("risk"):
        base = bases.get(key_of(row, point))
        if base is None or math.isnan(base["estimate"]) or (ratio and not base["estimate"] > 0):
            continue
        gap = gaps.get(key_of(row, [*point, "estimator"]), {})
        numbers = {name: gap.get(name, NAN) for name in ("lower", "upper")}
        numbers["estimate"] = gap.get("estimate", row["estimate"] - base["estimate"])
        numbers["exact"] = row["exact"] - base["exact"]
        rows.append(row | (_as_ratio(numbers, row, base) if ratio else numbers))
    if not any(row["estimator"] != reference and not math.isnan(row["estimate"]) for row in rows):
        raise NothingToDraw(f'no risk can be compared with that of "{reference}".')
    return rows


def _as_ratio(gap: dict[str, float], row: Row, base: Row) -> dict[str, float]:
    """1 + difference / reference. The band holds 1 just when the difference's holds 0."""
    if math.isinf(base["estimate"]):
        return dict.fromkeys(gap, NAN) | {"estimate": row["estimate"] / base["estimate"]}
    least, most = max(base["lower"], 1e-300), base["upper"]
    with np.errstate(all="ignore"):
        lower, upper = np.divide(gap["lower"], [least, most]).min(), np.fmax(*np.divide(gap["upper"], [least, most]))
        exact = np.divide(row["exact"], base["exact"])
    return {"estimate": 1 + gap["estimate"] / base["estimate"], "lower": 1 + lower, "upper": 1 + upper, "exact": exact}


def sample_size(view: View) -> str | None:
    """The factor that is the number of observations, if it has three levels or more."""
    model = view.results.manifest.get("config", {}).get("model")
    given = model.get("n") if isinstance(model, dict) else None
    name = given[1:] if isinstance(given, str) and given[1:] in view.layout.factors else "n"
    levels = distinct(view.rows("risk"), name)
    return name if len(levels) > 2 and are_numbers(levels) and min(levels) > 0 else None


def risk_against_n(view: View) -> Figure:
    """Risk against the sample size on logarithmic axes, where the slope is the rate of convergence."""
    if not (n := sample_size(view)):
        raise NothingToDraw('this figure needs a factor "n" with three levels or more.')
    rows, factors, notes = view.rows("risk"), view.factors("risk"), []
    for name in view.layout.space:
        if name != n and len(levels := distinct(rows, name)) > 4:
            chosen = {levels[round(share * (len(levels) - 1))] for share in (0.2, 0.5, 0.8)}
            rows = [row for row in rows if row[name] in chosen]
            notes.append(f"At 3 of the {len(levels)} values of {view.name(name)}.")
    chart = Chart(rows, factors, n, "Risk as the sample grows", "Risk", "risk_against_n", log=True, log_x=True)
    chart.notes = [*notes, *view.direction_note(rows)]
    return curves.draw(view, chart)
