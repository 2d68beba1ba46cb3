"""A user's file of replicates as one long table, with a row for each replicate of each method."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from riskstudy.core.errors import InputError, located
from riskstudy.core.types import Array
from riskstudy.data.roles import PART_ROLES, no_column, unused_columns, usual_column
from riskstudy.study.datafile import DataFile
from riskstudy.study.datafile.numerals import number
from riskstudy.study.datafile.table import as_text


@dataclass(frozen=True)
class Replicates:
    """Each member has an entry for each replicate of each method."""

    keys: pd.DataFrame
    """The factors, and then `estimator`."""
    parts: pd.DataFrame
    """What the method reported, such as `estimate` and `se`."""
    target: Array
    df: Array
    data_set: Array | None
    """A code for the data set, if the file says which it is."""


def long_table(table: DataFile, roles: dict[str, list[str]], true: Sequence[str], df: str | None) -> Replicates:
    """The replicates in `table`. Any columns that `true` and `df` name are added to `roles`."""
    by_role = {role: roles[role] for role in PART_ROLES if role in roles}
    names = next(iter(by_role.values()))  # In a wide file, each method goes by its first column.
    parts = [_parts(table, dict(zip(by_role, own, strict=True))) for own in zip(*by_role.values(), strict=True)]
    keys = pd.DataFrame({name: _factor(table, name) for name in roles.get("by", ())}, range(len(table.cells)))
    if "method" in roles:
        keys["estimator"] = methods = _names(table, roles["method"][0])
        table.refuse(np.asarray(methods == ""), roles["method"][0], "the method is missing. Name it in every row.")
    data_set = _data_sets(table, roles, keys) if "replicate" in roles else None
    if data_set is None and len(names) > 1 and "method" not in roles:
        data_set = np.arange(len(keys))

    rows = np.tile(np.arange(len(keys)), len(names))
    columns = pd.Series(names, dtype="category").repeat(len(keys)).reset_index(drop=True)
    keys = keys.iloc[rows].reset_index(drop=True)
    if "method" not in roles:
        keys["estimator"] = columns
    elif len(names) > 1:  # Each method has several estimates, so they are of different things.
        keys.insert(0, "estimand_" if "estimand" in keys else "estimand", columns)

    if not true:
        if not (heading := usual_column(table, roles, ["true_value"])):
            raise no_column(table, "true_value", "--true VALUE")
        true = [heading]
    if len(true) > 1 or ("=" in true[0] and true[0] not in table.cells):
        target = _true_by_level(true, keys, table.decimal)
    else:
        target = _number_or_column(table, roles, "true", true[0])[rows]
    degrees = _number_or_column(table, roles, "df", df or "inf", missing=True, infinite=True)[rows]
    if (degrees <= 0).any():
        raise InputError("--df: degrees of freedom should be above zero.")
    degrees[np.isnan(degrees)] = np.inf
    stacked = pd.concat(parts, ignore_index=True)
    return Replicates(keys, stacked, target, degrees, None if data_set is None else data_set[rows])


def _parts(table: DataFile, headings: dict[str, str]) -> pd.DataFrame:
    """One column in each role, as numbers that the role allows."""
    parts = {}
    for role, heading in headings.items():
        if role in ("se", "variance"):
            options = ("--se {}", "--variance {}")
            parts["se"] = table.sds(heading, role == "variance", options, missing=True, infinite=True)
        else:
            parts[role] = table.numbers(heading, missing=True, infinite=True)
        if role in ("p_value", "reject"):
            outside = (parts[role] < 0) | (parts[role] > 1)
            table.refuse(outside, heading, f"as {role}, it is outside 0 to 1. Correct it, or leave the cell empty.")
    if {"lower", "upper"} <= parts.keys():
        reversed_ends = parts["lower"] > parts["upper"]
        table.refuse(reversed_ends, headings["lower"], "it is above the upper end. Correct it, or leave it empty.")
    return pd.DataFrame(parts)


def _factor(table: DataFile, name: str) -> Any:
    """As numbers if the column holds them, so that 1 and 1.0 are one level."""
    if not table.is_numeric(name):
        return _names(table, name)
    values = table.numbers(name, missing=True, infinite=True)
    return values.astype(np.int64) if ((values == values.round()) & (abs(values) < 2**63)).all() else values


def _names(table: DataFile, column: str) -> "pd.Categorical[str]":
    """A column of names. Two that look alike are told apart only if they have as many rows as each other."""
    codes, distinct = pd.factorize(table.cells[column], use_na_sentinel=False)
    names = pd.Categorical([unicodedata.normalize("NFC", name) for name in as_text(pd.Series(distinct))]).take(codes)
    counts = pd.Series(names).value_counts().to_dict()
    commonest: dict[str, Any] = {}
    for name, count in counts.items():
        usual = commonest.setdefault(unicodedata.normalize("NFKC", str(name)).casefold().rstrip("."), name)
        if count < counts[usual]:
            table.refuse(
                np.asarray(names == name), column, f'"{name}" looks like "{usual}". Spell them alike, or rename one.'
            )
    return names


def _data_sets(table: DataFile, roles: dict[str, list[str]], keys: pd.DataFrame) -> Array:
    """A code for each row's data set, which no method may have twice at one setting."""
    (column,) = roles["replicate"]
    codes, _ = pd.factorize(_factor(table, column), sort=True, use_na_sentinel=False)
    identities = keys.assign(**{" data set": codes})  # No heading starts with a space.
    if (repeats := identities.duplicated()).any():
        row = int(repeats.argmax())
        first = int(identities[: row + 1].duplicated(keep="last").argmax())
        # A factor has fewer levels than the rows' own numbers, or than anything measured.
        cells = table.cells[unused_columns(table, roles)]
        levels = cells.loc[:, cells.iloc[[first, row]].nunique(dropna=False) > 1].nunique()
        levels = levels[levels < len(cells)]
        mend = "Delete one, or add a column that tells them apart."
        if len(levels):
            mend = f'If "{levels.idxmin()}" tells them apart, give it as --by or --method.'
        raise InputError(f"{table.where(row, column)}: this replicate is also in row {cells.index[first]}. {mend}")
    return np.asarray(codes)


