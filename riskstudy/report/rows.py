"""The tables of a study as lists of named rows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any, TypeAlias

from riskstudy.study.results import Results

Row: TypeAlias = dict[str, Any]
Key: TypeAlias = tuple[Any, ...]
NAN = float("nan")


def rows_of(results: Results, name: str) -> list[Row]:
    """The rows of a table, or none if the study lacks it. An empty number is NaN, however the table was made."""
    if name not in results.tables:
        return []
    table, factors = results.tables[name], factors_of(results, name)
    numbers = [column for column, kind in table.types.items() if kind == "number" and column not in factors]
    rows = [dict(zip(table.types, values, strict=True)) for values in table.rows]
    for row in rows:
        for column in numbers:
            row[column] = NAN if row[column] is None else float(row[column])
    return rows


def best_of(results: Results, under_prior: bool) -> list[Row]:
    """The rows of the leaders in Bayes risk, or else in risk."""
    return [row for row in rows_of(results, "best") if bool(results.layout.priors and row["prior"]) == under_prior]


def factors_of(results: Results, name: str, tuning: bool = True) -> list[str]:
    """The factors that lead a table, with or without the estimators' own."""
    known = {*results.layout.factors, *(results.layout.tuning if tuning else ())}
    return list(takewhile(known.__contains__, results.tables[name].types)) if name in results.tables else []


def key_of(row: Row, columns: Sequence[str]) -> Key:
    return tuple(map(row.get, columns))


def grouped(rows: Iterable[Row], columns: Sequence[str]) -> dict[Key, list[Row]]:
    """The rows that share their values of `columns`, in order of first appearance."""
    groups = defaultdict(list)
    for row in rows:
        groups[key_of(row, columns)].append(row)
    return dict(groups)


def distinct(rows: Iterable[Row], column: str) -> list[Any]:
    """The values of a column, without the empty one, in order of first appearance."""
    return [value for value in dict.fromkeys([row.get(column) for row in rows]) if value is not None]


def ordered(rows: Iterable[Row], column: str) -> list[Any]:
    """The values of a column, rising if they are numbers."""
    values = distinct(rows, column)
    return sorted(values) if are_numbers(values) else values


def are_numbers(values: Iterable[Any]) -> bool:
    return all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)
