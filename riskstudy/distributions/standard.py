"""One scipy.stats family with its shape options, at loc = 0 and scale = 1, mended where SciPy is slow or wrong.

- SciPy finds some families' quantiles by a root search, at milliseconds each. Their density is integrated once instead.
- It applies a moment's formula even where the moment is infinite. The tails of the density decide that here.
- Its `logpdf` spends as long on checking and copying as on the formula, and quadrature spends its time there.
"""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import scipy
from scipy import special

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Values
from riskstudy.distributions.log_terms import xlogy
from riskstudy.distributions.tabulated import Tabulated
from riskstudy.distributions.views import reshape
from riskstudy.numerics.interpolant import Interpolant
from riskstudy.numerics.peaks import no_nan
from riskstudy.numerics.unconstrain import UnconstrainedDensity, UnconstrainingTransform

# NumPy draws these one number after another, and faster than their quantile functions can.
_SAMPLERS: dict[str, Callable[..., Array]] = {
    "beta": np.random.Generator.beta,
    "cauchy": np.random.Generator.standard_cauchy,
    "chi2": np.random.Generator.chisquare,
    "expon": np.random.Generator.standard_exponential,
    "gamma": np.random.Generator.standard_gamma,
    "laplace": np.random.Generator.laplace,
    "logistic": np.random.Generator.logistic,
    "norm": np.random.Generator.standard_normal,
    "t": np.random.Generator.standard_t,
}


def _student(z: Array, df: float) -> Array:
    """`log1p` takes twice as long as `log`, and is needed only where a large df magnifies the rounding."""
    squares = z * z * (1 / df)
    logs = np.log(1 + squares) if df < 1e3 else np.log1p(squares)
    return np.asarray(logs * (-(df + 1) / 2) - np.log(np.sqrt(df) * special.beta(df / 2, 0.5)))


# Quadrature spends its time here, and these take a tenth of scipy's. Its Laplace density also underflows.
_LOG_DENSITIES: dict[str, Callable[..., Array]] = {
    "cauchy": lambda z: -np.log(np.pi * (1 + z * z)),
    "expon": np.negative,
    "gamma": lambda z, a: xlogy(a - 1, z) - z - special.gammaln(a),
    "halfcauchy": lambda z: -np.log(np.pi / 2 * (1 + z * z)),
    "halfnorm": lambda z: -0.5 * z * z - np.log(np.pi / 2) / 2,
    "laplace": lambda z: -np.log(2) - abs(z),
    "logistic": lambda z: (fall := -abs(z)) - 2 * np.log(1 + np.exp(np.maximum(fall, -40))),
    "norm": lambda z: -0.5 * z * z - np.log(2 * np.pi) / 2,
    "t": _student,
}
_SLOW_QUANTILES = {"gennorm", "invgauss", "ncf", "nct", "ncx2", "rice", "skewnorm", "wald"}
"""SciPy's quantiles of these are right, but take microseconds each. Draws are read from a table of them."""
_DECADES = 10.0 ** np.arange(1, 61)
_HUGE = 1e150
"""Beyond this a square overflows, at which some of SciPy's formulas raise an error. The density is taken to be 0."""


def _tukey_lambda(z: Array, lam: float) -> Array:
    """The log density for λ ≤ 0, from the tail probability p, which solves (p^λ − (1 − p)^λ)/λ = −|z|.

    SciPy's p is good to only 1e-14 in absolute terms, so its density levels off. One more step restores the digits.
    """
    rough = special.tklmbda(-abs(z), lam)
    transformed = special.boxcox1p(-rough, lam) - abs(z)
    log_p = np.log1p(lam * transformed) / lam if lam else transformed
    return np.asarray(-np.logaddexp((lam - 1) * log_p, (lam - 1) * np.log1p(-rough)))


