"""Figures that show a whole study at a glance: the worst cases, and every combination in a row."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from riskstudy.report import words
from riskstudy.report.figures import curves, labels, scales, winners
from riskstudy.report.figures.curves import Chart
from riskstudy.report.figures.measures import measured
from riskstudy.report.figures.theme import FAINT
from riskstudy.report.figures.view import FigureView, NothingToDraw, levels
from riskstudy.report.frames import varying

_MOST_COMBINATIONS = 2000


def maximum_risk(view: FigureView) -> Figure:
    """The greatest risk of each estimator over the parameter space. The least of these is the minimax choice."""
    rows = view.rows("maximum_risk")
    x = view.along(rows)
    x = x if x and (x == view.options.x or rows[x].nunique() > 4) else None
    reach = view.whole_space()
    title = f"Maximum risk over {reach}" if reach else "Maximum risk"
    chart = Chart("maximum_risk", rows, x, title, "Maximum risk", bands="simultaneous 95% bands")
    if not x:
        winners.add_rings(view, chart)
    return curves.draw(view, chart)


def nested_loop(view: FigureView, measure: str = "risk") -> Figure:
    """Every combination of the factors in a row, with the levels of each shown below (Rücker and Schwarzer, 2014)."""
    rows = view.rows("risk") if measure == "risk" else measured(view, measure)
    factors = sorted(varying(rows, view.factors(rows)), key=lambda factor: rows[factor].nunique())
    if not factors:
        raise NothingToDraw("a nested-loop plot needs a factor with several levels.")
    notes, name = view.direction_note(rows), words.measure_name(measure)
    shown, ordered = view.present(rows, notes), {factor: levels(rows, factor, rising=True) for factor in factors}
    ranks = [pd.Index(own).get_indexer(pd.Index(rows[factor])) for factor, own in ordered.items()]
    steps, combination = np.unique(np.transpose(ranks), axis=0, return_inverse=True)
    if len(steps) > _MOST_COMBINATIONS:
        notes.append(f"The first {_MOST_COMBINATIONS:,} of {len(steps):,} combinations are shown.")
    steps, combinations = steps[:_MOST_COMBINATIONS], pd.Series(combination.ravel(), rows.index)
    size, edges = labels.font_size(), np.arange(len(steps) + 1) + 0.5
    wide, line = 0.85 * size, labels.height("", size)
    texts = [labels.wrapped(words.span(view.layout, *each), wide - 0.2, size) for each in ordered.items()]
    lane = max(labels.height(text, size) for text in texts) + 1.5 * line
    high = 2.6 + lane * len(factors)
    facets = view.facets(rows, [])
    facets.columns = 1
    grid = view.grid(facets, (wide, high), rigid=True)
    for ax, own in zip(grid.axes, facets.frames, strict=True):
        values = own.set_index([combinations[own.index], "estimator"])["estimate"].unstack()
        values = values.reindex(range(len(steps))).filter(shown).replace([np.inf, -np.inf], np.nan)
        notes += ["A gap is a cell that failed, was left out or is infinite."] * bool(values.isna().any(axis=None))
        sizes = pd.Series(values.abs().to_numpy().ravel())
        dwarfed = measure == "risk" and sizes.max() > scales.DWARFED * sizes.quantile(0.25)
        if view.options.y_scale == "log" or (view.options.y_scale == "auto" and dwarfed):
            notes.append(scales.set_log(ax, "y", values))
        scales.set_limits(ax, "y", values)
        scales.leave_room(ax, "y", below=lane / high * len(factors))
        every = max(1, len(steps) // 12)
        for place, label in enumerate(values.columns):
            colour, marker, dashes, _ = view.looks[label]
            ax.stairs(values[label], edges, baseline=None, color=colour, ls=(0, dashes), lw=1.1, label=label)
            marked = values[label].iloc[place * max(1, every // len(shown)) % every :: every]
            ax.plot(marked.index + 0.65 + 0.7 * (place + 0.5) / len(shown), marked, marker, color=colour, ms=3.5)
        for place, (step, text) in enumerate(zip(steps.T, texts, strict=True)):
            base = lane / high * (len(factors) - 1 - place) + 0.012
            heights = base + line / high * step / max(step.max(), 1)
            ax.stairs(heights, edges, baseline=None, color=FAINT, lw=0.8, transform=ax.get_xaxis_transform())
            ax.text(0.008, base + 1.15 * line / high, text, size=size, color=FAINT, va="bottom", transform=ax.transAxes)
        ax.set(xlim=edges[[0, -1]], xlabel="Combination of the factors", ylabel=name)
        ax.grid(False)
    grid.x_levels = range(1, len(steps) + 1)
    grid.legend = {view.label(label): view.looks[label].key() for label in shown}
    grid.notes += notes
    return grid.finish(facets.heading(f"{name} at every combination of the factors"))
