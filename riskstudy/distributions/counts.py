"""Distributions on 0, 1, 2…

They call scipy.special and not scipy.stats, whose log probabilities lose their digits when the counts are huge, and
whose beta-binomial sums and searches one element at a time.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.distributions.base import Nodes, Values
from riskstudy.distributions.families import Family
from riskstudy.distributions.log_terms import log_choose, with_stirling
from riskstudy.numerics.rules import leading

_NEGLIGIBLE = 1e-18
_MOST_ATOMS = 50_000_000


class Count(Family):
    """A distribution on the whole numbers from 0 to `largest`."""

    @property
    def largest(self) -> float:
        return np.inf

    @abstractmethod
    def _log_pmf(self, k: Array) -> Array: ...

    @abstractmethod
    def _cdf(self, k: Array) -> Array:
        """P(X ≤ k) for 0 ≤ k < largest."""

    @property
    def discrete(self) -> bool:
        return True

    def support(self) -> tuple[Values, Values]:
        return 0.0, self.largest

    @np.errstate(all="ignore")
    def log_pdf(self, x: Values) -> Array:
        possible = (x >= 0) & (x <= self.largest) & (np.mod(x, 1) == 0)
        return np.where(possible, self._log_pmf(np.where(possible, x, 0.0)), -np.inf)

    def cdf(self, x: Values) -> Array:
        k = np.floor(x)
        inside = self._cdf(np.clip(k, 0, np.minimum(self.largest - 1, 1e300)))
        return np.where(k < 0, 0, np.where(k >= self.largest, 1, inside))

    def quantile(self, q: Values) -> Array:
        """Bisection inside Cantelli's bounds."""
        q = np.clip(q, 1e-300, 1 - 2**-53)
        mean, sd = self.mean(), self.sd()
        low = np.maximum(np.floor(mean - sd * np.sqrt((1 - q) / q)) - 1, -1)
        high = np.minimum(np.ceil(mean + sd * np.sqrt(q / (1 - q))), min(self.largest, 2**53))
        while (unsettled := high - low > 1).any():
            middle = np.floor((low + high) / 2)
            enough = self.cdf(middle) >= q
            low, high = np.where(unsettled & ~enough, middle, low), np.where(unsettled & enough, middle, high)
        return np.asarray(high)

    def atoms(self) -> tuple[Array, Array]:
        first, last = self.quantile(_NEGLIGIBLE), np.ceil(self.quantile(1) + 2 * self.sd() + 2)
        last = np.minimum(last, self.largest)
        count = int(np.nanmax(last - first, initial=0)) + 1
        if count * first.size > _MOST_ATOMS:
            raise InputError(f"this needs a sum over {count:,} counts for each data set. Use a smaller n.")
        values = first + leading(np.arange(count), len(self.shape))
        return values, np.where(values > last, 0, np.exp(self.log_pdf(values)))

    def nodes(self, breaks: Sequence[Values] = ()) -> Nodes:
        return Nodes(*self.atoms())


@dataclass(frozen=True, eq=False)
class Binomial(Count):
    n: int
    p: Values

    @property
    def largest(self) -> float:
        return self.n

    def _log_pmf(self, k: Array) -> Array:
        logs = log_choose(self.n, k) + special.xlogy(k, self.p) + special.xlog1py(self.n - k, -self.p)
        return with_stirling(logs, k, self.n - k, self.p)

    def _cdf(self, k: Array) -> Array:
        return np.asarray(special.betainc(self.n - k, k + 1, 1 - self.p))

    def mean(self) -> Array:
        return np.asarray(self.n * self.p, dtype=float)

    def variance(self) -> Array:
        return np.asarray(self.n * self.p * (1 - self.p), dtype=float)


@dataclass(frozen=True, eq=False)
class Poisson(Count):
    rate: Values

    def _log_pmf(self, k: Array) -> Array:
        return np.asarray(special.xlogy(k, self.rate) - self.rate - special.gammaln(k + 1))

    def _cdf(self, k: Array) -> Array:
        return np.asarray(special.gammaincc(k + 1, self.rate))

    def mean(self) -> Array:
        return self._full(self.rate)

    def variance(self) -> Array:
        return self._full(self.rate)


@dataclass(frozen=True, eq=False)
class GammaPoisson(Count):
    """A Poisson count whose mean is Gamma(a, rate): the negative binomial."""

    a: Values
    rate: Values

    def _log_pmf(self, k: Array) -> Array:
        ways = -np.log(self.a + k) - special.betaln(self.a, k + 1)
        return np.asarray(ways - self.a * np.log1p(1 / self.rate) - k * np.log1p(self.rate))

    def _cdf(self, k: Array) -> Array:
        return np.asarray(special.betainc(self.a, k + 1, self.rate / (1 + self.rate)))

    def mean(self) -> Array:
        return np.asarray(self.a / self.rate)

    def variance(self) -> Array:
        return np.asarray(self.mean() * (1 + 1 / self.rate))

    @np.errstate(divide="ignore")
    def log_mgf(self, t: float) -> Array:
        return np.asarray(-self.a * np.log1p(-np.minimum(np.expm1(t) / self.rate, 1)))


@dataclass(frozen=True, eq=False)
class BetaBinomial(Count):
    """A binomial count whose probability is Beta(a, b)."""

    n: int
    a: Values
    b: Values

    @property
    def largest(self) -> float:
        return self.n

    def _log_pmf(self, k: Array) -> Array:
        ratio = special.betaln(self.a + k, self.b + self.n - k) - special.betaln(self.a, self.b)
        return np.asarray(log_choose(self.n, k) + ratio)

    def _cdf(self, k: Array) -> Array:
        shape = np.broadcast_shapes(k.shape, self.shape)
        below, step = np.zeros(shape), max(1, 2**20 // int(np.prod(shape)))
        for start in range(0, int(np.nanmax(k, initial=0)) + 1, step):
            counts = leading(np.arange(start, min(start + step, self.n), dtype=float), len(shape))
            below += (np.exp(self._log_pmf(counts)) * (counts <= k)).sum(axis=0)
        return below

    def mean(self) -> Array:
        return np.asarray(self.n * self.a / (self.a + self.b))

    def variance(self) -> Array:
        size = self.a + self.b
        return np.asarray(self.mean() * self.b / size * (size + self.n) / (size + 1))
