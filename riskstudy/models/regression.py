"""The normal linear model with a fixed design."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution
from riskstudy.distributions.multinormal import MultiNormal
from riskstudy.models.noise import Noise
from riskstudy.models.parameter import Parameter
from riskstudy.models.protocols import (
    Conjugacy,
    HasConjugatePrior,
    HasInformation,
    HasNewObservation,
    HasSufficientStatistic,
    HasUnbiasedMle,
    NaturalParameters,
)


@dataclass(frozen=True, eq=False)
class _Design:
    """matrix = basis @ loadings, where the columns of `basis` are orthonormal and `loadings` has full row rank."""

    matrix: Array
    basis: Array
    loadings: Array


class Regression(HasSufficientStatistic, HasInformation, HasUnbiasedMle, HasConjugatePrior, HasNewObservation):
    """y = xθ + normal errors, for a known design x and a known sd.

    With a list for x this is a line through the origin, and θ is its slope. With a list of rows, θ has a
    coefficient for each column; add a column of ones for an intercept. A data set is y, the statistic is its
    projection on the columns, and a new observation is a new y at the same design, or at `new_x`.
    """

    conjugacy: ClassVar[Conjugacy] = "normal"

    x: tuple[float, ...] | tuple[tuple[float, ...], ...]
    """The design: a list of n numbers, or of n rows."""
    sd: PositiveFloat = 1.0
    """The standard deviation of the errors."""
    new_x: float | tuple[float, ...] | tuple[tuple[float, ...], ...] | None = None
    """Where a new observation is made: one row, or a list of rows like x. By default it is x."""

    @model_validator(mode="after")
    def _rectangular(self) -> Self:
        lengths = sorted({len(row) for row in self.x if isinstance(row, tuple)})
        if len(lengths) > 1:
            raise InputError(f"x has rows of {lengths[0]} and of {lengths[-1]} numbers. Give them all one length.")
        if not np.any(self.x):
            raise InputError("x is empty or all zero, so the data say nothing about θ. Give a design.")
        _ = self.new_design
        return self

    @cached_property
    def _design(self) -> _Design:
        matrix = np.array(self.x, dtype=float).reshape(len(self.x), -1)
        matrix.flags.writeable = False
        # Columns of one length make the rank independent of their units.
        lengths = np.linalg.norm(matrix, axis=0)
        left, singular, _ = np.linalg.svd(matrix / np.where(lengths > 0, lengths, 1), full_matrices=False)
        basis = left[:, singular > singular[0] * max(matrix.shape) * np.finfo(float).eps]
        basis = basis * np.where((basis.T @ matrix)[:, lengths.argmax()] < 0, -1, 1)
        return _Design(matrix, basis, basis.T @ matrix)

    @property
    def design(self) -> Array:
        """x as a read-only matrix, with a row for each observation."""
        return self._design.matrix

    @cached_property
    def new_design(self) -> Array:
        """The rows at which a new observation is made."""
        if self.new_x is None:
            return self.design
        columns, given = self.design.shape[1], self.new_x if isinstance(self.new_x, tuple) else (self.new_x,)
        rows = [np.atleast_1d(row) for row in (given if columns == 1 or np.ndim(given[:1]) == 2 else [given])]
        if not rows or any(row.shape != (columns,) for row in rows):
            raise InputError(f"new_x does not fit x, whose rows have {columns} number(s). Give one or more such rows.")
        return np.array(rows, dtype=float)

    @property
    def _is_line(self) -> bool:
        return not isinstance(self.x[0], tuple)

    @property
    def full_rank(self) -> bool:
        return bool(self._design.basis.shape[1] == self.design.shape[1])

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"theta": Parameter(shape=() if self._is_line else self.design.shape[1:])}

    @property
    def n_values(self) -> int:
        return len(self.x)

    @property
    def n_statistic_values(self) -> int:
        return int(self._design.basis.shape[1])

    def _times(self, matrix: Array, params: Params) -> Array:
        theta = np.asarray(params["theta"], dtype=float)
        return np.asarray(theta[..., None] * matrix[:, 0] if self._is_line else theta @ matrix.T)

    def draw_statistic(self, noise: Noise, params: Params) -> Array:
        errors: Array = noise.shared((self._design, "errors"), lambda: self.sd * noise.normal(self.n_statistic_values))
        return np.asarray(self._times(self._design.loadings, params) + errors)

    def complete(self, statistic: Array, noise: Noise, params: Params) -> Array:
        basis = self._design.basis

        def residuals() -> Array:
            z = noise.normal(self.n_values, "residuals").T
            return np.asarray(self.sd * (z - basis @ (basis.T @ z)))

        fitted = basis @ statistic.T
        return np.asarray(
            fitted if self.n_statistic_values == self.n_values else fitted + noise.shared(self._design, residuals)
        ).T

    def statistic(self, data: Array) -> Array:
        return np.asarray(data @ self._design.basis)

    @cached_property
    def _inverse(self) -> Array:
        if not self.full_rank:
            raise InputError(
                f"x has {self.design.shape[1]} columns but rank {self.n_statistic_values}, so the MLE is not unique. "
                "Drop the dependent columns, or use a proper prior."
            )
        return np.linalg.inv(self._design.loadings)

    def mle(self, statistic: Array) -> dict[str, Array]:
        estimate = (self._inverse @ statistic.T).T
        return {"theta": estimate[:, 0] if self._is_line else estimate}

    def mle_variance(self, theta: Array) -> Array | None:
        if not self.full_rank:
            return None
        variances = self.sd**2 * np.square(self._inverse).sum(axis=1)
        return np.broadcast_to(variances[0] if self._is_line else variances, np.shape(theta))

    @property
    def mle_is_normal(self) -> bool:
        return True

    def guesses(self, statistic: Array) -> dict[str, Array]:
        estimate = statistic @ np.linalg.pinv(self._design.loadings).T
        return {"theta": estimate[None, :, 0] if self._is_line else estimate[None]}

    def log_likelihood(self, statistic: Array, params: Params) -> Array:
        errors = (statistic - self._times(self._design.loadings, params)) / self.sd
        constant = self.n_statistic_values * (np.log(self.sd) + families.LOG_ROOT_2PI)
        return np.asarray(-0.5 * np.einsum("...i,...i->...", errors, errors) - constant)

    def log_remainder(self, data: Array) -> Array:
        residuals = data - self.statistic(data) @ self._design.basis.T
        constant = (self.n_values - self.n_statistic_values) * (np.log(self.sd) + families.LOG_ROOT_2PI)
        return np.asarray(-np.square(residuals / self.sd).sum(axis=1) / 2 - constant)

    def information(self, params: Params) -> Array:
        matrix = self._design.loadings.T @ self._design.loadings / self.sd**2
        return np.full(np.shape(params["theta"]), matrix[0, 0]) if self._is_line else matrix

    def jeffreys(self, name: str, jointly: bool) -> NaturalParameters:
        return NaturalParameters(0, 0)

    def kernel(self, statistic: Array, given: Params) -> NaturalParameters:
        """For a vector θ, the precision is a matrix."""
        pull = (self._design.loadings.T / self.sd**2 @ statistic.T).T
        return NaturalParameters(pull[:, 0] if self._is_line else pull, self.information({"theta": 0.0}))

    def observation(self, params: Params) -> families.Normal:
        return families.Normal(self._times(self.new_design, params), self.sd)

    def predictive(self, theta: Distribution, given: Params) -> Distribution | None:
        if not isinstance(theta, families.Normal | MultiNormal):
            return None
        sds = theta.sd().reshape(len(theta), -1)
        root = theta.root if isinstance(theta, MultiNormal) else np.eye(sds.shape[1]) * sds[:, None]
        spread = self.new_design @ (root[0] if root.ndim == 3 and (root == root[0]).all() else root)
        covariance = np.nan_to_num(spread @ np.swapaxes(spread, -1, -2)) + self.sd**2 * np.eye(self.observation_size)
        return MultiNormal(self.observation({"theta": theta.mean()}).mean(), np.linalg.cholesky(covariance))

    @property
    def observation_size(self) -> int:
        return len(self.new_design)
