"""What every reduction provides: a rule's decisions on a batch, from as little of the batch as will do."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.decisions.apply import decide
from riskstudy.engine.decisions.batch import Decisions
from riskstudy.engine.samplers.data_sets import DataSets, Given, Repeats
from riskstudy.estimators.base import Pole, Rule
from riskstudy.losses.base import error_of
from riskstudy.models.sphere import squared_length

Tables: TypeAlias = dict[Any, Decisions]
"""Decisions that a reduction remembers from one batch to the next."""


@dataclass
class Reduced:
    """A rule's decisions on a batch, and what they are scored against."""

    decisions: Decisions
    target: Any
    """One value for all the decisions, or one for each."""
    repeats: Repeats | None = None
    """If given, there is a decision for each distinct data set, and this says which one each replicate drew."""
    squared_error: Array | None = None
    """If given, it stands in for the estimates, and only multiples of it can be scored."""
    spread: float = 0.0
    """Squared error that has been integrated out already, and so adds to that against `target`."""
    attempted: Decisions | None = None
    """If a fallback made some of the decisions, the rule's own."""
    data_sets: DataSets | None = None
    """The data sets, one for each decision, if a loss reads them."""

    @cached_property
    def error(self) -> Array:
        """The estimates less the target, which losses and measures share. Leave it unchanged."""
        return error_of(self.target, self.decisions.parts["estimate"])

    def by_replicate(self, data_sets: DataSets) -> "Reduced":
        """The same, with a decision for each of `data_sets`."""
        if self.repeats is None:
            return self
        return replace(self, decisions=self.decisions.take(self.repeats.index), target=data_sets.target, repeats=None)


class NearPole(NamedTuple):
    """The data sets of a batch that lie within one sd of a pole. Lengths are in sds."""

    rows: Array
    distance: Array
    along: Array
    """How far θ is from the pole, in the direction of each."""
    scaled: Callable[[Array], DataSets]
    """Those data sets with their distances multiplied by the given factors."""
    at_pole: Reduced
    """The decisions of a rule that gives the nearest point of the pole."""


@dataclass(frozen=True)
class Reduction:
    """No reduction: the rule is run on all the observations of each data set. Subclasses do with less."""

    form: ClassVar[Literal["observations", "statistic", "radial"]] = "observations"
    """The attribute of `DataSets` that it needs drawn."""
    tabulates: ClassVar[bool] = False
    """Whether it remembers decisions, so that the rule's cost does not grow with the replications."""

    def decide(self, rule: Rule, data_sets: DataSets, tables: Tables) -> Reduced:
        return Reduced(decide(rule, data_sets), data_sets.target, spread=data_sets.spread)

    def near_pole(self, data_sets: DataSets, pole: Pole, sds: Array, scale: Array | float) -> NearPole | None:
        """For data that begin with θ plus normal noise of sd `scale`·`sds`. `pole` is in units of `sds`."""
        data, theta, p = data_sets.statistic, data_sets.params["theta"], len(sds)
        offset = pole.offset(data[:, :p] if (sds == 1).all() else data[:, :p] / sds)
        if not (rows := np.flatnonzero(squared_length(offset) < scale**2)).size:
            return None
        offset, data = offset.T.take(rows, axis=1).T, data.T.take(rows, axis=1).T  # Column-major, like the batch.
        theta, scale = theta[rows] if data_sets.per_row else theta, np.take(scale, rows) if np.ndim(scale) else scale
        length, feet = np.sqrt(squared_length(offset)), data[:, :p] - sds * offset

        def scaled(factor: Array) -> DataSets:
            moved = data.copy(order="K")
            moved[:, :p] = feet + factor[:, None] * (sds * offset)
            return Given(data_sets.scenario, len(rows), statistic=moved, observations=moved, target=theta)

        along = (pole.offset(theta / sds) * offset).sum(axis=1) / length
        at_pole = Reduced(Decisions({"estimate": feet}, len(rows), []), theta)
        return NearPole(rows, length / scale, along / scale, scaled, at_pole)


class SufficientStatistic(Reduction):
    """The rule reads only the statistic, so the observations are never drawn."""

    form = "statistic"
