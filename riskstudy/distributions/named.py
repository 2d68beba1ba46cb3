"""Distributions from scipy.stats, by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Values
from riskstudy.distributions.lookup import frozen
from riskstudy.distributions.mapped import mapped
from riskstudy.distributions.standard import standard_of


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

    def _placed(self, z: Values) -> Array:
        return np.asarray(self.loc + self.scale * z)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return self._placed(standard_of(self.standard).draw(rng, size))

    def support(self) -> tuple[Values, Values]:
        standard = standard_of(self.standard)
        return self._end(standard.low), self._end(standard.high)

    @np.errstate(invalid="ignore")
    def _end(self, z: float) -> Array:
        """An end that only rounding parts from 0 or 1 is that number, as where 0.3 − 1.5 × 0.2 should be 0."""
        end, rounding = self._placed(z), 4 * np.spacing(np.abs(self.loc) + np.abs(self.scale * z))
        return np.where(abs(end) < rounding, 0.0, np.where(abs(end - 1) < rounding, 1.0, end))

    def cdf(self, x: Values) -> Array:
        return standard_of(self.standard).cdf((x - self.loc) / self.scale)

    def sf(self, x: Values) -> Array:
        return standard_of(self.standard).sf((x - self.loc) / self.scale)

    def quantile(self, q: Values) -> Array:
        return self._placed(standard_of(self.standard).quantile(q))

    def upper_quantile(self, q: Values) -> Array:
        return self._placed(standard_of(self.standard).upper_quantile(q))

    @np.errstate(all="ignore")
    def log_pdf(self, x: Values) -> Array:
        return np.asarray(self.standard_log_pdf(np.asarray((x - self.loc) / self.scale)) - np.log(self.scale))

    def standard_log_pdf(self, z: Array) -> Array:
        return standard_of(self.standard).log_pdf(z)

    def mean(self) -> Array:
        return self._placed(standard_of(self.standard).mean)

    def variance(self) -> Array:
        return np.asarray(np.square(self.scale) * standard_of(self.standard).variance + 0 * self.loc)

    def mode(self) -> Array:
        return self._placed(Distribution.mode(Named(self.standard)))

    def map(self, function: Callable[[Array], Array]) -> Distribution:
        return mapped(self, function)

    def __getitem__(self, rows: Any) -> Self:
        loc, scale = (np.broadcast_to(part, self.shape)[rows] for part in (self.loc, self.scale))
        return replace(self, loc=loc, scale=scale)
