"""Tables for a paper: an estimator to a column, each number rounded to the digits that its error supports."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from riskstudy.report import scopes, words
from riskstudy.report.frames import (
    among,
    coordinate_of,
    factors_of,
    fell_back,
    group_numbers,
    groups,
    place_columns,
    standings,
    varying,
)
from riskstudy.report.troubles import by_message, distinct_failures, replay_command
from riskstudy.report.verdicts import OrderChanges, each_pair_once
from riskstudy.study.results import Results

MOST_ROWS = 1000
"""The most rows that a table shows at once."""
MOST_HELD = 10_000
"""The most rows that a table holds, for the page to sort."""
_MARKS = {
    "†": "Heavy tail: the error is unknown.",
    "‡": "Conditional: data sets that failed were dropped.",
    "§": "The estimator failed on some data sets, and its fallback took its place.",
    "?": "Unsettled: the run cannot tell which of these is the least in its row.",
}
_BOLD = "Bold: the least in its row, and any shown to be tied with it."
_BRACKETS = "Monte Carlo standard errors are in brackets."
_SHORT = {"mse": "MSE", "rmse": "RMSE"}
_TITLES = {"risk": "Risk", "maximum_risk": "Maximum risk", "bayes_risk": "Bayes risk", "regret": "Regret"}


class Cell(NamedTuple):
    text: str
    value: float = math.nan
    """The number that it shows, if it is one."""
    error: str = ""
    bold: bool = False
    mark: str = ""


@dataclass
class PaperTable:
    source: str
    """The table of results that it shows."""
    caption: str
    headings: list[str]
    stubs: int
    """How many of the columns name the row."""
    rows: list[list[Cell]]
    note: str
    total: int
    """How many rows there are, of which `rows` may hold only the first."""

    @property
    def cut_note(self) -> str:
        """What to add to the note where only the first `MOST_ROWS` rows are shown."""
        cut = f" These are the first {MOST_ROWS:,} of {self.total:,} rows; all are in {self.source}.csv."
        return cut * (self.total > MOST_ROWS)


def paper_tables(results: Results) -> Iterator[PaperTable]:
    """The tables of risks, then those of the performance measures, Stein's risk estimate and the verdicts.

    With several targets, each kind of table comes once for each.
    """
    if not results.layout.targets:
        return _of_one_target(results)
    tables = [
        replace(table, caption=f"{label}: {table.caption}")
        for label in results.layout.targets
        for table in _of_one_target(results.of_target(label))
    ]
    sources = [table.source for table in tables]
    return iter(sorted(tables, key=lambda table: sources.index(table.source)))


def _of_one_target(results: Results) -> Iterator[PaperTable]:
    layout = results.layout
    errors = "Computed exactly." if layout.method == "exact" else _BRACKETS
    for source in _TITLES:
        if source != "maximum_risk" or varying(results.risk, layout.space):
            yield from _risks(results, source, errors)
    yield from _measures(results, "measures", "Performance measures.", errors)
    yield from _measures(results, "bayes_measures", "Performance measures, averaged over each prior.", errors)
    if "complete_risk" in results.tables:
        yield from _complete_cases(results)
    for (loss,), rows in groups(results.sure, ["loss"]) if "sure" in results.tables else ():
        caption = f"The mean of Stein's unbiased risk estimate under {words.loss_name(loss)}."
        yield _wide(results, "sure", caption, rows.assign(status="ok"), factors_of(results, "sure"), _BRACKETS)
    yield from _verdicts(results)


def _measures(results: Results, source: str, caption: str, errors: str) -> Iterator[PaperTable]:
    if source in results.tables and len(rows := results.tables[source].query("status != 'skipped'")):
        places = place_columns(results, source)
        risks = "bayes_risk" if source == "bayes_measures" else "risk"
        rows = _mark_fallbacks(results, rows, risks, [*place_columns(results, risks), "estimator"])
        stubs = [*places, *(name for name in [coordinate_of(results)] if name in rows)]
        names = {name: _SHORT.get(name) or words.measure_name(name) for name in rows["measure"].unique()}
        yield _wide(
            results, source, caption, rows.assign(measure=rows["measure"].map(names)), [*stubs, "measure"], errors
        )


def _complete_cases(results: Results) -> Iterator[PaperTable]:
    """The risks and measures on the data sets where every estimator succeeded, if that is not all of them."""
    risks, where = results.complete_risk, "conditional on every estimator succeeding"
    if not (risks["status"] == "conditional").any():
        return
    for (loss,), rows in groups(risks[risks["status"] != "skipped"], ["loss"]):
        caption, places = f"Risk under {words.loss_name(loss)}, {where}.", place_columns(results, "complete_risk")
        yield _wide(results, "complete_risk", caption, rows, places, f"{_BRACKETS} {_BOLD}")
    yield from _measures(results, "complete_measures", f"Performance measures, {where}.", _BRACKETS)


def _risks(results: Results, source: str, errors: str) -> Iterator[PaperTable]:
    layout, title, under_prior = results.layout, _TITLES[source], source in ("bayes_risk", "regret")
    stubs = [*factors_of(results, source), *["prior"] * under_prior]
    table = standings(results, source)
    table = _mark_fallbacks(results, table, "bayes_risk" if under_prior else "risk", [*stubs, "estimator", "loss"])
    if source == "maximum_risk":
        table = table.assign(mcse=(table["upper"] - table["lower"]) / 2)
        title += f" over {words.whole_space(results)}"
        errors = errors.replace(_BRACKETS, "In brackets is half the width of a simultaneous 95% band.")
    for (loss,), rows in groups(table[table["status"] != "skipped"], ["loss"]):
        turned = not under_prior and rows["estimator"].isin(layout.directional.get(loss, ())).any()
        way = words.direction(layout) if turned else ""
        caption = f"{title} under {words.loss_name(loss)}{f', for {way}' * bool(way)}."
        yield _wide(results, source, caption, rows, stubs, f"{errors} {_BOLD}")


def _mark_fallbacks(results: Results, rows: pd.DataFrame, source: str, cell: Sequence[str]) -> pd.DataFrame:
    """`rows` with a column `used_fallback`, read from the cells of `source` that they come from."""
    cells = getattr(results, source)
    used = cells[fell_back(cells, results)]
    return rows.assign(used_fallback=among(rows, used, cell) if len(used) else False)


def _wide(results: Results, source: str, caption: str, rows: pd.DataFrame, stubs: list[str], note: str) -> PaperTable:
    """The table with a row for each combination of `stubs` and a column for each estimator."""
    layout = results.layout
    line = group_numbers(rows, stubs)
    total = line.nunique()
    rows = rows.assign(row_number=line)[line < (MOST_HELD if total <= MOST_HELD else MOST_ROWS)]
    cells = _numbers(rows, exact=layout.method == "exact" and source != "sure")
    labels = [label for label in layout.estimators if label in set(rows["estimator"].unique())]
    body = [[*lead, *[Cell("")] * len(labels)] for lead in _stubs(rows.drop_duplicates("row_number"), stubs)]
    columns = rows["estimator"].map({label: len(stubs) + place for place, label in enumerate(labels)})
    for row, column, cell in zip(rows["row_number"], columns, cells, strict=True):
        body[row][column] = cell
    marks = set("".join(cell.mark for cell in cells))
    note += "".join(f" {mark}\N{NO-BREAK SPACE}{meaning}" for mark, meaning in _MARKS.items() if mark in marks)
    headings = [f"{label} (oracle)" if words.needs_oracle_mark(layout, label) else label for label in labels]
    return PaperTable(source, caption, [*_headings(results, stubs), *headings], len(stubs), body, note, total)


def _numbers(rows: pd.DataFrame, exact: bool) -> list[Cell]:
    """A cell for each row's estimate. No cell is bold in a line of the table whose least is unsettled."""
    standing = rows.get("standing", pd.Series("", rows.index))
    unsettled = standing.isin(["undecided"]).groupby(rows["row_number"]).transform("any")
    bold, heavy = standing.isin(["best", "tied"]) & ~unsettled, rows["status"].isin(["heavy_tail"])
    flags = [
        heavy,
        rows["status"].isin(["conditional"]),
        rows.get("used_fallback", False),
        standing.notna() & unsettled,
    ]
    marks = pd.DataFrame(dict(zip(_MARKS, flags, strict=True))).to_numpy(dtype=bool)
    errors = np.where(heavy, np.inf, 0 if exact else rows["mcse"])
    cells = []
    for value, error, status, strong, flagged in zip(
        rows["estimate"], errors, rows["status"], bold, marks, strict=True
    ):
        text, shown = words.supported(value, float(error))
        mark = "".join(mark for mark, flag in zip(_MARKS, flagged, strict=True) if flag)
        number = Cell(text, value, "" if status == "heavy_tail" else shown, strong, mark)
        cells.append(Cell("failed" if status == "failed" else "") if math.isnan(value) else number)
    return cells


