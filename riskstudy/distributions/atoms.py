"""Distributions on finitely many values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Nodes, Values
from riskstudy.numerics.rules import leading, total
from riskstudy.numerics.tables import count_below, pick


@dataclass(frozen=True, eq=False)
class Atoms(Distribution):
    """`values` with `probabilities`, each (atoms, *shape) or broadcasting to it. Values may repeat."""

    values: Array
    probabilities: Array

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(self.values.shape, self.probabilities.shape)[1:]

    @property
    def discrete(self) -> bool:
        return True

    @cached_property
    def cumulative(self) -> tuple[Array, Array]:
        """The values in rising order, and the probability below each and below none: (atoms + 1, *shape)."""
        whole = (len(self.values), *self.shape)
        if self.probabilities.size == len(self.values) and not np.ptp(self.probabilities):
            values = np.sort(self.values, axis=0)
            below = leading(np.arange(len(values) + 1) * self.probabilities.flat[0], len(self.shape))
            return np.ascontiguousarray(np.broadcast_to(values, whole)), below
        order = np.argsort(self.values, axis=0, kind="stable")
        values, ranked = (
            np.take_along_axis(np.broadcast_to(part, whole), order, 0) for part in (self.values, self.probabilities)
        )
        return values, np.concatenate([np.zeros((1, *self.shape)), ranked.cumsum(axis=0)])

    @cached_property
    def _nan_if_failed(self) -> Array:
        """NaN for the elements that failed, and else 0."""
        return np.where(np.isnan(self.cumulative[0][-1] + self.cumulative[1][-1]), np.nan, 0.0)

    def _below(self, x: Values, strictly: bool) -> Array:
        values, below = self.cumulative
        return np.asarray(np.minimum(pick(below, count_below(values, x, strictly)), 1) + self._nan_if_failed)

    def cdf(self, x: Values) -> Array:
        return np.where(np.isnan(x), np.nan, self._below(x, strictly=False))

    def mass(self, x: Values) -> Array:
        matches = np.expand_dims(np.broadcast_to(x, np.broadcast_shapes(np.shape(x), self.shape)), -len(self.shape) - 1)
        if matches.size * len(self.values) > 2**22:
            return np.asarray(self.cdf(x) - self._below(x, strictly=True))
        return np.asarray((self.probabilities * (matches == self.values)).sum(axis=-len(self.shape) - 1))

    @np.errstate(divide="ignore")
    def log_pdf(self, x: Values) -> Array:
        return np.log(self.mass(x))

    def quantile(self, q: Values) -> Array:
        values, below = self.cumulative
        place = count_below(below, np.maximum(q * below[-1] * (1 - 1e-14), 1e-300), strictly=True) - 1
        return np.asarray(pick(values, np.clip(place, 0, len(values) - 1)) + self._nan_if_failed)

    def support(self) -> tuple[Values, Values]:
        return self.values.min(axis=0), self.values.max(axis=0)

    def mean(self) -> Array:
        return total(self.probabilities * self.values)

    def log_mgf(self, t: float) -> Array:
        return np.asarray(special.logsumexp(t * self.values, b=self.probabilities, axis=0))

    def nodes(self, breaks: Sequence[Values] = ()) -> Nodes:
        return Nodes(np.broadcast_to(self.values, (len(self.values), *self.shape)), self.probabilities)

    def atoms(self) -> tuple[Array, Array]:
        if len(self.values) == 1:
            return self.nodes().values, self.probabilities + 0 * self.values
        values, below = self.cumulative
        last = np.concatenate([values[:-1] != values[1:], np.ones((1, *self.shape), dtype=bool)])
        merged = below[1:] - pick(below, count_below(values, values, strictly=True))
        return values, np.where(last, merged, 0) + self._nan_if_failed

    def map(self, function: Callable[[Array], Array]) -> Distribution:
        with np.errstate(all="ignore"):
            return Atoms(np.asarray(function(self.nodes().values), dtype=float), self.probabilities)

    def __getitem__(self, rows: Any) -> Self:
        whole = (len(self.values), *self.shape)
        return type(self)(*(np.broadcast_to(part, whole)[:, rows] for part in (self.values, self.probabilities)))


def point_mass(value: Values, shape: tuple[int, ...]) -> Atoms:
    return Atoms(np.broadcast_to(np.asarray(value, dtype=float), shape)[None], np.ones((1, *[1] * len(shape))))
