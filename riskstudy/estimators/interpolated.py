"""A slow rule as a table, where the statistic is one or two continuous numbers, or a vector of independent ones."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.estimators.base import Decision
from riskstudy.estimators.explained import Explained
from riskstudy.models.noise import RandomNoise
from riskstudy.models.protocols import HasLikelihood, mle_variance_of
from riskstudy.numerics.interpolant import Interpolant
from riskstudy.numerics.rules import times
from riskstudy.numerics.surface import Surface
from riskstudy.numerics.unconstrain import UnconstrainingTransform
from riskstudy.priors.joint import Independent

_PAGES, _PAGES_OF_LOGS = 16, 128
_COARSEST = 1500
"""A table of two numbers ends where one of its units spans this many standard errors."""


@dataclass(frozen=True, eq=False)
class _Tabulated(ABC):
    """`decide`, for the model of `joint`, read from a table wherever that can be fitted."""

    decide: Callable[[Array], Decision]
    joint: Independent
    parts: tuple[str, ...]
    batch: int
    """The most statistics that `decide` takes at once."""
    tolerance: float
    """A share of the rule's change over one standard error."""

    @abstractmethod
    def _statistics_at(self, places: Array) -> Array:
        """The statistics at some of the table's coordinates."""

    @property
    def _channels(self) -> int:
        """How many numbers the table holds for each statistic."""
        return len(self.parts)

    @cached_property
    def _prior_middle(self) -> float:
        return float(np.median(self.joint.scalar_priors["theta"].landmarks))

    def _directly(self, statistic: Array) -> tuple[Array, Array]:
        """The parts, and the reasons for any failures."""
        values, reasons = np.empty((self._channels, len(statistic))), np.full(len(statistic), "", dtype=object)
        for start in range(0, len(statistic), self.batch):
            rows = slice(start, start + self.batch)
            decision = self.decide(statistic[rows])
            values[:, rows] = np.vstack([np.transpose(decision[part]) for part in self.parts])
            reasons[rows] = decision.reasons if isinstance(decision, Explained) else ""
        return values, reasons

    def _at(self, places: Array) -> Array:
        try:
            return self._directly(self._statistics_at(places))[0]
        except InputError:  # A user's function may fail at statistics that the study never meets.
            return np.full((self._channels, places.shape[-1]), np.nan)

    def _decision(self, values: Array, shape: tuple[int, ...], rest: Array, statistics: Array) -> Decision:
        """From the table's `values`, which lack the positions `rest`, whose `statistics` these are."""
        decision = {
            part: value.T for part, value in zip(self.parts, values.reshape(len(self.parts), *shape[::-1]), strict=True)
        }
        if len(rest):
            values[:, rest], found = self._directly(statistics)
            if found.any():
                reasons = np.full(shape[0], "", dtype=object)
                reasons[rest[found != ""] % shape[0]] = found[found != ""]
                return Explained(decision, reasons)
        return decision


@dataclass(frozen=True, eq=False)
class OfOneNumber(_Tabulated):
    """The rule is applied to each number of a batch of statistics.

    The table's unit is the spread of the statistic, or of its log, and its middle is where the prior's is.
    """

    monotone: bool

    @cached_property
    def _table_scale(self) -> tuple[UnconstrainingTransform, float, float, tuple[int, ...]]:
        model, parameter = self.joint.model, self.joint.model.parameters["theta"]
        params = {"theta": np.full(parameter.size or (), self._prior_middle)}
        statistic = model.draw_statistic(RandomNoise(256, np.random.default_rng(0)), params)
        line = UnconstrainingTransform(parameter.low, parameter.high)
        low, middle, high = np.sort(line.to_line(statistic), axis=None)[[40, 128, 215]]
        return line, middle, (high - low) / 2 if np.isfinite(high - low) else np.nan, statistic.shape[1:]

    def _statistics_at(self, places: Array) -> Array:
        line, middle, unit, each = self._table_scale
        return line.from_line(middle + unit * places).reshape(-1, *each)

    @cached_property
    def _table(self) -> Interpolant:
        # A prior with a pole at 0 spreads a positive statistic over hundreds of powers of ten.
        pages = _PAGES_OF_LOGS if any(self._table_scale[0].finite) else _PAGES
        return Interpolant(self._at, self._channels, self.tolerance, self.monotone, pages)

    @np.errstate(all="ignore")
    def __call__(self, statistic: Array) -> Decision:
        (line, middle, unit, each), numbers = self._table_scale, np.ravel(statistic.T)
        values, rest = self._table(line.to_line(numbers), middle, unit)
        shape = statistic.shape if self.joint.model.parameters["theta"].size else statistic.shape[:1]
        return self._decision(values, shape, rest, numbers[rest].reshape(-1, *each))


