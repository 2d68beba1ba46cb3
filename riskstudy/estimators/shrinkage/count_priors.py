"""A gamma prior fitted to Poisson counts, or a beta prior to binomial ones.

Either has a mean m and a strength k, in units of exposure or trials, so that a count x of size s has the posterior mean
(x + k·m)/(s + k). Counts are (batch, p) here, and m and k are (batch, 1). Each term of the likelihood depends on a
count or on a size, so it is worked out once for each distinct one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import special
from scipy.special import digamma, gammaln

from riskstudy.core.types import Array
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution
from riskstudy.estimators.base import Decision
from riskstudy.estimators.shrinkage.common import peaked_rule
from riskstudy.models.count_means import CountMeans
from riskstudy.numerics.condense import tallied
from riskstudy.numerics.newton import falling_root

_EXTREME = 1e4
"""A prior this many times as strong as every count is taken for a point mass, and its inverse is the weakest."""
_SCANNED, _NODES = 16, 32


def _total(terms: Array) -> Array:
    return np.asarray(terms.sum(axis=1, keepdims=True))


def _root(function: Callable[[Array, Array], Array], low: Array, high: Array, start: Array, step: float) -> Array:
    """Where each row's falling `function(column, rows)` is 0, by Newton's method with slopes over `step`."""

    def newton(x: Array, rows: Array) -> tuple[Array, Array]:
        value, ahead = (function(x[:, None] + by, rows)[:, 0] for by in (0, step))
        return value, np.where(value > ahead, value * step / (value - ahead), np.sign(value)).clip(-3, 3)

    return falling_root(newton, low[:, 0], high[:, 0], start[:, 0], absolute=step / 10)[:, None]


class _Multiset(NamedTuple):
    """Numbers, and how many times each occurs."""

    values: Array
    times: Array

    def take(self, rows: Array) -> "_Multiset":
        return _Multiset(self.values[rows], self.times[rows])

    def rise(self, function: Callable[[Array], Array], start: Array) -> Array:
        """The sum over them all of function(start + value) − function(start)."""
        return np.asarray(np.vecdot(function(start + self.values) - function(start), self.times)[:, None])


@dataclass(frozen=True)
class _Counts(ABC):
    """What the likelihood needs of a batch of data sets."""

    model: CountMeans
    sizes: _Multiset
    totals: Array
    """The sum of the counts of each distinct size."""
    tallies: tuple[_Multiset, ...]
    """The counts, and for binomial ones the failures too."""
    least_ratio: Array
    """The least size over count."""

    @classmethod
    def of(cls, model: CountMeans, x: Array) -> Self:
        sizes, times = np.unique(model.sizes, return_counts=True)
        totals = np.add.reduceat(x[:, model.sizes.argsort()], times.cumsum() - times, axis=1)
        outcomes = (x,) if model.conjugacy == "gamma" else (x, model.sizes - x)
        tallies = tuple(_Multiset(*tallied(each)[:2]) for each in outcomes)
        least_ratio = np.min(model.sizes / np.maximum(x, 1), axis=1, keepdims=True)
        return cls(model, _Multiset(sizes, times.astype(float)), np.ascontiguousarray(totals), tallies, least_ratio)

    @abstractmethod
    def log_marginal(self, m: Array, k: Array) -> Array:
        """The log probability of each data set, but for a constant."""

    @abstractmethod
    def pulls(self, k: Array) -> Callable[[Array, Array], tuple[Array, Array]]:
        """Maps m, in some rows, to two positive terms whose difference is the slope of `log_marginal` in m, over k."""

    @abstractmethod
    def strength_score(self, m: Array, k: Array) -> Array:
        """The derivative of `log_marginal` in k."""

    @abstractmethod
    def law(self, m: Array, k: Array) -> Distribution:
        """The family's member with this mean and strength."""

    def take(self, rows: Array) -> Self:
        tallies = tuple(tally.take(rows) for tally in self.tallies)
        return type(self)(self.model, self.sizes, self.totals[rows], tallies, self.least_ratio[rows])

    def variance(self, m: Array, k: Array) -> Array:
        """That of the family's member."""
        return np.asarray(self.model.unit_variance(m) / (k + 1 / self.model.largest_theta))

    def rough_mean(self, k: Array) -> tuple[Array, Array]:
        """The rates' mean, weighted by their precisions and kept off the ends; and the size of one count as precise."""
        (sizes, times), extra = self.sizes, 1 / self.model.largest_theta
        weights = (k + extra) / (k + sizes)
        size, half = weights @ (times * sizes)[:, None], weights @ times[:, None] / (2 * self.model.p)
        return (np.vecdot(weights, self.totals)[:, None] + half) / (size + 2 * half * extra), size

    def best_mean(self, k: Array) -> Array:
        """The m with the highest likelihood at this k. It is sought as log m, or as log odds."""
        extra, rough, pulls = 1 / self.model.largest_theta, self.rough_mean(k)[0], self.pulls(k)

        def mean(place: Array) -> Array:
            return np.asarray(1 / (np.exp(-place) + extra))

        def balance(place: Array, rows: Array) -> Array:
            return np.asarray(np.log(np.divide(*pulls(mean(place), rows))))

        start = -np.log(1 / rough - extra)
        return mean(_root(balance, start - 30, start + 30, start, 1e-4))

    def log_strengths(self) -> tuple[Array, Array]:
        """The least and the greatest log k that are considered."""
        least = self.least_ratio / _EXTREME
        return np.log(least), np.full(least.shape, np.log(self.model.sizes.max() * _EXTREME))

    def by_likelihood(self) -> Array:
        """The k with the highest marginal likelihood: the best of a scan, refined."""
        low, high = self.log_strengths()
        places = np.linspace(low, high, _SCANNED)
        heights = np.array([self.log_marginal(self.rough_mean(k)[0], k) for k in np.exp(places)])
        start = np.take_along_axis(places, heights.argmax(axis=0)[None], axis=0)[0]

        def score(log_k: Array, rows: Array) -> Array:
            own, k = self.take(rows), np.exp(log_k)
            return np.asarray(k * own.strength_score(own.best_mean(k), k))

        # Where the scan rises to its top and the likelihood still does there, the best prior is a point mass.
        top = np.flatnonzero(start == high)
        pooled = top[score(high[top], top)[:, 0] >= 0]
        rest, k = np.setdiff1d(np.arange(len(low)), pooled), np.full(low.shape, np.inf)
        k[rest] = np.exp(_root(lambda x, rows: score(x, rest[rows]), low[rest], high[rest], start[rest], 1e-3))
        return np.where(k < np.exp(high - 0.01), k, np.inf)

    def by_moments(self, x: Array) -> Array:
        """The k at which Pearson's χ² for equal rates is its own expectation."""
        sizes, extra, spare = self.model.sizes, 1 / self.model.largest_theta, self.model.p - 1
        m = _total(x) / sizes.sum()
        pearson = _total(np.square(x - sizes * m) / sizes) / self.model.unit_variance(m)
        k = (sizes.sum() - sizes @ sizes / sizes.sum() - extra * spare) / (pearson - spare) - extra
        return np.where(pearson > spare, np.maximum(k, np.exp(self.log_strengths()[0])), np.inf)

    def interval(self, x: Array, fitted: Array, level: float) -> tuple[Array, Array]:
        """From the family's member with θ's posterior mean and variance when m and k are unknown too.

        The prior on k makes a typical count's share of shrinkage uniform (Christiansen and Morris, 1997).
        """
        sizes, (low, high) = self.model.sizes, self.log_strengths()
        center = np.log(np.minimum(fitted, sizes.max() * self.model.p**0.5))
        nodes, log_weights = peaked_rule(center[:, 0], np.array(2 / self.model.p**0.5), low[:, 0], high[:, 0], _NODES)
        strengths = np.exp(nodes)[..., None]
        log_weights += nodes - 2 * np.log(np.exp(nodes) + np.median(sizes))
        log_weights += [self.log_marginal(self.rough_mean(k)[0], k)[:, 0] for k in strengths]
        mean, square = np.zeros((2, *x.shape))
        for k, weight in zip(strengths, special.softmax(log_weights, axis=0)[..., None], strict=True):
            m, size = self.rough_mean(k)
            own = (x + k * m) / (sizes + k)
            mean += weight * own
            square += weight * (
                own**2 + self.variance(own, sizes + k) + (k / (sizes + k)) ** 2 * self.variance(m, size)
            )
        strength = self.model.unit_variance(mean) / (square - mean**2) - 1 / self.model.largest_theta
        return self.law(mean, np.maximum(strength, 1e-9 * sizes)).interval(level)


