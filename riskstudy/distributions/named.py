"""Distributions from scipy.stats, by name."""

import difflib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import scipy
from scipy import special

from riskstudy.core.errors import InputError, unknown
from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Values
from riskstudy.distributions.log_terms import xlogy
from riskstudy.distributions.mapped import mapped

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
    "t": lambda z, df: np.log1p(z * z * (1 / df)) * (-(df + 1) / 2) - np.log(np.sqrt(df) * special.beta(df / 2, 0.5)),
}
_ALSO_KNOWN_AS = {"normal": "norm", "exponential": "expon", "student_t": "t", "lognormal": "lognorm"}


@lru_cache(maxsize=256, typed=True)
def _freeze(family: Any, **options: float) -> Any:
    return family(**options)


def frozen(name: str, options: Mapping[str, Any], discrete: bool = False) -> Any:
    """The scipy.stats distribution with this name and these options, or an `InputError`."""
    kinds = (scipy.stats.rv_continuous, scipy.stats.rv_discrete) if discrete else scipy.stats.rv_continuous
    family = getattr(scipy.stats, _ALSO_KNOWN_AS.get(name, name), None)
    if not isinstance(family, kinds):
        names = [key for key, value in vars(scipy.stats).items() if isinstance(value, kinds)]
        what = "scipy.stats family" if discrete else "continuous scipy.stats family"
        raise unknown(what, name, difflib.get_close_matches(name, names) or _SAMPLERS)
    shapes = family.shapes.split(", ") if family.shapes else []
    allowed = [*shapes, "loc"] + ["scale"] * isinstance(family, scipy.stats.rv_continuous)
    for key, value in options.items():
        if key not in allowed:
            raise unknown(f"option of the {name} family named", key, allowed)
        if isinstance(value, bool) or not isinstance(value, int | float) or value != value:
            raise InputError(f"{key} = {value!r} should be a number.")
    for key in shapes:
        if key not in options:
            raise InputError(f'the {name} family needs the option "{key}". Add {key} = ….')
    law = _freeze(family, **options)
    if np.isnan(law.support()).any():
        given = ", ".join(f"{key} = {value:g}" for key, value in options.items())
        raise InputError(f"the {name} family does not allow {given}. See scipy.stats.{family.name} for the ranges.")
    return law


@dataclass(frozen=True, eq=False)
class Named(Distribution):
    """loc + scale·Z, where Z has a continuous scipy.stats distribution with loc = 0 and scale = 1."""

    standard: Any
    loc: Values = 0.0
    scale: Values = 1.0

    @classmethod
    def of(cls, name: str, options: Mapping[str, Any]) -> "Named":
        frozen(name, options)
        shapes = {key: value for key, value in options.items() if key not in ("loc", "scale")}
        return cls(frozen(name, shapes), options.get("loc", 0.0), options.get("scale", 1.0))

    @property
    def name(self) -> str:
        return str(self.standard.dist.name)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(np.shape(self.loc), np.shape(self.scale))

    @property
    def _shapes(self) -> list[float]:
        return [self.standard.kwds[key] for key in (self.standard.dist.shapes or "").split(", ") if key]

    def _placed(self, z: Values) -> Array:
        return np.asarray(self.loc + self.scale * z)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        if self.name not in _SAMPLERS:
            return self.quantile(np.maximum(rng.random(size), 2**-54))
        return self._placed(_SAMPLERS[self.name](rng, *self._shapes, size=size))

    def support(self) -> tuple[Values, Values]:
        low, high = self.standard.support()
        return self._placed(low), self._placed(high)

    def cdf(self, x: Values) -> Array:
        return np.asarray(self.standard.cdf((x - self.loc) / self.scale))

    def sf(self, x: Values) -> Array:
        return np.asarray(self.standard.sf((x - self.loc) / self.scale))

    def quantile(self, q: Values) -> Array:
        return self._placed(self.standard.ppf(q))

    def upper_quantile(self, q: Values) -> Array:
        exact = self.standard.isf(q)
        return self._placed(np.where(np.isfinite(exact), exact, self.standard.isf(np.maximum(q, 2**-53))))

    @np.errstate(all="ignore")
    def log_pdf(self, x: Values) -> Array:
        return np.asarray(self.standard_log_pdf(np.asarray((x - self.loc) / self.scale)) - np.log(self.scale))

    def standard_log_pdf(self, z: Array) -> Array:
        law = self.standard
        if self.name in _LOG_DENSITIES:
            logs = _LOG_DENSITIES[self.name](z, **law.kwds)
            return np.where(z < 0, -np.inf, logs) if law.a == 0 else np.asarray(logs)
        # `_logpdf` is the formula that every family defines. `logpdf` spends as long again on checking and copying.
        outside = np.flatnonzero(~((law.a < z) & (z < law.b)))
        safe = z.astype(float).ravel()
        safe[outside] = (max(law.a, min(law.b, 0) - 2) + min(law.b, max(law.a, 0) + 2)) / 2
        logs = np.array(law.dist._logpdf(safe, *np.reshape(self._shapes, (-1, 1))), dtype=float)
        if len(outside):
            logs[outside] = law.logpdf(z.flat[outside])
        return logs.reshape(z.shape)

    def mean(self) -> Array:
        mean = self.standard.mean()
        return self._placed(np.nan if np.isinf(mean) and np.isinf(self.standard.support()).all() else mean)

    def variance(self) -> Array:
        return np.asarray(
            np.square(self.scale) * np.nan_to_num(self.standard.var(), nan=np.inf, posinf=np.inf) + 0 * self.loc
        )

    def mode(self) -> Array:
        return self._placed(Distribution.mode(Named(self.standard)))

    def map(self, function: Callable[[Array], Array]) -> Distribution:
        return mapped(self, function)

    def __getitem__(self, rows: Any) -> Self:
        loc, scale = (np.broadcast_to(part, self.shape)[rows] for part in (self.loc, self.scale))
        return replace(self, loc=loc, scale=scale)
