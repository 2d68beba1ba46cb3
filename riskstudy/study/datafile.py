"""The one reader of users' tables: delimited text, as people type it and spreadsheets save it."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from riskstudy.core.errors import InputError, located, unknown
from riskstudy.core.types import Array

Record: TypeAlias = tuple[str, ...]
"""One row's cells. The garbage collector passes over tuples of text, which matters in a long file."""

_DELIMITERS = "\t;|,"
_LEADING_ROWS, _LEADING_CHARACTERS = 200, 2**22
"""How far down the header is looked for."""
_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", ".", "-", "–", "—"})
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_SAVE_AS = 'Save it from the spreadsheet as "CSV UTF-8".'


def _number_pattern(point: str, group: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group}\s'’]\d{{3}})+"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][-+]?\d+)?")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def _number(cell: str, decimal: str) -> float | None:
    """The number in a cell, with `decimal` as its decimal mark. A percentage is a share of 1."""
    text = cell.replace("−", "-").replace("–", "-").removesuffix("%").strip()
    if text.lstrip("+-").casefold() in ("inf", "infinity"):
        return -math.inf if text.startswith("-") else math.inf
    if not _NUMBER[decimal].fullmatch(text):
        return None
    value = float(re.sub(rf"[^-+\deE{decimal}]", "", text).replace(",", "."))
    return value / 100 if cell.endswith("%") else value


def _fold(name: str) -> str:
    return " ".join(name.split()).casefold()


@dataclass(frozen=True)
class Table:
    """A table's cells as text, without the spaces around them."""

    name: str
    """The file's name, for messages."""
    columns: tuple[str, ...]
    """The header. A column with values but no heading is called "column 3", by its position."""
    rows: Sequence[Sequence[str]]
    row_numbers: Sequence[int]
    """Each row's number as a spreadsheet shows it."""
    delimiter: str = ","
    decimal: str | None = None

    def column(self, name: str) -> str:
        """The heading that `name` stands for: itself, or else the same but for case and spacing."""
        found = [heading for heading in self.columns if heading == name]
        found = found or [heading for heading in self.columns if _fold(heading) == _fold(name)]
        if not found:
            raise InputError(f"{self.name}: {unknown('column', name, self.columns)}")
        if len(found) > 1:
            raise InputError(f'{self.name}: {len(found)} columns are headed "{name}". Rename all but one.')
        return found[0]

    def where(self, row: int, name: str) -> str:
        """Names a cell in a message. `row` counts the data rows from 0."""
        return f'{self.name}, row {self.row_numbers[row]}, column "{self.column(name)}"'

    def text(self, name: str) -> list[str]:
        position = self.columns.index(self.column(name))
        return [row[position] for row in self.rows]

    def numbers(self, name: str, *, missing: bool = False) -> Array:
        """A column of finite numbers. With `missing`, an empty cell or NA is NaN, and infinities pass."""
        cells = self.text(name)
        if self.delimiter == "," and self.decimal != "," and (plain := _plain_numbers(cells)) is not None:
            return plain
        decimal = self.decimal or self._decimal_mark(name, cells)
        values = np.full(len(cells), np.nan)
        for row, cell in enumerate(cells):
            value = _number(cell, decimal)
            if value is not None and (missing or math.isfinite(value)):
                values[row] = value
            elif cell.casefold() not in _MISSING:
                raise InputError(f"{self.where(row, name)}: {_not_a_number(cell, decimal)}")
            elif not missing:
                raise InputError(f"{self.where(row, name)}: the value is missing. Fill it in, or delete the row.")
        return values

    def is_numeric(self, name: str) -> bool:
        """Whether the column holds numbers and nothing else, but for missing cells."""
        cells = {cell for cell in self.text(name) if cell.casefold() not in _MISSING}
        return bool(cells) and all(any(_number(cell, mark) is not None for mark in _NUMBER) for cell in cells)

    def _decimal_mark(self, name: str, cells: Sequence[str]) -> str:
        """The mark that the column's own cells show, or else the rest of the file. 1,234 shows neither."""
        if mark := next(_marks_shown(cells), None):
            return mark
        doubtful = [row for row, cell in enumerate(cells) if _number(cell, ".") != _number(cell, ",")]
        if self.delimiter in ",\t|" and not any("," in cells[row] for row in doubtful) and "," not in self._marks:
            return "."
        if not doubtful or len(self._marks) == 1:
            return min(self._marks, default=".")
        cell = cells[doubtful[0]]
        raise InputError(
            f'{self.where(doubtful[0], name)}: "{cell}" may be {_number(cell, "."):g} or {_number(cell, ","):g}. '
            'Say which mark is the decimal one: --decimal "," or ".", or in a config decimal = "," or ".".'
        )

    @cached_property
    def _marks(self) -> set[str]:
        numeric = [name for name in self.columns if self.columns.count(name) == 1 and self.is_numeric(name)]
        return {mark for name in numeric for mark in islice(_marks_shown(self.text(name)), 1)}


def _plain_numbers(cells: Sequence[str]) -> Array | None:
    """The cells at NumPy's speed, if all are finite numbers as a program writes them."""
    try:
        values = np.array(cells, dtype=float)
    except ValueError:
        return None
    return values if np.isfinite(values).all() and "_" not in "".join(cells) else None


def _marks_shown(cells: Iterable[str]) -> Iterator[str]:
    """The decimal mark of each cell that is a number with that mark alone."""
    for cell in cells:
        marks = [mark for mark in _NUMBER if _number(cell, mark) is not None]
        if len(marks) == 1:
            yield marks[0]


