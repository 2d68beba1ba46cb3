"""A table of results: rows of plain values under typed columns, and its CSV form."""

import csv
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = ("=", "+", "-", "@", "\t", "\r", "'")
"""A spreadsheet would run text that starts with one of these, so such text is saved behind an apostrophe."""


@dataclass
class Table:
    types: dict[str, str]
    """Each column's type: text, number, count or flag."""
    rows: list[tuple[Any, ...]] = field(default_factory=list)
    """None is an empty cell."""

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        columns = list(zip(*self.rows, strict=True)) or [()] * len(self.types)
        pairs = zip(self.types.items(), columns, strict=True)
        return pd.DataFrame({name: _series(kind, values) for (name, kind), values in pairs}, copy=False)

    def write(self, path: Path) -> None:
        cells = [_CELLS[kind] for kind in self.types.values()]
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(self.types)
            writer.writerows(
                ["" if value is None else cell(value) for cell, value in zip(cells, row, strict=True)]
                for row in self.rows
            )

    @classmethod
    def read(cls, path: Path, types: Mapping[str, str]) -> "Table":
        with path.open(encoding="utf-8", newline="") as file:
            headings, *rows = csv.reader(file)
        if headings != list(types):
            raise ValueError("its columns are not those that were written")
        columns = zip(types.values(), zip(*rows, strict=True), strict=bool(rows))
        return cls(dict(types), list(zip(*(_values(kind, cells) for kind, cells in columns), strict=True)))


def _values(kind: str, cells: tuple[str, ...]) -> list[Any]:
    """Most columns repeat a few values, and each is converted once."""
    value = _VALUES[kind]
    return list(map({cell: value(cell) if cell else None for cell in set(cells)}.get, cells))


def _series(kind: str, values: tuple[Any, ...]) -> Any:
    import numpy as np
    import pandas as pd

    if kind == "text":
        return pd.array([None if value in (None, "") else str(value) for value in values], dtype=_text_dtype())
    if kind == "flag" or (kind == "count" and None in values):
        return pd.array(values, dtype="boolean" if kind == "flag" else "Int64")
    return np.array(values, dtype=np.int64 if kind == "count" else float)


@cache
def _text_dtype() -> Any:
    import pandas as pd

    return pd.Series([], dtype=str).dtype


def type_of(values: Iterable[Any]) -> str:
    """The type of a factor's column that holds these values."""
    kinds = set(map(type, values))
    if kinds <= {int}:
        return "count"
    return "number" if kinds <= {int, float, type(None)} else "flag" if kinds <= {bool, type(None)} else "text"


_CELLS: dict[str, Any] = {
    "text": lambda value: f"'{value}" if str(value).startswith(_FORMULA) else value,
    "number": lambda value: repr(float(value)) if value == value else "",
    "count": int,
    "flag": bool,
}
_VALUES: dict[str, Any] = {
    "text": lambda cell: cell.removeprefix("'"),
    "number": float,
    "count": int,
    "flag": lambda cell: cell == "True",
}
