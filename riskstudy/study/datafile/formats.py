"""Opening a user's file: one pandas call for each format."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskstudy.core.errors import InputError, located, unknown
from riskstudy.study.csv_files import ROUND_TRIP
from riskstudy.study.datafile import layout
from riskstudy.study.datafile.numerals import OTHER_MARK
from riskstudy.study.datafile.table import DataFile

_LEADING_LINES = 100 * layout.LEADING_ROWS
"""Enough for the rows among which the header is looked for, though a quoted cell may hold line breaks."""
_WORKBOOKS = {".xlsx": "openpyxl", ".xlsm": "openpyxl", ".xls": "xlrd", ".xlsb": "pyxlsb", ".ods": "odfpy"}
_PACKAGES = _WORKBOOKS | {".dta": "pandas", ".parquet": "pyarrow"}
"""What pandas needs for each format but text."""
_READ_BY_R = {
    ".rds": "readRDS({})",
    ".rda": "get(load({}))",
    ".rdata": "get(load({}))",
    ".sav": "haven::read_sav({})",
    ".sas7bdat": "haven::read_sas({})",
}


def read_table(
    path: Path | str,
    columns: Sequence[str] = (),
    decimal: str | None = None,
    numeric: Collection[str] = (),
    sheet: str | None = None,
) -> DataFile:
    """Read delimited UTF-8 text, or by its ending an Excel, Stata or Parquet file.

    `columns` are the headings expected, which help to find the header and the sheet. Those in `numeric` need not
    keep their spelling, which makes them quicker to read.
    """
    path = Path(path)
    kind, delimiter = path.suffix.casefold(), None
    if decimal not in (None, *OTHER_MARK):
        raise InputError(f'the decimal mark is "." or ",", not {decimal!r}.')
    try:
        with located(path.name):
            if kind in _READ_BY_R:
                source = _READ_BY_R[kind].format(repr(path.as_posix()))
                command = f"write.csv({source}, {path.with_suffix('.csv').as_posix()!r}, fileEncoding = 'UTF-8')"
                raise InputError(f"this format cannot be read. Save it as CSV in R, with {command}")
            if sheet is not None and kind not in _WORKBOOKS:
                raise InputError("this is not a workbook, so it has no sheets. Leave the sheet out.")
            if kind in _WORKBOOKS:
                cells = _from_workbook(_read_binary(path, kind), columns, sheet)
            elif kind in _PACKAGES:
                cells = _from_frame(_read_binary(path, kind))
            else:
                text = path.read_text(encoding="utf-8-sig")
                cells, delimiter = _from_text(text, columns, () if decimal == "," else numeric)
            if cells.empty:
                raise InputError("there are no rows of data below the header.")
    except UnicodeError:
        raise InputError(f'{path.name}: this is not UTF-8 text. Save it as "CSV UTF-8", or as .xlsx.') from None
    except OSError as error:
        raise InputError(f'cannot read "{path}": {error.strerror}. Check the name and the folder.') from None
    return DataFile(path.name, cells, delimiter, decimal)


def _read_binary(path: Path, kind: str) -> Any:
    """A DataFrame, or for a workbook one of each sheet's cells."""
    with path.open("rb") as file:
        try:
            if kind in _WORKBOOKS:
                return pd.read_excel(file, sheet_name=None, header=None, dtype=object, na_filter=False)
            return pd.read_stata(file) if kind == ".dta" else pd.read_parquet(file)
        except ImportError:
            raise InputError(f"reading {kind} files needs a package. Run: pip install {_PACKAGES[kind]}") from None
        except Exception as error:  # Each library has its own errors for a damaged file.
            raise InputError(f"this is not a readable {kind} file ({error}). Save it again, or as CSV.") from None


