"""Continuous distributions in closed form: the conjugate priors, their posteriors and their predictives.

Each method is a formula or one call of scipy.special. The same through scipy.stats would check and copy its arguments
at each call, and work a quantile out for every element where only the location or scale differs among them.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Substitution, Values
from riskstudy.distributions.log_terms import with_stirling, xlogy
from riskstudy.distributions.mapped import mapped
from riskstudy.numerics.rules import leading

LOG_ROOT_2PI = np.log(2 * np.pi) / 2
_SKEWED_SCORES = np.array([-19, -10, -7, -4.2, -3, -2, -1, 0, 1, 2, 3, 4.2, 7, 19])
"""Roughly the normal scores at which the first panels of a beta or gamma distribution meet."""


@dataclass(frozen=True, eq=False)
class Family(Distribution):
    """A distribution whose fields are arrays that broadcast to its shape."""

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(np.shape(getattr(self, field.name)) for field in fields(self)))

    def __getitem__(self, rows: Any) -> Self:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        batched = {name: value for name, value in arrays.items() if np.ndim(value)}
        return replace(self, **{name: np.broadcast_to(value, self.shape)[rows] for name, value in batched.items()})

    def map(self, function: Callable[[Array], Array]) -> Distribution:
        return mapped(self, function)

    def as_batch(self) -> Self:
        first = fields(self)[0].name
        return replace(self, **{first: np.array([getattr(self, first)])})

    def _full(self, values: Values) -> Array:
        return np.asarray(values, dtype=float) if np.shape(values) == self.shape else np.full(self.shape, values)


class _Peaked(Family):
    """A family whose density is monotone on each side of one point."""

    def outline(self) -> Array:
        low, high = self.support()
        first = self._full(np.where(np.isfinite(low), low, self.quantile(1e-15)))
        last = self._full(np.where(np.isfinite(high), high, self.upper_quantile(1e-15)))
        return np.stack([first, self._turning_point(), last])

    def _turning_point(self) -> Array:
        return self.mode()


@dataclass(frozen=True, eq=False)
class _Symmetric(_Peaked):
    center: Values
    scale: Values

    def median(self) -> Array:
        return self._full(self.center)

    mode = median

    def hpd(self, level: float = 0.95) -> Array:
        return np.stack(self.interval(level), axis=-1)[..., None, :]

    def _standard(self, x: Values) -> Array:
        return np.asarray((x - self.center) / self.scale)


@dataclass(frozen=True, eq=False)
class Normal(_Symmetric):
    def cdf(self, x: Values) -> Array:
        return np.asarray(special.ndtr(self._standard(x)))

    def sf(self, x: Values) -> Array:
        return np.asarray(special.ndtr(-self._standard(x)))

    def quantile(self, q: Values) -> Array:
        return self.at_score(special.ndtri(q))

    def upper_quantile(self, q: Values) -> Array:
        return self.at_score(-special.ndtri(q))

    def sample(self, rng: np.random.Generator) -> Array:
        return self.at_score(rng.standard_normal(self.shape))

    def score(self, x: Values) -> Array:
        return self._standard(x)

    def at_score(self, score: Array) -> Array:
        return np.asarray(self.center + self.scale * score)

    def log_pdf(self, x: Values) -> Array:
        logs = np.subtract(x, self.center) * (np.sqrt(0.5) / self.scale)
        logs *= logs
        return np.asarray(-LOG_ROOT_2PI - np.log(self.scale) - logs)

    def mean(self) -> Array:
        return self._full(self.center)

    def variance(self) -> Array:
        return self._full(np.square(self.scale))

    def log_mgf(self, t: float) -> Array:
        return self._full(t * self.center + np.square(t * self.scale) / 2)


@dataclass(frozen=True, eq=False)
class StudentT(_Symmetric):
    df: float

    def cdf(self, x: Values) -> Array:
        return np.asarray(special.stdtr(self.df, self._standard(x)))

    def sf(self, x: Values) -> Array:
        return np.asarray(special.stdtr(self.df, -self._standard(x)))

    def quantile(self, q: Values) -> Array:
        return np.asarray(self.center + self.scale * self._standard_quantile(q))

    def upper_quantile(self, q: Values) -> Array:
        return np.asarray(self.center - self.scale * self._standard_quantile(q))

    def _standard_quantile(self, q: Values) -> Array:
        return np.where(np.equal(q, 0), -np.inf, special.stdtrit(self.df, q))

    def log_pdf(self, x: Values) -> Array:
        constant = np.log(self.scale * np.sqrt(self.df)) + special.betaln(self.df / 2, 0.5)
        return np.asarray(-(self.df + 1) / 2 * np.log1p(np.square(self._standard(x)) / self.df) - constant)

    def mean(self) -> Array:
        return self._full(self.center if self.df > 1 else np.nan)

    def variance(self) -> Array:
        return self._full(np.square(self.scale) * (self.df / (self.df - 2) if self.df > 2 else np.inf))

    def log_mgf(self, t: float) -> Array:
        return self._full(np.inf if t else 0.0)


@dataclass(frozen=True, eq=False)
class Beta(_Peaked):
    a: Values
    b: Values

    def support(self) -> tuple[Values, Values]:
        return 0.0, 1.0

    def complement(self) -> "Beta":
        return Beta(self.b, self.a)

    def cdf(self, x: Values) -> Array:
        return np.asarray(special.betainc(self.a, self.b, np.clip(x, 0, 1)))

    def sf(self, x: Values) -> Array:
        return np.asarray(special.betaincc(self.a, self.b, np.clip(x, 0, 1)))

    def quantile(self, q: Values) -> Array:
        return np.asarray(special.betaincinv(self.a, self.b, q))

    def upper_quantile(self, q: Values) -> Array:
        return np.asarray(special.betainccinv(self.a, self.b, q))

    def sample(self, rng: np.random.Generator) -> Array:
        return rng.beta(self.a, self.b, self.shape)

    def substitution(self) -> Substitution:
        """The log odds, less that of the mean."""
        mean, rest, center = self.mean(), self.b / (self.a + self.b), np.log(self.a / self.b)
        height = self.log_pdf(mean) + np.log(mean * rest)

        def at(places: Array) -> tuple[Array, Array]:
            rise = np.where(places < 0, mean, rest) * np.expm1(-abs(places))
            logs = -abs(places) * np.where(places < 0, self.a, self.b) - (self.a + self.b) * np.log1p(rise)
            return self.inside(special.expit(center + places)), np.exp(height + logs)

        scores = leading(_SKEWED_SCORES, len(self.shape))
        edges = scores * (np.sqrt(1 / self.a + 1 / self.b) + abs(scores) / np.where(scores < 0, self.a, self.b) / 2)
        return Substitution(edges, lambda x: special.logit(x) - center, at)

    def log_pdf(self, x: Values) -> Array:
        kernel = xlogy(self.a - 1, x) + special.xlog1py(self.b - 1, np.negative(x))
        offset = np.log(np.maximum(self.a + self.b - 1, 1))
        logs = with_stirling(kernel - special.betaln(self.a, self.b), self.a - 1, self.b - 1, x, offset)
        return np.where((x < 0) | (x > 1), -np.inf, logs)

    def mean(self) -> Array:
        return np.asarray(self.a / (self.a + self.b))

    def variance(self) -> Array:
        size = self.a + self.b
        return np.asarray(self.a * self.b / (size**2 * (size + 1)))

    def mode(self) -> Array:
        """Where the density is infinite at both ends, the steeper end; where it is flat, 1/2."""
        end = np.where(self.a == self.b, np.where(self.a == 1, 0.5, 0), self.a > self.b)
        return np.where((self.a <= 1) | (self.b <= 1), end, self._turning_point())

    @np.errstate(all="ignore")
    def _turning_point(self) -> Array:
        point = np.divide(self.a - 1, self.a + self.b - 2)
        return np.where(self.a + self.b == 2, 0.5, np.clip(point, 0, 1))


@dataclass(frozen=True, eq=False)
class Gamma(_Peaked):
    a: Values
    """The shape."""
    rate: Values

    def support(self) -> tuple[Values, Values]:
        return 0.0, np.inf

    def cdf(self, x: Values) -> Array:
        return np.asarray(special.gammainc(self.a, self.rate * np.maximum(x, 0)))

    def sf(self, x: Values) -> Array:
        return np.asarray(special.gammaincc(self.a, self.rate * np.maximum(x, 0)))

    def quantile(self, q: Values) -> Array:
        return np.asarray(special.gammaincinv(self.a, q) / self.rate)

    def upper_quantile(self, q: Values) -> Array:
        return np.asarray(special.gammainccinv(self.a, q) / self.rate)

    def sample(self, rng: np.random.Generator) -> Array:
        return np.asarray(rng.standard_gamma(self.a, self.shape) / self.rate)

    def substitution(self) -> Substitution:
        """The log of the ratio to the mean."""
        mean, scores = self.mean(), leading(_SKEWED_SCORES, len(self.shape))
        stirling = np.log(self.a / (2 * np.pi)) / 2 - 1 / (12 * self.a)
        height = np.where(np.greater(self.a, 1e4), stirling, self.a * (np.log(self.a) - 1) - special.gammaln(self.a))

        def at(places: Array) -> tuple[Array, Array]:
            return self.inside(mean * np.exp(places)), np.exp(height + self.a * (places - np.expm1(places)))

        reach = abs(scores) / np.sqrt(self.a) + np.square(scores) / (2 * self.a)
        return Substitution(np.where(scores < 0, -reach, np.log1p(reach)), lambda x: np.log(x / mean), at)

    def log_pdf(self, x: Values) -> Array:
        scaled = self.rate * x
        kernel = xlogy(self.a - 1, scaled) - scaled
        return np.where(x < 0, -np.inf, kernel + np.log(self.rate) - special.gammaln(self.a))

    def mean(self) -> Array:
        return np.asarray(self.a / self.rate)

    def variance(self) -> Array:
        return np.asarray(self.a / np.square(self.rate))

    def mode(self) -> Array:
        return np.asarray(np.maximum(self.a - 1, 0) / self.rate)

    @np.errstate(all="ignore")
    def log_mgf(self, t: float) -> Array:
        return np.asarray(-self.a * np.log1p(-np.minimum(t / self.rate, 1)))


@dataclass(frozen=True, eq=False)
class Uniform(_Peaked):
    low: Values
    high: Values

    def support(self) -> tuple[Values, Values]:
        return self.low, self.high

    def cdf(self, x: Values) -> Array:
        return np.asarray(np.clip((x - self.low) / (self.high - self.low), 0, 1))

    def quantile(self, q: Values) -> Array:
        return np.asarray(self.low + q * (self.high - self.low))

    def log_pdf(self, x: Values) -> Array:
        return np.where((x < self.low) | (x > self.high), -np.inf, -np.log(self.high - self.low))

    def mean(self) -> Array:
        return self.quantile(0.5)

    def variance(self) -> Array:
        return np.asarray(np.square(self.high - self.low) / 12)

    mode = mean

    def log_mgf(self, t: float) -> Array:
        return np.asarray(
            t * (self.high if t > 0 else self.low) + np.log(special.exprel(-abs(t) * (self.high - self.low)))
        )


@dataclass(frozen=True, eq=False)
class Pareto(_Peaked):
    """P(X > x) = (1 + (x − low)/scale)^−index for x ≥ low."""

    index: Values
    low: Values
    scale: Values

    def support(self) -> tuple[Values, Values]:
        return self.low, np.inf

    def _log_ratio(self, x: Values) -> Array:
        return np.asarray(np.log1p(np.maximum(x - self.low, 0) / self.scale))

    def cdf(self, x: Values) -> Array:
        return np.asarray(-np.expm1(-self.index * self._log_ratio(x)))

    def sf(self, x: Values) -> Array:
        return np.asarray(np.exp(-self.index * self._log_ratio(x)))

    @np.errstate(divide="ignore", over="ignore")
    def quantile(self, q: Values) -> Array:
        return np.asarray(self.low + self.scale * np.expm1(-np.log1p(-q) / self.index))

    @np.errstate(divide="ignore", over="ignore")
    def upper_quantile(self, q: Values) -> Array:
        return np.asarray(self.low + self.scale * np.expm1(-np.log(q) / self.index))

    def log_pdf(self, x: Values) -> Array:
        inside = np.log(self.index / self.scale) - (self.index + 1) * self._log_ratio(x)
        return np.where(x < self.low, -np.inf, inside)

    @np.errstate(divide="ignore")
    def mean(self) -> Array:
        return np.asarray(self.low + self.scale / np.maximum(self.index - 1, 0))

    @np.errstate(divide="ignore")
    def variance(self) -> Array:
        return np.asarray(
            np.square(self.scale) * self.index / (np.square(self.index - 1) * np.maximum(self.index - 2, 0))
        )

    def mode(self) -> Array:
        return self._full(self.low + 0 * self.index)

    def log_mgf(self, t: float) -> Array:
        return self._full(np.inf) if t > 0 else super().log_mgf(t)


@dataclass(frozen=True, eq=False)
class InverseChi(_Peaked):
    """The distribution of scale/√χ², on `df` degrees of freedom."""

    df: float
    scale: Values

    def support(self) -> tuple[Values, Values]:
        return 0.0, np.inf

    @np.errstate(divide="ignore", over="ignore")
    def _gamma(self, x: Values) -> Array:
        return np.asarray(np.square(self.scale / np.maximum(x, 0)) / 2)

    def cdf(self, x: Values) -> Array:
        return np.asarray(special.gammaincc(self.df / 2, self._gamma(x)))

    def sf(self, x: Values) -> Array:
        return np.asarray(special.gammainc(self.df / 2, self._gamma(x)))

    @np.errstate(divide="ignore")
    def quantile(self, q: Values) -> Array:
        return np.asarray(self.scale / np.sqrt(2 * special.gammainccinv(self.df / 2, q)))

    @np.errstate(divide="ignore")
    def upper_quantile(self, q: Values) -> Array:
        return np.asarray(self.scale / np.sqrt(2 * special.gammaincinv(self.df / 2, q)))

    @np.errstate(all="ignore")
    def log_pdf(self, x: Values) -> Array:
        gamma, a = self._gamma(x), self.df / 2
        return np.where(x <= 0, -np.inf, a * np.log(gamma) - gamma - np.log(x / 2) - special.gammaln(a))

    def mean(self) -> Array:
        factor = 1 / (np.sqrt(2) * special.poch((self.df - 1) / 2, 0.5)) if self.df > 1 else np.inf
        return np.asarray(self.scale * factor)

    def variance(self) -> Array:
        if self.df <= 2:
            return np.asarray(self.scale * np.inf)
        return super().variance() if self.df > 3 else np.square(self.scale) / (self.df - 2) - self.mean() ** 2

    def mode(self) -> Array:
        return np.asarray(self.scale / np.sqrt(self.df + 1))

    def log_mgf(self, t: float) -> Array:
        return self._full(np.inf) if t > 0 else super().log_mgf(t)
