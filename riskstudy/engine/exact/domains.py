"""Which axes a rule's loss depends on, and how a point on them becomes a data set."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.engine.exact.axes import Axis, Continuous, Points
from riskstudy.engine.exact.length import Length
from riskstudy.engine.job import BoundRule
from riskstudy.engine.reductions.rotation import Rotation
from riskstudy.engine.samplers.data_sets import DataSets, Given
from riskstudy.engine.scenario import Scenario
from riskstudy.models.sphere import Radial

SIMULATE = 'Use method = "monte_carlo" or "sobol".'


class IntegrationDomain(ABC):
    """The axes to integrate over, for one rule at several true values (the cells) or under a prior."""

    axes: list[Axis]
    """From the outermost in."""
    noise = 0.0
    """The relative rounding error of its densities."""

    def __init__(self, scenario: Scenario, bound_rule: BoundRule) -> None:
        self.scenario, self.bound_rule, self.reduction = scenario, bound_rule, bound_rule.reduction

    @abstractmethod
    def data_sets(self, points: Points) -> DataSets:
        """The data set at each point, with the truth behind it."""

    @property
    def integrals(self) -> list[Continuous]:
        return [axis for axis in self.axes if isinstance(axis, Continuous)]

    def start(self, cells: Array) -> Points:
        return {"cell": cells}


class NormalPrior(NamedTuple):
    """Under θ ~ N(mean, τ²), y ~ N(mean, sd²), and θ given y has the mean `mean` + share·(y − `mean`)."""

    mean: Array
    sd: float
    share: float
    spread: float
    """The posterior's total variance."""


class RadialDomain(IntegrationDomain):
    """One axis at any p, the length of the data, for a rule that commutes with rotations under squared error.

    θ is averaged over its angle with the data in closed form.
    """

    def __init__(
        self, scenario: Scenario, bound_rule: BoundRule, truths: Sequence[Params], prior: NormalPrior | None
    ) -> None:
        super().__init__(scenario, bound_rule)
        assert scenario.sphere
        p = scenario.sphere.p
        self._prior = prior or NormalPrior(np.zeros(1), scenario.sphere.sd, 0, 0)
        self._norms = np.array([np.linalg.norm(truth.get("theta", self._prior.mean)) for truth in truths])
        self.axes, self.noise = [Length(p)], 1e-14 * p
        self.reduction = Rotation()

    def start(self, cells: Array) -> Points:
        return {"cell": cells, "norm": self._norms[cells] / self._prior.sd}

    def data_sets(self, points: Points) -> DataSets:
        _, sd, share, spread = self._prior
        length, versine, norm = sd * points["length"], points["versine"], (1 - share) * sd * points["norm"]
        along, across = share * length + norm * (1 - versine), norm**2 * versine * (2 - versine) + spread
        return Given(self.scenario, len(length), radial=Radial(length, along, across))
