"""Small helpers for reading the DataFrames of a study's results."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any

import pandas as pd

from riskstudy.engine.decisions.incidents import FELL_BACK
from riskstudy.study.columns import heading_for
from riskstudy.study.results import Results


def factors_of(results: Results, table: str) -> list[str]:
    """The factors of `[grid]` that lead a table. Estimators' own factors are left out, since their labels hold them."""
    return list(takewhile(results.layout.factors.__contains__, getattr(results, table).columns))


def place_columns(results: Results, table: str) -> list[str]:
    """The columns of a table that say where a row is: its factors, and the prior if it has one."""
    under_priors = bool(results.layout.priors) and "prior" in results.tables[table]
    return [*factors_of(results, table), *["prior"] * under_priors]


def varying(rows: pd.DataFrame, columns: Iterable[str]) -> list[str]:
    """Those of `columns` that have more than one value in these rows."""
    return [name for name in columns if name in rows and rows[name].nunique() > 1]


def coordinate_of(results: Results) -> str:
    """The heading of the column that tables of measures have for a target's coordinates."""
    return heading_for("coordinate", {*results.layout.factors, *results.layout.tuning})


def of_whole_target(results: Results, rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of a table of measures, without those of single coordinates."""
    column = coordinate_of(results)
    return rows[rows[column].isna()].drop(columns=column) if column in rows else rows


def groups(frame: pd.DataFrame, columns: Sequence[str]) -> Iterator[tuple[tuple[Any, ...], pd.DataFrame]]:
    """`groupby` in order of first appearance. It keeps empty cells, and with no columns the frame is one group."""
    if columns:
        yield from frame.groupby(list(columns), sort=False, dropna=False)
    elif len(frame):
        yield (), frame


def group_numbers(frame: pd.DataFrame, columns: Sequence[str]) -> "pd.Series[int]":
    """The number of each row's group, counting from 0 in the order of `groups`."""
    return frame.groupby(list(columns), sort=False, dropna=False).ngroup() if columns else pd.Series(0, frame.index)


def rows_at(frame: pd.DataFrame, places: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """The rows of `frame` whose values of `columns` occur together in `places`."""
    return frame.merge(places[list(columns)].drop_duplicates()) if columns else frame


def standings(results: Results, table: str) -> pd.DataFrame:
    """`risk`, `bayes_risk`, `regret` or `maximum_risk`, with a column `standing` from the paired comparison.

    It is "best", "tied" or "undecided" for the estimators that are not shown to be worse than the best, and else empty.
    """
    frame = _with_standing(results, table)
    if "verdict" not in results.differences:  # In format 1, "tied" was any risk that was not shown to be worse.
        return frame.assign(standing=frame["standing"].mask(frame["standing"].isin(["tied"]), "undecided"))
    return frame


def _with_standing(results: Results, table: str) -> pd.DataFrame:
    frame: pd.DataFrame = getattr(results, table)
    if table == "complete_risk":
        return frame
    if table == "maximum_risk":
        return frame.assign(standing=frame["minimax"].where(frame["minimax"] != "beaten"))
    best, under_prior = results.best, table != "risk"
    if results.layout.priors:
        best = best[best["prior"].notna() == under_prior]
    if frame.empty or best.empty:
        return frame.assign(standing=None)
    cell = [*factors_of(results, table), *["prior"] * under_prior, "estimator", "loss"]
    return frame.merge(best[[*cell, "standing"]], on=cell, how="left")


def among(frame: pd.DataFrame, places: pd.DataFrame, columns: Sequence[str]) -> "pd.Series[bool]":
    """Whether each row of `frame` is one of those that `rows_at` would give."""
    found = rows_at(frame.assign(row_number=frame.index), places, columns)["row_number"]
    return pd.Series(frame.index.isin(found), frame.index)


def failed_calls(results: Results) -> "pd.Series[bool]":
    """Which rows of `failures` are failures, with or without a fallback, and not mere warnings."""
    failures = results.failures
    return (failures["failure_kind"] != "warning") | failures["message"].str.contains(FELL_BACK, regex=False, na=False)


def fell_back(rows: pd.DataFrame, results: Results | None = None) -> "pd.Series[bool]":
    """Which rows of `risk` or `bayes_risk` hold another estimator's decisions, where their own failed.

    Exact risks have no count of failures, so theirs are found only in `results`.
    """
    failed = rows["failures"].fillna(0) > 0
    if results and results.layout.method == "exact" and len(rows) and len(results.failures):
        failures, under_prior = results.failures[failed_calls(results)], "prior" in rows and bool(results.layout.priors)
        failures = failures[failures["prior"].notna() == under_prior] if results.layout.priors else failures
        factors = factors_of(results, "bayes_risk" if under_prior else "risk")
        failed = among(rows, failures, [*factors, *["prior"] * under_prior, "estimator"])
    return failed & ~rows["status"].isin(["failed", "conditional"])


def option_of(results: Results, label: str, option: str, default: Any = None) -> Any:
    """An option of an estimator, as its line of `[estimators]` gives it."""
    spec = results.manifest["config"]["estimators"][results.layout.families[label]]
    options = {**spec, **(spec.get("options") or {})} if isinstance(spec, Mapping) else {}
    return options.get(option, default)
