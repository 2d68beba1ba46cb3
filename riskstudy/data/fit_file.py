"""`fit` from a user's table, and back to one."""

import csv
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.data.fit import Fit, Observed, fit, labelled
from riskstudy.study.datafile import DataFile, read_table, written

_SIGNED = re.compile(r"[-+][\d.,\s]*(?:[eE][-+]?\d+)?%?")
_LINE = re.compile(r"\s*(?:(?P<label>[^={]+?)\s*=)?\s*(?P<spec>.*?)\s*", re.DOTALL)


def fit_file(
    path: Path,
    out: Path,
    value: str,
    sd: str | None,
    label: str | None,
    estimators: Sequence[str],
    x: Sequence[str],
    level: float,
    decimal: str | None,
    seed: int,
) -> Fit:
    """Write the user's rows to `out`, and after them the fit's columns."""
    named = labelled([_parsed(line) for line in estimators or ["empirical_bayes"]])
    table = read_table(path, [value, *x], decimal, numeric={value, *x, sd or value} - {label})
    numbers = {table.column(name): table.numbers(name) for name in (value, *x)}
    sds: Any = 1.0
    if sd is not None and sd not in table.columns and re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", sd):
        sds = float(sd)
    elif sd is not None:
        sds = numbers[table.column(sd)] = table.numbers(sd)
        if len(negative := np.flatnonzero(sds < 0)):
            raise InputError(f"{table.where(negative[0], sd)}: an sd cannot be negative. Correct it.")
    rows = (table.text(label), table.column(label)) if label else (table.row_numbers, "row")
    values = Observed(numbers[table.column(value)], table.column(value), *rows)
    covariates = np.column_stack([numbers[table.column(name)] for name in x]) if x else None
    result = fit(values, sds, named, x=covariates, level=level, seed=seed)
    for heading in result.columns:
        if heading in table.columns:
            raise InputError(
                f'{table.name} has a column "{heading}" already. Label the estimator, as in --estimator "new=NAME".'
            )
    _write(table, numbers, result.columns, out)
    return result


def _parsed(line: str) -> tuple[str, Any]:
    """The label and the estimator in NAME, LABEL = NAME, or LABEL = { use = …, options }."""
    match = _LINE.fullmatch(line)
    assert match is not None
    label, spec = (match["label"] or "").strip("\"'"), match["spec"]
    if not spec.startswith("{"):
        return label, spec.strip("\"'")
    try:
        return label, tomllib.loads(f"spec = {spec}")["spec"]
    except tomllib.TOMLDecodeError:
        raise InputError(
            f"--estimator {line}: this is not a TOML table. Put text in double quotes and the whole in single ones, "
            'as in \'{ use = "james_stein", center = "mean" }\'.'
        ) from None


def _write(table: DataFile, numbers: dict[str, Array], added: dict[str, Array], path: Path) -> None:
    """The columns that were read as `numbers` are written plainly, and the rest as they came."""
    columns = [
        written(numbers[name]) if name in numbers else map(_inert, cells.tolist())
        for name, cells in zip(table.columns, table.cells, strict=True)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_inert, (*table.columns, *added)))
        writer.writerows(zip(*columns, *map(written, added.values()), strict=True))


def _inert(cell: str) -> str:
    """Text that a spreadsheet would run as a formula goes behind an apostrophe. A signed number does not."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) and not _SIGNED.fullmatch(cell) else cell
