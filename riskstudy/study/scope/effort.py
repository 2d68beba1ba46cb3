"""How much work the search may do. It is counted and never timed, so that the same seed gives the same tables.

The unit is one number drawn and passed through a quick rule, which takes about ten nanoseconds. Every verdict is first
promised a brief search, and what is left of the budget buys full ones, and then more data sets at each point.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from riskstudy.analysis.paths import Path
from riskstudy.engine.job import BoundRule
from riskstudy.engine.scenario import Scenario
from riskstudy.models.protocols import largest_count_of
from riskstudy.study.scope.arguments import MOST_TRIALS
from riskstudy.study.scope.duels import Claim, Duel
from riskstudy.study.tables.run import Run

_SECOND = 10**8
_SHARE = 1 / 20
"""The search may add this share to the study's work, or a second if that is more."""
_CELL = {"formula": 3_000, "monte_carlo": 60_000, "exact": 150_000}
"""What a cell costs before it has any replications."""
_CALL = 1000
"""What a call of a user's function on one data set is taken to cost."""
_HEAVIER = 4
"""A rule may do this many times the work of a quick one, so replications above the fewest leave room for that."""
_COSTLY = 256
"""From this cost of one data set on, a point gets far fewer of them."""
_ZOOM_POINTS, _FINALISTS = 36, 3
"""The most that a full search takes for one verdict, after the points that it shares with others."""


class Effort(NamedTuple):
    """How closely a claim is searched."""

    brief: bool
    """A brief search tries a few of each path's points, and looks no closer around the most suspect."""
    fewest: int
    most: int
    """The limits on the number of data sets at a point."""
    confirming: int
    """How many times as many data sets confirm a suspect point as were used to find it."""
    conclusive: bool = True
    """Whether finding no exception counts for anything. If not, the search can only overturn a verdict."""


_FULL = {False: Effort(False, 2**8, 2**13, 16), True: Effort(False, 2**5, 2**9, 16)}
_BRIEF = {False: Effort(True, 2**8, 2**13, 16), True: Effort(True, 2**3, 2**9, 8, conclusive=False)}
"""If each data set is cheap, and if each is costly."""

PathsOf = Callable[[Duel, bool], Sequence[Path]]
"""A duel's paths, in a brief search or a full one. Duels that share a path are given the same object."""


def is_looped(bound_rule: BoundRule, scenario: Scenario) -> bool:
    """Whether a user's function is called once a data set. On a few possible counts that costs little."""
    few_counts = bound_rule.tabulated and (largest_count_of(scenario.model) or 0) <= MOST_TRIALS
    looped_loss = any(not getattr(loss, "vectorized", True) for loss in scenario.losses)
    rules = bound_rule.rules
    return scenario.model.one_at_a_time or (not few_counts and (looped_loss or any(rule.looped for rule in rules)))


def _data_set_cost(bound_rule: BoundRule, scenario: Scenario) -> float:
    model, batch = scenario.model, None if bound_rule.tabulated else bound_rule.rule.batch
    width = {"observations": model.n_values, "statistic": model.n_statistic_values, "radial": 1}[bound_rule.form]
    # A slow rule's batch is at most about a second's work, and usually far less.
    return 1 + width + _CALL * is_looped(bound_rule, scenario) + (_SECOND / 16 / batch if batch else 0)


class Lot(NamedTuple):
    """A batch of claims that are searched together, with this many data sets at each point."""

    claims: list[Claim]
    effort: Effort
    replications: int


@dataclass
class _Bill:
    """The cost of some claims' search, as a fixed part and a part for each replication."""

    effort: Effort
    claims: list[Claim] = field(default_factory=list)
    fixed: float = 0
    each: float = 0
    paid: set[Hashable] = field(default_factory=set)
    """A rule is run along a path once, however many claims it is in."""

    @property
    def least(self) -> float:
        return self.fixed + self.effort.fewest * self.each

    def add(self, claim: Claim, paths_of: PathsOf, spare: float) -> bool:
        """Take the claim on, if the `spare` work pays for that at the fewest replications."""
        fixed, each, paid, brief = 0.0, 0.0, set[Hashable](), self.effort.brief
        for duel in claim:
            coordinates = sum(parameter.size or 1 for parameter in duel.scenario.model.parameters.values())
            for rule in duel.rules:
                stops = {(rule, duel.method, path.move): len(path.stops) for path in paths_of(duel, brief)}
                points = sum(count for key, count in stops.items() if key not in self.paid) + _ZOOM_POINTS * (not brief)
                finalists = points / 16 if brief else _FINALISTS  # With no closer look, these too are shared.
                fixed += (points + finalists) * (_CELL[duel.method] + 20 * coordinates)
                if duel.method == "monte_carlo":
                    each += (points + finalists * self.effort.confirming) * _data_set_cost(rule, duel.scenario)
                paid.update(stops)
        if fixed + self.effort.fewest * each > spare:
            return False
        self.claims.append(claim)
        self.fixed, self.each = self.fixed + fixed, self.each + each
        self.paid |= paid
        return True


def lots(run: Run, claims: Sequence[Claim], paths_of: PathsOf, thorough: bool) -> Iterator[Lot]:
    """Those of `claims` that the study can afford: those of quick rules in their order, and then the cheapest.

    If `thorough`, each gets a full search, and twenty times the work is allowed.
    """
    budget = max(_SHARE * _work(run), _SECOND) / (_SHARE if thorough else 1)
    costs: dict[Claim, float] = {}
    for claim in claims:
        rules = [(rule, duel.scenario) for duel in claim for rule in duel.rules if duel.method != "formula"]
        if thorough or not any(is_looped(*each) for each in rules):
            costs[claim] = max((_data_set_cost(*each) for each in rules), default=0)
    in_order = sorted(costs, key=lambda claim: max(costs[claim], _COSTLY))

    def billed(efforts: dict[bool, Effort], wanted: list[Claim], allowed: float) -> tuple[list[_Bill], list[Claim]]:
        """The bills for those of the `wanted` claims that fit in the `allowed` work, and the claims that do not."""
        bills, left_out = [_Bill(efforts[False]), _Bill(efforts[True])], []
        for claim in wanted:
            if not bills[costs[claim] >= _COSTLY].add(claim, paths_of, allowed - _least(bills)):
                left_out.append(claim)
        return bills, left_out

    promised, _ = billed(_BRIEF, in_order, budget)
    full, others = billed(_FULL, in_order, float("inf") if thorough else budget - _least(promised))
    brief, _ = billed(_BRIEF, others, budget - _least(full))
    bills = [bill for bill in (*full, *brief) if bill.claims]
    spare = (budget - _least(bills)) / _HEAVIER / max(1, sum(bill.each > 0 for bill in bills))
    for bill in bills:
        count = bill.effort.fewest
        while count < bill.effort.most and (2 * count - bill.effort.fewest) * bill.each <= spare:
            count *= 2
        yield Lot(bill.claims, bill.effort, count)


def _least(bills: Sequence[_Bill]) -> float:
    return sum(bill.least for bill in bills)


def _work(run: Run) -> float:
    """What the study's own cells cost."""
    cell = _CELL["exact" if run.plan.config.method == "exact" else "monte_carlo"]
    return sum(
        cell + outcome.running_sums.count * _data_set_cost(bound_rule, point.scenario)
        for (point, bound_rule), outcome in run.outcomes.items()
    )
