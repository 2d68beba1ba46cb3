"""A slow rule as a table, where the statistic is one continuous number or a vector of independent ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.estimators.base import Decision
from riskstudy.estimators.explained import Explained
from riskstudy.models.noise import RandomNoise
from riskstudy.numerics.interpolant import Interpolant
from riskstudy.numerics.unconstrain import UnconstrainingTransform
from riskstudy.priors.joint import Independent


@dataclass(frozen=True, eq=False)
class Interpolated:
    """`decide`, for the model of `joint`, applied to each number of a batch of statistics.

    The table's unit is the spread of the statistic, or of its log, and its middle is where the prior's is.
    """

    decide: Callable[[Array], Decision]
    joint: Independent
    parts: tuple[str, ...]
    batch: int
    """The most statistics that `decide` takes at once."""
    tolerance: float
    monotone: bool

    @cached_property
    def _table_scale(self) -> tuple[UnconstrainingTransform, float, float, tuple[int, ...]]:
        model, theta = self.joint.model, np.median(self.joint.scalar_priors["theta"].landmarks)
        parameter = model.parameters["theta"]
        params = {"theta": np.full(parameter.size or (), theta)}
        statistic = model.draw_statistic(RandomNoise(256, np.random.default_rng(0)), params)
        line = UnconstrainingTransform(parameter.low, parameter.high)
        low, middle, high = np.sort(line.to_line(statistic), axis=None)[[40, 128, 215]]
        return line, middle, (high - low) / 2 if np.isfinite(high - low) else np.nan, statistic.shape[1:]

    def _directly(self, statistic: Array) -> tuple[Array, Array]:
        """The parts, and the reasons for any failures."""
        values, reasons = np.empty((len(self.parts), len(statistic))), np.full(len(statistic), "", dtype=object)
        for start in range(0, len(statistic), self.batch):
            rows = slice(start, start + self.batch)
            decision = self.decide(statistic[rows].reshape(-1, *self._table_scale[3]))
            values[:, rows] = [np.ravel(decision[part]) for part in self.parts]
            reasons[rows] = decision.reasons if isinstance(decision, Explained) else ""
        return values, reasons

    @cached_property
    def _table(self) -> Interpolant:
        line, middle, unit, _ = self._table_scale

        def at(places: Array) -> Array:
            try:
                return self._directly(line.from_line(middle + unit * places))[0]
            except InputError:  # A user's function may fail at statistics that the study never meets.
                return np.full((len(self.parts), len(places)), np.nan)

        return Interpolant(at, len(self.parts), self.tolerance, self.monotone)

    @np.errstate(all="ignore")
    def __call__(self, statistic: Array) -> Decision:
        (line, middle, unit, _), numbers = self._table_scale, np.ravel(statistic.T)
        values, rest = self._table(line.to_line(numbers), middle, unit)
        shape = statistic.shape if self.joint.model.parameters["theta"].size else statistic.shape[:1]
        decision = {part: value.reshape(shape[::-1]).T for part, value in zip(self.parts, values, strict=True)}
        if len(rest):
            values[:, rest], found = self._directly(numbers[rest])
            if found.any():
                reasons = np.full(len(statistic), "", dtype=object)
                reasons[rest[found != ""] % len(statistic)] = found[found != ""]
                return Explained(decision, reasons)
        return decision
