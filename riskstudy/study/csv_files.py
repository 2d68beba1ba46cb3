"""Tables as CSV files that pandas, R and spreadsheets all read rightly, and that come back exactly as they were."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from riskstudy.study.frames import typed, types_in

_FORMULA = ("=", "+", "-", "@", "\t", "\r", "'")
"""A spreadsheet would run text that starts with one of these, so such text is saved behind an apostrophe."""
_FLAGS = {True: "TRUE", False: "FALSE"}
"""The one spelling that R and pandas both take for a flag."""
_DTYPES: dict[str, Any] = {"text": object, "number": "float64", "count": "Int64", "flag": "boolean"}
ROUND_TRIP: dict[str, Any] = (
    {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}
)
"""From 3.1 pandas reads every float to the last digit, and warns against this option."""


def write_csv(table: pd.DataFrame, path: Path | io.StringIO) -> None:
    """Save a table in UTF-8, with numbers at full precision and an empty field for whatever is missing."""
    spelt, has_return = table.copy(deep=False), False
    for name, kind in types_in(table).items():
        if kind == "flag":
            spelt[name] = table[name].map(_FLAGS)
        elif kind == "text":
            labels = table[name].dropna().unique()
            spelt[name] = table[name].map({text: "'" * str(text).startswith(_FORMULA) + str(text) for text in labels})
            has_return |= any("\r" in str(text) for text in labels)
    # Before Python 3.13 a carriage return goes unquoted, and so would end its row.
    quoting: Any = csv.QUOTE_NONNUMERIC if has_return else csv.QUOTE_MINIMAL
    spelt.to_csv(path, index=False, encoding="utf-8", lineterminator="\n", quoting=quoting)


def csv_text(table: pd.DataFrame) -> str:
    """What `write_csv` would save."""
    write_csv(table, text := io.StringIO())
    return text.getvalue()


def read_csv(path: Path, types: Mapping[str, str]) -> pd.DataFrame:
    """The table that `write_csv` saved, given each column's type. Labels such as "NA" and "007" stay text."""
    with path.open("rb") as file:
        table = pd.read_csv(
            file,
            dtype={name: _DTYPES[kind] for name, kind in types.items()},
            keep_default_na=False,
            na_values=[""],
            **ROUND_TRIP,
        )
        file.seek(-1, io.SEEK_END)
        if file.read() != b"\n":  # pandas would leave the rest of the row empty.
            raise ValueError("its last row is cut short")
    if list(table.columns) != list(types) or not isinstance(table.index, pd.RangeIndex):
        raise ValueError("its columns are not those that were written")
    for name in (name for name, kind in types.items() if kind == "text"):
        labels = table[name].dropna().unique()
        table[name] = table[name].map({text: text.removeprefix("'") for text in labels})
    return typed(table, types)
