"""Values against one factor, with bands: a line for each estimator and a panel for each setting."""

import numpy as np
from matplotlib.figure import Figure

from riskstudy.report import words
from riskstudy.report.figures import lettering, scales
from riskstudy.report.figures.chart import Chart, Series
from riskstudy.report.figures.marks import LANE, draw_dots, draw_lines, draw_lollipops, legend_keys
from riskstudy.report.figures.sheet import Panel, Sheet
from riskstudy.report.figures.theme import RULE
from riskstudy.report.figures.view import MOST_ESTIMATORS, View
from riskstudy.report.rows import NAN, are_numbers, distinct, grouped


def draw(view: View, chart: Chart) -> Figure:
    x, notes = chart.x, list[str]()
    lines = _lines(view, chart, notes)
    rows = [row for row in chart.rows if row["estimator"] in lines]
    panels = view.cut(rows, [name for name in chart.factors if name != x])
    names = dict.fromkeys(lines.values())
    levels = distinct(rows, x) if x else []
    numeric = bool(x) and are_numbers(levels) and bool(np.isfinite(levels).all())
    size = None
    if not x:
        high = lettering.row_height([name for name, _ in names]) * len(names) + 0.1
        size = (3.6 if len(panels.parts) == 1 else 2.0, max(high, 0.7))
    elif not numeric and (needed := len(levels) * (len(names) + 1) * 0.075) > 2.15:
        size = (min(max(needed, 4.9 if len(panels.parts) == 1 else 2.9), 9), 2.2)
        panels.columns = max(1, int(9 // size[0]))
    sheet = view.sheet(panels, size, rigid=not x)
    position = {level: level if numeric else place for place, level in enumerate(levels)}
    drawn: list[list[Series]] = []
    for _, own in panels.parts:
        by_line = grouped(({**row, "line": lines[row["estimator"]]} for row in own), ["line"])
        drawn.append([])
        for place, line in enumerate(names):
            if members := by_line.get((line,)):
                at = [position[row[x]] for row in members if row[x] is not None] if x else [place]
                drawn[-1].append(Series(line[1], members, at or list(position.values()), place, len(names)))
        if chart.ceiling and x:
            notes += ["Curves are cut off at the top."] * _cap(drawn[-1], chart.ceiling(own))
    every = [series for own in drawn for series in own]
    for series in every if view.layout.method == "exact" else ():
        series.exact = series.exact * NAN
    # Exact lines beside simulated ones would part curves that are the same.
    exact = numeric and all((np.isnan(series.exact) == np.isnan(series.estimate)).all() for series in every)
    for series in every if exact else ():
        series.line, series.exact = series.exact, series.exact * NAN
    losses = [own[0].get("loss") for _, own in panels.parts]
    for panel, series_of, (_, own), loss in zip(sheet.panels, drawn, panels.parts, losses, strict=True):
        peers = [other for other, same in zip(drawn, losses, strict=True) if same == loss]
        _scale(view, sheet, panel, chart, series_of, peers)
        if not x:
            draw_lollipops(view, panel, chart, series_of, [name for name, _ in names])
        elif numeric:
            draw_lines(view, panel, chart, series_of, levels)
        else:
            draw_dots(view, panel, chart, series_of, list(words.level_names(levels).values()))
        if chart.extra:
            chart.extra(sheet, panel, own)
    keys = {name: view.key(look, numeric) for name, look in names} if x else {}
    sheet.legend = keys | legend_keys(chart, every, numeric) | sheet.legend
    sheet.notes[:0] = [*_reading(view, chart, every, numeric, exact), *chart.notes, *notes]
    return sheet.finish(panels.heading(chart.title))


def _cap(own: list[Series], top: float) -> bool:
    """Keep values above `top` from setting the scale, and flag a curve that is wholly above. Gives whether any is."""
    for series in own:
        series.top = top
        if (above := series.estimate > top).any() and not (series.estimate <= top).any():
            series.flags["Off the scale"] = above
            series.estimate = series.line = series.exact = series.lower = series.upper = series.estimate * NAN
            series.open = series.open & False
    return any((series.estimate > top).any() or "Off the scale" in series.flags for series in own)


def _lines(view: View, chart: Chart, notes: list[str]) -> dict[str, tuple[str, str]]:
    """For each estimator, the name of its line and whose look that has. Along a tuning factor, many share a line."""
    if chart.x not in view.layout.tuning:
        return {label: (view.label(label), label) for label in view.present(chart.rows, notes)}
    others = [name for name in view.layout.tuning if name != chart.x]
    first = {label: own[0] for (label,), own in grouped(chart.rows, ["estimator"]).items()}
    found: dict[str, tuple[str, str]] = {}
    looks: dict[str, str] = {}
    for label in filter(first.__contains__, view.estimators):
        family, rest = view.layout.families[label], words.point(view.layout, first[label], others)
        name = (f"{family} ({rest})" if rest else family) + view.label(label).removeprefix(label)
        if name in looks or len(looks) < MOST_ESTIMATORS:
            found[label] = name, looks.setdefault(name, label if rest else family)
        else:
            notes.append(f"The first {MOST_ESTIMATORS} lines are shown.")
    return found


def _scale(view: View, sheet: Sheet, panel: Panel, chart: Chart, own: list[Series], peers: list[list[Series]]) -> None:
    ax = panel.ax
    side, asked = "y" if chart.x else "x", view.options.y_scale
    log = any(scales.dwarfed([np.minimum(s.estimate, s.top) for s in peer], chart.signed) for peer in peers)
    log = asked == "log" or (asked == "auto" and (log if chart.log is None else chart.log))
    limits = view.options.limits.get(chart.name)
    log = log and not (limits and limits[0] <= 0)
    shown = [series for peer in peers for series in peer] if view.options.share_y else own
    curves = [np.minimum(series.estimate, series.top) for series in shown]
    if log:
        broken = scales.set_scale(ax, side, curves)
        sheet.notes.append("The scale is logarithmic" + ", but linear next to zero" * broken + ".")
    lines = [np.minimum(line, s.top) for s in shown if chart.x for line in (s.line, s.exact)]
    values = np.concatenate([*curves, *lines, [] if chart.rule is None else [chart.rule]])
    if not chart.x and not log and chart.rule is None:
        values = np.append(values, 0)  # A lollipop's length should mean something.
    bounds = np.concatenate([np.minimum(end, s.top) for s in shown for end in (s.lower, s.upper)])
    lanes = sum(bool(series.flags) for series in shown) if chart.x else 2 * any(series.flags for series in shown)
    # A flag stands for no number, so no tick is beside it.
    panel.y_blank = chart.floor, min(lanes * LANE + 0.02, 0.47) * bool(lanes)
    above = panel.y_blank[1] + 0.08 * any(series.open.any() for series in shown)
    scales.set_limits(ax, side, values, bounds, chart.floor, above)
    if limits:
        (ax.set_ylim if chart.x else ax.set_xlim)(*limits)
    if chart.rule is not None:
        line = ax.axhline if chart.x else ax.axvline
        line(chart.rule, zorder=1.5, **RULE if chart.rule_name else RULE | {"linestyle": "-"})


def _reading(view: View, chart: Chart, every: list[Series], numeric: bool, exact: bool) -> list[str]:
    """How to read the marks."""
    if view.layout.method == "exact":
        return ["Computed exactly, with no simulation."]
    if not any((series.upper > series.lower).any() for series in every):
        return []
    if exact:
        return [f"Lines are exact; markers are simulated, and shading shows their {chart.bands}."]
    return [f"{'Shading shows' if numeric else 'Bars are'} {chart.bands}."]
