"""Where a study's data sets come from, and how decisions on them are scored."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.losses.base import ErrorLoss, Loss
from riskstudy.models.base import Model
from riskstudy.models.protocols import sphere_of
from riskstudy.models.sphere import Sphere
from riskstudy.models.target import Target
from riskstudy.priors.joint import Independent, Joint

Method: TypeAlias = Literal["monte_carlo", "sobol", "exact"]

SCRAMBLES = 32
"""How many independent scrambles of Sobol points a run is made of."""


class Unscored(Loss):
    """Holds the place of a loss that is not to be scored: it is for other targets, or its sums are known."""

    def fits(self, parts: Collection[str]) -> bool:
        return False

    def __call__(self, *_: Any) -> Any:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Scenario:
    """Where the data come from and how decisions are scored, apart from the true parameter values."""

    model: Model
    target: Target
    losses: tuple[Loss, ...]
    prior: Joint | None = None
    """For Bayes risk, the prior that each data set's parameters are drawn from."""
    level: float = 0.95
    seed: int = 0
    method: Method = "monte_carlo"
    keep: bool = False
    """Whether to keep each replicate's decision."""
    probes: bool = True
    """Whether to probe each rule beyond the draws, which only a band needs."""
    records_successes: bool = False
    """Whether to record which replicates each rule succeeded on."""
    extra_measures: tuple[str, ...] = ()
    """The measures that were asked for beyond the usual ones."""
    coordinates: int = 0
    """How many coordinates of the target have measures of their own: all of them, or 0."""
    long_run: bool = False
    """Whether it has so many replications that quick rules are summed in long blocks."""
    tentative: bool = False
    """Whether its cells only look beyond the study's own, so that the first crash or time-out gives them all up."""

    @cached_property
    def stream_key(self) -> str:
        return json.dumps([self.seed, self.model.spec()], sort_keys=True)

    @cached_property
    def sphere(self) -> Sphere | None:
        return sphere_of(self.model)

    @cached_property
    def squared_error_weights(self) -> dict[int, float]:
        """The losses that are multiples of the squared error in θ: each one's multiple, by its position."""
        weights = [loss.squared_error_weight(self.target.size or 1) for loss in self.losses]
        return {position: w for position, w in enumerate(weights) if w is not None and self.target.is_theta}

    @cached_property
    def seen_by(self) -> dict[int, tuple[str, ...]]:
        """By position, what each loss reads beyond the target and the action, for those that read anything."""
        return {position: seen for position, loss in enumerate(self.losses) if (seen := loss.sees(self.model))}

    @cached_property
    def sees(self) -> frozenset[str]:
        """All that the target and the losses read of a data set, its decision and its true values."""
        return frozenset(self.target.sees).union(*self.seen_by.values())

    @property
    def scrambles(self) -> int:
        """How many scrambles of Sobol points its replicates fall into, or 0 if they are independent."""
        return SCRAMBLES if self.method == "sobol" else 0

    @cached_property
    def error_losses(self) -> dict[int, Callable[[Array], Array]]:
        """The built-in losses that depend on the error alone, as functions of it, by position."""
        own = ((position, loss) for position, loss in enumerate(self.losses) if loss.is_built_in())
        return {position: loss.of_error for position, loss in own if isinstance(loss, ErrorLoss)}

    @cached_property
    def prior_sphere(self) -> Sphere | None:
        """The geometry of θ, if it is drawn like the noise: around the origin, and the same in all directions."""
        normal = self.prior.theta_normal() if self.prior and self.sphere else None
        if normal is None or np.any(normal[0]) or np.ptp(normal[1]):
            return None
        return Sphere(self.model.n_values, float(np.max(normal[1])))

    def stand_in_truth(self) -> Params:
        """One value of the parameters to try rules at, under an improper prior, from which none can be drawn."""
        assert isinstance(self.prior, Independent)
        return {**self.prior.fixed, **{name: each.landmarks[0] for name, each in self.prior.scalar_priors.items()}}

    @cached_property
    def n_drawn_values(self) -> int:
        """How many parameter values are drawn for each data set."""
        return sum(parameter.size or 1 for parameter in self.model.parameters.values()) if self.prior else 1
