"""The frame of a rule that commutes with rotations, under squared error: one axis at any p."""

from collections.abc import Sequence

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.engine.decisions import Decisions
from riskstudy.engine.exact.axes import Points
from riskstudy.engine.exact.domains import IntegrationDomain, NormalPrior, Sample
from riskstudy.engine.exact.radial import Length
from riskstudy.engine.job import BoundRule, Scenario


class RadialDomain(IntegrationDomain):
    """The data are turned to lie along the first axis, and θ is averaged over its angle with them."""

    def __init__(
        self, scenario: Scenario, bound_rule: BoundRule, truths: Sequence[Params], prior: NormalPrior | None
    ) -> None:
        super().__init__(scenario, bound_rule)
        assert scenario.sphere
        p = scenario.sphere.p
        self._prior = prior or NormalPrior(np.zeros(1), scenario.sphere.sd, 0, 0)
        self._norms = np.array([np.linalg.norm(truth.get("theta", self._prior.mean)) for truth in truths])
        self.axes, self.noise = [Length(p)], 1e-14 * p

    def start(self, cells: Array) -> Points:
        return {"cell": cells, "norm": self._norms[cells] / self._prior.sd}

    def sample(self, points: Points) -> Sample:
        (_, sd, share, spread), rule = self._prior, self.bound_rule.rule
        length, versine, norm = sd * points["length"], points["versine"], (1 - share) * sd * points["norm"]
        if rule.radial:
            decisions = Decisions({"estimate": rule.radial(length)}, len(length), []).with_nans_noted(rule.failure)
        else:
            y = np.zeros((len(length), self.scenario.model.n_values), order="F")
            y[:, 0] = length
            decisions = self._decide(self.bound_rule, y)
            decisions.parts = {"estimate": decisions.parts["estimate"][:, 0]} if "estimate" in decisions.parts else {}
        return Sample(decisions, share * length + norm * (1 - versine), norm**2 * versine * (2 - versine) + spread)
