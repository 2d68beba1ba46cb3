"""Correlated normal vectors. SciPy's `multivariate_normal` takes one mean and covariance, and not a batch."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.distributions.base import Nodes, Values
from riskstudy.distributions.families import LOG_ROOT_2PI, Normal
from riskstudy.distributions.views import Proxy
from riskstudy.numerics.rules import cube_points


@dataclass(frozen=True, eq=False)
class MultiNormal(Proxy):
    center: Array
    """(batch, k)."""
    root: Array
    """A square matrix R with covariance R·Rᵀ: (k, k), or (batch, k, k)."""

    @cached_property
    def inner(self) -> Normal:
        return Normal(self.center, np.sqrt(np.square(self.root).sum(axis=-1)))

    def _placed(self, z: Array) -> Array:
        return np.asarray(
            self.center + (z @ self.root.T if self.root.ndim == 2 else (self.root @ z[..., None])[..., 0])
        )

    def sample(self, rng: np.random.Generator) -> Array:
        return self._placed(rng.standard_normal(self.center.shape))

    def joint_log_pdf(self, x: Values) -> Array:
        z = (np.linalg.inv(self.root) @ (x - self.center)[..., None])[..., 0]
        return np.asarray(-(np.square(z) / 2 + LOG_ROOT_2PI).sum(axis=-1) - np.linalg.slogdet(self.root)[1])

    def points(self) -> Nodes:
        z = special.ndtri(cube_points(self.shape[1]))
        # With exactly unit covariance, the points are exact for any quadratic.
        if len(z) > 4 * self.shape[1]:
            z = z @ np.linalg.inv(np.linalg.cholesky(z.T @ z / len(z))).T
        return Nodes(self._placed(z[:, None]), np.full((len(z), 1), 1 / len(z)))

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, center=self.center[rows], root=self.root[rows] if self.root.ndim == 3 else self.root)
