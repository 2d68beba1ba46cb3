"""Text that fits: measured, wrapped, and on ticks that never collide."""

import math
import re
import textwrap
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from riskstudy.report.words import printable

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
LEADING = 1.25 / 72
"""The height of a line in inches, for each point of the font's size."""


def points(setting: Any) -> float:
    """The font size that an rcParam such as "axes.titlesize" comes to."""
    return FontProperties(size=mpl.rcParams[setting]).get_size_in_points()


def width(text: str, size: float) -> float:
    """In inches."""
    families = tuple(mpl.rcParams["font.family"])
    return size * max(sum(_advance(letter, families) for letter in line) for line in text.split("\n"))


@lru_cache(maxsize=4096)
def _advance(letter: str, families: tuple[str, ...]) -> float:
    font = FontProperties(family=list(families), size=1)
    with_it, without = (text_to_path.get_text_width_height_descent(s, font, False)[0] for s in (f"|{letter}|", "||"))
    return float(with_it - without) / 72


def wrapped(text: str, inches: float, size: float, split_words: bool = True) -> str:
    text = " ".join(printable(text).split())
    # "p = 3" and "N(0, 1)" stay on one line.
    glued = re.sub(r" = |\([^()]{1,9}\)", lambda match: match[0].replace(" ", "\0"), text)
    fitted, letters = text, math.ceil(1.15 * len(text) * inches / max(width(text, size), 1e-9))
    while width(fitted, size) > inches and letters > 0:
        fitted = textwrap.fill(glued, letters, break_long_words=split_words).replace("\0", " ")
        letters -= 1 + letters // 40
    return fitted


def lines(text: str) -> int:
    return text.count("\n") + 1


def inches(ax: Axes) -> tuple[float, float]:
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


class _RoundTicks(ticker.MaxNLocator):
    """Without those beyond the axis, each of which would cost as much to make as one that shows."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        ticks = np.asarray(super().tick_values(vmin, vmax))
        return ticks[abs(ticks - (vmin + vmax) / 2) <= (0.5 + 1e-9) * abs(vmax - vmin)]


class Numbers(ticker.Formatter):
    """Tick labels in plain text, with no offset or multiplier to overlook."""

    def __init__(self, even: bool) -> None:
        self.even = even
        """Whether to give all the labels the same number of decimals."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        top = max(map(abs, values), default=0)
        values = [0.0 if self.even and abs(x) < 1e-12 * top else float(f"{x:.12g}") for x in values]
        if self.even and (1e-3 <= top < 1e5 or any(float(f"{x:.3e}") != x for x in values)):
            places = max(len(np.format_float_positional(x, trim="-").partition(".")[2]) for x in values)
            return [f"{x:.{places}f}".replace("-", "−") for x in values]
        powers = any(x and not 1e-4 <= abs(x) < 1e5 for x in values)
        return [_number(x, powers, self.even).replace("-", "−") for x in values]


def _number(x: float, as_power: bool, even: bool) -> str:
    if not as_power or x == 0 or 0.1 <= abs(x) <= 100:
        return np.format_float_positional(x, 4, fractional=False, trim="-")
    mantissa, _, power = np.format_float_scientific(x, 3, trim="-").partition("e")
    factor = mantissa[:-1] if mantissa in ("1", "-1") and not even else f"{mantissa}×"
    return f"{factor}10{str(int(power)).translate(_RAISED)}"


def number_ticks(axis: Axis, length: float, levels: Sequence[float] = (), blank: tuple[float, float] = (0, 0)) -> None:
    """As many ticks as fit in `length` inches, on the `levels` themselves if those are few and far enough apart.

    The shares `blank` of the axis, at its low and high ends, get none.
    """
    across, scale = axis.axis_name == "x", axis.get_scale()  # type: ignore[attr-defined]
    size = points("xtick.labelsize")
    low, high = sorted(axis.get_view_interval())
    axis.set_minor_locator(ticker.NullLocator())
    transform = axis.get_transform()
    extent = np.ptp(transform.transform(np.array([low, high])))

    if any(blank):
        ends = transform.transform(np.array([low, high])) + extent * np.array([blank[0], -blank[1]])
        low, high = transform.inverted().transform(ends)

    def fit(locator: ticker.Locator, even: bool, least: int) -> bool:
        axis.set_major_locator(locator)
        axis.set_major_formatter(formatter := Numbers(even))
        ticks = [float(x) for x in locator() if low <= x <= high]
        if any(blank):
            axis.set_major_locator(ticker.FixedLocator(ticks))
        room = [width(x, size) + size / 72 if across else 1.5 * size * LEADING for x in formatter.format_ticks(ticks)]
        gaps = np.diff(transform.transform(np.array(ticks))) * length / extent
        return len(ticks) >= least and bool((2 * gaps >= np.add(room[1:], room[:-1])).all())

    names = Numbers(even=False).format_ticks(list(levels[:8]))
    if 0 < len(levels) == len(set(names)) <= 7 and fit(ticker.FixedLocator(sorted(levels)), False, 1):
        return
    if scale == "linear" or (scale == "log" and high < 4 * low):
        whole = len(levels) > 0 and all(float(x).is_integer() for x in levels)
        for bins in range(8 if length > 2.5 else 6, 0, -1):
            if fit(_RoundTicks(bins, steps=[1, 2, 2.5, 5, 10], integer=whole), True, 1):
                break
        return
    least = low if scale == "log" else transform.linthresh  # type: ignore[attr-defined]
    first, last = math.floor(math.log10(least)), math.ceil(math.log10(max(high, -low)))
    within_decades = [(1, (1, 1.5, 2, 3, 5, 7)), (1, (1, 2, 5)), (1, (1, 3))]
    for stride, multiples in [*within_decades, *((k, (1,)) for k in range(1, last - first + 2))]:
        ticks = [m * 10.0**k for k in range(first, last + 1) if k % stride == 0 for m in multiples]
        ticks = sorted([0, *ticks, *(-x for x in ticks)]) if scale == "symlog" else ticks
        ticks = [x for x in ticks if low <= x <= high]
        if len(ticks) <= 8 and fit(ticker.FixedLocator(ticks), False, 0):
            break


def name_ticks(axis: Axis, length: float, names: Sequence[str]) -> None:
    """Names at 0, 1, 2…: wrapped if that will do, else upright, and thinned only if there is no room even so."""
    size = points("xtick.labelsize")
    room, line = length / len(names), size * LEADING
    across = axis.axis_name == "x"  # type: ignore[attr-defined]
    labels = [wrapped(name, room - line / 2, size, split_words=room > size / 8) for name in names] if across else []
    style: dict[str, Any] = {"rotation": 0}
    stride = 1
    if not across or any(width(label, size) > room - line / 2 or lines(label) > 3 for label in labels):
        labels = [side_label(name) for name in names]
        if max(map(lines, labels)) * line > room:
            labels = [wrapped(name, 4, size) for name in names]
        stride = math.ceil(max(map(lines, labels)) * line / room - 1e-6)
        style = {"rotation": 90 * across, "multialignment": "right"}
    axis.set_ticks(range(0, len(names), stride), labels[::stride], parse_math=False, **style)


def side_label(name: str) -> str:
    size = points("ytick.labelsize")
    return wrapped(name, size / 4.5, size)


def row_height(names: Sequence[str]) -> float:
    """The inches that each of these names needs beside an axis."""
    return (max(lines(side_label(name)) for name in names) + 0.75) * points("ytick.labelsize") * LEADING
