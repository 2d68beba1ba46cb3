"""The one reader of users' tables: delimited text, as people type it and spreadsheets save it."""

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from riskstudy.core.errors import InputError, located, unknown
from riskstudy.core.types import Array
from riskstudy.study.datafile.delimited import Columns, fold, split
from riskstudy.study.datafile.numerals import MISSING, OTHER_MARK, has_mark, is_number, marks_shown, number


class DataFile:
    """A user's table. A column with values but no heading is called "column 3", by its position."""

    def __init__(self, name: str, found: Columns, decimal: str | None) -> None:
        self.name, self.decimal = name, decimal
        self.columns, self.cells, self.row_numbers, self._delimiter = found

    def __len__(self) -> int:
        return len(self.row_numbers)

    def column(self, name: str) -> str:
        """The heading that `name` stands for: itself, or else the same but for case and spacing."""
        found = [heading for heading in self.columns if heading == name]
        found = found or [heading for heading in self.columns if fold(heading) == fold(name)]
        if not found:
            raise InputError(f"{self.name}: {unknown('column', name, self.columns)}")
        if len(found) > 1:
            raise InputError(f'{self.name}: {len(found)} columns are headed "{name}". Rename all but one.')
        return found[0]

    def where(self, row: int, name: str) -> str:
        """Names a cell in a message. `row` counts the data rows from 0."""
        return f'{self.name}, row {self.row_numbers[row]}, column "{self.column(name)}"'

    def _cells(self, name: str) -> Array:
        """The column as text; or as floats, if it was read as `numeric` and could be parsed so."""
        return self.cells[self.columns.index(self.column(name))]

    def text(self, name: str) -> list[str]:
        cells = self._cells(name)
        return list(cells.tolist()) if cells.dtype == object else written(cells)

    def numbers(self, name: str, *, missing: bool = False) -> Array:
        """A column of finite numbers. With `missing`, an empty cell or NA is NaN, and infinities pass."""
        cells = self._cells(name)
        decimal = self.decimal or (self._decimal_mark(name) if cells.dtype == object else ".")
        values = _plain_numbers(cells.tolist(), decimal) if cells.dtype == object else cells.copy()
        for row in np.flatnonzero(~np.isfinite(values)).tolist():
            value = number(cell := str(cells[row]), decimal)
            if value is not None and (missing or math.isfinite(value)):
                values[row] = value
            elif cell.casefold() not in MISSING:
                raise InputError(f"{self.where(row, name)}: {_not_a_number(cell, decimal)}")
            elif not missing:
                raise InputError(f"{self.where(row, name)}: the value is missing. Fill it in, or delete the row.")
        return values

    def is_numeric(self, name: str) -> bool:
        """Whether the column holds numbers and nothing else, but for missing cells."""
        if self._cells(name).dtype != object:
            return True
        cells = {cell for cell in set(self._cells(name)) if cell.casefold() not in MISSING}
        return bool(cells) and all(map(is_number, cells))

    def _decimal_mark(self, name: str) -> str:
        """The mark that the column's own cells show, or else the rest of the file. 1,234 shows neither."""
        cells = self.text(name)
        if self._delimiter == "," and "," not in "".join(cells):
            return "."
        if mark := next(marks_shown(cells), None):
            return mark
        doubtful = [cell for cell in dict.fromkeys(cells) if has_mark(cell) and number(cell, ".") != number(cell, ",")]
        if not doubtful or (self._delimiter != ";" and "," not in "".join(doubtful) and "," not in self._marks):
            return "."
        if len(self._marks) == 1:
            return min(self._marks)
        cell = doubtful[0]
        raise InputError(
            f'{self.where(cells.index(cell), name)}: "{cell}" may be {number(cell, "."):g} or {number(cell, ","):g}. '
            'Say which mark is the decimal one: --decimal "," or ".", or in a config decimal = "," or ".".'
        )

    @cached_property
    def _marks(self) -> set[str]:
        numeric = [name for name in self.columns if self.columns.count(name) == 1 and self.is_numeric(name)]
        return {mark for name in numeric for mark in islice(marks_shown(self.text(name)), 1)}


def written(numbers: Array) -> list[str]:
    """The shortest text that reads back as each number, and none for NaN."""
    return [repr(value).removesuffix(".0") if value == value else "" for value in numbers.tolist()]


def _plain_numbers(cells: list[str], decimal: str) -> Array:
    """The cells at NumPy's speed, if all are empty, NA or numbers as a program writes them. Else all are NaN."""
    text = "".join(cells)
    if OTHER_MARK[decimal] not in text and "_" not in text:
        with suppress(ValueError):
            return np.array(["nan" if cell in ("", "NA") else cell.replace(",", ".") for cell in cells], dtype=float)
    return np.full(len(cells), np.nan)


def _not_a_number(cell: str, decimal: str) -> str:
    if is_number(cell) and number(cell, decimal) is None:
        return f'"{cell}" does not fit the decimal mark "{decimal}" of the other numbers. Write them all one way.'
    return f'"{cell}" is not a finite number. Write digits alone, as in -1.5, or delete the row.'


def read_table(
    path: Path | str, columns: Sequence[str] = (), decimal: str | None = None, numeric: Collection[str] = ()
) -> DataFile:
    """Read a UTF-8 table separated by commas, semicolons, tabs or bars.

    The header is the first row that holds all of `columns`, or else the first that is about as full as the
    data. Titles above it, empty rows and columns, and notes set off below the table are passed over.
    Any columns named in `numeric` need not keep their spelling, which makes them quicker to read.
    """
    path = Path(path)
    if decimal not in (None, *OTHER_MARK):
        raise InputError(f'the decimal mark is "." or ",", not {decimal!r}.')
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = file.readlines()
        if "\0" in "".join(lines):
            raise UnicodeError
    except UnicodeError:
        raise InputError(f'{path.name}: this is not UTF-8 text. Save it from the spreadsheet as "CSV UTF-8".') from None
    except OSError as error:
        raise InputError(f'cannot read "{path}": {error.strerror}. Check the name and the folder.') from None
    with located(path.name):
        return DataFile(path.name, split(lines, columns, () if decimal == "," else numeric), decimal)


def names_column(value: object) -> bool:
    """Whether a config value is a table such as `{ file = "data.csv", column = "sd" }`."""
    return isinstance(value, Mapping) and "file" in value and "use" not in value


def column_value(spec: Mapping[str, Any], folder: Path) -> tuple[float, ...] | tuple[tuple[float, ...], ...]:
    """The numbers that a config takes from a file in `folder`: a `column`, or the rows of several `columns`."""
    keys = ("file", "column", "columns", "decimal")
    for key in spec:
        if key not in keys:
            raise unknown("key", key, keys)
    names = spec.get("columns", [spec.get("column")])
    texts = isinstance(names, list | tuple) and names and all(isinstance(name, str) for name in names)
    if ("column" in spec) == ("columns" in spec) or not texts or not isinstance(spec.get("file"), str | Path):
        raise InputError('write { file = "data.csv", column = "name" }, or columns = ["a", "b"] for a matrix.')
    table = read_table(folder / spec["file"], names, spec.get("decimal"), names)
    values = [table.numbers(name).tolist() for name in names]
    return tuple(values[0]) if "column" in spec else tuple(zip(*values, strict=True))
