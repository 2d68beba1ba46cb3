"""Distributions of positive definite matrices. SciPy's take one scale matrix at a time, and have no quantiles."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Nodes, Values
from riskstudy.distributions.cloud import Cloud
from riskstudy.distributions.views import Relay
from riskstudy.numerics.matrices import cholesky, diagonal, inverse, log_determinant
from riskstudy.numerics.rules import cube_points

_ENTRIES_A_CLOUD = 1024


def standard_root(df: float, uniform: Array, inverted: bool) -> Array:
    """R such that R·Rᵀ is Wishart with the identity for its scale, or if `inverted` inverse Wishart.

    It is Bartlett's decomposition, from the lower triangle of each square matrix of uniforms.
    """
    p = uniform.shape[-1]
    root = np.tril(special.ndtri(uniform), -1)
    root[..., range(p), range(p)] = np.sqrt(2 * special.gammaincinv((df - np.arange(p)) / 2, diagonal(uniform)))
    return np.asarray(np.linalg.inv(root).mT if inverted else root)


@lru_cache(maxsize=4)
def _standard_points(df: float, p: int, inverted: bool) -> Array:
    return standard_root(df, cube_points(p * p).reshape(-1, p, p), inverted)


@dataclass(frozen=True, eq=False)
class Wishart(Relay):
    """The scatter matrix of `df` rows from N(0, scale), for each of a batch of scales.

    The mean, variance and mode are formulas. Other questions go entry by entry to a cloud of points.
    """

    df: float
    scale: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.scale.shape

    @property
    def _variance_products(self) -> Array:
        return np.asarray(diagonal(self.scale)[..., None] * diagonal(self.scale)[..., None, :])

    def support(self) -> tuple[Values, Values]:
        return np.where(np.eye(self.shape[-1]), 0, -np.inf), np.inf

    def inverse(self) -> "Wishart":
        """The distribution of the inverse matrix."""
        return InverseWishart(self.df, inverse(self.scale))

    def mean(self) -> Array:
        return self.df * self.scale

    def harmonic_mean(self) -> Array:
        """The inverse of the mean of the inverse."""
        spare = self.df - self.shape[-1]
        return (spare - 1 if spare > 1 else np.nan) * self.scale

    def variance(self) -> Array:
        return np.asarray(self.df * (self.scale**2 + self._variance_products))

    def mode(self) -> Array:
        """That of the whole matrix."""
        return max(self.df - self.shape[-1] - 1, 0) * self.scale

    def points(self) -> Nodes:
        standard = _standard_points(self.df, self.shape[-1], isinstance(self, InverseWishart))
        roots = cholesky(self.scale) @ standard[:, None]
        return Nodes(roots @ roots.mT, np.full((len(roots), 1), 1 / len(roots)))

    def nodes(self, breaks: Sequence[Values] = ()) -> Nodes:
        return Cloud(self.points()).nodes()

    def map(self, function: Callable[[Array], Array]) -> Distribution:
        return Cloud(self.points()).map(function)

    def _clouds(self) -> Iterator[tuple[slice, Cloud]]:
        """A few rows at a time, since a cloud is a thousand times as large as its batch."""
        step = max(_ENTRIES_A_CLOUD // self.scale[0].size, 1)
        for start in range(0, len(self), step):
            rows = slice(start, start + step)
            yield rows, Cloud(self[rows].points(), *self.support())

    def _ask(self, question: str, *x: Values) -> Array:
        full = [np.broadcast_to(each, np.broadcast_shapes(np.shape(each), self.shape)) for each in x]
        answers = [
            getattr(cloud, question)(*(each[..., rows, :, :] for each in full)) for rows, cloud in self._clouds()
        ]
        return np.concatenate(answers, axis=-3)

    def hpd(self, level: float = 0.95) -> Array:
        """Each entry is taken to have one peak, so its region is its shortest interval."""
        return np.concatenate([cloud.shortest_interval(level) for _, cloud in self._clouds()])[..., None, :]

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, scale=self.scale[rows])


class InverseWishart(Wishart):
    """Density proportional to det(X)^(−(df + p + 1)/2)·exp(−tr(scale·X⁻¹)/2)."""

    def inverse(self) -> Wishart:
        return Wishart(self.df, inverse(self.scale))

    def mean(self) -> Array:
        spare = self.df - self.shape[-1]
        return self.scale / (spare - 1 if spare > 1 else np.nan)

    def harmonic_mean(self) -> Array:
        return self.scale / self.df

    def variance(self) -> Array:
        if (spare := self.df - self.shape[-1]) <= 3:
            return np.full(self.shape, np.inf)
        products = (spare + 1) * self.scale**2 + (spare - 1) * self._variance_products
        return np.asarray(products / (spare * (spare - 1) ** 2 * (spare - 3)))

    def mode(self) -> Array:
        return self.scale / (self.df + self.shape[-1] + 1)

    def log_constant(self) -> Array:
        """The log of the integral of the expression above."""
        p = self.shape[-1]
        powers = self.df / 2 * (p * np.log(2) - log_determinant(self.scale))
        return np.asarray(special.multigammaln(self.df / 2, p) + powers)