class _GammaPoisson(_Counts):
    def log_marginal(self, m: Array, k: Array) -> Array:
        (sizes, times), (counts,) = self.sizes, self.tallies
        logs = np.log1p(sizes / k)
        by_size = m * k * (logs @ times[:, None]) + np.vecdot(logs, self.totals)[:, None]
        return np.asarray(counts.rise(gammaln, m * k) - by_size - _total(self.totals) * np.log(k))

    def pulls(self, k: Array) -> Callable[[Array, Array], tuple[Array, Array]]:
        (sizes, times), (counts,) = self.sizes, self.tallies
        down = np.log1p(sizes / k) @ times[:, None]
        return lambda m, rows: (counts.take(rows).rise(digamma, m * k[rows]), down[rows])

    def strength_score(self, m: Array, k: Array) -> Array:
        (up, down), (sizes, times) = self.pulls(k)(m, np.arange(len(m))), self.sizes
        return np.asarray(m * (up - down) + _total((m * (times * sizes) - self.totals) / (sizes + k)))

    def law(self, m: Array, k: Array) -> Distribution:
        return families.Gamma(m * k, k)


class _BetaBinomial(_Counts):
    def log_marginal(self, m: Array, k: Array) -> Array:
        successes, failures = self.tallies
        rises = successes.rise(gammaln, m * k) + failures.rise(gammaln, (1 - m) * k)
        return np.asarray(rises - self.sizes.rise(gammaln, k))

    def pulls(self, k: Array) -> Callable[[Array, Array], tuple[Array, Array]]:
        def at(m: Array, rows: Array) -> tuple[Array, Array]:
            successes, failures = (tally.take(rows) for tally in self.tallies)
            return successes.rise(digamma, m * k[rows]), failures.rise(digamma, (1 - m) * k[rows])

        return at

    def strength_score(self, m: Array, k: Array) -> Array:
        up, down = self.pulls(k)(m, np.arange(len(m)))
        return np.asarray(m * up + (1 - m) * down - self.sizes.rise(digamma, k))

    def law(self, m: Array, k: Array) -> Distribution:
        return families.Beta(m * k, (1 - m) * k)


