"""A figure of panels, laid out in inches around the text that it holds."""

import io
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from riskstudy.core.errors import InputError
from riskstudy.report.figures import lettering, theme
from riskstudy.report.figures.lettering import LEADING, lines, points, wrapped
from riskstudy.study.report_options import ReportOptions

_EDGE, _GAP, _LEAST_PANEL = 0.08, 0.14, 0.9
"""In inches."""
_LEGEND: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 0), "frameon": False, "handlelength": 2.8}
_LEGEND |= {"handletextpad": 0.6, "columnspacing": 1.4, "borderpad": 0, "borderaxespad": 0}


@contextmanager
def themed(settings: dict[Any, Any], afresh: bool = True) -> Iterator[None]:
    """Draw under `settings`, on top of matplotlib's defaults or else the user's, and put the user's back after."""
    with mpl.rc_context():
        if afresh:
            mpl.rcdefaults()
        mpl.rcParams.update(settings)
        yield


class Drawing(Figure):
    """A figure that is saved under the settings it was drawn under, and shows itself in a notebook."""

    settings: dict[Any, Any]
    heading: str
    note: str

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with themed(self.settings):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(file := io.BytesIO(), format="png", dpi=110)
        return file.getvalue()


@dataclass
class Panel:
    ax: Axes
    title: str = ""
    x_label: str = ""
    y_label: str = ""
    x_levels: Sequence[float] = ()
    """The values that numbers on the horizontal axis take."""
    x_names: Sequence[str] = ()
    y_names: Sequence[str] = ()
    """Names that stand at 0, 1, 2… in place of numbers."""
    y_blank: tuple[float, float] = (0, 0)
    """The shares of the height, at the bottom and the top, that the vertical axis does not measure."""


