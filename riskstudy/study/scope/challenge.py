"""The search's evidence on every `dominates` verdict, as `Study.challenge` gives it."""

from dataclasses import dataclass

import pandas as pd

from riskstudy.analysis import conclusions
from riskstudy.study.running.estimate import Estimate
from riskstudy.study.scope.argue import argue
from riskstudy.study.scope.duels import claims_of
from riskstudy.study.scope.examine import hints_for
from riskstudy.study.scope.search import REGIONS, search
from riskstudy.study.tables.conclusions import named
from riskstudy.study.tables.risks import cell_frame
from riskstudy.study.tables.run import Run


@dataclass(frozen=True)
class Challenge:
    """What `Study.challenge` found."""

    _table: pd.DataFrame

    def frame(self) -> pd.DataFrame:
        """A row for each `dominates` verdict and each region off the grid, with its most suspect point."""
        return self._table.copy()

    def __repr__(self) -> str:
        return repr(self._table)


def challenge(run: Run, estimate: Estimate) -> Challenge:
    """Search for exceptions to each verdict that the grid's points give, whether or not an argument supports it."""
    cells, rows = cell_frame(run, bayes=False), []
    verdicts = conclusions.of_risks(cells, run.layout.tolerance).get("dominance")
    if verdicts is not None:
        verdicts = verdicts[verdicts.verdict == "dominates"]
        claims = list(claims_of(run, cells, verdicts))
        searched = search(run, claims, estimate, thorough=True, hints=hints_for(run, argue(run, claims)))
        for cell, rival_cell, claim in zip(verdicts.cell, verdicts.rival_cell, claims, strict=True):
            for region in REGIONS if claim in searched else ():
                if finding := searched[claim].findings.get(region):
                    place = {"cell": cell, "rival_cell": rival_cell, "searched": region}
                    rows.append(place | finding._asdict() | {"verdict": "fails" if finding.fails else "stands"})
    table = named(run, cells, pd.DataFrame(rows) if rows else None)
    return Challenge(run.table("challenge", run.setting_factors, table))