def _from_text(text: str, wanted: Sequence[str], numeric: Collection[str]) -> tuple[pd.DataFrame, str]:
    if "\0" in text:  # pandas would cut the cell short there.
        raise InputError('this is not plain text: it holds a NUL character. Save it as "CSV UTF-8", or as .xlsx.')
    raw = text.encode()
    delimiter, start, header = layout.find_delimiter(text.split("\n", _LEADING_LINES)[:_LEADING_LINES], wanted)
    width = max(len(header), 1 + _most_in_a_line(raw, delimiter))
    # With any other delimiter, 1.234 may be a thousand and more.
    parsed = set(map(layout.fold, numeric)) if delimiter == "," else set()
    as_text = [at for at in range(width) if at >= len(header) or layout.fold(header[at]) not in parsed]
    rest = io.BytesIO(raw)
    # Pass the header by the rules that found it: pandas' `skiprows` treats quotes in another way.
    next(islice(csv.reader(map(bytes.decode, rest), delimiter=delimiter, skipinitialspace=True), start, None))
    try:
        body = pd.read_csv(
            rest,
            sep=delimiter,
            names=range(width),
            dtype=dict.fromkeys(as_text, object),
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            **ROUND_TRIP,
        )
    except pd.errors.ParserError as error:
        opened = re.search(r"EOF inside string starting at row (\d+)", str(error))
        fault = f"row {start + 2 + int(opened[1])} has a quote that is never closed" if opened else str(error).strip()
        raise InputError(f"{fault}. Check the quotes.") from None
    if not isinstance(body.index, pd.RangeIndex):  # pandas makes an index of a first row's extra cells.
        raise InputError(f"row {start + 2} has more cells than the header. Give each column a heading.")
    return layout.data_below(header, _tidy(body, start + 2)), delimiter


def _most_in_a_line(raw: bytes, mark: str) -> int:
    characters = np.frombuffer(raw + b"\n", np.uint8)
    marks, ends = (np.flatnonzero(characters == ord(each)) for each in (mark, "\n"))
    return int(np.diff(marks.searchsorted(ends), prepend=0).max())


def _from_workbook(sheets: dict[str, pd.DataFrame], wanted: Sequence[str], sheet: str | None) -> pd.DataFrame:
    """The table on `sheet`, or else on the one sheet whose header holds the most `wanted` names."""
    if sheet is not None and str(sheet) not in sheets:
        raise unknown("sheet", sheet, sheets)
    headers = {}
    for name in sheets if sheet is None else [str(sheet)]:
        rows = sheets[name].head(layout.LEADING_ROWS).to_numpy().tolist()
        if records := layout.filled_records(rows):
            start = layout.find_header(records, wanted)
            headers[name] = start, records[start]
    if not headers:
        raise InputError(layout.EMPTY)
    matches = {name: layout.matches(header, wanted) for name, (_, header) in headers.items()}
    best = [name for name in matches if matches[name] == max(matches.values())]
    if len(best) > 1:
        raise InputError(f"say which sheet to read, with --sheet or in a config sheet = …: {', '.join(best)}.")
    start, header = headers[best[0]]
    body = sheets[best[0]].iloc[start + 1 :]
    # Here NaN is a formula's error, which must not pass for an empty cell.
    return layout.data_below(header, _tidy(body.where(body.notna(), "#N/A"), start + 2))


def _from_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """A table that knows its own headings. Rows are numbered from 1, as Stata and R show them."""
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    # Stata keeps single precision, whose 0.05 would otherwise become 0.0500000007.
    single = frame.select_dtypes("float32").columns
    frame = frame.astype(dict.fromkeys(single, str)).astype(dict.fromkeys(single, float))
    return _tidy(frame, 1).rename(columns=lambda heading: str(heading).strip())


def _tidy(frame: pd.DataFrame, first_row: int) -> pd.DataFrame:
    """The frame with its rows numbered, and each cell a number, text with no spaces around it, or NaN if empty."""

    def tidy(cell: Any) -> Any:
        if type(cell) in (int, float):
            return cell
        return (cell.strip() or None) if isinstance(cell, str) else str(cell).removesuffix(" 00:00:00")

    frame = frame.set_axis(range(first_row, first_row + len(frame)))
    for at, (_, column) in enumerate(frame.items()):
        if pd.api.types.infer_dtype(column) == "string":  # Names repeat, so each is tidied once.
            codes, names = pd.factorize(column)
            tidied = np.array([*(name.strip() or None for name in names.tolist()), None], dtype=object)
            frame.isetitem(at, pd.Series(tidied[codes], dtype=object).array)
        elif column.dtype.kind not in "iuf":
            frame.isetitem(at, column.astype(object).map(tidy, na_action="ignore").array)
    return frame