def _number_or_column(table: DataFile, roles: dict[str, list[str]], role: str, given: str, **allowed: bool) -> Array:
    """The value of an option in each row."""
    value = _typed_number(given, table.decimal)
    if value is None:
        with located(f"--{role} takes a number, as in 0.5, or a column"):
            roles[role] = [table.column(given)]
        return table.numbers(given, **allowed)
    if math.isnan(value) or (math.isinf(value) and not allowed):
        raise InputError(f"--{role} {given} should be a finite number.")
    return np.full(len(table.cells), value)


def _typed_number(text: str, decimal: str | None) -> float | None:
    """A number on the command line, where a comma is a decimal mark only if the user says so."""
    return number(text.replace(",", ".") if decimal == "," else text.replace(",", "?"), ".")


def _true_by_level(given: Sequence[str], keys: pd.DataFrame, decimal: str | None) -> Array:
    """Each row's true value, from LEVEL=VALUE for every level of one of the `keys`."""
    values: dict[str, float] = {}
    for level, _, text in (each.rpartition("=") for each in given):
        value = _typed_number(text, decimal)
        if not level or level.strip() in values:
            raise InputError("--true is given twice. Give it once, or once for each level, as in --true slope=0.5.")
        if value is None or not math.isfinite(value):
            raise InputError(f"--true {level}={text} should end in a finite number.")
        values[level.strip()] = value
    found, choices = [], []
    for name, column in keys.items():
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        levels = [str(level).removesuffix(".0" if column.dtype == float else "") for level in distinct]
        choices.append(f"{name}: {', '.join(levels)}")
        for labels in (levels, [f"{name}:{level}" for level in levels]):
            if set(labels) == values.keys():
                found.append(np.array([values[label] for label in labels])[codes])
    if len(found) > 1:
        raise InputError("--true: several columns have these levels. Name one, as in --true COLUMN:LEVEL=VALUE.")
    if not found:
        raise InputError(
            "--true LEVEL=VALUE is needed for each level of one column, which is given as --by or --method. "
            f"The levels are, for {'; for '.join(choices)}."
        )
    return found[0]
