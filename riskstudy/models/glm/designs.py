"""The covariates of a batch of data sets, and the option that draws them at random."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.core.validated import Validated
from riskstudy.models.noise import Noise

_MOST_PRODUCTS = 2**21
_MOST_VALUES = 2**24
_VALUES_IN_CACHE = 2**15
_HERMITE_NODES = 120

_gauss_hermite = cache(np.polynomial.hermite_e.hermegauss)


@dataclass(frozen=True, eq=False)
class Designs:
    """The design matrix X of each data set of a batch, and the products with it that a fit needs."""

    columns: Array
    """Xᵀ: (p, n) if all the data sets share it, and else (batch, p, n)."""

    @property
    def shared(self) -> bool:
        return self.columns.ndim == 2

    def take(self, rows: Array | slice) -> "Designs":
        return self if self.shared else Designs(self.columns[rows])

    @cached_property
    def _products(self) -> Array | None:
        """x·xᵀ for each row x of a shared design, (p², n). With them, one matrix product serves the whole batch."""
        if not self.shared or self.columns.size * len(self.columns) > _MOST_PRODUCTS:
            return None
        return np.asarray((self.columns[:, None] * self.columns).reshape(-1, self.columns.shape[1]))

    def times(self, theta: Array) -> Array:
        """Xθ, for θ of shape (p,) or (batch, p)."""
        return np.asarray(theta @ self.columns if self.shared else (theta[..., None, :] @ self.columns)[..., 0, :])

    def transposed_times(self, values: Array) -> Array:
        """Xᵀv, for v of shape (batch, n)."""
        return np.asarray(values @ self.columns.T if self.shared else (self.columns @ values[..., None])[..., 0])

    def gram(self, weights: Array) -> Array:
        """Xᵀ·diag(weights)·X, for weights of shape (batch, n)."""
        p = self.columns.shape[-2]
        if self._products is not None:
            return np.asarray((weights @ self._products.T).reshape(len(weights), p, p))
        grams, step = np.empty((len(weights), p, p)), max(_VALUES_IN_CACHE // (p * weights.shape[1]), 1)
        for at in range(0, len(weights), step):
            columns = self.take(rows := slice(at, at + step)).columns
            np.matmul(columns * weights[rows, None], columns.mT, out=grams[rows])
        return grams

    def squared_lengths(self, roots: Array) -> Array:
        """‖Rᵀx‖² for each row x, where R is (batch, p, p)."""
        if self._products is None:
            turned = roots.mT @ self.columns
            return np.asarray(np.einsum("rji,rji->ri", turned, turned))
        return np.asarray((roots @ roots.mT).reshape(len(roots), len(self._products)) @ self._products)


class RandomDesign(Validated):
    """n independent rows of standard normal covariates, after a column of ones if there is an intercept."""

    n: PositiveInt
    """The number of observations."""
    p: PositiveInt
    """The number of coefficients, which counts the intercept."""
    correlation: Annotated[float, Field(gt=-1, lt=1)] = 0.0
    """The correlation of any two covariates."""
    intercept: bool = True
    """Whether the first column is all ones."""

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.n * self.p > _MOST_VALUES:
            raise InputError(f"n × p = {self.n * self.p:,} is over the limit of {_MOST_VALUES:,}. Use a smaller n.")
        if self.correlation * (self._n_covariates - 1) <= -1:
            raise InputError(
                f"{self._n_covariates} covariates cannot all have correlation {self.correlation:g}. "
                f"Keep it above {-1 / (self._n_covariates - 1):.3g}."
            )
        return self

    @property
    def _n_covariates(self) -> int:
        return self.p - self.intercept

    @property
    def _covariance(self) -> Array:
        """Of the covariates."""
        return np.asarray(self.correlation + (1 - self.correlation) * np.eye(self._n_covariates))

    def draw(self, noise: Noise) -> Designs:
        def designs() -> Designs:
            columns, k = np.ones((noise.size, self.p, self.n)), self._n_covariates
            if k:
                z = noise.normal(k * self.n, "covariates").reshape(-1, k, self.n)
                columns[:, -k:] = np.linalg.cholesky(self._covariance) @ z if self.correlation else z
            return Designs(columns)

        return noise.shared(self, designs)

    def rows_given_predictor(self, theta: Array) -> tuple[Array, Array, Array]:
        """The law of a row x, split along xᵀθ, for a batch of θ.

        Returns E[x | xᵀθ] at Gauss-Hermite nodes for xᵀθ, (batch, p, nodes); the nodes' weights; and the covariance
        of x given xᵀθ, (batch, p, p), which is the same at every node.
        """
        nodes, weights = _gauss_hermite(_HERMITE_NODES)
        covariance = np.pad(self._covariance, (int(self.intercept), 0))
        pull = theta @ covariance
        sd = np.sqrt(np.sum(pull * theta, axis=1, keepdims=True))
        slope = (pull / np.where(sd > 0, sd, 1))[..., None]
        mean = self.intercept * np.eye(self.p, 1)
        return mean + slope * nodes, weights / weights.sum(), covariance - slope * slope.mT
