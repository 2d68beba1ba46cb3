"""The distribution of the log of a positive number, or of the log odds of a probability.

Closer to an end than floating point resolves, the density is taken to go on as a power of the distance. SciPy's
transformed variables round to the end first.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Nodes, Substitution, Values
from riskstudy.numerics.near_end import NearEnd
from riskstudy.numerics.rules import leading, total

_NEAREST_TO_ZERO, _NEAREST_TO_ONE = 1e-90, 2.0**-30
_SCORES = np.array([-5.5, -4, -2.5, -1, 0, 1, 2.5, 4, 5.5])
_FURTHER = 7


class _End:
    """The log of the distance from 0, or with `from_one`, from 1."""

    @np.errstate(all="ignore")
    def __init__(self, law: Distribution, from_one: bool = False) -> None:
        self._law, self._from_one = law, from_one
        least = _NEAREST_TO_ONE if from_one else _NEAREST_TO_ZERO
        self._least, self._log_least = least, np.log(least)
        self._within, self._beyond = (law.sf, law.cdf) if from_one else (law.cdf, law.sf)
        near, far = (
            (law.log_pdf(self._value(gap)) - law.log_pdf(self._value(gap / 64))) / np.log(64)
            for gap in (least, 2 * least)
        )
        # The rest of the density adds to each slope in proportion to the gap, which a power near 0 would magnify.
        slope = 2 * near - far
        self.power = np.where(np.isfinite(slope), 1 + slope, 1e3)

    @cached_property
    def _held(self) -> Array:
        return self._within(self._value(self._least))

    def _value(self, gap: Values) -> Array:
        """The value at a distance, and equally the distance of a value."""
        return np.asarray(1 - gap if self._from_one else gap)

    def probability(self, log_gap: Array, within: bool) -> Array:
        """That the distance is at most this, or more."""
        tail = self._held * np.exp(self.power * (log_gap - self._log_least))
        bulk = (self._within if within else self._beyond)(self._value(np.exp(log_gap)))
        return np.where(log_gap < self._log_least, tail if within else 1 - tail, bulk)

    def quantile(self, q: Values, within: bool) -> Array:
        """The log distance that has the probability q within it, or beyond it."""
        near = q if within else 1 - q
        value = self._law.quantile(q) if within != self._from_one else self._law.upper_quantile(q)
        tail = self._log_least + np.log(near / self._held) / self.power
        return np.where(near < self._held, tail, np.log(self._value(value)))

    def log_pdf(self, log_gap: Array) -> Array:
        value = self._value(np.clip(np.exp(log_gap), self._least, 1e300))
        rounded = np.log(self._value(value))
        return np.asarray(self._law.log_pdf(value) + rounded + self.power * (log_gap - rounded))


@dataclass(frozen=True, eq=False)
class OnLine(Distribution):
    """log X, or with `odds` the log odds of X, for a continuous X from `original`."""

    original: Distribution
    odds: bool

    @classmethod
    def of(cls, law: Distribution) -> "OnLine | None":
        """For a law that ends at 1 and stays above 0, or whose density has a pole at 0. No other needs it."""
        low, high = law.support()
        if np.all(np.equal(high, 1) & np.greater_equal(low, 0)):
            return cls(law, odds=True)
        logs = cls(law, odds=False)
        return logs if np.all(np.equal(low, 0)) and (logs._zero.power < 0.99).any() else None

    def from_line(self, u: Array) -> Array:
        """X, with its distances from the ends."""
        return NearEnd.from_line(u, self.odds)

    def to_line(self, x: Array) -> Array:
        return np.asarray(special.logit(x) if self.odds else np.log(x))

    @cached_property
    def _zero(self) -> _End:
        return _End(self.original)

    @cached_property
    def _one(self) -> _End:
        mirrored = self.original.complement()
        return _End(self.original, from_one=True) if mirrored is None else _End(mirrored)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.original.shape

    @np.errstate(all="ignore")
    def _probability(self, u: Values, below: bool) -> Array:
        if not self.odds:
            return self._zero.probability(np.asarray(u), below)
        lower = self._zero.probability(special.log_expit(u), below)
        return np.where(u < 0, lower, self._one.probability(special.log_expit(-u), not below))

    def cdf(self, x: Values) -> Array:
        return self._probability(x, below=True)

    def sf(self, x: Values) -> Array:
        return self._probability(x, below=False)

    @np.errstate(all="ignore")
    def _quantile(self, q: Values, below: bool) -> Array:
        logs = self._zero.quantile(q, below)
        return np.asarray(logs - self._one.quantile(q, not below)) if self.odds else logs

    def quantile(self, q: Values) -> Array:
        return self._quantile(q, below=True)

    def upper_quantile(self, q: Values) -> Array:
        return self._quantile(q, below=False)

    @np.errstate(all="ignore")
    def log_pdf(self, x: Values) -> Array:
        if not self.odds:
            return self._zero.log_pdf(np.asarray(x))
        log, log_rest = special.log_expit(x), special.log_expit(-x)
        lower, upper = self._zero.log_pdf(log) + log_rest, self._one.log_pdf(log_rest) + log
        return np.asarray(np.where(x < 0, lower, upper))

    def substitution(self) -> Substitution:
        """An arcsinh, since the density is far cheaper than the quantiles."""
        low, center, high = (self.quantile(q) for q in (0.16, 0.5, 0.84))
        spread = (high - low) / 2

        def place(u: Values) -> Array:
            return np.asarray(np.arcsinh((u - center) / spread))

        @np.errstate(all="ignore")
        def at(places: Array) -> tuple[Array, Array]:
            u = center + spread * np.sinh(places)
            return u, np.exp(self.log_pdf(u)) * spread * np.cosh(places)

        # The density falls exponentially in each tail, or faster, so these edges hold it all.
        inner = self.at_score(leading(_SCORES, len(self.shape)))
        outer = [inner[end] + _FURTHER * (inner[end] - center) for end in (0, -1)]
        with np.errstate(all="ignore"):
            first, last = (self.to_line(np.asarray(end, dtype=float)) for end in self.original.support())
        edges = np.clip(np.concatenate([outer[0][None], inner, outer[1][None]]), first, last)
        return Substitution(place(edges), place, at, (np.isinf(first), np.isinf(last)))

    def nodes(self, breaks: Sequence[Values] = ()) -> Nodes:
        substitution = self.substitution()
        edges = np.sort(np.concatenate([substitution.edges, (substitution.edges[1:] + substitution.edges[:-1]) / 2]), 0)
        _, values, weights = substitution.rule(edges, breaks, 12)
        return Nodes(values, weights / total(weights), weights < 1e-30)

    def map(self, function: Callable[[Array], Array]) -> Distribution:
        return self.original.map(lambda x: function(self.to_line(x)))

    def __getitem__(self, rows: Any) -> "OnLine":
        return OnLine(self.original[rows], self.odds)
