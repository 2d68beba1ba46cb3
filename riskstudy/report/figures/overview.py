"""Figures that show a whole study at a glance: who wins where, the worst cases, and every combination in a row."""

from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from riskstudy.report import words
from riskstudy.report.figures import curves, lettering, scales
from riskstudy.report.figures.chart import Chart
from riskstudy.report.figures.measures import measured
from riskstudy.report.figures.theme import FAINT, INK
from riskstudy.report.figures.view import NothingToDraw, View
from riskstudy.report.rows import NAN, best_of, distinct, grouped, key_of, ordered

_MOST_COMBINATIONS = 2000


def maximum_risk(view: View) -> Figure:
    """The greatest risk of each estimator over the parameter space. The least of these is the minimax choice."""
    rows, factors = view.rows("maximum_risk"), view.factors("maximum_risk")
    x = view.along(rows, factors)
    x = x if x and (x == view.options.x or len(distinct(rows, x)) > 4) else None
    reach = words.whole_space(view.results)
    title = f"Maximum risk over {reach}" if reach else "Maximum risk"
    chart = Chart(rows, factors, x, title, "Maximum risk", "maximum_risk", bands="simultaneous 95% bands")
    chart.notes = view.direction_note(rows)
    return curves.draw(view, chart)


def winner_map(view: View) -> Figure:
    """The estimator with the least risk at each pair of levels. A pale cell is one where another is tied with it."""
    layout, risks = view.layout, view.table("risk")
    factors = view.varying(risks, view.factors("risk"))
    factors.sort(key=lambda name: (name != view.options.x, name not in layout.space, -len(distinct(risks, name))))
    if len(factors) < 2:
        raise NothingToDraw("a map needs two factors with several levels each.")
    x, y, *others = factors
    rows = list(filter(view.admits, best_of(view.results, under_prior=False)))
    panels = view.cut(rows, others)
    across, up = ({level: place for place, level in enumerate(ordered(risks, name))} for name in (x, y))
    sheet = view.sheet(panels)
    winners, tied = set[str](), False
    for panel, (_, own) in zip(sheet.panels, panels.parts, strict=True):
        ax, colours, won = panel.ax, np.ones((len(up), len(across), 3)), defaultdict(list)
        for (column, line), here in grouped(own, [x, y]).items():
            label = min(here, key=lambda row: row["standing"] != "best")["estimator"]
            strength = 0.8 if len(here) == 1 else 0.25
            colours[up[line], across[column]] = 1 - strength * (1 - np.array(to_rgb(view.looks[label].colour)))
            won[label].append((across[column], up[line]))
            tied |= len(here) > 1
        edges = (np.arange(len(levels) + 1) - 0.5 for levels in (across, up))
        ax.pcolormesh(*edges, colours, edgecolors="face", linewidth=0.2)
        cell = 72 * min((4.9 if sheet.count == 1 else 2.15) / len(across), (3 if sheet.count == 1 else 1.6) / len(up))
        for label, cells in won.items():
            style: dict[str, Any] = {"marker": view.looks[label].marker, "markersize": min(5, 0.5 * cell), "mew": 0.4}
            ax.plot(*np.transpose(cells), linestyle="", color=INK, mfc="white", label=label, **style)
        ax.grid(False)
        winners |= won.keys()
        panel.x_names, panel.y_names = (list(words.level_names(levels).values()) for levels in (across, up))
        panel.x_label, panel.y_label = view.name(x), view.name(y)
    for label in filter(winners.__contains__, layout.estimators):
        mark = Line2D([], [], linestyle="", marker=view.looks[label].marker, color=INK, mfc="white", mew=0.4)
        sheet.legend[view.label(label)] = Patch(facecolor=view.looks[label].colour, alpha=0.8), mark
    sheet.notes += ["Pale: another estimator is tied with the best, by the paired test."] * tied
    sheet.notes += view.direction_note(risks)
    return sheet.finish(panels.heading("The estimator with the least risk"))


