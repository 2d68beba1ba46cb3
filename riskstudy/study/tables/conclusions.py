"""The tables that draw conclusions across estimators: maximum risk, and the best at each point."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from riskstudy.analysis.differences import Curve
from riskstudy.analysis.standings import best_cells, maxima, minimax_curves
from riskstudy.engine.risk import WORST_FIRST
from riskstudy.study.planning.design import shown
from riskstudy.study.planning.plan import Entry
from riskstudy.study.table import Table
from riskstudy.study.tables.comparisons import setting_factors
from riskstudy.study.tables.run import Run, levels

Row = tuple[Any, ...]


def conclusion_tables(run: Run, dominance: Table) -> dict[str, Table]:
    design = run.plan.design
    factors = (*design.grid, *design.tuning)
    best: list[Row] = []
    maximum: list[Row] = []
    for bayes in (False, True):
        if entries := list(run.entries(bayes)):
            sheet = _Sheet(run, entries)
            best += sheet.best_rows(factors)
            maximum += [] if bayes else sheet.maximum_rows(dominance)
    return {
        "maximum_risk": run.table("maximum_risk", setting_factors(run) + design.tuning, maximum),
        "best": run.table("best", factors, best, prior=bool(run.layout.priors)),
    }


class _Sheet:
    """The cells of the risk table or of the Bayes risk table, as arrays."""

    def __init__(self, run: Run, entries: list[Entry]) -> None:
        self.run, self.entries = run, entries
        places = [list(own) for _, own in groupby(entries, lambda entry: (id(entry.point), entry.design_point))]
        self.firsts = [own[0] for own in places]
        self.place = np.repeat(np.arange(len(places)), list(map(len, places)))
        self.labels = run.layout.estimators
        numbers = {label: number for number, label in enumerate(self.labels)}
        self.estimator = np.array([numbers[entry.rival.label] for entry in entries])
        self.competes = np.array([label not in run.layout.oracles for label in self.labels])
        self.rivals = int(self.competes.sum())
        self.by_loss = [Curve(risks) for risks in zip(*(run.outcome(entry).risks for entry in entries), strict=True)]

    def best_rows(self, factors: Sequence[str]) -> Iterator[Row]:
        layout, found = self.run.layout, []
        for loss, cells in enumerate(self.by_loss):
            standings = best_cells(cells, self.place, self.competes[self.estimator], self.rivals, layout.tolerance)
            for standing, own in zip(("best", "tied"), standings, strict=True):
                pairs = zip(self.place[own].tolist(), own.tolist(), strict=True)
                found += [(place, loss, standing, cell) for place, cell in pairs]
        for _, loss, standing, cell in sorted(found):
            entry = self.entries[cell]
            prior = (entry.design_point.prior,) if layout.priors else ()
            yield (*levels(entry, factors), *prior, entry.rival.label, layout.losses[loss], standing)

    def maximum_rows(self, dominance: Table) -> Iterator[Row]:
        layout, factors = self.run.layout, setting_factors(self.run)
        settings: dict[Row, int] = {}
        of_place = np.array([settings.setdefault(levels(entry, factors), len(settings)) for entry in self.firsts])
        codes, curve = np.unique(of_place[self.place] * len(self.labels) + self.estimator, return_inverse=True)
        setting, estimator = np.divmod(codes, len(self.labels))
        # A maximum over part of the parameter space is no rival to one over all of it.
        whole = np.bincount(curve) == np.bincount(of_place)[setting]
        competes, lead = self.competes[estimator], len(factors)
        beaten = {
            (*row[: lead + 1], row[lead + 2]) for row in dominance.rows if row[lead + 3] in ("dominated", "worse")
        }
        by_loss = []
        for cells in self.by_loss:
            top = maxima(cells, curve)
            minimax = minimax_curves(cells, curve, top, setting, competes & whole, self.rivals, layout.tolerance)
            status = np.full(len(codes), len(WORST_FIRST) - 1)
            np.minimum.at(status, curve, [WORST_FIRST.index(risk.status) for risk in cells.risks])
            columns = (*top[:5], minimax, competes & top.sound, status)
            by_loss.append(zip(*(column.tolist() for column in columns), strict=True))
        for found in zip(*by_loss, strict=True):
            for loss, (cell, *numbers, minimax, judged, status) in zip(layout.losses, found, strict=True):
                entry = self.entries[cell]
                key, label = levels(entry, (*factors, *layout.tuning)), entry.rival.label
                where = ", ".join(f"{name} = {shown(entry.point[name])}" for name in layout.space)
                where = "" if math.isnan(numbers[0]) else where
                unbeaten = (*key[:lead], label, loss) not in beaten if judged else None
                yield (*key, label, loss, *numbers, where or None, minimax, unbeaten, WORST_FIRST[status])