def _not_a_number(cell: str, decimal: str) -> str:
    if _number(cell, "," if decimal == "." else ".") is not None and _number(cell, decimal) is None:
        return f'"{cell}" does not fit the decimal mark "{decimal}" of the other numbers. Write them all one way.'
    return f'"{cell}" is not a finite number. Write digits alone, as in -1.5, or delete the row.'


def read_table(path: Path | str, columns: Sequence[str] = (), decimal: str | None = None) -> Table:
    """Read a UTF-8 table separated by commas, semicolons, tabs or bars.

    The header is the first row that holds all of `columns`, or else the first that is about as full as the
    data. Titles above it, empty rows and columns, and notes set off below the table are passed over.
    """
    path = Path(path)
    if decimal not in (None, *_NUMBER):
        raise InputError(f'the decimal mark is "." or ",", not {decimal!r}.')
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path.name}: this is not UTF-8 text. {_SAVE_AS}") from None
    except OSError as error:
        raise InputError(f'cannot read "{path}": {error.strerror}. Check the name and the folder.') from None
    if "\0" in text:
        raise InputError(f"{path.name}: this is not UTF-8 text. {_SAVE_AS}")
    with located(path.name):
        delimiter, start = _layout(text[:_LEADING_CHARACTERS], columns)
        # A quote that is never closed swallows all that follows it, this last line too.
        *records, last = _records(f"{text}\nend", delimiter, strict=True)
        if last != ("end",):
            raise InputError(f"row {len(records) + 1} has a quote that is never closed. Close it, or remove it.")
        header, rows, numbers = _body(records, start, delimiter)
    return Table(path.name, header, rows, numbers, delimiter, decimal)


def _records(text: str, delimiter: str, strict: bool = False) -> Iterator[Record]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for record in reader:
            yield tuple(map(str.strip, record))
    except csv.Error as error:
        if strict:
            raise InputError(f"line {reader.line_num}: {error}. Check for a quote that is never closed.") from None


def _filled(record: Sequence[str]) -> int:
    return len(record) - record.count("")


def _is_comment(record: Sequence[str]) -> bool:
    return bool(record) and record[0].startswith("# ")


def _layout(text: str, columns: Sequence[str]) -> tuple[str, int]:
    """The delimiter, and the header's position among the records."""
    wanted, candidates = set(map(_fold, columns)), []
    for delimiter in _DELIMITERS:
        leading = enumerate(islice(_records(text, delimiter), _LEADING_ROWS))
        records = {at: record for at, record in leading if _filled(record) and not _is_comment(record)}
        if not records:
            continue
        usual = sorted(map(_filled, records.values()))[len(records) // 2]
        full = [at for at, record in records.items() if 2 * _filled(record) > usual]
        named = [at for at, record in records.items() if wanted and wanted <= set(map(_fold, record))]
        start = next((at for at in named if at in full), (named or full)[0])
        # Decimal commas split the data but not the header, so a delimiter must split both.
        splits = usual > 1 and not all(_number(cell, ".") is not None for cell in records[start])
        width = len(records[start]) if splits or named else 1
        fits = all(len(record) <= len(records[start]) for at, record in records.items() if at > start)
        candidates.append(((bool(named), width > 1, fits, -start, width), delimiter, start))
    if not candidates:
        raise InputError("the file is empty. It needs a row of column names, and rows of data below it.")
    _, delimiter, start = max(candidates, key=lambda candidate: candidate[0])
    return delimiter, start


def _body(records: list[Record], start: int, delimiter: str) -> tuple[Record, list[Record], list[int]]:
    """The header, the data rows, and their row numbers."""
    header = records[start]
    kept = [at for at in range(start + 1, len(records)) if any(records[at]) and records[at] != header]
    kept = _without_notes(
        records, [at for at in kept if not (records[at][0].startswith("# ") and _filled(records[at]) == 1)]
    )
    if not kept:
        raise InputError(f"there are no rows of data below the header in row {start + 1}.")
    if _filled(header) == len(header) == 1:  # Here an empty row is an empty cell.
        kept = [at for at in range(start + 1, kept[-1] + 1) if records[at] != header]
    width = len(header)
    for at in kept:
        if len(records[at]) > width and any(records[at][width:]):
            raise InputError(
                f"row {at + 1} has {len(records[at])} cells but the header has {width}. "
                f"Put quotes around any cell that holds {delimiter!r}, and give each column a heading."
            )
    rows = [records[at] if len(records[at]) == width else (records[at] + ("",) * width)[:width] for at in kept]
    first = next(cell for cell in rows[-1] if cell)
    if _TOTAL.fullmatch(first) and not any(first in row for row in rows[:-1]):
        raise InputError(f'row {kept[-1] + 1} ("{first}") is a total, not data. Delete it, or rename it if it is data.')
    used = [at for at in range(width) if header[at] or any(row[at] for row in rows)]
    if len(used) < width:
        rows = [tuple(row[at] for at in used) for row in rows]
    return tuple(header[at] or f"column {at + 1}" for at in used), rows, [at + 1 for at in kept]


def _without_notes(records: list[Record], kept: list[int]) -> list[int]:
    """Drop the lines of text that an empty row sets off below a table of several columns."""
    if not kept or _filled(records[kept[0]]) < 2:
        return kept
    end = len(kept)
    for position in range(len(kept) - 1, 0, -1):
        record = records[kept[position]]
        if _filled(record) > 1 or any(_marks_shown(record)) or _number("".join(record), ".") is not None:
            break
        if kept[position] > kept[position - 1] + 1:
            end = position
    return kept[:end]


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
    table = read_table(folder / spec["file"], names, spec.get("decimal"))
    values = [table.numbers(name).tolist() for name in names]
    return tuple(values[0]) if "column" in spec else tuple(zip(*values, strict=True))
