"""Risk across the parameter space: as it is, over the reference's, and minus the reference's."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from riskstudy.report.figures import curves, scales, winners
from riskstudy.report.figures.curves import Chart
from riskstudy.report.figures.grid import PanelGrid
from riskstudy.report.figures.theme import INK
from riskstudy.report.figures.view import FigureView, NothingToDraw, is_numeric, levels, matched
from riskstudy.report.frames import rows_at

_CROSSING: dict[str, Any] = {"marker": "o", "facecolor": "white", "linewidth": 1.1, "s": 24}


def reference_rows(view: FigureView, rows: pd.DataFrame) -> pd.DataFrame:
    """For each row, the reference's risk at the same point."""
    risks = view.table("risk")
    return matched(rows, risks[risks["estimator"] == view.layout.reference], [*view.factors(risks), *view.criteria])


def ceiling(view: FigureView, rows: pd.DataFrame, less: float = 0) -> "pd.Series[float] | float":
    """For each row, `[report] ceiling` less a number, times the reference's risk."""
    if view.options.ceiling is None:
        return np.nan
    risk = reference_rows(view, rows)["estimate"]
    return (view.options.ceiling - less) * risk.where(risk.between(0, np.inf, inclusive="neither"))


def _jumps(view: FigureView, x: str | None, rows: pd.DataFrame) -> list[float]:
    """Where the risks of one panel jump: as the verdicts have found, and where a null hypothesis ends."""
    if x not in view.layout.space:
        return []
    verdicts, found = view.table("dominance"), list[float]()
    if [x] == view.layout.space and levels(verdicts, "jumps"):
        here = rows_at(verdicts, rows, [*view.factors(verdicts), *view.criteria])
        found += [float(at) for text in levels(here, "jumps") for at in text.split(";")]
    sides = view.null_sides[rows.index].groupby(rows[x]).mean()
    sides = sides[sides.abs() > 0]
    at, side = sides.index.to_numpy(dtype=float), sides.to_numpy()
    return [*found, *((at[1:] + at[:-1]) / 2)[side[1:] * side[:-1] < 0].tolist()]


def draw_risks(view: FigureView, chart: Chart) -> Figure:
    """Draw a chart whose rows stand for those of the table of risk."""
    chart.jumps = partial(_jumps, view, chart.x)
    return curves.draw(view, chart)


def risk_curves(view: FigureView) -> Figure:
    """The risk of each estimator, with 95% bands, and exact where a formula is known."""
    rows = view.rows("risk")
    chart = Chart("risk", rows, view.along(rows), "Risk", "Risk", ceiling=ceiling(view, rows))
    if chart.x and chart.x == sample_size(view) and scales.by_ratios(levels(rows, chart.x)):
        chart.log = True
    winners.add_strip(view, chart)
    return draw_risks(view, chart)


def ratio_curves(view: FigureView) -> Figure:
    """Each risk as a multiple of the reference's. Below 1 is better."""
    rows, top = _against_reference(view, ratio=True), view.options.ceiling or np.inf
    title = f"Risk relative to {view.label(view.layout.reference)}"
    chart = Chart("ratio", rows, view.along(rows), title, "Risk ratio", rule=1, ceiling=top)
    ratios = rows["estimate"][np.isfinite(rows["estimate"])].clip(upper=top)
    # Half and double are equally far from 1.
    chart.log = bool(0 < 4 * ratios.min() < ratios.max()) or None
    return _draw_paired(view, chart)


def difference_curves(view: FigureView) -> Figure:
    """Each risk minus the reference's, with the points where they cross. Below 0 is better."""
    rows, title = _against_reference(view, ratio=False), f"Risk minus that of {view.label(view.layout.reference)}"
    chart = Chart("difference", rows, view.along(rows), title, "Risk difference", rule=0, signed=True)
    chart.ceiling = ceiling(view, rows, less=1)
    return _draw_paired(view, chart)