@dataclass(frozen=True, eq=False)
class OfTwoNumbers(_Tabulated):
    """The table's first coordinate is the arcsinh of an estimate's distance from the prior's middle, in standard
    errors. Far from the middle a rule changes slowly, and the table is coarse."""

    shape: tuple[int, ...]
    """That of each part of one decision."""

    @abstractmethod
    def _places_of(self, statistic: Array) -> Array:
        """The table's coordinates, (2, batch)."""

    @abstractmethod
    def _standard_errors(self, places: Array) -> Array:
        """The most that one unit of the table spans, at these places."""

    @property
    def _channels(self) -> int:
        return len(self.parts) * math.prod(self.shape)

    @cached_property
    def _table(self) -> Surface:
        return Surface(self._at, self._channels, lambda places: self.tolerance / self._standard_errors(places))

    @np.errstate(all="ignore")
    def __call__(self, statistic: Array) -> Decision:
        places = self._places_of(statistic)
        values = self._table(np.where(self._standard_errors(places) < _COARSEST, places, np.nan))
        rest = np.flatnonzero(np.isnan(values[0]))
        return self._decision(values, (len(statistic), *self.shape), rest, statistic[rest])


class OfNormalSample(OfTwoNumbers):
    """The statistic is a normal sample's mean and spread. The second coordinate is the log of the spread."""

    @property
    def _root_n(self) -> float:
        return math.sqrt(self.joint.model.n_values)

    def _places_of(self, statistic: Array) -> Array:
        mean, spread = statistic.T
        return np.array([np.arcsinh((mean - self._prior_middle) * self._root_n / spread), np.log(spread)])

    def _statistics_at(self, places: Array) -> Array:
        spread = np.exp(places[1])
        return np.array([self._prior_middle + np.sinh(places[0]) * spread / self._root_n, spread]).T

    def _standard_errors(self, places: Array) -> Array:
        return np.asarray(np.maximum(np.exp(abs(places[0])) / 2, self._root_n))


class OfTwoCoefficients(OfTwoNumbers):
    """The MLE of two coefficients is normal, and linear in the statistic. Each has a coordinate like the first."""

    @cached_property
    def _scaling(self) -> tuple[Array, Array]:
        """The matrix that turns a statistic into the MLE, and the prior's middle: both in two standard errors."""
        model = HasLikelihood.of(self.joint.model)
        units = 2 * np.sqrt(np.asarray(mle_variance_of(model, np.zeros(2))))
        return (model.mle(np.eye(2))["theta"] / units).T, (self._prior_middle / units)[:, None]

    def _places_of(self, statistic: Array) -> Array:
        matrix, middle = self._scaling
        return np.asarray(np.arcsinh(times(matrix, statistic.T) - middle))

    def _statistics_at(self, places: Array) -> Array:
        matrix, middle = self._scaling
        return times(np.linalg.inv(matrix), np.sinh(places) + middle).T

    def _standard_errors(self, places: Array) -> Array:
        return np.asarray(1 + np.exp(abs(places).max(axis=0)))
