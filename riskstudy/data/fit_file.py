"""`fit` from a user's table, and back to one."""

import csv
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ConfigDict, TypeAdapter

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.data.fit import Fit, fit, labelled
from riskstudy.study.datafile import read_table
from riskstudy.study.datafile.table import as_text

_FLOATS = TypeAdapter(list[float], config=ConfigDict(ser_json_inf_nan="constants"))
_CONSTANT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_SIGNED = re.compile(r"[-+][\d.,\s]*(?:[eE][-+]?\d+)?%?")
_LINE = re.compile(r"\s*(?:(?P<label>[^={]+?)\s*=)?\s*(?P<spec>.*?)\s*", re.DOTALL)


def fit_file(
    path: Path,
    out: Path,
    *,
    value: str,
    sd: str | None,
    variance: str | None,
    trials: str | None,
    exposure: str | None,
    label: str | None,
    estimators: Sequence[str],
    x: Sequence[str],
    level: float,
    decimal: str | None,
    sheet: str | None,
    seed: int,
) -> Fit:
    """Write the user's rows to `out`, and after them the fit's columns. The rest are the command's options."""
    options = {"sd": sd, "variance": variance, "trials": trials, "exposure": exposure}
    given = [option for option, text in options.items() if text is not None]
    if len(given) > 1:
        raise InputError(f"give --{given[0]} or --{given[1]}, and not both.")
    option = given[0] if given else "sd"
    named = labelled([_parsed(line) for line in estimators or ["empirical_bayes"]])
    spread = options[option] or "1"
    wanted = [value, *x] if _CONSTANT.fullmatch(spread) else [value, *x, spread]
    table = read_table(path, [*wanted, label or value], decimal, set(wanted) - {label}, sheet)
    numbers = {table.column(name): table.numbers(name) for name in (value, *x)}
    if _CONSTANT.fullmatch(spread) and (spread not in table.cells or not given):
        if float(spread) < 0:
            raise InputError(f"--{option} {spread} cannot be negative. Correct it.")
        sds: Any = np.sqrt(float(spread)) if variance else float(spread)
    elif trials or exposure:
        sds = numbers[table.column(spread)] = table.numbers(spread)
    else:
        sds = table.sds(spread, bool(variance), ("--sd {}", "--variance {}"), infinite=True)
        numbers[table.column(spread)] = table.numbers(spread, infinite=True)
    rows = pd.Index(table.text(label), name=table.column(label)) if label else table.cells.index.rename("row")
    values = pd.Series(numbers[table.column(value)], rows, name=table.column(value))
    covariates = np.column_stack([numbers[table.column(name)] for name in x]) if x else None
    spreads = pd.Series(sds, rows, name=table.column(spread)) if np.ndim(sds) else sds
    result = fit(
        values, estimators=named, **{option.replace("variance", "sd"): spreads}, x=covariates, level=level, seed=seed
    )
    for heading in result.columns:
        if heading in table.cells:
            raise InputError(
                f'{table.name} has a column "{heading}" already. Label the estimator, as in --estimator "new=NAME".'
            )
    # The columns that were used are written as plain numbers, and the rest as they came.
    columns = [
        _spelled(numbers[name]) if name in numbers else list(map(_inert, as_text(cells)))
        for name, cells in table.cells.items()
    ] + [_spelled(column) for column in result.columns.values()]
    out.parent.mkdir(parents=True, exist_ok=True)
    with out.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_inert, (*table.cells, *result.columns)))
        writer.writerows(zip(*columns, strict=True))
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


def _spelled(numbers: Array) -> list[str]:
    """The shortest spelling of each number, and nothing for NaN. `str` and pandas take five times as long."""
    listed = _FLOATS.dump_json(numbers.tolist()).decode()[1:-1] + ","
    return listed.replace(".0,", ",").replace("NaN", "").replace("Infinity", "inf").split(",")[:-1]


def _inert(cell: str) -> str:
    """Text that a spreadsheet would run as a formula goes behind an apostrophe. A signed number does not."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) and not _SIGNED.fullmatch(cell) else cell
