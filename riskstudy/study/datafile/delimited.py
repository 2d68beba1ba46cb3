"""Finding the table in delimited text, and cutting it into columns."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.study.datafile.numerals import is_number, number

_DELIMITERS = "\t;|,"
_LEADING_ROWS = 200
"""How far down the header is looked for."""
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


class Columns(NamedTuple):
    headings: tuple[str, ...]
    cells: list[Array]
    """Text without the spaces around it, or floats."""
    row_numbers: Array
    delimiter: str


def fold(name: str) -> str:
    return " ".join(name.split()).casefold()


def split(lines: list[str], wanted: Sequence[str], numeric: Collection[str]) -> Columns:
    """The table whose header holds the `wanted` names. Columns named in `numeric` may come as floats."""
    delimiter, start = _layout(lines, wanted)
    rest = iter(lines)
    header = [cell.strip() for cell in next(islice(_reader(rest, delimiter), start, None))]
    body = list(rest)
    plain = _plain(body, header, set(map(fold, numeric))) if delimiter == "," and numeric else None
    cells, too_long = (plain, {}) if plain else _padded(body, delimiter, len(header), start + 2)
    filled = np.array([column != "" if column.dtype == object else np.ones(len(column), bool) for column in cells])
    kept = _data_rows(header, cells, filled.sum(axis=0))
    if not len(kept):
        raise InputError(f"there are no rows of data below the header in row {start + 1}.")
    for at in sorted(too_long.keys() & kept.tolist()) if too_long else ():
        raise InputError(
            f"row {start + 2 + at} has {too_long[at]} cells but the header has {len(header)}. "
            f"Put quotes around any cell that holds {delimiter!r}, and give each column a heading."
        )
    used = [at for at, heading in enumerate(header) if heading or filled[at, kept].any()]
    cells = [cells[at] if len(kept) == len(cells[at]) else cells[at][kept] for at in used]
    first = _first_filled(cells, -1)
    if _TOTAL.fullmatch(first) and not any(first in column[:-1].tolist() for column in cells):
        row = start + 2 + kept[-1]
        raise InputError(f'row {row} ("{first}") is a total, not data. Delete it, or rename it if it is data.')
    return Columns(tuple(header[at] or f"column {at + 1}" for at in used), cells, start + 2 + kept, delimiter)


def _reader(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _layout(lines: list[str], names: Sequence[str]) -> tuple[str, int]:
    """The delimiter, and the header's position among the records."""
    wanted, candidates = set(map(fold, names)), []
    for delimiter in _DELIMITERS:
        records, filled = {}, {}
        with suppress(csv.Error):
            for at, cells in enumerate(islice(_reader(lines, delimiter), _LEADING_ROWS)):
                if any(record := list(map(str.strip, cells))) and not record[0].startswith("# "):
                    records[at], filled[at] = record, len(record) - record.count("")
        if not records:
            continue
        usual = sorted(filled.values())[len(records) // 2]
        full = [at for at in records if 2 * filled[at] > usual]
        named = [at for at, record in records.items() if wanted and wanted <= set(map(fold, record))]
        start = next((at for at in named if at in full), (named or full)[0])
        # Decimal commas split the data but not the header, so a delimiter must split both.
        splits = usual > 1 and not all(number(cell, ".") is not None for cell in records[start])
        width = len(records[start]) if splits or named else 1
        fits = all(len(record) <= len(records[start]) for at, record in records.items() if at > start)
        candidates.append(((bool(named), width > 1, fits, -start, width), delimiter, start))
    if not candidates:
        raise InputError("the file is empty. It needs a row of column names, and rows of data below it.")
    _, delimiter, start = max(candidates, key=lambda candidate: candidate[0])
    return delimiter, start


def _plain(lines: list[str], header: list[str], numeric: set[str]) -> list[Array] | None:
    """The columns by NumPy's parser, which makes no text of numbers; if each line is a full row as programs write."""
    first = next(csv.reader(line[:10_000] for line in lines[:1]), [])
    if len(first) != len(header) or any(map(is_number, header)):
        return None
    kinds = (
        "f8" if fold(name) in numeric and is_number(cell) else "O" for name, cell in zip(header, first, strict=True)
    )
    dtype = np.dtype([("", kind) for kind in kinds])
    try:
        # With the first line again at the end, a quote that is never closed shows as a row too few.
        rows = np.loadtxt([*lines, lines[0]], dtype, comments=None, delimiter=",", quotechar='"', ndmin=1)[:-1]
    except ValueError:
        return None
    columns = [rows[name] for name in dtype.names or ()]
    texts = [column for column in columns if column.dtype == object]
    if len(rows) != len(lines) or any('"' in "".join(column.tolist()) for column in texts):
        return None
    return [_stripped(column.tolist()) if column.dtype == object else column.copy() for column in columns]


def _padded(lines: list[str], delimiter: str, width: int, first_row: int) -> tuple[list[Array], dict[int, int]]:
    """The columns as text, and the length of each row that has something beyond them."""
    cells, too_long = list[str](), {}
    try:
        # A quote that is never closed swallows all that follows it, this last line too.
        for record in _reader(chain(lines, ["\0"]), delimiter):
            if len(record) != width:
                if "".join(record[width:]).strip():
                    too_long[len(cells) // width], record = len(record), [cell for cell in record if cell.strip()]
                record = (record + [""] * width)[:width]
            cells += record
    except csv.Error as error:
        raise InputError(
            f"row {first_row + len(cells) // width}: {error}. Check for a quote that is never closed."
        ) from None
    if cells[-width] != "\0":
        row = first_row + len(cells) // width - 1
        raise InputError(f"row {row} has a quote that is never closed. Close it, or remove it.")
    return list(_stripped(cells).reshape(-1, width)[:-1].T), too_long


def _stripped(cells: list[str]) -> Array:
    return np.fromiter(map(str.strip, cells), object, len(cells))


def _first_filled(cells: list[Array], row: int) -> str:
    return next((str(column[row]) for column in cells if column[row] != ""), "")


def _data_rows(header: list[str], cells: list[Array], filled: Array) -> Array:
    """The rows that are not empty, the header again, a comment, or a note that an empty row sets off below."""
    headers = np.arange(len(filled))
    for heading, column in zip(header, cells, strict=True):
        headers = headers[column[headers] == heading] if column.dtype == object else headers[:0]
    is_data = filled > 0
    is_data[headers] = False
    is_data[[at for at in np.flatnonzero(filled == 1).tolist() if str(cells[0][at]).startswith("# ")]] = False
    kept = np.flatnonzero(is_data)
    if len(kept) and len(header) == 1:  # Here an empty row is an empty cell.
        return np.setdiff1d(np.arange(kept[-1] + 1), headers)
    end = len(kept)
    for position in range(len(kept) - 1, 0, -1):
        if filled[kept[0]] < 2 or filled[kept[position]] > 1 or is_number(_first_filled(cells, kept[position])):
            break
        if kept[position] > kept[position - 1] + 1:
            end = position
    return kept[:end]
