"""The verdicts: every pair in a matrix, and the order that they make as a diagram."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch, Patch
from matplotlib.path import Path

from riskstudy.report import words
from riskstudy.report.figures import lettering
from riskstudy.report.figures.layers import Layers
from riskstudy.report.figures.sheet import Panel
from riskstudy.report.figures.theme import INK
from riskstudy.report.figures.view import MOST_PANELS, NothingToDraw, Panels, View
from riskstudy.report.rows import Row, grouped

_EQUALS = Path([(-1, 0.4), (1, 0.4), (-1, -0.4), (1, -0.4)], [Path.MOVETO, Path.LINETO] * 2)
_CELLS: dict[str, tuple[str, str, Any, str]] = {
    "dominates": ("Dominates", "#0173b2", "o", "white"),
    "better": ("Lower risk", "#0173b2", "o", "white"),
    "dominated": ("Is dominated", "#eeaa66", "_", INK),
    "worse": ("Higher risk", "#eeaa66", "_", INK),
    "cross": ("Curves cross", "#e4e4e4", "x", INK),
    "equivalent": ("Tied", "#b5dfd0", _EQUALS, INK),
    "undecided": ("Undecided", "#faf5d8", ".", INK),
}
"""Each verdict's name, colour, mark and the mark's colour."""


def _verdicts(view: View, shape: Callable[[list[Row]], Hashable]) -> tuple[list[str], Panels]:
    """The estimators, and a panel for each set of settings whose verdicts have the same `shape`."""
    notes: list[str] = []
    labels = view.present(view.rows("dominance"), notes)
    rows = [row for row in view.rows("dominance") if row["estimator"] in labels and row["rival"] in labels]
    if not rows:
        raise NothingToDraw("there are no verdicts. They need two estimators with risks and errors, and [truth].")
    factors, alike = view.factors("dominance"), dict[Hashable, list[list[Row]]]()
    for own in grouped(rows, ["loss", *factors]).values():
        alike.setdefault((own[0]["loss"], shape(own)), []).append(own)
    several = len(grouped(rows, ["loss"])) > 1
    parts = []
    for same in sorted(alike.values(), key=lambda same: view.layout.losses.index(same[0][0]["loss"]))[:MOST_PANELS]:
        where = words.region(view.layout, [own[0] for own in same], factors)
        parts.append((", ".join(filter(None, [words.loss_name(same[0][0]["loss"]) * several, where])), same[0]))
    if len(alike) > MOST_PANELS:
        notes.append(f"The first {MOST_PANELS} of {len(alike):,} panels are shown.")
    reach = words.whole_space(view.results)
    tie = f"risks within {words.percent(view.layout.tolerance)} are tied"
    notes += [f"Over the grid of {reach}; {tie}." if reach else f"{tie.capitalize()}.", *view.direction_note(rows)]
    return labels, Panels(parts, None, "" if several else words.loss_name(rows[0]["loss"]), notes)


def _columns(panels: Panels) -> int:
    return 3 if len(panels.parts) in (5, 6, 9) else 4


def _pairs(rows: list[Row], *verdicts: str) -> frozenset[tuple[str, str, str]]:
    return frozenset((r["estimator"], r["rival"], r["verdict"]) for r in rows if r["verdict"] in verdicts)


def dominance_matrix(view: View) -> Figure:
    """The verdict on each estimator, in its row, against each rival. Settings that agree share a panel."""
    labels, panels = _verdicts(view, lambda rows: _pairs(rows, *_CELLS))
    # Each loss has its own field of estimators.
    fields = {key: view.present(own, []) for key, own in grouped(view.rows("dominance"), ["loss"]).items()}
    fields = {key: [label for label in labels if label in own] for key, own in fields.items()}
    side = lettering.row_height([view.label(label) for label in labels]) * max(map(len, fields.values()))
    side = max(side, 2.4 if len(panels.parts) == 1 else 1.5)
    panels.columns = min(max(1, int(7.5 // side)), _columns(panels))
    sheet = view.sheet(panels, (side, side), rigid=True)
    for panel, (_, rows) in zip(sheet.panels, panels.parts, strict=True):
        labels = fields[rows[0]["loss"],]
        place, edges = {label: number for number, label in enumerate(labels)}, np.arange(len(labels) + 1) - 0.5
        sheet.notes += ["A blank pair has no verdict."] * (len(rows) < len(labels) * (len(labels) - 1))
        ax, colours = panel.ax, np.ones((len(labels), len(labels), 3))
        for (verdict,), own in grouped(rows, ["verdict"]).items():
            _, colour, marker, ink = _CELLS[verdict]
            y, x = np.array([(place[row["estimator"]], place[row["rival"]]) for row in own]).T
            colours[y, x] = to_rgb(colour)
            ax.plot(x, y, linestyle="", marker=marker, color=ink, markersize=5.5, mew=1.1, label=verdict)
        ax.pcolormesh(edges, edges, colours, edgecolors="white", linewidth=1.2)
        ax.set(xlim=edges[[0, -1]], ylim=edges[[-1, 0]], frame_on=False)
        ax.grid(False)
        panel.x_names = panel.y_names = [view.label(label) for label in labels]
        panel.x_label, panel.y_label = "Rival", "Estimator"
    shown = {row["verdict"] for _, rows in panels.parts for row in rows}
    for name, colour, marker, ink in (cell for verdict, cell in _CELLS.items() if verdict in shown):
        sheet.legend[name] = Patch(color=colour), Line2D([], [], linestyle="", marker=marker, color=ink, mew=1.1)
    return sheet.finish(panels.heading("Each estimator against each rival"))


def dominance_order(view: View) -> Figure:
    """Who dominates whom. An arrow points from the better estimator to the worse; tied ones share a box."""

    def order(rows: list[Row]) -> Hashable:
        return _pairs(rows, "dominates", "better", "equivalent"), tuple(grouped(rows, ["estimator"]))

    _, panels = _verdicts(view, order)
    size = lettering.points("xtick.labelsize")
    diagrams = []
    for _, rows in panels.parts:
        beats, ties = (
            {pair[:2] for pair in _pairs(rows, *kind)} for kind in (("dominates", "better"), ("equivalent",))
        )
        labels = view.present(rows, [])
        texts = {label: lettering.wrapped(view.label(label), size / 5.5, size) for label in labels}
        diagrams.append(Layers(texts, beats, ties, size))
    wide, high = np.max([diagram.size for diagram in diagrams], axis=0)
    panels.columns = min(max(1, int(11 // max(wide, 1.7))), _columns(panels))
    sheet = view.sheet(panels, (max(wide, 1.7), high), rigid=True)
    for panel, diagram in zip(sheet.panels, diagrams, strict=True):
        _draw_order(view, panel, diagram, (max(wide, 1.7), high), size)
    sheet.notes.insert(0, "Arrows point from lower risk to higher; those that a path implies are left out.")
    return sheet.finish(panels.heading("The order of dominance"))


def _draw_order(view: View, panel: Panel, diagram: Layers, room: tuple[float, float], size: float) -> None:
    ax, spare = panel.ax, (room[0] - diagram.size[0]) / 2
    ax.set(xlim=(-spare, room[0] - spare), ylim=(room[1], 0))
    ax.set_axis_off()
    for box in diagram.boxes:
        colour = to_rgb(view.looks[box.labels[0]].colour)
        corner = box.x - box.width / 2, box.y - box.height / 2
        shape = "round,pad=0,rounding_size=0.05"
        ax.add_patch(FancyBboxPatch(corner, box.width, box.height, shape, ec=colour, fc=(*colour, 0.12), lw=1.2))
        ax.text(box.x, box.y, box.text, ha="center", va="center", size=size, parse_math=False)
    for route in diagram.routes:
        ax.add_patch(FancyArrowPatch(path=Path(route), arrowstyle="-|>", mutation_scale=9, color=INK, linewidth=0.8))
