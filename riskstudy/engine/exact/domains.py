"""Which axes a rule's loss depends on, and how a point on them becomes a data set and a decision."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.engine.apply import apply
from riskstudy.engine.decisions import Decisions
from riskstudy.engine.exact.axes import Axis, Continuous, Points
from riskstudy.engine.job import BoundRule, Scenario
from riskstudy.engine.streams import any_noise
from riskstudy.estimators.base import Rule

SIMULATE = 'Use method = "monte_carlo" or "sobol".'


class Sample(NamedTuple):
    """The decisions at some points, and what they are scored against."""

    decisions: Decisions
    target: Any
    spread: Array | float = 0.0
    """Squared error that has been averaged out already, and so adds to that against `target`."""


class IntegrationDomain(ABC):
    """One bound rule at several true values, the *cells*, or under a prior."""

    axes: list[Axis]
    """From the outermost in."""
    noise = 0.0
    """The relative rounding error of its densities."""

    def __init__(self, scenario: Scenario, bound_rule: BoundRule) -> None:
        self.scenario, self.bound_rule = scenario, bound_rule

    @abstractmethod
    def sample(self, points: Points) -> Sample: ...

    @property
    def integrals(self) -> list[Continuous]:
        return [axis for axis in self.axes if isinstance(axis, Continuous)]

    def start(self, cells: Array) -> Points:
        return {"cell": cells}

    def near_origin(self, cells: Array) -> Points | None:
        """For a normal statistic of one number, points at two distances on each side of zero, for each cell.

        Rules often divide by the statistic, and quadrature does not see a pole that is far out in a tail.
        """
        return None

    def _decide(self, bound_rule: BoundRule, data: Any, truth: Params | None = None) -> Decisions:
        rule, target, which = bound_rule.rule, self.scenario.target, None
        if target.is_random and (rule.looped or rule.batch) and not rule.needs:
            # Each data set comes with many values of the target.
            data, which = np.unique(data, axis=0, return_inverse=True)
        decisions = apply(rule, data, any_noise(len(data)), target.shape, truth, per_row=True)
        return decisions if which is None else decisions.take(which.ravel())


def rules_of(bound_rule: BoundRule) -> list[Rule]:
    return [each.rule for each in (bound_rule, bound_rule.fallback) if each]


def is_blind(bound_rule: BoundRule) -> bool:
    """Whether its decisions depend on the data alone."""
    return all(rule.deterministic for rule in rules_of(bound_rule))


class NormalPrior(NamedTuple):
    """Under θ ~ N(mean, τ²), y ~ N(mean, sd²), and θ given y has the mean `mean` + share·(y − `mean`)."""

    mean: Array
    sd: float
    share: float
    spread: float
    """The posterior's total variance."""
