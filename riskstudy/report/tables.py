"""Tables for a paper: an estimator to a column, each number rounded to the digits that its error supports."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from riskstudy.report import words
from riskstudy.report.rows import NAN, Key, Row, are_numbers, best_of, distinct, factors_of, grouped, key_of, rows_of
from riskstudy.report.verdicts import crossing_points
from riskstudy.study.results import Results

MOST_ROWS = 1000
_MARKS = {"heavy_tail": "†", "conditional": "‡"}
_MEANINGS = {"†": "Heavy tail: the error is unknown.", "‡": "Conditional: data sets that failed were dropped."}
_BRACKETS = "Monte Carlo standard errors are in brackets."
_TITLES = {"risk": "Risk", "maximum_risk": "Maximum risk", "bayes_risk": "Bayes risk", "regret": "Regret"}
_LEADING = ("best", "tied")


class Cell(NamedTuple):
    text: str
    value: float = NAN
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
    note: str = ""


def paper_tables(results: Results) -> list[PaperTable]:
    layout = results.layout
    exact = layout.method == "exact"
    errors = "Computed exactly." if exact else _BRACKETS
    bold = "Bold: the least in its row, and any that a paired test cannot tell from it."
    tables = []
    for source, title in _TITLES.items():
        under_prior = source in ("bayes_risk", "regret")
        stubs = [*factors_of(results, source, tuning=False), *["prior"] * under_prior]
        cell = [*stubs, "loss", "estimator"]
        leading = {key_of(row, cell) for row in best_of(results, under_prior)}
        rows = [row for row in rows_of(results, source) if row["status"] != "skipped"]
        note = f"{errors} {bold}"
        if source == "maximum_risk":
            if len(grouped(rows_of(results, "risk"), layout.space)) < 2:
                continue
            leading = {key_of(row, cell) for row in rows if row["minimax"] in _LEADING}
            rows = [row | {"mcse": (row["upper"] - row["lower"]) / 2} for row in rows]
            title += f" over {words.whole_space(results)}"
            note = f"{errors if exact else 'In brackets is half the width of a simultaneous 95% band.'} {bold}"
        for (loss,), own in grouped(rows, ["loss"]).items():
            turned = not under_prior and set(distinct(own, "estimator")) & set(layout.directional.get(loss, ()))
            caption = f"{title} under {words.loss_name(loss)}{f', for {layout.direction}' if turned else ''}."
            tables.append(_wide(results, source, caption, own, stubs, note, leading))
    for (measure,), own in grouped(rows_of(results, "measures"), ["measure"]).items():
        stubs = factors_of(results, "measures", tuning=False)
        tables.append(_wide(results, "measures", f"{words.measure_name(measure)}.", own, stubs, errors, set()))
    for (loss,), own in grouped(rows_of(results, "sure"), ["loss"]).items():
        caption = f"The mean of Stein's unbiased risk estimate under {words.loss_name(loss)}."
        own = [{"status": "ok"} | row for row in own]
        tables.append(_wide(results, "sure", caption, own, factors_of(results, "sure", tuning=False), _BRACKETS, set()))
    return [*tables, *_verdicts(results)]


def _wide(
    results: Results, source: str, caption: str, rows: list[Row], stubs: list[str], note: str, leading: set[Key]
) -> PaperTable:
    layout, present = results.layout, set(distinct(rows, "estimator"))
    labels = [label for label in layout.estimators if label in present]
    groups = list(grouped(rows, stubs).values())
    exact = layout.method == "exact" and source != "sure"
    body = []
    for lead, own in zip(_stubs([own[0] for own in groups[:MOST_ROWS]], stubs), groups, strict=False):
        cells = {
            row["estimator"]: _number(row, key_of(row, [*stubs, "loss", "estimator"]) in leading, exact) for row in own
        }
        body.append([*lead, *(cells.get(label, Cell("")) for label in labels)])
    marks = {cell.mark for row in body for cell in row}
    notes = [note, *(f"{mark} {meaning}" for mark, meaning in _MEANINGS.items() if mark in marks)]
    headings = [f"{label} (oracle)" if words.needs_oracle_mark(layout, label) else label for label in labels]
    notes += _left_out(len(groups), source)
    return PaperTable(source, caption, [*_headings(results, stubs), *headings], len(stubs), body, " ".join(notes))


def _number(row: Row, bold: bool, exact: bool) -> Cell:
    if math.isnan(row["estimate"]):
        return Cell("failed" if row["status"] == "failed" else "")
    heavy = row["status"] == "heavy_tail"
    text, error = words.supported(row["estimate"], math.inf if heavy else 0 if exact else row["mcse"])
    return Cell(text, row["estimate"], "" if heavy else error, bold, _MARKS.get(row["status"], ""))


def _headings(results: Results, factors: Sequence[str]) -> list[str]:
    return [results.layout.report.get("labels", {}).get(name, name) for name in factors]


def _stubs(rows: Sequence[Row], columns: Sequence[str]) -> Iterator[list[Cell]]:
    names = {column: words.level_names(distinct(rows, column)) for column in columns}
    for row in rows:
        yield [Cell(names[x].get(row[x], ""), row[x] if are_numbers([row[x]]) else NAN) for x in columns]


def _left_out(count: int, source: str) -> list[str]:
    return [f"These are the first {MOST_ROWS:,} of {count:,} rows; all are in {source}.csv."] * (count > MOST_ROWS)


def _verdicts(results: Results) -> Iterator[PaperTable]:
    """Each pair once, with the winner first."""
    layout, factors = results.layout, factors_of(results, "dominance")
    rank = {label: place for place, label in enumerate(layout.estimators)}
    rows = [
        row
        for row in rows_of(results, "dominance")
        if row["verdict"] in ("dominates", "better")
        or (row["verdict"] not in ("dominated", "worse") and rank[row["estimator"]] > rank[row["rival"]])
    ]
    reach = words.whole_space(results) if rows else ""
    for (loss,), own in grouped(rows, ["loss"]).items():
        body = []
        for lead, row in zip(_stubs(own[:MOST_ROWS], [*factors, "estimator", "rival"]), own, strict=False):
            crossed = words.listed((f"{x:.3g}" for x in crossing_points(row)), 4)
            verdict = row["verdict"] + (f" at {crossed}" if crossed else "")
            if math.isfinite(needed := row["replications_needed"]):
                verdict += f" (needs {words.level(needed, 2)})"
            gaps = (
                Cell(words.level(row[name], 2).replace("inf", "∞"), row[name])
                for name in ("largest_gain", "largest_loss")
            )
            body.append([*lead, Cell(verdict), *gaps])
        headings = [*_headings(results, factors), "Estimator", "Rival", "Verdict", "Largest gain", "Largest loss"]
        caption = f"Verdicts under {words.loss_name(loss)}{f', over {reach}' if reach else ''}."
        notes = [f"Risks within {words.percent(layout.tolerance)} are tied."]
        notes += ["An undecided pair shows about how many replications it needs."] * any(
            "needs" in row[-3].text for row in body
        )
        notes += [f"For {layout.direction}."] * bool(layout.directional.get(loss))
        yield PaperTable(
            "dominance", caption, headings, len(factors) + 2, body, " ".join(notes + _left_out(len(own), "dominance"))
        )


def failure_table(results: Results) -> PaperTable | None:
    """What went wrong, by estimator and message."""
    factors = [*factors_of(results, "failures", tuning=False), *["prior"] * bool(results.layout.priors)]
    groups = grouped(rows_of(results, "failures"), ["estimator", "failure_kind", "message"])
    body = []
    for names, own in list(groups.items())[:MOST_ROWS]:
        times, first = sum(row["occurrences"] for row in own), own[0]["first_replicate"]
        where = [words.point(results.layout, own[0], factors), "" if first is None else f"replicate {first}"]
        counts = Cell(f"{times:,}", times), Cell(f"{len(own):,}", len(own))
        body.append([*(Cell(name or "") for name in names), *counts, Cell(", ".join(filter(None, where)))])
    note = " ".join(["The command riskstudy replay rebuilds any one data set.", *_left_out(len(groups), "failures")])
    headings = ["Estimator", "Kind", "Message", "Times", "Cells", "First at"]
    return PaperTable("failures", "Failures and warnings.", headings, 1, body, note) if body else None
