"""Minimax relatives of the James-Stein rule."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.estimators.base import Estimator, Pole, Problem, Rule
from riskstudy.estimators.linear import linear_rule
from riskstudy.estimators.plug_in import for_any_target
from riskstudy.estimators.shrinkage.common import (
    Center,
    Covariates,
    center_subspace,
    known_sds,
    orthonormal,
)
from riskstudy.estimators.spherical import require_sphere, stein_rule
from riskstudy.models.estimated_sd import NormalMeansEstimatedSd
from riskstudy.models.protocols import sphere_of
from riskstudy.models.sphere import squared_length
from riskstudy.numerics.truncated_gamma import unit_gamma_mean


class _SteinType(Estimator):
    """A rule that shrinks toward a centre by a/(squared distance)."""

    continuous: ClassVar[bool] = True

    a: float | None = None
    """How hard to shrink. The default is the best: 2 less than the number of directions that are shrunk."""
    positive_part: bool = False
    """Stop at the centre where the plain form would overshoot it."""

    def _strength(self, pole: Pole) -> float:
        """The constant a, as given or by default."""
        if pole.codimension == 0:
            raise InputError("the centre fits the data exactly, so nothing is left to shrink. Use more means.")
        return max(pole.codimension - 2, 0) if self.a is None else self.a


class Berger(_SteinType):
    """Berger's (1976) minimax rule for unequal sds: y_i − a·u_i/‖u‖², where u_i = (y_i − c_i)/sd_i².

    Under squared error it dominates the MLE for 0 < a < 2(p − 2), whatever the sds, and with equal ones it is
    James-Stein. To be minimax it shrinks the precise observations most, the opposite of `empirical_bayes`.
    A centre fitted to r columns has weights 1/sd⁴ and leaves p − r in place of p; the positive part then
    limits every coordinate's shrinkage together, which keeps the rule minimax.
    """

    center: Center = 0.0
    """c: a number, a list with one for each mean, or "mean" for a weighted mean of the data."""
    x: Covariates | None = None
    """Covariates, one row a mean. The centre then gains a regression on them; "mean" supplies the intercept."""

    @for_any_target
    def rule(self, problem: Problem) -> Rule:
        variance = known_sds(problem, self) ** 2
        pole = center_subspace(self.center, self.x, len(variance))
        a = self._strength(pole)
        if a == 0:
            return linear_rule(problem, 1.0, 0.0)
        if sphere := sphere_of(problem.model):
            return stein_rule(sphere, pole, a, self.positive_part)
        precision, least = 1 / variance, variance.min()
        basis = None if pole.basis is None else orthonormal(pole.basis * precision[:, None])
        scaled = Pole(pole.center * precision, basis)

        def toward_point(y: Array) -> Array:
            offset = pole.offset(y)
            kept = 1 - (a / squared_length(offset * precision) * precision[:, None]).T
            return np.asarray(pole.center + (kept.clip(0) if self.positive_part else kept) * offset)

        def toward_subspace(y: Array) -> Array:
            u = scaled.offset(y * precision)
            u *= np.minimum(a / squared_length(u), least if self.positive_part else np.inf)[:, None]
            return np.subtract(y, u, out=u)

        return Rule(toward_point if basis is None else toward_subspace, pole=None if self.positive_part else pole)


class JamesSteinSubspace(_SteinType):
    """James-Stein toward a regression: keeps the least-squares fit on `x`, and shrinks the residuals.

    With r independent columns it dominates the MLE for 0 < a < 2(p − r − 2) (Sclove, Morris and Radhakrishnan,
    1972), and gains most where θ is near their span.
    """

    x: Covariates
    """The covariates, one row a mean."""
    intercept: bool = True
    """Add a column of ones."""

    @for_any_target
    def rule(self, problem: Problem) -> Rule:
        sphere = require_sphere(problem, self.config_name())
        pole = center_subspace("mean" if self.intercept else 0.0, self.x, sphere.p)
        return stein_rule(sphere, pole, self._strength(pole), self.positive_part)


class JamesSteinEstimatedSd(_SteinType):
    """James-Stein with sd² replaced by ν·s²/(ν + 2), for an independent estimate s² on ν degrees of freedom.

    It keeps the share ν/(ν + 2) of the gain that a known sd gives (James and Stein, 1961).
    """

    center: Center = 0.0
    """A number, a list with one for each mean, or "mean" for the mean of the data."""

    @for_any_target
    def rule(self, problem: Problem) -> Rule:
        model = problem.model
        if not isinstance(model, NormalMeansEstimatedSd):
            raise InputError(
                f'{self.config_name()} needs the model "normal_means_estimated_sd". For a known sd, use "james_stein".'
            )
        pole = center_subspace(self.center, None, model.p)
        constant = self._strength(pole) * model.df / (model.df + 2)

        def decide(data: Array) -> Array:
            y, residual = data[:, :-1], pole.offset(data[:, :-1])
            shrinkage = constant * data[:, -1] ** 2 / squared_length(residual) if constant else np.zeros(len(y))
            removed = (np.minimum(shrinkage, 1) if self.positive_part else shrinkage)[:, None] * residual
            return np.subtract(y, removed, out=removed)

        return Rule(decide, pole=pole if constant and not self.positive_part else None)


class Strawderman(Estimator):
    """Strawderman's (1971) proper Bayes minimax rule, for five means or more.

    The prior is θ ~ N(0, sd²·(1 − λ)/λ), with density (1 − a)·λ^(−a) for λ in (0, 1). The rule is
    (1 − E[λ | y])·y, and it is minimax for a ≥ 3 − p/2.
    """

    continuous: ClassVar[bool] = True

    a: Annotated[float, Field(lt=1)] = 0.5
    """The power in the prior. The default is minimax for every p of 5 or more."""

    @for_any_target
    def rule(self, problem: Problem) -> Rule:
        sphere = require_sphere(problem, self.config_name())
        if self.a < 3 - sphere.p / 2:
            raise InputError(
                f"strawderman is minimax only for a ≥ 3 − p/2, but a = {self.a:g} and p = {sphere.p}. "
                'Raise a, or with under five means use the posterior mean under the "harmonic" prior.'
            )

        def factor(squared: Array) -> Array:
            return 1 - unit_gamma_mean(sphere.p / 2 - self.a + 1, squared / (2 * sphere.sd**2))

        return Rule(lambda y: factor(squared_length(y))[:, None] * y, radial=lambda length: factor(length**2) * length)
