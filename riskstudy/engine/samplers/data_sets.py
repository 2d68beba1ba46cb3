"""A batch of data sets, as every sampler yields it: in whichever forms the reductions ask for."""

from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.engine.samplers.streams import GROUPS, LONG_BLOCK, any_noise
from riskstudy.engine.scenario import Scenario
from riskstudy.models.batches import repeated
from riskstudy.models.noise import Noise
from riskstudy.models.parameter import params_at
from riskstudy.models.simulated import Simulated
from riskstudy.models.sphere import Radial
from riskstudy.models.target import DATA, DECISION

T = TypeVar("T")

_GROUP_OF = np.arange(LONG_BLOCK) % GROUPS


class DataSets:
    """The data sets that `noise` makes, with the truth behind them.

    Each form is worked out on first use, and all describe the same data sets.
    """

    spread = 0.0
    """The variance of the target around `target`, where that is a posterior mean with θ integrated out."""
    repeated = False
    """Whether the same data are likely to come many times, each with another value of the target."""

    def __init__(self, scenario: Scenario, truth: Params, noise: Noise) -> None:
        self.scenario, self.noise = scenario, noise
        self.rule_noise = noise
        """What a randomised rule draws from."""
        self.per_row = scenario.prior is not None or bool(scenario.model.drawn_parameters)
        """Whether each data set has its own parameters."""
        self.truth = truth
        self._shared: dict[object, Any] = {}
        self.calls: dict[str, Any] = {}
        """What users' estimators have just returned for these data sets, for their other targets to read."""

    def scored_in(self, scenario: Scenario) -> "DataSets":
        """The same data sets in a scenario that has another target and other losses."""
        return self if scenario is self.scenario else _Rescored(self, scenario)

    def shared(self, derive: Callable[["DataSets"], T]) -> T:
        """`derive(self)`, worked out once for all the rules."""
        if derive not in self._shared:
            self._shared[derive] = derive(self)
        return cast(T, self._shared[derive])

    @cached_property
    def params(self) -> Params:
        if not self.scenario.model.drawn_parameters:
            return self.given
        given, size = self.given, self.noise.size
        arrays = {name: x for name, x in given.items() if isinstance(x, np.ndarray) and not self.scenario.prior}
        return {**given, **{name: repeated(x, size) for name, x in arrays.items()}, **self._simulated.truth}

    @cached_property
    def _simulated(self) -> Simulated:
        model = self.scenario.model
        batch = model.draw_with_truth(self.noise, self.given)
        if batch.truth.keys() != model.drawn_parameters.keys():
            raise InputError(
                f"the model must give rs.Simulated the same names each time: {', '.join(model.drawn_parameters)}."
            )
        return batch

    @cached_property
    def given(self) -> Params:
        """The parameters that the model draws its data from."""
        if self.scenario.prior and not self.scenario.prior.proper:
            return {name: np.full(self.noise.size, value) for name, value in self.scenario.stand_in_truth().items()}
        if sphere := self.scenario.prior_sphere:
            return {"theta": sphere.draw(self.noise.independent("prior"), np.zeros(sphere.p))}
        return self.scenario.prior.draw(self.noise.independent("prior")) if self.scenario.prior else self.truth

    @property
    def target_per_row(self) -> bool:
        scenario = self.scenario
        return scenario.target.varies or (self.per_row and bool(scenario.prior or not scenario.model.drawn_parameters))

    @cached_property
    def target(self) -> Any:
        """NaN if it depends on the decision, until the scorer has one."""
        target = self.scenario.target
        if DECISION in target.sees:
            return np.full((self.noise.size, *target.shape), np.nan)
        if self.per_row and not self.target_per_row:  # Some of the truth is drawn, but none that the target reads.
            return target.value(self.truth, self.noise)
        return target.value({**self.params, **self.seen(target.sees)} if target.sees else self.params, self.noise)

    def seen(self, names: Collection[str]) -> dict[str, Array]:
        """A batch of each of `names`, which are true values or "data". Any other name is passed over."""
        found = {DATA: self.observations} if DATA in names else {}
        for name in self.params.keys() & names:
            value = self.params[name]
            has_rows = self.per_row and isinstance(value, np.ndarray) and value.ndim
            found[name] = value if has_rows else repeated(value, self.noise.size)
        return found

    @cached_property
    def statistic(self) -> Any:
        model = self.scenario.model
        if model.drawn_parameters:
            return model.statistic(self._simulated.data)
        return model.draw_statistic(self.noise, self.params)

    @cached_property
    def observations(self) -> Any:
        model = self.scenario.model
        return (
            self._simulated.data if model.drawn_parameters else model.complete(self.statistic, self.noise, self.params)
        )

    @cached_property
    def radial(self) -> Radial:
        assert self.scenario.sphere
        if sphere := self.scenario.prior_sphere:
            return self.scenario.sphere.radial_at(
                self.noise, sphere.radial_at(self.noise.independent("prior"), 0).length
            )
        return self.scenario.sphere.radial(self.noise, self.params["theta"])


class _Rescored(DataSets):
    def __init__(self, source: DataSets, scenario: Scenario) -> None:
        super().__init__(scenario, source.truth, source.noise)
        self._source, self.calls = source, source.calls

    @cached_property
    def params(self) -> Params:
        return self._source.params

    @cached_property
    def statistic(self) -> Any:
        return self._source.statistic

    @cached_property
    def observations(self) -> Any:
        return self._source.observations


class Slice(DataSets):
    """Some rows of a window, with their own `noise` for randomised rules."""

    def __init__(self, whole: DataSets, rows: slice, noise: Noise) -> None:
        super().__init__(whole.scenario, whole.truth, noise)
        self.whole, self.rows = whole, rows

    def scored_in(self, scenario: Scenario) -> DataSets:
        if scenario is self.scenario:
            return self
        other = Slice(self.whole.scored_in(scenario), self.rows, self.noise)
        other.calls = self.calls
        return other

    @cached_property
    def params(self) -> Params:
        return params_at(self.whole.params, self.rows) if self.per_row else self.whole.params

    @cached_property
    def target(self) -> Any:
        return self.whole.target[self.rows] if self.target_per_row else self.whole.target

    @cached_property
    def statistic(self) -> Any:
        return self.whole.statistic[self.rows]

    @cached_property
    def observations(self) -> Any:
        return self.whole.observations[self.rows]

    @cached_property
    def radial(self) -> Radial:
        return Radial(*(part[self.rows] for part in self.whole.radial))


class Given(DataSets):
    """`size` data sets that were chosen and not drawn: quadrature nodes, listed counts, or probes.

    `forms` are values for attributes such as `params`, `statistic` and `target`. With `per_row`, the parameters and
    the target have a row for each data set.
    """

    def __init__(self, scenario: Scenario, size: int, per_row: bool = False, **forms: Any) -> None:
        super().__init__(scenario, {}, any_noise(size))
        self.per_row = per_row
        vars(self).update({"params": {}} | forms)

    @property
    def target_per_row(self) -> bool:
        return self.per_row


class Repeats:
    """Which of `distinct` different data sets each replicate of a batch drew."""

    def __init__(self, index: Array, distinct: int) -> None:
        self.index, self.distinct = index, distinct

    @cached_property
    def counts(self) -> Array:
        """How often each group drew each value."""
        cells = self.index * GROUPS
        cells += _GROUP_OF[: len(cells)]
        return np.bincount(cells, minlength=self.distinct * GROUPS).reshape(-1, GROUPS).T.astype(float)

    @cached_property
    def totals(self) -> Array:
        return np.asarray(self.counts.sum(axis=0))