def _draw_paired(view: FigureView, chart: Chart) -> Figure:
    chart.bands = "paired 95% bands" + ", simultaneous over the parameter space" * bool(view.layout.space)
    if [chart.x] == view.layout.space and levels(view.rows("dominance"), "crossings"):
        chart.extra = partial(_mark_crossings, view, chart.rule or 0)
    return draw_risks(view, chart)


def _mark_crossings(
    view: FigureView, level: float, grid: PanelGrid, ax: Axes, rows: pd.DataFrame, _: pd.DataFrame
) -> None:
    verdicts = view.table("dominance").dropna(subset="crossings")
    on = [*view.factors(verdicts), *view.criteria, "estimator"]
    verdicts = rows_at(verdicts[verdicts["rival"] == view.layout.reference], rows, on)
    pairs = zip(verdicts["estimator"], verdicts["crossings"], strict=True)
    if found := [(float(x), view.looks[label].colour) for label, text in pairs for x in text.split(";")]:
        at, colours = zip(*found, strict=True)
        ax.scatter(at, [level] * len(at), edgecolor=colours, zorder=3, label="crossings", **_CROSSING)
        grid.legend["Crossing "] = Line2D([], [], linestyle="", marker="o", color=INK, mfc="white")


def _against_reference(view: FigureView, ratio: bool) -> pd.DataFrame:
    """The rows of risk, with the paired difference from the reference in place of each, or else the ratio."""
    risk = view.rows("risk")
    base = reference_rows(view, risk)
    gap = matched(risk, view.table("differences"), [*view.factors(risk), *view.criteria, "estimator"])
    difference = gap["estimate"].fillna(risk["estimate"] - base["estimate"])
    rows = risk.assign(estimate=difference, lower=gap["lower"], upper=gap["upper"], exact=risk["exact"] - base["exact"])
    if ratio:
        # 1 + difference / reference, whose band holds 1 just when the difference's holds 0.
        least, most = base["lower"].clip(lower=1e-300), base["upper"]
        rows["estimate"] = (1 + difference / base["estimate"]).fillna(risk["estimate"] / base["estimate"])
        rows["lower"] = 1 + np.minimum(gap["lower"] / least, gap["lower"] / most)
        rows["upper"] = 1 + np.fmax(gap["upper"] / least, gap["upper"] / most)
        rows["exact"] = risk["exact"] / base["exact"]
        rows.loc[np.isinf(base["estimate"]), ["lower", "upper", "exact"]] = np.nan
    rows = rows[base["estimate"] > 0 if ratio else base["estimate"].notna()]
    if rows["estimate"][rows["estimator"] != view.layout.reference].isna().all():
        raise NothingToDraw(f'no risk can be compared with that of "{view.layout.reference}".')
    return rows


def sample_size(view: FigureView) -> str | None:
    """The factor that is the number of observations, if it has three levels or more."""
    model, rows = view.results.manifest.get("config", {}).get("model"), view.rows("risk")
    given = model.get("n") if isinstance(model, dict) else None
    name = given[1:] if isinstance(given, str) and given[1:] in view.layout.factors else "n"
    return name if len(levels(rows, name)) > 2 and is_numeric(rows, name) and rows[name].min() > 0 else None


def risk_against_n(view: FigureView) -> Figure:
    """Risk against the sample size on logarithmic axes, where the slope is the rate of convergence."""
    if not (n := sample_size(view)):
        raise NothingToDraw('this figure needs a factor "n" with three levels or more.')
    rows, notes = view.rows("risk"), []
    for name in view.layout.space:
        if name != n and len(every := levels(rows, name)) > 4:
            rows = rows[rows[name].isin([every[round(share * (len(every) - 1))] for share in (0.2, 0.5, 0.8)])]
            notes.append(f"At 3 of the {len(every)} values of {view.name(name)}.")
    chart = Chart("risk_against_n", rows, n, "Risk as the sample grows", "Risk", log=True, log_x=True, notes=notes)
    return curves.draw(view, chart)
