"""Numbers as people type them, and as spreadsheets of any country save them."""

import math
import re
from collections.abc import Iterable, Iterator

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", ".", "-", "–", "—"})
OTHER_MARK = {".": ",", ",": "."}


def _pattern(point: str, group: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group}\s'’]\d{{3}})+"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][-+]?\d+)?")


_NUMBER = {point: _pattern(point, group) for point, group in OTHER_MARK.items()}


def number(cell: str, decimal: str) -> float | None:
    """The number in a cell, with `decimal` as its decimal mark. A percentage is a share of 1."""
    text = cell.replace("−", "-").replace("–", "-").removesuffix("%").strip()
    if text.lstrip("+-").casefold() in ("inf", "infinity"):
        return -math.inf if text.startswith("-") else math.inf
    if not _NUMBER[decimal].fullmatch(text):
        return None
    value = float(re.sub(rf"[^-+\deE{decimal}]", "", text).replace(",", "."))
    return value / 100 if cell.endswith("%") else value


def is_number(cell: str) -> bool:
    return number(cell, ".") is not None or number(cell, ",") is not None


def has_mark(cell: str) -> bool:
    return "." in cell or "," in cell


def marks_shown(cells: Iterable[str]) -> Iterator[str]:
    """The decimal mark of each cell that is a number with that mark alone."""
    for cell in filter(has_mark, cells):
        marks = [mark for mark in OTHER_MARK if number(cell, mark) is not None]
        if len(marks) == 1:
            yield marks[0]