@dataclass
class Sheet:
    """Make one, draw on its panels, and `finish` it."""

    options: ReportOptions
    settings: dict[Any, Any]
    given: Any
    """The user's axes, if any."""
    count: int
    columns: int | None = None
    panel: tuple[float, float] | None = None
    """The width and height of each panel, in inches."""
    rigid: bool = False
    """Whether the panels hold text that needs all of that room."""
    legend: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        usual = self.count if self.count < 4 else 2 if self.count == 4 else 3 if self.count in (5, 6, 9) else 4
        self._across = min(self.options.columns or self.columns or usual, self.count)
        self._down = math.ceil(self.count / self._across)
        if self.given is not None:
            axes = list(np.ravel(self.given))
            if not all(isinstance(ax, Axes) for ax in axes):
                raise InputError("ax should be matplotlib axes, or a list of them, as `plt.subplots` gives.")
            if len(axes) < self.count:
                raise InputError(
                    f"this figure has {self.count} panels. Give as many axes, or choose a panel with where={{…}}."
                )
        else:
            figure = Drawing(figsize=(1, 1), dpi=theme.DPI)
            FigureCanvasAgg(figure)
            axes = [figure.add_axes((0, 0, 1, 1)) for _ in range(self.count)]
        self.panels = [Panel(ax) for ax in axes[: self.count]]
        self.figure: Figure = axes[0].figure.figure

    def finish(self, heading: str) -> Figure:
        note = " ".join(dict.fromkeys(self.notes))
        if not isinstance(self.figure, Drawing) or self.given is not None:
            for panel in self.panels:
                self._letter(panel, True, True)
            if self.legend:
                self.panels[0].ax.legend(self.legend.values(), list(self.legend), fontsize="small", handlelength=2.8)
            return self.figure
        self.figure.settings, self.figure.heading, self.figure.note = self.settings, heading, note
        self._lay_out(*((heading, note) if self.options.titles else ("", "")))
        return self.figure

    def _letter(self, panel: Panel, label_x: bool, label_y: bool, names_y: bool = True) -> None:
        ax, (wide, high) = panel.ax, lettering.inches(panel.ax)
        ax.set_title(wrapped(panel.title, wide, points("axes.titlesize")))
        sides = (
            (ax.xaxis, wide, panel.x_names, panel.x_levels, panel.x_label * label_x),
            (ax.yaxis, high, panel.y_names, (), panel.y_label * label_y),
        )
        for axis, length, names, levels, label in sides if ax.axison else ():
            if names:
                lettering.name_ticks(axis, length, names)
            else:
                lettering.number_ticks(axis, length, levels, panel.y_blank if axis is ax.yaxis else (0, 0))
            axis.set_label_text(wrapped(label, length + 0.1, points("axes.labelsize")), parse_math=False)
            if not label and self.given is None:
                axis.set_label_coords(0.5, 0.5)  # An empty label is otherwise placed with care at every drawing.
        if not names_y:
            ax.tick_params(labelleft=False)

    def _overhangs(self, size: tuple[float, float]) -> Any:
        """Letter the panels at this size. For each, the inches that its text takes left, below, right and above."""
        self.figure.set_size_inches(*size)
        found = np.zeros((self._down * self._across, 4))
        for place, panel in enumerate(self.panels):
            left = self.panels[place - 1] if place % self._across else None
            below = self.panels[place + self._across] if place + self._across < self.count else None
            self._letter(
                panel,
                label_x=below is None or below.x_label != panel.x_label,
                label_y=left is None or left.y_label != panel.y_label,
                names_y=left is None or not panel.y_names or left.y_names != panel.y_names,
            )
            box = panel.ax.get_tightbbox(bbox_extra_artists=[]) or panel.ax.bbox
            found[place] = np.subtract(box.extents, panel.ax.bbox.extents) * [-1, -1, 1, 1] / self.figure.dpi
        return np.maximum(found, 0).reshape(self._down, self._across, 4)

    def _lay_out(self, heading: str, note: str) -> None:
        zoom = math.sqrt(points("font.size") / 9)
        many = (2.3, 2.0) if self.count < 7 else (2.15, 1.6)
        usual = (4.9, 3.0) if self.count == 1 else (2.9, 2.0) if self._across < 3 else many
        wide, high = least = self.panel or (zoom * usual[0], zoom * usual[1])
        least = least if self.rigid else (_LEAST_PANEL, _LEAST_PANEL)
        asked = self.options.size
        rounds = 3 if asked else 1
        for remaining in reversed(range(rounds)):
            over = self._overhangs((wide, high))
            left, right = over[:, :, 0].max(axis=0), over[:, :, 2].max(axis=0)
            below, above = over[:, :, 1].max(axis=1), over[:, :, 3].max(axis=1)
            margins = left.sum() + right.sum() + _GAP * (self._across - 1) + 2 * _EDGE
            if asked:
                wide = max((asked[0] - margins) / self._across, least[0])
            total = max(margins + wide * self._across, asked[0] if asked else 4.6 * zoom)
            top, bottom, extras = self._surround(heading, note, total - 2 * _EDGE)
            rest = top + bottom + below.sum() + above.sum() + _GAP * (self._down - 1) + 2 * _EDGE
            if asked:
                high = max((asked[1] - rest) / self._down, least[1])
            for extra in extras if remaining else ():
                extra.remove()
        tall = rest + high * self._down
        self.figure.set_size_inches(total, tall)
        xs = (total - margins - wide * self._across) / 2 + _EDGE + np.cumsum(left + wide + right + _GAP)
        ys = tall - _EDGE - top - np.cumsum(above + high + below + _GAP)
        for place, panel in enumerate(self.panels):
            row, column = divmod(place, self._across)
            x, y = xs[column] - _GAP - right[column] - wide, ys[row] + _GAP + below[row]
            panel.ax.set_position((x / total, y / tall, wide / total, high / tall))

    def _surround(self, heading: str, note: str, room: float) -> tuple[float, float, list[Artist]]:
        """Add the heading above, and the legend and note below. Gives the inches that they take, and the artists."""
        figure, size = self.figure, points("font.size")
        top, bottom, made = 0.0, 0.0, list[Artist]()

        def corner(x: float, y: float, up: float) -> Any:
            shift = mpl.transforms.ScaledTranslation(_EDGE * (x == 0), up, figure.dpi_scale_trans)
            return figure.transFigure + shift

        if heading:
            text = wrapped(heading, room / 1.16, 1.15 * size)
            made.append(figure.text(0, 1, text, size=1.15 * size, va="top", transform=corner(0, 1, -_EDGE)))
            top = 1.15 * size * LEADING * lines(text) + _GAP / 2
        if note:
            text, place = wrapped(note, room, 0.82 * size), corner(0, 0, _EDGE)
            made.append(figure.text(0, 0, text, size=0.82 * size, color=theme.FAINT, va="bottom", transform=place))
            bottom = 0.82 * size * LEADING * lines(text) + _GAP / 2
        if self.legend:
            size = points("legend.fontsize")
            key = (2.8 + 0.6 + 1.4) * size / 72
            labels = [wrapped(label, min(room - key, size / 2.8), size) for label in self.legend]
            widths = np.array([lettering.width(label, size) + key for label in labels])
            columns = next(
                count
                for rows in range(1, len(labels) + 1)
                if (count := math.ceil(len(labels) / rows)) == 1
                or sum(part.max() for part in np.array_split(widths, count)) <= room
            )
            place = corner(0.5, 0, _EDGE + bottom)
            legend = figure.legend(self.legend.values(), labels, bbox_transform=place, ncols=columns, **_LEGEND)
            made.append(legend)
            bottom += legend.get_window_extent().height / figure.dpi + _GAP / 1.5
        return top, bottom, made
