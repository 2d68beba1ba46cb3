"""What the engine is asked for: the risks of several rules on the same data sets."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from riskstudy.core.types import Array, Params
from riskstudy.engine.reductions.base import Reduction, Tables
from riskstudy.engine.samplers.streams import BLOCK, LONG_BLOCK, piece_rows
from riskstudy.engine.scenario import Scenario
from riskstudy.estimators.base import Estimator, Pole, Rule
from riskstudy.models.base import Model

LOOPED_BLOCK = 2**10
"""The block size where a user's function is called once a data set."""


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
    scale: str | None = None
    """If the sds are known only up to a factor, the parameter that is that factor."""


@dataclass(eq=False)
class BoundRule:
    """A rule, ready to run in one scenario."""

    estimator: Estimator
    assumed: Model | None
    """The model that it assumes, if it names one."""
    rule: Rule
    reduction: Reduction
    """The cheapest way to its decisions."""
    passes: dict[Reduction, tuple[int, ...]]
    """The reductions that a batch of draws goes through, each with the positions of the losses that it gives. The
    first gives the measures and failures too. A loss keeps its reduction whatever other losses there are."""
    light_tailed: tuple[int, ...] = ()
    """The positions of the losses that are known to have no heavy tail, which then need not be tracked."""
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
    tables: Tables = field(default_factory=dict)
    """On count data, its decisions for the counts seen so far."""
    scored_on_data: bool = False
    """Whether the target or a loss reads the observations."""
    scored_on: Array | None = None
    """If given, a bit for each replicate (see `sums.successes`), and only those whose bit is set are scored."""

    def only_on(self, record: Array) -> "BoundRule":
        """The same rule, scored on some replicates. What is known of its losses on all data sets no longer applies."""
        return replace(self, scored_on=record, drop_failures=True, singularity=None, light_tailed=())

    @property
    def rules(self) -> list[Rule]:
        """Its own rule, and that of any fallback."""
        return [each.rule for each in (self, self.fallback) if each]

    @property
    def is_users(self) -> bool:
        """Whether it is a user's function or class."""
        return bool(self.rule.function) or not self.estimator.is_built_in()

    @property
    def randomised(self) -> bool:
        return any(rule.randomised for rule in self.rules)

    @property
    def deterministic(self) -> bool:
        return all(rule.deterministic for rule in self.rules)

    @property
    def reads_observations(self) -> bool:
        return any(rule.reads == "observations" for rule in self.rules)

    @property
    def form(self) -> str:
        """The largest form of the data that is drawn for it, as an attribute of `DataSets`."""
        return "observations" if self.fallback or self.scored_on_data else next(iter(self.passes)).form

    @property
    def tabulated(self) -> bool:
        """Whether its decisions are looked up by count, so that its cost does not grow with the replications."""
        return self.reduction.tabulates

    def step(self, scenario: Scenario) -> int:
        """How many data sets are drawn at a time. Like `min_chunk` and `block`, it depends on no other cell."""
        model, form = scenario.model, self.form
        # Every rule must be given the same windows of such draws, or they would not see the same data sets.
        if ("observations" if form == "observations" else "statistic") in model.draws_by_window:
            return min(piece_rows(max(model.n_values, scenario.n_drawn_values)), LOOPED_BLOCK)
        width = {"observations": model.n_values, "statistic": model.n_statistic_values, "radial": 1}[form]
        drawn = 1 if form == "radial" and scenario.prior_sphere else scenario.n_drawn_values
        block = self.block(scenario)
        return block if block == LONG_BLOCK and form != "observations" else min(piece_rows(max(width, drawn)), block)

    def min_chunk(self, scenario: Scenario) -> int:
        """The fewest replicates that can be run apart from the rest with the same result."""
        if self.tabulated:
            return self.block(scenario)
        if self.rule.looped:
            return 1
        step = self.step(scenario)
        return step if self.form == "radial" else min(step, self.rule.batch or step)

    def block(self, scenario: Scenario) -> int:
        """How many replicates are summed at once. That sets the last digits, so it must not depend on the losses."""
        if (self.rule.looped and not self.tabulated) or scenario.model.one_at_a_time:
            return LOOPED_BLOCK
        return LONG_BLOCK if scenario.long_run and self._is_quick(scenario) else BLOCK

    def _is_quick(self, scenario: Scenario) -> bool:
        """Whether it is a formula in up to three numbers, where Python's work on a usual block is a third of all."""
        rule, model, target = self.rule, scenario.model, scenario.target
        own = self.is_users or model.opaque or not isinstance(target.spec, str)
        slow = rule.randomised or self.fallback or (rule.batch and not self.tabulated)
        narrow = rule.reads == "statistic" and not target.sees and max(model.n_statistic_values, target.size or 1) <= 3
        # Cells with different blocks cannot share their draws, which are too costly under a prior or as Sobol points.
        return narrow and not (own or slow or scenario.prior) and scenario.method == "monte_carlo"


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
    others: Mapping[int, Scenario] = field(default_factory=dict)
    """With several targets: by point, the scenarios other than `scenario`. They draw the same data sets, and points
    whose truth is one object are drawn once."""

    def scenario_of(self, cell: Cell) -> Scenario:
        return self.others.get(cell.point, self.scenario)

    def by_scenario(self) -> Iterator[tuple[list[int], "Job"]]:
        """The positions of the cells of each scenario, with a job of those alone."""
        found: dict[Scenario, list[int]] = {}
        for position, cell in enumerate(self.cells):
            found.setdefault(self.scenario_of(cell), []).append(position)
        for scenario, positions in found.items():
            yield positions, Job(scenario, self.truths, tuple(self.cells[position] for position in positions))

    def changed(self, change: Callable[[Scenario], Scenario]) -> "Job":
        """This job with `change` made to each of its scenarios."""
        once = cache(change)
        return replace(self, scenario=once(self.scenario), others={at: once(x) for at, x in self.others.items()})

    def positions(self) -> dict[BoundRule, list[int]]:
        """Where each bound rule's cells are."""
        found: dict[BoundRule, list[int]] = {}
        for position, cell in enumerate(self.cells):
            found.setdefault(cell.bound_rule, []).append(position)
        return found

    @property
    def block(self) -> int:
        return self.cells[0].bound_rule.block(self.scenario_of(self.cells[0]))

    @property
    def min_chunk(self) -> int:
        return self.cells[0].bound_rule.min_chunk(self.scenario_of(self.cells[0]))
