"""The two rules behind each `dominates` verdict, and the true values at which they met."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from riskstudy.analysis.paths import describe_truth
from riskstudy.core.types import Array
from riskstudy.engine.formulas import formula
from riskstudy.engine.job import BoundRule, Cell, Job
from riskstudy.engine.reductions.choose import symmetric_losses
from riskstudy.engine.scenario import Scenario
from riskstudy.models.protocols import mle_variance_of
from riskstudy.study.planning.design import shown
from riskstudy.study.planning.design_points import DesignPoint
from riskstudy.study.planning.plan import Entry
from riskstudy.study.tables.run import Run


class Space(NamedTuple):
    """A parameter space, which grids share if they differ only in θ, as in how many of its coordinates are 0."""

    scenario: Scenario
    others: frozenset[str]
    """The values that the other parameters take."""

    def holds(self, point: DesignPoint) -> bool:
        return point.scenario is self.scenario and _apart_from_theta(point) in self.others


def _apart_from_theta(point: DesignPoint) -> str:
    return describe_truth({name: value for name, value in point.truth.items() if name != "theta"})


@dataclass(frozen=True, eq=False)
class Duel:
    """Two rules in one scenario and under one loss, where the first is said to dominate."""

    entries: tuple[Entry, Entry]
    """Theirs at any one point."""
    loss: int
    grid: tuple[DesignPoint, ...]
    risks: Array
    """The winner's and the loser's, (2, points)."""
    levels: str
    """The levels of any factors of the parameter space that are not true values, as in "n = 5, "."""

    @property
    def scenario(self) -> Scenario:
        return self.grid[0].scenario

    @property
    def rules(self) -> tuple[BoundRule, BoundRule]:
        return self.entries[0].bound_rule, self.entries[1].bound_rule

    @cached_property
    def space(self) -> Space:
        return Space(self.scenario, frozenset(map(_apart_from_theta, self.grid)))

    @cached_property
    def _symmetric_losses(self) -> set[int]:
        own, other = (() if each.fallback else symmetric_losses(each.rule, self.scenario) for each in self.rules)
        return set(own) & set(other)

    @property
    def symmetric(self) -> bool:
        """Whether both rules commute with rotations and the loss is squared error, so that only ‖θ‖ matters."""
        return self.loss in self._symmetric_losses

    @cached_property
    def method(self) -> Literal["formula", "exact", "monte_carlo"]:
        """How its risks are found off the grid: exactly if that takes no more than one integral.

        Simulated counts come with their exact risks anyway.
        """
        scenario, truths = self.scenario, (self.grid[0].truth,)
        if all(formula(Job(scenario, truths, (Cell(0, each),)), each, [0], self.loss) for each in self.rules):
            return "formula"
        one_number = scenario.model.n_statistic_values == 1 and not scenario.target.varies
        one_number &= all(each.rule.reads == "statistic" or scenario.model.n_values == 1 for each in self.rules)
        radial = len(self._symmetric_losses) == len(scenario.losses)
        return "exact" if radial or (one_number and scenario.method == "exact") else "monte_carlo"

    @cached_property
    def standard_error(self) -> float | None:
        """The least that a coordinate of θ has on the grid: from the model, or else from the loser's risk."""
        model, variances = self.scenario.model, None
        if not model.wraps_function and "theta" in model.parameters:
            variances = mle_variance_of(model, np.array([point.truth["theta"] for point in self.grid]))
        if variances is None and (weight := self.scenario.squared_error_weights.get(self.loss)):
            variances = self.risks[1] / weight / (self.scenario.target.size or 1)
        if variances is None or not (usable := (variances > 0) & np.isfinite(variances)).any():
            return None
        return float(np.sqrt(variances[usable].min()))


Claim: TypeAlias = tuple[Duel, ...]
"""A verdict's duels: one for each model that the parameter space spans, which is nearly always just one."""


def claims_of(run: Run, cells: pd.DataFrame, verdicts: pd.DataFrame) -> Iterator[Claim]:
    """The claim of each of `verdicts`, whose `cell` is on the winner's curve and `rival_cell` on the loser's."""
    design, entries = run.plan.design, run.plan.entries
    sizes = [name for name in design.space if name in design.in_model + design.scoring]
    contest, estimator, point, entry, loss = cells[["contest", "estimator", "point", "entry", "loss"]].to_numpy().T
    curves, estimates = cells.groupby([contest, estimator]).indices, cells.estimate.to_numpy()
    for pair in verdicts[["cell", "rival_cell"]].to_numpy().tolist():
        own, other = (np.asarray(curves[contest[cell], estimator[cell]]) for cell in pair)
        _, first, second = np.intersect1d(point[own], point[other], return_indices=True)
        met: dict[tuple[BoundRule, BoundRule], list[tuple[int, int]]] = {}
        for winner, loser in zip(own[first].tolist(), other[second].tolist(), strict=True):
            met.setdefault((entries[entry[winner]].bound_rule, entries[entry[loser]].bound_rule), []).append(
                (winner, loser)
            )
        duels = []
        for rows in map(np.array, met.values()):
            one, two = (entries[number] for number in entry[rows[0]])
            grid = tuple(entries[number].design_point for number in entry[rows[:, 0]].tolist())
            levels = "".join(f"{name} = {shown(one.point[name])}, " for name in sizes)
            duels.append(Duel((one, two), int(loss[pair[0]]), grid, estimates[rows.T], levels))
        yield tuple(duels)