@np.errstate(all="ignore")
def under_fitted_prior(model: CountMeans, method: str, level: float | None, x: Array) -> Decision:
    """The posterior means; and given a `level`, their sds and intervals, and the prior's mean and sd."""
    x, sizes = np.array(x, float, order="C"), model.sizes
    counts = (_GammaPoisson if model.conjugacy == "gamma" else _BetaBinomial).of(model, x)
    m, k = _total(x) / sizes.sum(), np.full((len(x), 1), np.inf)
    # If every count is at one end, the prior is a point mass there. Single trials cannot show that rates differ.
    varied = np.flatnonzero((model.unit_variance(m) > 0) & (sizes.max() * model.largest_theta > 1))
    k[varied] = (
        counts.take(varied).by_moments(x[varied]) if method == "moments" else counts.take(varied).by_likelihood()
    )
    spread = np.flatnonzero(k < np.inf)
    if method == "moments":
        m[spread] = _total(x[spread] / (sizes + k[spread])) / _total(sizes / (sizes + k[spread]))
    else:
        m[spread] = counts.take(spread).best_mean(k[spread])
    estimate = m + (x - sizes * m) / (sizes + k)
    if level is None:
        return {"estimate": estimate}
    lower, upper = counts.interval(x, k, level)
    return {
        "estimate": estimate,
        "se": np.sqrt(counts.variance(estimate, sizes + k)),
        "lower": np.minimum(lower, estimate),
        "upper": np.maximum(upper, estimate),
        "prior_mean": m[:, 0],
        "prior_sd": np.sqrt(counts.variance(m, k))[:, 0],
    }
