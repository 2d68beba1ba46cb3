"""The tables that compare estimators across the parameter space: verdicts, and differences from the reference."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from riskstudy.analysis.differences import Curve, Difference, difference
from riskstudy.analysis.dominance import crossings, judge
from riskstudy.study.planning.plan import Entry
from riskstudy.study.table import Table
from riskstudy.study.tables.run import Run, levels


@dataclass
class Setting:
    """The risk curves of one setting under one loss."""

    levels: tuple[Any, ...]
    loss: str
    entries: dict[str, dict[tuple[Any, ...], Entry]]
    """By estimator, and then by point of the parameter space."""
    curves: dict[str, Curve]

    def gap(self, first: str, second: str) -> tuple[list[tuple[Any, ...]], Difference] | None:
        """The points that both estimators have, and the difference there, if it can be judged."""
        points = [point for point in self.entries[first] if point in self.entries[second]]
        if not points:
            return None
        a, b = (self._curve(label, points) for label in (first, second))
        return (points, difference(a, b)) if a.sound.all() and b.sound.all() else None

    def _curve(self, label: str, points: list[tuple[Any, ...]]) -> Curve:
        if len(points) == len(self.entries[label]):
            return self.curves[label]
        risks = dict(zip(self.entries[label], self.curves[label].risks, strict=True))
        return Curve([risks[point] for point in points])


def setting_factors(run: Run) -> tuple[str, ...]:
    return tuple(name for name in run.plan.design.risk_factors if name not in run.layout.space)


def settings(run: Run) -> Iterator[Setting]:
    factors = setting_factors(run)
    found: dict[Any, dict[str, dict[Any, Entry]]] = defaultdict(lambda: defaultdict(dict))
    for entry in run.entries(bayes=False):
        found[levels(entry, factors)][entry.rival.label][levels(entry, run.layout.space)] = entry
    for key, unordered in found.items():
        entries = {label: unordered[label] for label in run.layout.families if label in unordered}
        for position, loss in enumerate(run.layout.losses):
            curves = {
                label: Curve([run.outcome(entry).risks[position] for entry in own.values()])
                for label, own in entries.items()
            }
            yield Setting(key, loss, entries, curves)


def comparison_tables(run: Run) -> dict[str, Table]:
    layout, factors = run.layout, run.factors(bayes=False)
    verdicts: list[tuple[Any, ...]] = []
    differences: list[tuple[Any, ...]] = []
    for setting in settings(run):
        rows = {}
        for first, second in combinations(setting.entries, 2):
            rivals = first not in layout.oracles and second not in layout.oracles
            if not (rivals or layout.reference in (first, second)) or not (found := setting.gap(first, second)):
                continue
            points, forward = found
            where = _crossings(points, forward)
            for label, rival, gap in ((first, second, forward), (second, first, forward.flipped())):
                if rivals:
                    rows[label, rival] = _verdict(setting, label, rival, gap, where, layout.tolerance)
                if rival == layout.reference:
                    numbers = zip(*(column.tolist() for column in gap[:4]), strict=True)
                    differences += [
                        (*levels(setting.entries[label][point], factors), label, rival, setting.loss, *row)
                        for point, row in zip(points, numbers, strict=True)
                    ]
        verdicts += [rows[a, b] for a in setting.entries for b in setting.entries if (a, b) in rows]
    return {
        "dominance": run.table("dominance", setting_factors(run), verdicts),
        "differences": run.table("differences", factors, differences),
    }


def _verdict(
    setting: Setting, label: str, rival: str, gap: Difference, where: str, tolerance: float
) -> tuple[Any, ...]:
    *evidence, more = judge(gap, tolerance)
    count = min(setting.curves[name].length.max() for name in (label, rival))
    needed = float(f"{more * count:.1e}") if count and not math.isnan(more) else math.nan
    return (*setting.levels, label, rival, setting.loss, *evidence, where if evidence[0] == "cross" else None, needed)


def _crossings(points: list[tuple[Any, ...]], gap: Difference) -> str:
    """Where the curves cross, if the parameter space is one factor of numbers."""
    if len(points[0]) != 1 or isinstance(points[0][0], str | bool) or not (gap.lower > 0).any():
        return ""
    found = crossings(np.array(points, dtype=float)[:, 0], gap.estimate, gap.lower, gap.upper)
    return "; ".join(f"{x:.4g}" for x in found)