def nested_loop(view: View, measure: str = "risk") -> Figure:
    """Every combination of the factors in a row, with the levels of each shown below (Rücker and Schwarzer, 2014)."""
    rows = view.rows("risk") if measure == "risk" else measured(view, measure)
    factors = view.varying(rows, view.factors("risk"))
    if not factors:
        raise NothingToDraw("a nested-loop plot needs a factor with several levels.")
    notes: list[str] = []
    labels, name = view.present(rows, notes), words.measure_name(measure)
    levels = {factor: ordered(rows, factor) for factor in factors}
    factors.sort(key=lambda factor: len(levels[factor]))
    ranks = {factor: {level: place for place, level in enumerate(own)} for factor, own in levels.items()}
    steps = {key: [ranks[f][level] for f, level in zip(factors, key, strict=True)] for key in grouped(rows, factors)}
    keys = sorted(steps, key=steps.__getitem__)
    if len(keys) > _MOST_COMBINATIONS:
        notes.append(f"The first {_MOST_COMBINATIONS:,} of {len(keys):,} combinations are shown.")
        keys = keys[:_MOST_COMBINATIONS]
    size = lettering.points("xtick.labelsize")
    wide = 0.85 * size
    texts = [
        lettering.wrapped(words.span(view.layout, f, levels[f]).replace(f, view.name(f), 1), wide - 0.2, size)
        for f in factors
    ]
    lane = (max(map(lettering.lines, texts)) + 1.5) * size * lettering.LEADING
    high = 2.6 + lane * len(factors)
    panels = view.cut(rows, [])
    panels.columns = 1
    sheet = view.sheet(panels, (wide, high), rigid=True)
    edges, share = np.arange(len(keys) + 1) + 0.5, lane / high
    corners = np.repeat(edges, 2)[1:-1]
    for panel, (_, own) in zip(sheet.panels, panels.parts, strict=True):
        ax, cells = panel.ax, {key_of(row, [*factors, "estimator"]): row["estimate"] for row in own}
        shown = filter(distinct(own, "estimator").__contains__, labels)
        values = {label: np.array([cells.get((*key, label), NAN) for key in keys]) for label in shown}
        lines, asked = list(values.values()), view.options.y_scale
        notes += ["A gap is a cell that failed, was left out or is infinite."] * (not np.isfinite(lines).all())
        spread = np.abs(np.concatenate(lines))
        spread = spread[np.isfinite(spread)]
        dwarfed = measure == "risk" and spread.size and spread.max() > 30 * np.quantile(spread, 0.25)
        if asked == "log" or (asked == "auto" and dwarfed):
            scales.set_scale(ax, "y", lines)
            notes.append("The scale is logarithmic.")
        scales.set_limits(ax, "y", np.concatenate(lines), np.array([]), below=share * len(factors))
        for place, (label, line) in enumerate(values.items()):
            colour, marker, dashes = view.looks[label]
            line, every = np.where(np.isfinite(line), line, NAN), max(1, len(keys) // 12)
            ax.plot(corners, np.repeat(line, 2), color=colour, ls=dashes, lw=1.1, label=label)
            marked = slice(place * max(1, every // len(values)) % every, None, every)
            shift = (place + 0.5) / len(values) * 0.7 + 0.15
            ax.plot(edges[:-1][marked] + shift, line[marked], linestyle="", marker=marker, color=colour, markersize=3.5)
        for place, (factor, text) in enumerate(zip(factors, texts, strict=True)):
            base = share * (len(factors) - 1 - place) + 0.012
            rise = size * lettering.LEADING / high / (len(levels[factor]) - 1)
            heights = base + rise * np.repeat([steps[key][place] for key in keys], 2)
            ax.plot(corners, heights, color=FAINT, lw=0.8, transform=ax.get_xaxis_transform(), scaley=False)
            top = base + 1.15 * size * lettering.LEADING / high
            ax.text(0.008, top, text, size=size, color=FAINT, va="bottom", transform=ax.transAxes, parse_math=False)
        ax.set_xlim(edges[0], edges[-1])
        ax.grid(False)
        panel.x_label, panel.y_label, panel.x_levels = "Combination of the factors", name, range(1, len(keys) + 1)
        panel.y_blank = share * len(factors), 0
    sheet.legend = {view.label(label): view.key(label) for label in labels}
    sheet.notes += [*notes, *view.direction_note(rows)]
    return sheet.finish(panels.heading(f"{name} at every combination of the factors"))
