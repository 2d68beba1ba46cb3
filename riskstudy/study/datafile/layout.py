"""Finding the table among titles, notes and empty rows."""

import csv
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import TypeAlias

import pandas as pd

from riskstudy.core.errors import InputError
from riskstudy.study.datafile.numerals import is_number, number

LEADING_ROWS = 200
"""How far down the header is looked for."""
EMPTY = "the file is empty. It needs a row of column names, and rows of data below it."
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)

Records: TypeAlias = dict[int, list[str]]
"""The cells of a file's first rows, by their position."""


def fold(name: str) -> str:
    """A heading without its case and spacing."""
    return " ".join(name.split()).casefold()


def matches(record: Sequence[str], wanted: Sequence[str]) -> int:
    """How many of the `wanted` headings a row holds."""
    return len(set(map(fold, record)) & set(map(fold, wanted)))


def filled_records(rows: Iterable[Sequence[object]]) -> Records:
    """The leading rows that are neither empty nor a comment."""
    records = {}
    with suppress(csv.Error):
        for at, row in enumerate(islice(rows, LEADING_ROWS)):
            record = [str(cell).strip() for cell in row]
            if any(record) and not record[0].startswith("# "):
                records[at] = record
    return records


def _filled(record: Sequence[str]) -> int:
    return len(record) - record.count("")


def _usual_width(records: Records) -> int:
    return sorted(map(_filled, records.values()))[len(records) // 2]


def find_header(records: Records, wanted: Sequence[str]) -> int:
    """The first row that holds the most `wanted` names and, if any such does, is about as full as the data."""
    usual = _usual_width(records)
    return max(records, key=lambda at: (matches(records[at], wanted), 2 * _filled(records[at]) > usual))


def find_delimiter(lines: Sequence[str], wanted: Sequence[str]) -> tuple[str, int, list[str]]:
    """The delimiter that gives the best header, that header's position, and its headings."""
    candidates = []
    for delimiter in "\t;|, ":
        # Once split at spaces, a comment could not be told from a heading "#".
        kept = ("\n" if delimiter == " " and line.startswith("# ") else line + "\n" for line in lines)
        if not (records := filled_records(csv.reader(kept, delimiter=delimiter, skipinitialspace=True))):
            continue
        start = find_header(records, wanted)
        header, below = records[start], [record for at, record in records.items() if at > start]
        quoted = bool(below) and lines[start + 1].startswith('"')
        if _has_row_names(header, below, delimiter, quoted):
            header = ["", *header]
        # Spaces also stand in titles and between thousands, so they must cut the header as they cut the data.
        if delimiter == " " and (_filled(header) > _usual_width(records) or (not quoted and _is_one_column(below))):
            continue
        # Decimal commas split the data but not the header, so a delimiter must split both.
        splits = len(header) > 1 and _usual_width(records) > 1 and any(number(cell, ".") is None for cell in header)
        fits = all(len(record) <= len(header) for record in below)
        score = (matches(header, wanted), splits, delimiter != " ", fits, -start, len(header))
        candidates.append((score, (delimiter, start, header)))
    if not candidates:
        raise InputError(EMPTY)
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _is_one_column(records: Sequence[list[str]]) -> bool:
    return all(is_number(" ".join(record).strip()) for record in records)


def _has_row_names(header: list[str], below: list[list[str]], delimiter: str, quoted: bool) -> bool:
    """Whether each row starts with a name of its own that has no heading, as R's `write.table` saves them.

    Unless the names are `quoted`, the extra cell may be half a decimal comma, or a last column with no heading.
    """
    names = {record[0] for record in below}
    if {len(record) for record in below} != {len(header) + 1} or len(names) < len(below):
        return False
    unquoted = delimiter != "," and all(name.isdigit() or not is_number(name) for name in names)
    return any(record[-1] for record in below) and (quoted or unquoted)


def data_below(header: list[str], body: pd.DataFrame) -> pd.DataFrame:
    """The rows and columns of `body` that hold data, under their headings. One with no heading is "column 3"."""
    filled = body.notna()
    rows = _data_rows(header, body, filled.sum(axis=1))
    body, filled = body.loc[rows], filled.loc[rows]
    if (too_long := filled.iloc[:, len(header) :].any(axis=1)).any():
        at = int(too_long.argmax())
        count = 1 + filled.iloc[at].to_numpy().nonzero()[0][-1]
        raise InputError(
            f"row {rows[at]} has {count} cells but the header has {len(header)}. "
            "Put quotes around any cell that holds the separator, and give each column a heading."
        )
    used = [at for at, heading in enumerate(header) if heading or filled[at].any()]
    body = body[used].set_axis([header[at] or f"column {at + 1}" for at in used], axis=1)
    if len(body) and _TOTAL.fullmatch(first := _first_cell(body, rows[-1])) and not body[:-1].eq(first).any(axis=None):
        raise InputError(f'row {rows[-1]} ("{first}") is a total, not data. Delete it, or rename it if it is data.')
    return body


def _first_cell(body: pd.DataFrame, row: int) -> str:
    return next(map(str, body.loc[row].dropna()), "")


def _data_rows(header: list[str], body: pd.DataFrame, filled: "pd.Series[int]") -> "pd.Index[int]":
    """The rows that are not empty, the header again, a comment, or a note that an empty row sets off below."""
    repeats = body
    for at, heading in enumerate(header):
        repeats = repeats[repeats[at] == heading] if heading else repeats[repeats[at].isna()]
    lone = body.loc[filled == 1, 0].dropna().astype(str)
    comments = lone.index[lone.str.startswith("# ")]
    rows: pd.Index[int] = body.index[filled > 0].difference(repeats.index).difference(comments)
    if len(rows) and len(header) == 1:  # Here an empty row is an empty cell.
        return body.loc[: rows[-1]].index.difference(repeats.index)
    end = len(rows)
    for at in range(len(rows) - 1, 0, -1):
        if filled[rows[0]] < 2 or filled[rows[at]] > 1 or is_number(_first_cell(body, rows[at])):
            break
        if rows[at] > rows[at - 1] + 1:
            end = at
    return rows[:end]
