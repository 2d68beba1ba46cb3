"""Comparing two rules at true values off the grid, on the study's workers and cache. No trouble there ends the run."""

import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from riskstudy.analysis.cells import cells_of
from riskstudy.analysis.comparison import Comparison
from riskstudy.analysis.paths import is_number
from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.engine.formulas import formula
from riskstudy.engine.job import BoundRule, Cell, Job
from riskstudy.engine.risk import Risk
from riskstudy.engine.samplers.streams import any_noise
from riskstudy.engine.scenario import Scenario
from riskstudy.study.planning.design_points import DesignPoint
from riskstudy.study.planning.plan import Entry, Key, Plan
from riskstudy.study.planning.truth import require_visible_noise
from riskstudy.study.running.estimate import Estimate
from riskstudy.study.scope.duels import Duel
from riskstudy.study.workers.recovery import CallLost

"""Runs a plan as the study was run."""

_FAMILY = 200
"""Each band allows for this many at once, however many verdicts a study has."""
_RETRIED = (1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)
"""After an error each request is run by itself, to these shares of its points in turn."""
_MOST_LOST_CALLS = 2
_NOT_RUN = Risk("skipped", 0)


class Request(NamedTuple):
    """A duel at some true values, nearest to the grid first."""

    duel: Duel
    truths: Sequence[Params]


class Gaps(NamedTuple):
    """The winner's risk less the loser's at each true value, exact where that is known. NaN where it has none."""

    value: Array
    mcse: Array
    lower: Array
    upper: Array
    loser: Array
    """The loser's risk."""


class _Cell(NamedTuple):
    entry: Entry
    """The rule's entry at some point of the grid."""
    point: DesignPoint
    loss: int
    by_formula: bool

    @property
    def key(self) -> Key:
        return Key(self.point, self.entry.bound_rule)


class OffGrid:
    """Each rule is run once at each true value, however many duels ask for it."""

    def __init__(self, plan: Plan, estimate: Estimate) -> None:
        self._plan, self._estimate, self._lost_calls = plan, estimate, 0
        self._points: dict[Hashable, DesignPoint | None] = {}
        self._risks: dict[tuple[Key, int], Risk] = {}
        self._scenario = cache(_apart)

    def gaps(self, requests: Sequence[Request], replications: int, stream: int) -> list[Gaps]:
        """The answer to each request, from data sets that neither the study nor any other `stream` has used."""
        cells = [self._cells(request, replications, stream) for request in requests]
        if not self._ran((cell for own in cells for cell in own), replications):
            going = cells
            for share in _RETRIED:
                going = [
                    own
                    for own in going
                    if self._lost_calls < _MOST_LOST_CALLS
                    and self._ran(own[: 2 * int(share * len(own) / 2)], replications)
                ]
        risks = [
            self._risks.get((cell.key, cell.loss), _NOT_RUN) if cell else _NOT_RUN for own in cells for cell in own
        ]
        if not risks:
            return [Gaps(*np.empty((5, 0))) for _ in requests]
        comparison = Comparison(cells_of(risks), 0, _FAMILY)
        winners, losers = np.arange(len(risks)).reshape(-1, 2).T
        gap, sound = comparison.difference(winners, losers), comparison.cells.sound.to_numpy()
        value, lower, upper, _ = gap.evidence
        table = np.array([value, np.where(np.isnan(gap.exact), gap.mcse, 0), lower, upper, comparison.value[losers]])
        table[:, ~(sound[winners] & sound[losers])] = np.nan
        ends = np.cumsum([len(request.truths) for request in requests])
        return [Gaps(*part) for part in np.split(table, ends[:-1], axis=1)]

    def _cells(self, request: Request, replications: int, stream: int) -> list[_Cell | None]:
        """The winner's and then the loser's at each true value, or None where it is not a possible one."""
        duel, simulated = request.duel, request.duel.method == "monte_carlo"
        scenario = self._scenario(duel.scenario, stream if simulated else None)
        points = (self._point(scenario, truth, replications * simulated) for truth in request.truths)
        return [
            _Cell(entry, point, duel.loss, duel.method == "formula") if point else None
            for point in points
            for entry in duel.entries
        ]

    def _point(self, scenario: Scenario, truth: Params, replications: int) -> DesignPoint | None:
        values = (
            np.asarray(value).tobytes() if is_number(value) or type(value) is int else id(value)
            for value in truth.values()
        )
        if (key := (scenario, replications, *values)) not in self._points:
            self._points[key] = DesignPoint(scenario, truth, None) if _possible(scenario, truth) else None
        return self._points[key]

    def _ran(self, cells: Iterable[_Cell | None], replications: int) -> bool:
        """Find the risks of those cells that lack them, and say whether that went without an error."""
        by_formula: dict[tuple[BoundRule, int], dict[Key, _Cell]] = defaultdict(dict)
        by_method: dict[str, dict[Key, _Cell]] = defaultdict(dict)
        for cell in cells:
            if cell and (cell.key, cell.loss) not in self._risks:
                group = (
                    by_formula[cell.key.bound_rule, cell.loss]
                    if cell.by_formula
                    else by_method[cell.point.scenario.method]
                )
                group[cell.key] = cell
        try:
            with warnings.catch_warnings(action="ignore"):
                for (bound_rule, loss), own in by_formula.items():
                    self._by_formula(bound_rule, loss, [point for point, _ in own])
                for method, own in by_method.items():
                    self._by_running(own.values(), method, replications)
        except Exception as error:  # Nothing has promised that the model and the rules work this far out.
            self._lost_calls += isinstance(error, CallLost)
            return False
        return True

    def _by_formula(self, bound_rule: BoundRule, loss: int, points: Sequence[DesignPoint]) -> None:
        positions = list(range(len(points)))
        job = Job(points[0].scenario, tuple(x.truth for x in points), tuple(Cell(at, bound_rule) for at in positions))
        for point, value in zip(points, formula(job, bound_rule, positions, loss), strict=True):
            self._risks[Key(point, bound_rule), loss] = Risk("ok", 0, 0, value, 0.0, value, value, value)

    def _by_running(self, cells: Iterable[_Cell], method: str, replications: int) -> None:
        entries = (replace(cell.entry, design_point=cell.point) for cell in cells)
        plan = self._plan.with_entries(entries, replications, method=method)
        for key, outcome in self._estimate(plan).items():
            self._risks |= {(key, loss): risk for loss, risk in enumerate(outcome.risks)}


def _apart(scenario: Scenario, stream: int | None) -> Scenario:
    """The scenario with a seed that no study can have, or with no simulation if there is no `stream`, and no extras."""
    plain = Scenario(scenario.model, scenario.target, scenario.losses, level=scenario.level, tentative=True)
    if stream is None:
        return replace(plain, method="exact")
    # Probing for infinite risks would double the cost of a cell, so it waits for the run that confirms a point.
    return replace(plain, seed=-1 - 2 * scenario.seed - stream, probes=stream > 0)


@np.errstate(all="ignore")
def _possible(scenario: Scenario, truth: Params) -> bool:
    """Whether the model, the target and the losses are all defined there."""
    model = scenario.model
    try:
        for name, parameter in () if model.wraps_function else model.parameters.items():
            if np.isfinite([parameter.low, parameter.high]).any():
                replace(parameter, shape=(2,)).check([float(np.min(truth[name])), float(np.max(truth[name]))])
        require_visible_noise(model, truth)
        if not scenario.target.varies:
            value = scenario.target.value(truth, any_noise(1))
            for loss in scenario.losses:
                loss.check_truth(value)
    except InputError:
        return False
    return True
