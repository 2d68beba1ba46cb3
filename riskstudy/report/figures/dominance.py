"""The verdicts: every pair in a matrix, and the order that they make as a diagram."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch, Patch
from matplotlib.path import Path

from riskstudy.report import scopes, words
from riskstudy.report.figures import labels
from riskstudy.report.figures.layers import Layers
from riskstudy.report.figures.theme import INK
from riskstudy.report.figures.view import MOST_PANELS, Facets, FigureView, NothingToDraw, levels
from riskstudy.report.frames import groups, rows_at

_EQUALS = Path([(-1, 0.4), (1, 0.4), (-1, -0.4), (1, -0.4)], [Path.MOVETO, Path.LINETO] * 2)
_CELLS: dict[str, tuple[str, str, Any, str]] = {
    "dominates": ("Dominates", "#0173b2", "o", "white"),
    "better": ("Lower risk", "#a6cde6", "o", INK),
    "dominated": ("Is dominated", "#eeaa66", "_", INK),
    "worse": ("Higher risk", "#f7dcc0", "_", INK),
    "cross": ("Curves cross", "#e4e4e4", "", INK),
    "equivalent": ("Tied", "#b5dfd0", _EQUALS, INK),
    "undecided": ("Undecided", "#faf5d8", ".", INK),
}
"""Each verdict's name, colour, mark and the mark's colour."""
BEATS = ("dominates", "better")
_ON_THE_GRID = {"dominates": "better", "dominated": "worse"}


def verdicts(view: FigureView, notes: list[str]) -> pd.DataFrame:
    """The verdicts between the estimators that a figure can show."""
    shown = view.present(rows := view.rows("dominance"), notes)
    if rows.empty or (rows := rows[rows["estimator"].isin(shown) & rows["rival"].isin(shown)]).empty:
        raise NothingToDraw("there are no verdicts. They need two estimators with risks and errors, and [truth].")
    # Only a win that is not known to be confined to the grid or its range is drawn as dominance.
    narrow = ~scopes.column_of(rows, "scope", view.layout.factors).isin(scopes.TEXTBOOK)
    return rows.assign(verdict=rows["verdict"].mask(narrow, rows["verdict"].replace(_ON_THE_GRID)))


def _pairs(rows: pd.DataFrame, kinds: Collection[str]) -> frozenset[tuple[str, str]]:
    triples = zip(*(rows[name].tolist() for name in ("estimator", "rival", "verdict")), strict=True)
    return frozenset((estimator, rival) for estimator, rival, verdict in triples if verdict in kinds)


def _facets(view: FigureView, kinds: Collection[str], notes: list[str]) -> Facets:
    """A panel for each set of settings that agree on which pairs have these `kinds` of verdict."""
    rows, alike = verdicts(view, notes), dict[Any, list[pd.DataFrame]]()
    factors, by_loss = view.factors(rows), view.facets(rows, [])
    for title, frame in zip(by_loss.titles, by_loss.frames, strict=True):
        for _, own in groups(frame, factors):
            shape = frozenset(levels(own, "estimator")), *(_pairs(own, [kind]) for kind in kinds)
            alike.setdefault((title, shape), []).append(own)
    facets = Facets([], [], by_loss.common, len(alike))
    for (title, _), same in list(alike.items())[:MOST_PANELS]:
        where = words.region(view.layout, pd.concat(same), factors)
        facets.titles.append(", ".join(filter(None, [title, where])))
        facets.frames.append(same[0])
    reach, tie = view.whole_space(), f"risks within {words.percent(view.layout.tolerance)} are tied"
    notes += [f"Over the grid of {reach}; {tie}." if reach else f"{tie.capitalize()}.", *view.direction_note(rows)]
    return facets


def _columns(facets: Facets, most: float) -> int:
    return min(max(1, int(most)), 3 if len(facets.frames) in (5, 6, 9) else 4)


def dominance_matrix(view: FigureView) -> Figure:
    """The verdict on each estimator, in its row, against each rival. Settings that agree share a panel."""
    facets = _facets(view, _CELLS, notes := list[str]())
    # Each loss has its own field of estimators.
    every = verdicts(view, [])
    fields = [pd.Index(view.present(rows_at(every, own, view.criteria), [])) for own in facets.frames]
    side = max(labels.row_height([view.label(label) for label in field]) * len(field) for field in fields)
    side = max(side, 2.4 if len(fields) == 1 else 1.5)
    facets.columns = _columns(facets, 7.5 / side)
    grid = view.grid(facets, (side, side), rigid=True)
    for ax, rows, field in zip(grid.axes, facets.frames, fields, strict=True):
        y, x = (field.get_indexer(pd.Index(rows[name])) for name in ("estimator", "rival"))
        codes = np.full((len(field), len(field)), np.nan)
        codes[y, x] = rows["verdict"].map(list(_CELLS).index)
        colours = [colour for _, colour, _, _ in _CELLS.values()]
        bare: dict[str, Any] = {"cbar": False, "xticklabels": False, "yticklabels": False}
        sns.heatmap(codes, cmap=colours, vmin=0, vmax=len(colours) - 1, linewidths=1.2, ax=ax, **bare)
        for verdict in levels(rows, "verdict"):
            (_, _, marker, ink), own = _CELLS[verdict], (rows["verdict"] == verdict).to_numpy()
            ax.plot(x[own] + 0.5, y[own] + 0.5, ls="", marker=marker, color=ink, ms=5.5, mew=1.1, label=verdict)
        for axis in (ax.xaxis, ax.yaxis):
            grid.name_ticks(axis, [view.label(label) for label in field])
        ax.set(xlabel="Rival", ylabel="Estimator")
        notes += ["A blank pair has no verdict."] * (len(rows) < len(field) * (len(field) - 1))
    shown = set(pd.concat(facets.frames)["verdict"])
    for name, colour, marker, ink in (cell for verdict, cell in _CELLS.items() if verdict in shown):
        grid.legend[name] = Patch(color=colour), Line2D([], [], linestyle="", marker=marker, color=ink, mew=1.1)
    grid.notes += notes
    return grid.finish(facets.heading("Each estimator against each rival"))


def dominance_order(view: FigureView) -> Figure:
    """Who dominates whom. An arrow points from the better estimator to the worse; tied ones share a box."""
    notes = ["Arrows point from lower risk to higher; those that a path implies are left out."]
    facets, size, diagrams = _facets(view, [*BEATS, "equivalent"], notes), labels.font_size(), []
    for rows in facets.frames:
        texts = {label: labels.wrapped(view.label(label), size / 5.5, size) for label in view.present(rows, [])}
        diagrams.append(Layers(texts, _pairs(rows, BEATS), _pairs(rows, ["equivalent"]), size))
    wide, high = np.max([(1.7, 0), *(diagram.size for diagram in diagrams)], axis=0)
    facets.columns = _columns(facets, 11 / wide)
    grid = view.grid(facets, (wide, high), rigid=True)
    for ax, diagram in zip(grid.axes, diagrams, strict=True):
        spare = (wide - diagram.size[0]) / 2
        ax.set(xlim=(-spare, wide - spare), ylim=(high, 0))
        ax.set_axis_off()
        for box in diagram.boxes:
            colour = to_rgb(view.looks[box.labels[0]].colour)
            corner, shape = (box.x - box.width / 2, box.y - box.height / 2), "round,pad=0,rounding_size=0.05"
            ax.add_patch(FancyBboxPatch(corner, box.width, box.height, shape, ec=colour, fc=(*colour, 0.12), lw=1.2))
            ax.text(box.x, box.y, box.text, ha="center", va="center", size=size)
        for route in diagram.routes:
            ax.add_patch(FancyArrowPatch(path=Path(route), arrowstyle="-|>", mutation_scale=9, color=INK, lw=0.8))
    grid.notes += notes
    return grid.finish(facets.heading("The order of dominance"))