def _headings(results: Results, stubs: Sequence[str]) -> list[str]:
    layout = results.layout
    return [words.factor_name(layout, name) if name in layout.factors else name.capitalize() for name in stubs]


def _stubs(rows: pd.DataFrame, columns: Sequence[str]) -> list[list[Cell]]:
    """For each row, the cells that name it."""
    body: list[list[Cell]] = [[] for _ in range(len(rows))]
    for column in columns:
        names = words.level_names(rows[column].dropna().unique().tolist())
        cells = {level: Cell(name, words.as_number(level)) for level, name in names.items()}
        for lead, level in zip(body, rows[column].tolist(), strict=True):
            lead.append(cells.get(level, Cell("")))
    return body


def _verdicts(results: Results) -> Iterator[PaperTable]:
    """Each pair once, with the winner first."""
    layout, stubs = results.layout, [*factors_of(results, "dominance"), "estimator", "rival"]
    for (loss,), rows in groups(each_pair_once(results), ["loss"]):
        held = rows.head(MOST_HELD if len(rows) <= MOST_HELD else MOST_ROWS)
        body = _stubs(held, stubs)
        for cells, row in zip(body, held.to_dict("records"), strict=True):
            verdict = f"{scopes.brief(row, stubs[:-2])} {OrderChanges.of(row, stubs[:-2]).brief()}".rstrip()
            if math.isfinite(needed := row["replications_needed"]):
                verdict += f" (needs {words.level(needed, 2)})"
            gaps = row["largest_gain"], row["largest_loss"]
            cells += [Cell(verdict), *(Cell(words.level(gap, 2).replace("inf", "∞"), gap) for gap in gaps)]
        reach = words.whole_space(results)
        caption = f"Verdicts under {words.loss_name(loss)}{f', over {reach}' if reach else ''}."
        note = f"Risks within {words.percent(layout.tolerance)} are tied."
        if np.isfinite(held["replications_needed"]).any():
            note += " An undecided pair shows about how many replications it needs."
        note += f" For {words.direction(layout)}." * bool(layout.directional.get(loss) and words.direction(layout))
        headings = [*_headings(results, stubs), "Verdict", "Largest gain", "Largest loss"]
        yield PaperTable("dominance", caption, headings, len(stubs), body, note, len(rows))


def failure_table(results: Results) -> PaperTable | None:
    """What went wrong, by estimator and message."""
    if results.failures.empty:
        return None
    messages, body = by_message(distinct_failures(results)), []
    for row in messages.head(MOST_ROWS).to_dict("records"):
        names = (Cell(row[column]) for column in ("estimator", "failure_kind", "message"))
        counts = (Cell(f"{row[column]:,}", row[column]) for column in ("occurrences", "cell_count"))
        example = replay_command(results, row) or words.point(results.layout, row, place_columns(results, "failures"))
        body.append([*names, *counts, Cell(example)])
    headings = ["Estimator", "Kind", "Message", "Times", "Cells", "Example"]
    note = "Messages that differ only in their numbers share a row."
    return PaperTable("failures", "Failures and warnings.", headings, 1, body, note, len(messages))
