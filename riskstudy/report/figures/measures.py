"""Performance measures: coverage, size and power, bias and variance."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from riskstudy.core.errors import unknown
from riskstudy.report import words
from riskstudy.report.figures import curves, scales
from riskstudy.report.figures.curves import Chart
from riskstudy.report.figures.grid import PanelGrid
from riskstudy.report.figures.theme import INK
from riskstudy.report.figures.view import FigureView, NothingToDraw, is_numeric, levels, matched
from riskstudy.report.frames import coordinate_of, groups, of_whole_target

_RATES = ("coverage", "bias_eliminated_coverage", "rejection_rate")
_AROUND_ZERO = ("bias", "relative_precision", "model_se_error", "relative_bias", "median_bias")


def measured(view: FigureView, measure: str, table: str = "measures") -> pd.DataFrame:
    """The rows of one measure, with bands of 1.96 Monte Carlo errors: for the whole target, or else by coordinate."""
    if table not in view.results.tables:
        raise NothingToDraw("the study has no measures under a prior. Add [bayes_risk].")
    every = view.rows(table)
    if (rows := every[every["measure"] == measure]).empty:
        raise NothingToDraw(f"the study has {unknown('measure', measure, levels(every, 'measure'))}")
    if (coordinate := coordinate_of(view.results)) in rows:
        whole = of_whole_target(view.results, rows)
        rows = (
            whole
            if len(whole) and not view.selects(coordinate)
            else rows.dropna(subset=coordinate).astype({coordinate: int})
        )
    if not np.isfinite(rows["estimate"]).any():
        raise NothingToDraw(f"no estimator has a finite {measure}.")
    limits = (0, 1) if measure in _RATES else (-np.inf, np.inf)
    lower, upper = ((rows["estimate"] + side * 1.96 * rows["mcse"]).clip(*limits) for side in (-1, 1))
    return rows.assign(lower=lower, upper=upper.mask(rows["status"] == "heavy_tail", np.inf))


def _chart(view: FigureView, measure: str, table: str = "measures") -> Chart:
    rows, name = measured(view, measure, table), words.measure_name(measure)
    chart = Chart(measure, rows, view.along(rows), name, name)
    if measure in _RATES:
        nominal = 1 - view.layout.level if measure == "rejection_rate" else view.layout.level
        chart.rule, chart.rule_name, chart.log = nominal, f"Nominal {words.percent(nominal)}", False
    elif measure in _AROUND_ZERO:
        chart.rule, chart.signed = 0, True
    return chart


def measure_curves(view: FigureView, measure: str = "bias") -> Figure:
    """Any one measure, such as measure="empirical_se", with 95% bands."""
    return curves.draw(view, _chart(view, measure))


def coverage(view: FigureView) -> Figure:
    """How often each interval holds the true value, against the nominal level."""
    return measure_curves(view, "coverage")


def interval_length(view: FigureView) -> Figure:
    """The mean length of each interval: the price of its coverage."""
    return measure_curves(view, "interval_length")


def rejection_rate(view: FigureView) -> Figure:
    """How often each test rejects: its size where the null hypothesis holds, and its power elsewhere."""
    chart = _chart(view, "rejection_rate")
    chart.title = "Size and power"
    return curves.draw(view, chart)


def means(view: FigureView) -> Figure:
    """The mean of a further number that the estimators return, such as the size at which a trial stops."""
    if not (names := [name for name in levels(view.rows("measures"), "measure") if name.startswith("mean ")]):
        raise NothingToDraw("no estimator returns a further number.")
    chart = _chart(view, names[0])
    chart.name = "means"
    chart.notes += [f"The first of {len(names)} such numbers is shown."] * (len(names) > 1)
    return curves.draw(view, chart)


def average_coverage(view: FigureView) -> Figure:
    """How often each interval holds a true value that is drawn from the prior, against the nominal level."""
    chart = _chart(view, "coverage", "bayes_measures")
    chart.name, chart.title, chart.label = "average_coverage", "Average coverage", "Average coverage"
    return curves.draw(view, chart)


def assurance(view: FigureView) -> Figure:
    """How often each test rejects when the true value is drawn from the prior."""
    rows = measured(view, "rejection_rate", "bayes_measures")
    return curves.draw(view, Chart("assurance", rows, view.along(rows), "Assurance", "Chance of rejecting", log=False))


def lollipop(view: FigureView, measure: str = "bias") -> Figure:
    """Each estimator's distance from the ideal value of a measure, in a panel for each combination of the factors."""
    chart = _chart(view, measure)
    chart.name, chart.x = "lollipop", None
    return curves.draw(view, chart)


