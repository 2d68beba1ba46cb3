"""Text that fits. Matplotlib makes room for text, but does not wrap it to a panel or keep tick labels apart."""

import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axis import Axis, XAxis
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator, NullLocator

from riskstudy.report import words


def font_size(setting: Any = "xtick.labelsize") -> float:
    """The points that an rcParam comes to."""
    return FontProperties(size=mpl.rcParams[setting]).get_size_in_points()


def width(text: str, size: float) -> float:
    """The inches across `text` in a font of `size` points."""
    return size * max(_width(line, tuple(mpl.rcParams["font.family"])) for line in text.split("\n"))


@lru_cache(maxsize=4096)
def _width(line: str, families: tuple[str, ...]) -> float:
    font = FontProperties(family=list(families), size=1)
    return float(text_to_path.get_text_width_height_descent(line, font, False)[0]) / 72


def height(text: str, size: float) -> float:
    """The inches from the top of `text` to its bottom."""
    return (text.count("\n") + 1) * size * 1.25 / 72


def wrapped(text: str, inches: float, size: float, split_words: bool = True) -> str:
    """`text` in lines of at most `inches`. "p = 3" and "N(0, 1)" stay on one line."""
    text = " ".join(words.one_line(text).split())
    glued = re.sub(r" = |\([^()]{1,9}\)", lambda match: match[0].replace(" ", "\0"), text)
    letters = math.ceil(1.05 * len(text) * inches / max(width(text, size), 1e-9))
    while width(text, size) > inches and letters > 0:
        text = textwrap.fill(glued, letters, break_long_words=split_words).replace("\0", " ")
        letters -= 1 + letters // 20
    return text


def row_height(names: Sequence[str]) -> float:
    """The inches that each of these names needs beside an axis."""
    size = font_size()
    return max(height(wrapped(name, size / 4.5, size), size) for name in names) + 0.75 * height("", size)


def name_ticks(axis: Axis, length: float, names: Sequence[str]) -> None:
    """Names at ½, 1½…, as in a heatmap: wrapped if that will do, else upright, and thinned as a last resort."""
    size, room, across = font_size(), length / len(names), isinstance(axis, XAxis)
    line = height("", size)
    texts = [wrapped(name, room - line / 2, size, split_words=room > size / 8) for name in names if across]
    level = across and all(width(text, size) <= room - line / 2 and text.count("\n") < 3 for text in texts)
    stride = 1
    for inches in () if level else (size / 4.5, 4):
        texts = [wrapped(name, inches, size) for name in names]
        if (stride := math.ceil(max(height(text, size) for text in texts) / room - 1e-6)) == 1:
            break
    style: dict[str, Any] = {"rotation": 0} if level else {"rotation": 90 * across, "multialignment": "right"}
    axis.set_ticks(np.arange(0, len(names), stride) + 0.5, texts[::stride], parse_math=False, **style)


def number_ticks(axis: Axis, length: float, span: Sequence[float], levels: Sequence[float] = ()) -> None:
    """As many ticks within `span` as fit on an axis of `length` inches; at the `levels`, if those are few."""
    size, scale = font_size(), axis.get_transform().transform
    inches = length / np.ptp(scale(np.array(axis.get_view_interval())))
    low, high = sorted(span)
    for candidates, even in _candidates(axis, low, high, levels, most=8 if length > 2.5 else 6):
        ticks = [x for x in candidates if low <= x <= high]
        texts = _numbers(ticks, even)
        room = np.array([width(x, size) + size / 72 if isinstance(axis, XAxis) else size / 38 for x in texts])
        if len(set(texts)) == len(texts) <= 9 and all(2 * inches * np.diff(scale(ticks)) >= room[1:] + room[:-1]):
            break
    axis.set_ticks(ticks, texts)
    axis.set_minor_locator(NullLocator())


def _candidates(axis: Axis, low: float, high: float, levels: Sequence[float], most: int) -> Iterator[tuple[Any, bool]]:
    """Sets of round ticks, ever sparser, and whether each is evenly spaced."""
    if 0 < len(levels) <= 7:
        yield sorted(levels), False
    if axis.get_scale() == "linear" or 0 < high < 4 * low:
        whole = len(levels) > 0 and all(float(x).is_integer() for x in levels)
        for bins in range(most, 0, -1):
            yield MaxNLocator(bins, steps=[1, 2, 2.5, 5, 10], integer=whole).tick_values(low, high), True
        return
    least = getattr(axis.get_transform(), "linthresh", low)
    powers = range(math.floor(math.log10(least)), math.ceil(math.log10(max(high, -low, least))) + 1)
    within_decades = [(1, (1, 1.5, 2, 3, 5, 7)), (1, (1, 2, 5)), (1, (1, 3))]
    for stride, multiples in [*within_decades, *((k + 1, (1,)) for k in range(len(powers)))]:
        ticks = [m * 10.0**k for k in powers if k % stride == 0 for m in multiples]
        yield sorted([0, *ticks, *(-x for x in ticks)]), False


def _numbers(ticks: list[float], even: bool) -> list[str]:
    """Tick labels in plain text, with no offset or multiplier to overlook. `even` ones get equally many decimals."""
    top = max(map(abs, ticks), default=0)
    ticks = [0.0 if even and abs(x) < 1e-12 * top else float(f"{x:.12g}") for x in ticks]
    if even and (1e-3 <= top < 1e5 or any(float(f"{x:.3e}") != x for x in ticks)):
        places = max(len(np.format_float_positional(x, trim="-").partition(".")[2]) for x in ticks)
        return [f"{x:.{places}f}".replace("-", "−") for x in ticks]
    powers = any(x and not 1e-4 <= abs(x) < 1e5 for x in ticks)
    texts = (words.scientific(x, 4) if powers and x and not 0.1 <= abs(x) <= 100 else words.level(x) for x in ticks)
    return [text.replace("-", "−") for text in texts]
