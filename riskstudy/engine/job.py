"""What the engine is asked for: the risks of several rules on the same data sets."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.engine.sobol import SCRAMBLES
from riskstudy.engine.streams import BLOCK, piece_rows
from riskstudy.estimators.base import Estimator, Pole, Rule
from riskstudy.losses.base import ErrorLoss, Loss
from riskstudy.models.base import Model
from riskstudy.models.protocols import sphere_of
from riskstudy.models.sphere import Sphere
from riskstudy.models.target import Target
from riskstudy.priors.joint import Joint

Method: TypeAlias = Literal["monte_carlo", "sobol", "exact"]
Route: TypeAlias = Literal["radial", "table", "pairs", "statistic", "observations"]

LOOPED_BLOCK = 2**10
"""The block size where a user's function is called once a data set."""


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

    @property
    def scrambles(self) -> int:
        """How many scrambles of Sobol points its replicates fall into, or 0 if they are independent."""
        return SCRAMBLES if self.method == "sobol" else 0

    @cached_property
    def error_losses(self) -> dict[int, Callable[[Array], Array]]:
        """The losses that depend on the error alone, as functions of it, by position."""
        return {position: loss.of_error for position, loss in enumerate(self.losses) if isinstance(loss, ErrorLoss)}

    @cached_property
    def bounded_losses(self) -> tuple[int, ...]:
        return tuple(position for position, loss in enumerate(self.losses) if loss.penalty)

    @cached_property
    def prior_sphere(self) -> Sphere | None:
        """The geometry of θ, if it is drawn like the noise: around the origin, and the same in all directions."""
        normal = self.prior.theta_normal() if self.prior and self.sphere else None
        if normal is None or np.any(normal[0]) or np.ptp(normal[1]):
            return None
        return Sphere(self.model.n_values, float(np.max(normal[1])))

    @cached_property
    def n_drawn_values(self) -> int:
        """How many parameter values are drawn for each data set."""
        return sum(parameter.size or 1 for parameter in self.model.parameters.values()) if self.prior else 1


@dataclass(frozen=True)
class Singularity:
    """How fast each loss grows toward a rule's pole."""

    pole: Pole
    """In units of each coordinate's sd."""
    sds: Array
    infinite: tuple[bool, ...]
    """For each loss, whether it grows fast enough to make the risk infinite."""
    stretch: tuple[float, ...]
    """For each loss, the power of the distance that makes it bounded, or 1 if it needs no help."""


@dataclass(eq=False)
class BoundRule:
    """A rule, with the cheapest form of the data that gives its losses in one scenario."""

    estimator: Estimator
    assumed: Model | None
    """The model that it assumes, if it names one."""
    rule: Rule
    route: Route
    singularity: Singularity | None = None
    fallback: "BoundRule | None" = None
    """Decides where `rule` fails."""
    drop_failures: bool = False
    seconds: float = 0.0
    """Roughly how long a user's function takes on one data set."""
    depends: tuple[Path, ...] = ()
    """Files that its function reads."""
    timeout: float | None = None
    """The seconds that one call of its function may take."""
    tables: dict[Any, Any] = field(default_factory=dict)
    """On count data, its decisions for the counts seen so far."""

    def radial_losses(self, scenario: Scenario) -> dict[int, float]:
        """The losses that come from the radial form, whatever the route, so that no other loss can change them."""
        return radial_losses(self.rule, scenario) if self.fallback is None else {}

    def step(self, scenario: Scenario) -> int:
        """How many data sets are drawn at a time. Like `min_chunk` and `block`, it depends on no other cell."""
        model = scenario.model
        route = "observations" if self.fallback else self.route
        # Every rule must be given the same windows of such draws, or they would not see the same data sets.
        fixed = ("observations" if route == "observations" else "statistic") in model.draws_by_window
        widths = {"observations": model.n_values, "statistic": model.n_statistic_values}
        width, most = (model.n_values, LOOPED_BLOCK) if fixed else (widths.get(route, 1), self.block(scenario))
        drawn = 1 if route == "radial" and scenario.prior_sphere and not fixed else scenario.n_drawn_values
        return min(piece_rows(max(width, drawn)), most)

    def min_chunk(self, scenario: Scenario) -> int:
        """The fewest replicates that can be run apart from the rest with the same result."""
        if self.route == "table":
            return self.block(scenario)
        if self.rule.looped:
            return 1
        step = self.step(scenario)
        return step if self.route == "radial" else min(step, self.rule.batch or step)

    def block(self, scenario: Scenario) -> int:
        """How many replicates are summed at once."""
        looped = (self.rule.looped and self.route != "table") or scenario.model.one_at_a_time
        return LOOPED_BLOCK if looped else BLOCK


def radial_losses(rule: Rule, scenario: Scenario) -> dict[int, float]:
    symmetric = scenario.sphere and (rule.radial or rule.equivariant) and rule.deterministic
    return scenario.squared_error_weights if symmetric else {}


class Cell(NamedTuple):
    point: int
    """An index into the job's truths."""
    bound_rule: BoundRule


@dataclass(frozen=True, eq=False)
class Job:
    """Cells that share their noise. All have the same `block`, `min_chunk` and `timeout`."""

    scenario: Scenario
    truths: tuple[Params, ...]
    """True parameter values; under a prior, one empty mapping."""
    cells: tuple[Cell, ...]

    def positions(self) -> dict[BoundRule, list[int]]:
        """Where each bound rule's cells are."""
        found: dict[BoundRule, list[int]] = {}
        for position, cell in enumerate(self.cells):
            found.setdefault(cell.bound_rule, []).append(position)
        return found

    @property
    def block(self) -> int:
        return self.cells[0].bound_rule.block(self.scenario)

    @property
    def min_chunk(self) -> int:
        return self.cells[0].bound_rule.min_chunk(self.scenario)
