"""What every table of a study is made from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from riskstudy.study.columns import COLUMNS
from riskstudy.study.layout import Layout
from riskstudy.study.planning.plan import Entry, Plan
from riskstudy.study.running.estimate import Outcome
from riskstudy.study.running.jobs import Key
from riskstudy.study.table import Table, type_of


@dataclass(frozen=True)
class Run:
    """A plan and what its cells came to: all that the tables are made from."""

    plan: Plan
    layout: Layout
    outcomes: Mapping[Key, Outcome]

    def outcome(self, entry: Entry) -> Outcome:
        return self.outcomes[entry.design_point, entry.bound_rule]

    def entries(self, bayes: bool) -> Iterator[Entry]:
        """Those under a prior, or those at a true value, in the config's order."""
        return (entry for entry in self.plan.entries if (entry.design_point.prior is not None) == bayes)

    def table(self, name: str, factors: Sequence[str], rows: list[tuple[Any, ...]], prior: bool = True) -> Table:
        """The table `name`, whose rows begin with the levels of `factors`. It may leave out its column `prior`."""
        grid = self.plan.design.grid
        types = {}
        for position, factor in enumerate(factors):
            levels = {level.shown for level in grid.get(factor, ())}
            types[factor] = type_of(levels | {row[position] for row in rows})
        return Table(types | {key: kind for key, kind in COLUMNS[name].items() if prior or key != "prior"}, rows)

    def factors(self, bayes: bool) -> tuple[str, ...]:
        design = self.plan.design
        return (design.bayes_factors if bayes else design.risk_factors) + design.tuning


def levels(entry: Entry, factors: Sequence[str]) -> tuple[Any, ...]:
    """The entry's level of each factor, or None if it has none."""
    point = entry.point | entry.rival.tuning if entry.rival.tuning else entry.point
    return tuple([point[name].shown if name in point else None for name in factors])
