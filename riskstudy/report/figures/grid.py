"""A grid of panels with a heading, a legend and notes, placed by matplotlib's constrained layout.

It stands in for seaborn's `FacetGrid`, which cannot draw on a user's axes, and which opens its figure in pyplot and so
chooses the caller's back end.
"""

import io
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend

from riskstudy.core.errors import InputError
from riskstudy.report.figures import labels, theme
from riskstudy.study.report_options import ReportOptions

_PAD, _LEAST_PANEL = 0.07, 0.9
"""In inches."""


class ThemedFigure(Figure):
    """A figure that is saved under the rcParams that it was drawn under, and shows itself in a notebook."""

    settings: dict[Any, Any]
    heading: str
    note: str

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.style.context(self.settings, after_reset=True):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(file := io.BytesIO(), format="png", dpi=110)
        return file.getvalue()


class PanelGrid:
    """Make one, draw on its `axes`, add to its `legend` and `notes`, and `finish` it.

    It has a panel for each of `titles`, on the user's axes `ax` if there are any. `size` is the width and height of a
    panel in inches, and `rigid` says that it holds text which needs all of that room.
    """

    def __init__(
        self,
        options: ReportOptions,
        settings: dict[Any, Any],
        ax: Any,
        titles: Sequence[str],
        columns: int | None = None,
        size: tuple[float, float] | None = None,
        rigid: bool = False,
    ) -> None:
        count = len(titles)
        usual = count if count < 4 else 2 if count == 4 else 3 if count in (5, 6, 9) else 4
        across = min(options.columns or columns or usual, count)
        self._options, self._shape = options, np.array([across, math.ceil(count / across)])
        self._zoom = math.sqrt(labels.font_size("font.size") / 9)
        many = (2.3, 2.0) if count < 7 else (2.15, 1.6)
        panel = size or self._zoom * np.array((4.9, 3.0) if count == 1 else (2.9, 2.0) if across < 3 else many)
        self._least = np.array(panel if rigid else (_LEAST_PANEL, _LEAST_PANEL))
        self._names: dict[Axis, Sequence[str]] = {}
        self._figure = None
        if ax is None:
            # Until the layout is known, the panels fill the figure, at about the size that they will have.
            if options.size:
                panel = np.maximum(self._least, (np.array(options.size) - (0.2, 1)) / self._shape - 0.55)
            self._figure = ThemedFigure(figsize=tuple(self._shape * panel), dpi=theme.DPI)
            self._figure.settings = settings
            cells = self._figure.add_gridspec(*self._shape[::-1], left=0, right=1, bottom=0, top=1, wspace=0, hspace=0)
            ax = [self._figure.add_subplot(cells[place]) for place in range(count)]
        self.axes: list[Axes] = list(np.ravel(ax))[:count]
        if not all(isinstance(each, Axes) for each in self.axes):
            raise InputError("ax should be matplotlib axes, or a list of them, as `plt.subplots` gives.")
        if len(self.axes) < count:
            raise InputError(f"this figure has {count} panels. Give as many axes, or choose a panel with where={{…}}.")
        for each, title in zip(self.axes, titles, strict=True):
            each.set_title(title)
        self.legend: dict[str, Any] = {}
        """The artist for each label. A space ends the labels that are ours, so that none is taken for a user's."""
        self.notes: list[str] = []
        self.x_levels: Sequence[float] = ()
        """The values that numbers on the horizontal axes take."""

    def name_ticks(self, axis: Axis, names: Sequence[str]) -> None:
        """Put these names along an axis, each in the middle of a unit of it."""
        labels.name_ticks(axis, _length(axis), names)
        axis.grid(False)
        self._names[axis] = names

    def finish(self, heading: str) -> Figure:
        """Fit the text to the panels, and the figure to both. A user's figure gets no heading or notes."""
        for ax in self.axes:
            self._fit_text(ax)
        if (figure := self._figure) is None:
            if self.legend:
                self.axes[0].legend(self.legend.values(), list(self.legend), fontsize="small", handlelength=2.8)
            return self.axes[0].figure.figure
        figure.heading, figure.note = heading, " ".join(dict.fromkeys(filter(None, self.notes)))
        FigureCanvasAgg(figure)
        self._drop_repeated_labels()
        self._lay_out(figure, *((heading, figure.note) if self._options.titles else ("", "")))
        return figure

    def _fit_text(self, ax: Axes) -> None:
        for text, axis in ((ax.title, ax.xaxis), (ax.xaxis.label, ax.xaxis), (ax.yaxis.label, ax.yaxis)):
            fitted = labels.wrapped(text.get_text(), _length(axis) + 0.1, float(text.get_fontsize()))
            text.set(text=fitted, parse_math=False)
        self._fit_numbers(ax)

    def _fit_numbers(self, ax: Axes) -> None:
        if ax.axison and ax.xaxis not in self._names:
            labels.number_ticks(ax.xaxis, _length(ax.xaxis), ax.get_xlim(), self.x_levels)
        if ax.axison and ax.yaxis not in self._names:
            # The spine stops short of strips and flags, which no number measures.
            labels.number_ticks(ax.yaxis, _length(ax.yaxis), ax.spines["left"].get_bounds() or ax.get_ylim())

    def _drop_repeated_labels(self) -> None:
        """Leave out a label that the panel below or to the left has too, and likewise the names of rows."""
        across = self._shape[0]
        for ax, below in zip(self.axes, self.axes[across:], strict=False):
            if ax.get_xlabel() == below.get_xlabel():
                _hide_label(ax.xaxis)
        for place, (left, ax) in enumerate(pairwise(self.axes), 1):
            if place % across:
                if ax.get_ylabel() == left.get_ylabel():
                    _hide_label(ax.yaxis)
                if ax.yaxis in self._names and self._names[ax.yaxis] == self._names.get(left.yaxis):
                    ax.tick_params(labelleft=False)

    def _lay_out(self, figure: Figure, heading: str, note: str) -> None:
        """Grow the figure by what its text takes, or to the size that was asked for, and place everything."""
        boxes = [((ax.get_tightbbox(bbox_extra_artists=[]) or ax.bbox).extents, ax.bbox.extents) for ax in self.axes]
        overhangs = np.zeros((self._shape.prod(), 4))
        overhangs[: len(boxes)] = [abs(np.subtract(outer, inner)) / figure.dpi for outer, inner in boxes]
        by_cell = overhangs.reshape(*self._shape[::-1], 4) + _PAD
        margins = np.array([by_cell[..., ::2].max(axis=0).sum(), by_cell[..., 1::2].max(axis=1).sum()])
        asked = self._options.size
        body = margins + (self._shape * self._least if asked else figure.get_size_inches())
        wide, size = max(body[0], asked[0] if asked else 4.6 * self._zoom), labels.font_size("font.size")
        heading = labels.wrapped(heading, wide - 2 * _PAD, 1.15 * size)
        note = labels.wrapped(note, wide - 2 * _PAD, 0.82 * size)
        top = labels.height(heading, 1.15 * size) + _PAD if heading else 0
        bottom = foot = labels.height(note, 0.82 * size) + _PAD if note else 0
        if legend := self._add_legend(figure, wide - 2 * _PAD):
            bottom += legend.get_window_extent().height / figure.dpi + _PAD
        tall = max(body[1] + top + bottom, asked[1] if asked else 0)
        figure.set_size_inches(wide, tall)
        figure.text(_PAD / wide, 1 - _PAD / tall, heading, size=1.15 * size, va="top")
        figure.text(_PAD / wide, _PAD / tall, note, size=0.82 * size, color=theme.FAINT, va="bottom")
        if legend:
            legend.set_bbox_to_anchor((0.5, (foot + _PAD) / tall))
        share = 1 if asked else body[0] / wide
        rect = ((1 - share) / 2, bottom / tall, share, 1 - (top + bottom) / tall)
        # Run here and not kept: a figure with an engine would be laid out again for each of its files.
        engine = ConstrainedLayoutEngine(h_pad=_PAD, w_pad=_PAD, hspace=0, wspace=0, rect=rect)
        engine.execute(figure)
        if asked:  # The panels have what room the text has left them, which was not known until now.
            for ax in self.axes:
                self._fit_numbers(ax)
            engine.execute(figure)

    def _add_legend(self, figure: Figure, room: float) -> Legend | None:
        """A legend in as few rows as fit in `room` inches."""
        if not self.legend:
            return None
        size = labels.font_size("legend.fontsize")
        style: dict[str, Any] = {"handlelength": 2.8, "handletextpad": 0.6, "columnspacing": 1.4}
        key = sum(style.values()) * size / 72
        texts = [labels.wrapped(label, min(room - key, size / 2.8), size) for label in self.legend]
        widths = np.array([labels.width(text, size) + key for text in texts])
        counts = (math.ceil(len(texts) / rows) for rows in range(1, len(texts) + 1))
        columns = next((n for n in counts if sum(map(max, np.array_split(widths, n))) <= room), 1)
        style |= {"loc": "lower center", "frameon": False, "borderpad": 0, "borderaxespad": 0}
        return figure.legend(self.legend.values(), texts, ncols=columns, **style)


def _hide_label(axis: Axis) -> None:
    axis.label.set_visible(False)
    axis.set_label_coords(0.5, 0.5)  # Or it would still be placed, by measuring every tick, at each drawing.


def _length(axis: Axis) -> float:
    """In inches."""
    return float(axis.axes.bbox.size[0 if isinstance(axis, XAxis) else 1] / axis.axes.figure.dpi)
