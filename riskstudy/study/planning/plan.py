"""From a config to the cells of its tables. Every mistake surfaces here."""

import uuid
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from riskstudy.core.errors import InputError, located
from riskstudy.core.reads import Reads
from riskstudy.core.workspace import forget_files, loaded_sources
from riskstudy.engine.job import BoundRule
from riskstudy.engine.scenario import Scenario
from riskstudy.study.config import Config
from riskstudy.study.limits import MOST_STORED, at_most
from riskstudy.study.planning.bayes_rules import bayes_rule
from riskstudy.study.planning.bound_rules import BoundRules
from riskstudy.study.planning.depends import Depends
from riskstudy.study.planning.design import Design, Point, Rival
from riskstudy.study.planning.design_points import DesignPoint, DesignPoints
from riskstudy.study.planning.resolve import Resolver

_BAYES_RULE = Rival("Bayes rule", "Bayes rule", None, {}, None, ())


class Key(NamedTuple):
    """What a cell's risk depends on. Entries with the same key share one cell."""

    design_point: DesignPoint
    bound_rule: BoundRule

    @property
    def scenario(self) -> Scenario:
        return self.design_point.scenario


@dataclass(frozen=True, eq=False, slots=True)
class Entry:
    """One estimator at one point: a row of the risk or Bayes risk table for each loss."""

    point: Point
    rival: Rival
    design_point: DesignPoint
    bound_rule: BoundRule

    @property
    def key(self) -> Key:
        return Key(self.design_point, self.bound_rule)


class Plan:
    """A study's entries, each with its scenario, its true values and a rule that is ready to run."""

    def __init__(self, config: Config, folder: Path, reads: Reads, points: Sequence[Point] | None = None) -> None:
        """With `points`, the plan has those in place of the grid's, and their levels need not be on the grid."""
        self.reads = reads
        """What its users' functions have read, since they were loaded."""
        self.config, self.design = config, Design(config, points)
        forget_files()
        self.name = uuid.uuid4().hex
        """Workers keep what they have loaded for as long as they serve the plan of this name."""
        self.depends = Depends(folder)
        self.depends.files(config.depends)
        resolver = Resolver(folder, config.seed)
        self._design_points = DesignPoints(self.design, resolver)
        bound_rules = BoundRules(self.design, resolver, self._design_points, self.depends, self.name, reads)
        self.entries = [
            Entry(point, rival, design_point, bound_rules.of(rival, point, design_point))
            for point, design_point in self._design_points.places
            for rival in self.design.rivals
            if self._takes_part(rival, point)
        ]
        bound_rules.require_some_target()
        self.isolated = bound_rules.isolated
        """Whether its cells must be run in worker processes."""
        self.sources = loaded_sources()
        """The text of the users' files."""
        if not self.entries:
            raise InputError("when: no cell is left. Loosen the condition.")
        if config.complete_cases and not any(entry.bound_rule.drop_failures for entry in self.entries):
            raise InputError('complete_cases: no estimator may drop a data set. Add on_failure = "drop".')
        self.bayes_rules = self._bayes_rules() if config.bayes_risk and config.regret is not False else {}
        """For a design point under a prior and the position of a loss, the entry that regret is measured against."""
        self.unlisted = [entry for entry in self.bayes_rules.values() if entry.rival is _BAYES_RULE]
        """Those of them that the study does not list, which must be run too."""
        if config.keep:
            kept = sum(entry.design_point.scenario.target.size or 1 for entry in self.entries)
            mend = 'Use fewer replications, or leave out "keep".'
            at_most(kept * config.most_replications, MOST_STORED, "kept estimates", mend)

    @property
    def to_run(self) -> list[Entry]:
        """Every entry, listed or not."""
        return self.entries + self.unlisted

    def with_entries(self, entries: Iterable[Entry], replications: int, **keys: Any) -> "Plan":
        """A plan of just these further cells, with a fixed number of replications and these `keys` changed."""
        plan = copy(self)
        plan.config = self.config.model_copy(update={"replications": replications, "precision": None, **keys})
        plan.entries, plan.unlisted = list(entries), []
        return plan

    def off_grid(self, point: Point, scenario: Scenario) -> DesignPoint:
        """The true values in one of the plan's scenarios, at levels that the grid may lack."""
        return self._design_points.at(point, scenario)

    def is_oracle(self, entry: Entry) -> bool:
        """Whether the estimator is said to be one, sees the truth, or reads a factor of the parameter space."""
        return (
            entry.rival.oracle
            or "truth" in entry.bound_rule.rule.needs
            or any(name in self.design.space for name in entry.rival.uses)
        )

    def _bayes_rules(self) -> dict[tuple[DesignPoint, int], Entry]:
        listed: dict[DesignPoint, dict[BoundRule, Entry]] = {}
        for entry in self.entries:
            if entry.design_point.prior is not None:
                listed.setdefault(entry.design_point, {})[entry.bound_rule] = entry
        found = {}
        for design_point, own in listed.items():
            scenario, point = design_point.scenario, next(iter(own.values())).point
            prior = self._design_points.priors[scenario]
            for position, loss in enumerate(scenario.losses):
                if rule := bayes_rule(scenario, prior, loss, own, even_if_slow=bool(self.config.regret)):
                    found[design_point, position] = own.get(rule) or Entry(point, _BAYES_RULE, design_point, rule)
        return found

    def _takes_part(self, rival: Rival, point: Point) -> bool:
        if rival.when is not None:
            with located(f'[estimators] "{rival.label}"'):
                if not self.design.allows(rival.when, point | rival.tuning):
                    return False
        # Under a prior there is no point of the parameter space for an oracle to read.
        return all(name in point for name in rival.uses)
