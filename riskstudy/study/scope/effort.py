"""How much work the search may do. It is counted and never timed, so that the same seed gives the same tables.

The unit is one number drawn and passed through a quick rule, which takes about ten nanoseconds.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from riskstudy.engine.job import BoundRule
from riskstudy.engine.scenario import Scenario
from riskstudy.models.protocols import largest_count_of
from riskstudy.study.scope.arguments import MOST_TRIALS
from riskstudy.study.scope.duels import Claim, Duel
from riskstudy.study.tables.run import Run

CONFIRMING = 16
"""How many times as many data sets confirm a suspect point as were used to find it."""
_SECOND = 10**8
_SHARE = 1 / 20
"""The search may add this share to the study's work, or a second if that is more."""
_CELL = {"formula": 3_000, "monte_carlo": 25_000, "exact": 150_000}
"""What a cell costs before it has any replications."""
_CALL = 1000
"""What a call of a user's function on one data set is taken to cost."""
_HEAVIER = 4
"""A rule may do this many times the work of a quick one, so replications above the fewest leave room for that."""
_COSTLY = 256
_REPLICATIONS = {False: (2**8, 2**13), True: (2**5, 2**9)}
"""The fewest and the most data sets at a point: if each is cheap, and if each is costly."""
_ZOOM_POINTS, _FINALISTS = 36, 3
"""The most that a verdict takes for itself, after the points that it shares with others."""


def is_looped(bound_rule: BoundRule, scenario: Scenario) -> bool:
    """Whether a user's function is called once a data set. On a few possible counts that costs little."""
    few_counts = bound_rule.tabulated and (largest_count_of(scenario.model) or 0) <= MOST_TRIALS
    looped_loss = any(not getattr(loss, "vectorized", True) for loss in scenario.losses)
    rules = (each.rule for each in (bound_rule, bound_rule.fallback) if each)
    return scenario.model.one_at_a_time or (not few_counts and (looped_loss or any(rule.looped for rule in rules)))


def _data_set_cost(bound_rule: BoundRule, scenario: Scenario) -> float:
    model, batch = scenario.model, None if bound_rule.tabulated else bound_rule.rule.batch
    width = {"observations": model.n_values, "statistic": model.n_statistic_values, "radial": 1}[bound_rule.form]
    # A slow rule's batch is at most about a second's work, and usually far less.
    return 1 + width + _CALL * is_looped(bound_rule, scenario) + (_SECOND / 16 / batch if batch else 0)


class Lot(NamedTuple):
    """Claims that are searched together, with this many data sets at each point."""

    claims: list[Claim]
    replications: int


class _Bill:
    """The cost of some claims' search, as a fixed part and a part for each replication."""

    def __init__(self) -> None:
        self.claims: list[Claim] = []
        self.fixed = self.each = 0.0
        self._scanned: set[tuple[BoundRule, str]] = set()

    def add(self, claim: Claim, stops: Callable[[Duel], int], budget: float, fewest: int) -> None:
        """Take the claim on, if that leaves enough of the budget for the `fewest` replications."""
        fixed, each, scanned = self.fixed, self.each, set()
        for duel in claim:
            coordinates = sum(parameter.size or 1 for parameter in duel.scenario.model.parameters.values())
            for rule in duel.rules:
                points = _ZOOM_POINTS + stops(duel) * ((rule, duel.method) not in self._scanned)
                fixed += (points + _FINALISTS) * (_CELL[duel.method] + 20 * coordinates)
                if duel.method == "monte_carlo":
                    each += (points + _FINALISTS * CONFIRMING) * _data_set_cost(rule, duel.scenario)
                scanned.add((rule, duel.method))
        if fixed + fewest * each <= budget:
            self.claims.append(claim)
            self.fixed, self.each, self._scanned = fixed, each, self._scanned | scanned


def lots(run: Run, claims: Iterable[Claim], stops: Callable[[Duel], int], thorough: bool) -> Iterator[Lot]:
    """Those of `claims` that the study can afford, in their order. `stops` counts the points of a duel's first scan.

    If `thorough`, none is left out, and twenty times the work is allowed.
    """
    budget = max(_SHARE * _work(run), _SECOND) / (_SHARE if thorough else 1)
    bills = {False: _Bill(), True: _Bill()}
    for claim in claims:
        rules = [(rule, duel) for duel in claim for rule in duel.rules if duel.method != "formula"]
        if thorough or not any(is_looped(rule, duel.scenario) for rule, duel in rules):
            costly = any(_data_set_cost(rule, duel.scenario) >= _COSTLY for rule, duel in rules)
            other = bills[not costly]
            left = budget - other.fixed - other.each * _REPLICATIONS[not costly][0]
            bills[costly].add(claim, stops, float("inf") if thorough else left, _REPLICATIONS[costly][0])
    spare = (budget - sum(bill.fixed for bill in bills.values())) / _HEAVIER
    for costly, bill in bills.items():
        count, most = _REPLICATIONS[costly]
        while count < most and 2 * count * bill.each <= spare / (2 if bills[not costly].each else 1):
            count *= 2
        if bill.claims:
            yield Lot(bill.claims, count)


def _work(run: Run) -> float:
    """What the study's own cells cost."""
    cell = _CELL["exact" if run.plan.config.method == "exact" else "monte_carlo"]
    return sum(
        cell + outcome.running_sums.count * _data_set_cost(bound_rule, point.scenario)
        for (point, bound_rule), outcome in run.outcomes.items()
    )