def bias_variance(view: FigureView) -> Figure:
    """Mean squared error and its two parts, squared bias and variance."""
    if view.rows("measures").empty and view.layout.direction:
        raise NothingToDraw('a vector θ needs extra_measures = ["squared_bias"], or by_coordinate = true.')
    variance, squared, mse = measured(view, "variance"), _squared_bias(view), measured(view, "mse")
    x, point = view.along(mse), [*view.factors(mse), *view.target, "estimator"]
    chart = Chart("bias_variance", mse, x, "Squared bias + variance = mean squared error", "MSE", rule=0, log=False)
    if "squared_bias" in levels(squared, "measure"):
        chart.notes.append("Each is summed over the coordinates.")
        if missing := set(view.estimators) - set(squared["estimator"]):
            chart.notes.append(f"The bias of {words.estimators(view.layout, missing)} is not known.")
    if x and is_numeric(mse, x) and mse[x].nunique() > 4:
        chart.rows, chart.parts, chart.label = pd.concat([squared, variance, mse]), ["measure"], "Squared error"
    else:
        share = matched(mse, squared, point)["estimate"] / mse["estimate"]
        chart.x, chart.joined = None if x in view.layout.tuning else x, False
        chart.extra = partial(_stack, view, share.clip(0, 1).fillna(0), chart.x is None)
    # Parts do not add up on a logarithmic scale, so what would flatten the rest is cut off instead.
    tops = []
    for _, own in groups(chart.rows, [name for name in (*view.factors(mse), *view.target) if name != chart.x]):
        peaks = own[np.isfinite(own["estimate"]) & (own["estimate"] > 0) & (own["measure"] == "mse")]
        peaks = peaks.groupby("estimator")["estimate"].max()
        top = (view.options.ceiling or np.nan) * peaks.get(view.layout.reference, np.nan)
        if (peaks > scales.DWARFED * peaks.min()).any():
            top = np.fmin(top, 1.1 * peaks[peaks <= scales.DWARFED * peaks.min()].max())
        tops.append(pd.Series(top, own.index))
    chart.ceiling = pd.concat(tops)
    return curves.draw(view, chart)


def _squared_bias(view: FigureView) -> pd.DataFrame:
    """The rows of the total over a vector's coordinates, if the study has that, or else those of the bias, squared."""
    if "squared_bias" in levels(view.rows("measures"), "measure") and not view.selects(coordinate_of(view.results)):
        return measured(view, "squared_bias")
    bias = measured(view, "bias")
    size = bias[["lower", "upper"]].abs()
    least = size.min(axis=1).mask(bias["lower"] * bias["upper"] < 0, 0)
    return bias.assign(
        measure="squared bias", estimate=bias["estimate"] ** 2, lower=least**2, upper=size.max(axis=1) ** 2
    )


def _stack(
    view: FigureView,
    share: "pd.Series[float]",
    across: bool,
    grid: PanelGrid,
    ax: Axes,
    rows: pd.DataFrame,
    points: pd.DataFrame,
) -> None:
    """Under each dot, a bar of variance and on it one of squared bias, which has this `share` of the whole."""
    if (points := points.dropna(subset="estimate")).empty:
        return
    colours = [view.looks[label].colour for label in rows["estimator"][points["row"]]]
    squared = points["estimate"] * points["row"].map(share)
    variance = points["estimate"] - squared
    bar, thick = (ax.barh, 0.6) if across else (ax.bar, 0.84 * points["spacing"])
    for name, start, length, alpha in (("Variance", 0, variance, 0.25), ("Squared bias", variance, squared, 0.9)):
        bar(points["x"], length, thick, start, color=to_rgba_array(colours, alpha), edgecolor=colours, linewidth=0.5)
        grid.legend[f"{name} "] = Patch(facecolor=(0.25, 0.25, 0.25, alpha), edgecolor=INK, linewidth=0.5)
