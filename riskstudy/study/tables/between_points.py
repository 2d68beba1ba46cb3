"""Running cells between the grid's points, to locate crossings, within a budget that is set by counts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import pandas as pd

from riskstudy.analysis.crossings import Probe
from riskstudy.core.errors import InputError
from riskstudy.engine.job import BoundRule
from riskstudy.engine.risk import Risk
from riskstudy.engine.scenario import Scenario
from riskstudy.study.planning.design_points import DesignPoint
from riskstudy.study.planning.factors import Level
from riskstudy.study.planning.plan import Entry, Key
from riskstudy.study.running.estimate import Estimate
from riskstudy.study.tables.run import Run

_SHORTER = 32
"""How many times fewer replications these cells have than the study's, within the bounds below."""
_FEWEST, _FEWEST_IF_SLOW, _MOST = 2**8, 2**6, 2**12
_SHARE = 0.2
"""The most that they may add to the study's work."""
_OVERHEAD = 2**10
"""What a cell of a quick rule costs before it has any replications, counted in replications."""
_FREE_CELLS, _FREE_INTEGRALS = 768, 128
"""What even a small study may add: cells of quick rules, or cells under `method = "exact"`."""


def is_slow(bound_rule: BoundRule, scenario: Scenario) -> bool:
    """Whether each data set takes a call of a user's function, a quadrature or a Markov chain."""
    looped = (bound_rule.rule.looped or bound_rule.rule.batch) and not bound_rule.tabulated
    return bool(looped or scenario.model.one_at_a_time)


class BetweenPoints:
    """The `Evaluate` of a run's `cells`."""

    def __init__(self, run: Run, cells: pd.DataFrame, estimate: Estimate) -> None:
        self._run, self._estimate = run, estimate
        self._entry, self._loss = cells.entry.to_numpy(), cells.loss.to_numpy()
        self._replications = cells.replications.to_numpy()[self._loss == 0]
        self._points: dict[tuple[DesignPoint, float], DesignPoint | None] = {}
        self._risks: dict[Key, list[Risk]] = {}

    @cached_property
    def _slow(self) -> list[bool]:
        return [is_slow(x.bound_rule, x.design_point.scenario) for _, x in self._run.entries(bayes=False)]

    @cached_property
    def _count(self) -> int:
        """The replications of each further cell."""
        slow = any(self._slow)
        usual = int((self._replications[self._slow] if slow else self._replications).mean())
        shorter = max(usual // _SHORTER, _FEWEST_IF_SLOW if slow else _FEWEST)
        return min(shorter, _MOST, max(usual, 1))

    @cached_property
    def _budget(self) -> dict[bool, float]:
        """How many more cells may be run: of slow rules, and of the rest."""
        config = self._run.plan.with_entries((), self._count).config
        if config.method == "exact":
            return dict.fromkeys((True, False), max(_SHARE * len(self._slow), _FREE_INTEGRALS))
        count, slow = config.most_replications, self._replications[self._slow]
        quick = _SHARE * (self._replications + _OVERHEAD).sum() / (count + _OVERHEAD)
        return {True: _SHARE * slow.sum() / count, False: max(quick, _FREE_CELLS)}

    def __call__(self, requests: Sequence[Sequence[Probe]], reserve: float = 0) -> list[list[Risk] | None]:
        kept = {slow: reserve * left for slow, left in self._budget.items()}
        wanted: dict[Key, Entry] = {}
        admitted = [self._admit(probes, wanted, kept) for probes in requests]
        if wanted:
            plan = self._run.plan.with_entries(wanted.values(), self._count)
            try:
                self._risks |= {key: outcome.risks for key, outcome in self._estimate(plan).items()}
            except InputError:  # Trouble off the grid must not cost the study its results.
                return [None] * len(requests)
        return [
            None
            if keys is None
            else [self._risks[key][self._loss[probe.cells[0]]] for key, probe in zip(keys, probes, strict=True)]
            for keys, probes in zip(admitted, requests, strict=True)
        ]

    def _admit(self, probes: Sequence[Probe], wanted: dict[Key, Entry], kept: dict[bool, float]) -> list[Key] | None:
        """The probes' cells, with the new ones added to `wanted`; or None if one has no meaning or no budget."""
        if all(self._budget[slow] < kept[slow] + 1 for slow in kept):
            return None
        keys, new = [], {}
        for probe in probes:
            if (entry := self._entry_at(probe)) is None:
                return None
            keys.append(key := entry.key)
            if key not in self._risks and key not in wanted:
                new[key] = entry
        costs = [is_slow(rule, point.scenario) for point, rule in new]
        if any(self._budget[slow] - costs.count(slow) < kept[slow] for slow in set(costs)):
            return None
        for slow in costs:
            self._budget[slow] -= 1
        wanted |= new
        return keys

    def _entry_at(self, probe: Probe) -> Entry | None:
        """None unless the factor moves only the true values, and the position gives valid ones."""
        plan = self._run.plan
        left, right = (plan.entries[self._entry[cell]] for cell in probe.cells)
        if left.bound_rule is not right.bound_rule or left.design_point.scenario is not right.design_point.scenario:
            return None
        point = left.point | {self._run.layout.space[0]: Level(probe.position, probe.position)}
        if (place := (left.design_point, probe.position)) not in self._points:
            try:
                allowed = plan.design.allows(plan.config.when, point)
                self._points[place] = plan.off_grid(point, left.design_point.scenario) if allowed else None
            except InputError:
                self._points[place] = None
        design_point = self._points[place]
        return replace(left, point=point, design_point=design_point) if design_point else None
