"""What a study found, in plain sentences. Nothing here loads matplotlib."""

from collections.abc import Iterator
from itertools import chain, islice

from riskstudy.report import words
from riskstudy.report.findings import Findings
from riskstudy.report.verdicts import Verdicts
from riskstudy.study.results import Results


def findings(results: Results, room: int = 1) -> list[str]:
    """The findings, weightiest first. There are a few of each kind, or `room` times as many."""
    verdicts, found = Verdicts(results), Findings(results)
    kinds: list[tuple[Iterator[str], int, str]] = [
        (verdicts.sentences("dominates"), 4, "dominance"),
        (found.least_risk(), 4, "best"),
        (verdicts.sentences("better"), 2, "dominance"),
        (verdicts.sentences("equivalent"), 2, "dominance"),
        (found.unbeaten(), 2, "maximum_risk"),
        (verdicts.sentences("cross"), 2, "dominance"),
        (verdicts.sentences("undecided"), 2, "dominance"),
        (found.minimax(), 3, "maximum_risk"),
        (found.least_bayes_risk(), 6, "best"),
        (found.regret(), 1, "regret"),
        (found.coverage(), 5, "measures"),
        (found.rejection(), 3, "measures"),
        (found.troubles("infinite"), 3, "risk"),
        (found.troubles("heavy_tail"), 2, "risk"),
        (found.troubles("conditional"), 3, "risk"),
        (found.troubles("failed"), 3, "failures"),
    ]
    sentences: list[str] = []
    more: dict[str, None] = {}
    for kind, most, table in kinds:
        sentences += islice(kind, most * room)
        if next(kind, None):
            more[f"{table}.csv"] = None
    return [*sentences, *[f"There is more in {words.listed(more)}."] * bool(more)] or [_no_findings(results)]


def headline(results: Results) -> str:
    """The one finding that says most: that somebody wins, where anybody does."""
    found = Findings(results)
    kinds = found.least_risk(), found.least_bayes_risk(), found.coverage(), found.minimax(), found.rejection()
    return words.printable(next(chain(Verdicts(results).sentences("dominates"), *kinds), "") or findings(results)[0])


def _no_findings(results: Results) -> str:
    if len(set(results.layout.estimators) - set(results.layout.oracles)) < 2:
        return "There is no verdict, as there are no two estimators to compare."
    return "There is no verdict, as no two estimators have risks with errors under the same loss."


def terms(results: Results) -> str:
    """What the verdicts mean."""
    layout = results.layout
    said = []
    if results.tables["dominance"].rows:
        how = "exact risks" if layout.method == "exact" else "paired 95% bands"
        said.append(
            f"Verdicts hold at the grid's points, by {how}; risks within {words.percent(layout.tolerance)} are tied."
        )
    if layout.oracles:
        said.append(f"Oracles see the truth and get no verdict: {words.estimators(layout, layout.oracles)}.")
    return " ".join(said)


def summary(results: Results) -> str:
    """The findings, one to a line, for the end of a run."""
    return "\n".join(words.printable(line) for line in (*findings(results), terms(results)) if line)