class Standard:
    """Get one from `standard_of`, which keeps what has been worked out."""

    def __init__(self, law: Any) -> None:
        self._law, self._name = law, law.dist.name
        self._shapes = [law.kwds[key] for key in (law.dist.shapes or "").split(", ") if key]
        self.low, self.high = map(float, law.support())
        if self._name == "pearson3" and abs(skew := self._shapes[0]) > 1e-3:  # SciPy leaves its one end undeclared.
            self.low, self.high = (-2 / skew, np.inf) if skew > 0 else (-np.inf, -2 / skew)
        self._searched = type(law.dist)._ppf is scipy.stats.rv_continuous._ppf
        """Whether the family has no quantile function of its own."""

    def log_pdf(self, z: Array) -> Array:
        law = self._law
        if self._name in _LOG_DENSITIES:
            logs = _LOG_DENSITIES[self._name](z, **law.kwds)
            return np.where(z < 0, -np.inf, logs) if self.low == 0 else np.asarray(logs)
        outside = np.flatnonzero(~((max(self.low, -_HUGE) < z) & (z < min(self.high, _HUGE))))
        safe = z.astype(float).ravel()
        safe[outside] = (max(self.low, min(self.high, 0) - 2) + min(self.high, max(self.low, 0) + 2)) / 2
        logs = self._formula(safe)
        if len(outside):
            rest = z.flat[outside]
            logs[outside] = law.logpdf(np.where(abs(rest) >= _HUGE, np.nan, rest))
        if not logs.max(initial=0) < np.inf:
            logs = self._mended(z.ravel(), logs)
        return logs.reshape(z.shape)

    def _formula(self, z: Array) -> Array:
        """The log density inside the support. `_logpdf` is SciPy's bare formula, which every family has."""
        if self._name == "tukeylambda" and self._shapes[0] <= 0:
            return _tukey_lambda(z, *self._shapes)
        return np.array(self._law.dist._logpdf(z, *np.reshape(self._shapes, (-1, 1))), dtype=float)

    def _mended(self, z: Array, logs: Array) -> Array:
        """Far out, a formula may overflow to NaN. Beside a pole at an end other than 0, it may round onto the pole."""
        logs[np.isnan(logs) & (abs(z) > 1e8)] = -np.inf
        for end, inward in ((self.low, 1), (self.high, -1)):
            gap = 4 * np.spacing(abs(end))
            if end and (rounded := (logs == np.inf) & (abs(z - end) < gap)).any():
                logs[rounded] = self._formula(np.array([end + inward * gap]))
        return logs

    @cached_property
    @np.errstate(all="ignore")
    def _integrated(self) -> Distribution:
        line = UnconstrainingTransform(self.low, self.high)
        density = UnconstrainedDensity(lambda z, rows: no_nan(self.log_pdf(z)), line, 1)
        guesses = line.from_line(np.array([[0.0], [1], [-1]]))
        law = Tabulated(density, guesses, None, thorough=True, tolerance=1e-13)
        if not (law.sound[0] and abs(law.log_integral[0]) < 1e-7):
            given = ", ".join(f"{key} = {value:g}" for key, value in self._law.kwds.items())
            raise InputError(
                f"SciPy's {self._name} density does not integrate to 1 at {given}. Use less extreme options."
            )
        return reshape(law, ())

    def cdf(self, z: Values) -> Array:
        return np.asarray((self._integrated if self._searched else self._law).cdf(z))

    def sf(self, z: Values) -> Array:
        return np.asarray((self._integrated if self._searched else self._law).sf(z))

    def quantile(self, q: Values) -> Array:
        return self._read_quantile(q) if self._searched else self._quantile(q)

    def _quantile(self, q: Values) -> Array:
        return np.asarray(self._integrated.quantile(q) if self._searched else self._law.ppf(q))

    def upper_quantile(self, q: Values) -> Array:
        if self._searched:
            return self._integrated.upper_quantile(q)
        exact = self._law.isf(q)
        return np.asarray(np.where(np.isfinite(exact), exact, self._law.isf(np.maximum(q, 2**-53))))

    @cached_property
    def _quantile_table(self) -> Interpolant:
        return Interpolant(lambda logit: self._quantile(special.expit(logit))[None], 1, 1e-9, monotone=True)

    @np.errstate(all="ignore")
    def _read_quantile(self, q: Values) -> Array:
        levels = np.ravel(q)
        (values,), missing = self._quantile_table(np.log(levels / (1 - levels)))
        if len(missing):
            values[missing] = self._quantile(levels[missing])
        return np.asarray(values.reshape(np.shape(q)))

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        """The first draws are the same whatever the `size`, which is not so for SciPy's `rvs`."""
        if self._name in _SAMPLERS:
            return _SAMPLERS[self._name](rng, *self._shapes, size=size)
        levels = np.maximum(rng.random(size), 2**-54)
        if self._searched or self._name in _SLOW_QUANTILES:
            return self._read_quantile(levels)
        # The levels need none of the checks on which SciPy's `ppf` spends half of its time.
        return np.reshape(self._law.dist._ppf(*np.broadcast_arrays(levels.ravel(), *self._shapes)), size)

    @cached_property
    @np.errstate(all="ignore")
    def tail_orders(self) -> Array:
        """For the lower and the upper tail, the order from which it makes moments infinite.

        That is α if the density falls as |z|^−(α + 1), over the farthest two decades in which it falls steadily.
        """
        orders = np.full(2, np.inf)
        for side in np.flatnonzero(np.isinf([self.low, self.high])):
            logs = self.log_pdf(_DECADES * (2 * side - 1))
            powers = -np.diff(np.where(logs > -700, logs, np.nan)) / np.log(10)
            if len(steady := np.flatnonzero((abs(np.diff(powers)) < 1e-3) & (powers[1:] > 1))):
                orders[side] = round(powers[steady[-1] + 1] - 1, 6)
        return orders

    @cached_property
    def mean(self) -> float:
        below, above = self.tail_orders <= 1
        if below or above:
            return np.nan if below and above else np.inf if above else -np.inf
        return float(self._integrated.mean() if self._searched else self._law.mean())

    @cached_property
    def variance(self) -> float:
        if self.tail_orders.min() <= 2:
            return np.inf
        return float(self._integrated.variance() if self._searched else self._law.var())


standard_of = lru_cache(maxsize=256)(Standard)
