"""Numbers as people type them, and as spreadsheets of any country save them."""

import re
from collections.abc import Iterable

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", ".", "-", "–", "—"})
OTHER_MARK = {".": ",", ",": "."}


def _pattern(point: str, group: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group}\s'’]\d{{3}})+"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][-+]?\d+)?")


_NUMBER = {point: _pattern(point, group) for point, group in OTHER_MARK.items()}


def number(cell: str, decimal: str) -> float | None:
    """The number in a cell, with `decimal` as its decimal mark. A percentage is a share of 1."""
    text = cell.replace("−", "-").replace("–", "-")
    if OTHER_MARK[decimal] not in text and "_" not in text:
        try:
            return float(text.replace(",", "."))
        except ValueError:
            pass
    text = text.removesuffix("%").strip()
    if not _NUMBER[decimal].fullmatch(text):
        return None
    value = float(re.sub(rf"[^-+\deE{decimal}]", "", text).replace(",", "."))
    return value / 100 if cell.endswith("%") else value


def is_number(cell: str) -> bool:
    """Whether the cell holds a number under either decimal mark."""
    return number(cell, ".") is not None or number(cell, ",") is not None


def mark_shown(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that is a number under one mark alone, as 1,5 is and 1,234 is not."""
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [mark for mark in OTHER_MARK if number(cell, mark) is not None]
            if len(marks) == 1:
                return marks[0]
    return None
