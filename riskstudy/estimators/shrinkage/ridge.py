"""Ridge regression."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.estimators.aimed import for_any_target
from riskstudy.estimators.base import Estimator, Problem, Rule
from riskstudy.estimators.shrinkage.common import in_pieces
from riskstudy.losses.base import Loss
from riskstudy.models.regression import Regression
from riskstudy.models.sphere import squared_length

_CANDIDATES = 50
_MOST_ENTRIES = 25_000_000


class _Path:
    """Ridge at every penalty, from the singular value decomposition of the penalised columns."""

    def __init__(self, x: Array, intercept: bool) -> None:
        constant = np.flatnonzero((np.ptp(x, axis=0) == 0) & (x[0] != 0))[: int(intercept)]
        self.free = np.full((len(x), len(constant)), len(x) ** -0.5)
        """An orthonormal basis of the columns that are not penalised."""
        centered = x - x.mean(axis=0) if len(constant) else x.copy()
        centered[:, constant] = 0
        left, values, right = np.linalg.svd(centered, full_matrices=False)
        kept = values > np.abs(x).max() * max(x.shape) * np.finfo(float).eps
        self.left, self.values, self.right = left[:, kept], values[kept], right[kept]
        self.level = np.zeros((len(constant), x.shape[1]))
        for column in constant:
            self.right[:, column] = -self.right @ x.mean(axis=0) / x[0, column]
            self.level[0, column] = len(x) ** -0.5 / x[0, column]

    def coefficients(self, y: Array, penalty: Array | float) -> Array:
        gains = self.values / (self.values**2 + np.asarray(penalty)[..., None])
        return np.asarray((y @ self.left * gains) @ self.right + y @ self.free @ self.level)


class _CrossValidation:
    """Leaving out observation i changes its residual by the factor 1/(1 − h_i), where h_i is its leverage.

    A residual is the part of y beyond the columns, plus a share of each coordinate along them. So the criterion is
    a quadratic form in those two parts, with one matrix for each penalty that serves every data set.
    """

    def __init__(self, path: _Path, penalties: Array, generalized: bool) -> None:
        self._rank, self._penalties = len(path.values), penalties
        self._basis = np.hstack([path.left, path.free])
        unfitted = penalties[:, None] / (path.values**2 + penalties[:, None])
        spare = np.maximum(1 - squared_length(self._basis), 0) + unfitted @ np.square(path.left.T)
        self._weights = np.broadcast_to(spare.mean(axis=1, keepdims=True) if generalized else spare, spare.shape) ** -2
        self._diagonal, self._form = self._weights[:, :1] * unfitted**2, None
        if not generalized:
            weighted = unfitted[:, :, None] * path.left.T * self._weights[:, None, :]
            inner = weighted @ path.left * unfitted[:, None, :]
            weighted *= 2
            self._form = np.concatenate([weighted, inner], axis=2).reshape(unfitted.size, -1)

    def __call__(self, y: Array) -> Array:
        return np.asarray(in_pieces(self._best, max(2**16 // self._diagonal.size, 128), y))

    def _best(self, y: Array) -> Array:
        along = self._basis.T @ y.T
        beyond, along = y.T - self._basis @ along, along[: self._rank]
        errors = self._weights @ np.square(beyond)
        if self._form is None:
            errors += self._diagonal @ np.square(along)
        else:
            halves = (self._form @ np.vstack([beyond, along])).reshape(-1, *along.shape)
            errors += np.einsum("gkb,kb->gb", halves, along)
        return np.asarray(self._penalties[errors.argmin(axis=0)])


class Ridge(Estimator):
    """The coefficients that minimise ‖y − xθ‖² + λ‖θ‖², for the model `regression` (Hoerl and Kennard, 1970).

    The columns are not standardised, and there may be more of them than observations.
    """

    penalty: NonNegativeFloat | Literal["cv", "gcv"] = "cv"
    """λ: a number, or "cv" for leave-one-out cross-validation, or "gcv" for its generalized form."""
    candidates: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)] | None = None
    """The penalties to choose from. The default is 50 of them, evenly spread in log λ from a hundredth of the
    least squared singular value of x to a hundred times the greatest."""
    intercept: bool = True
    """Leave a constant column of x, if it has one, out of the penalty."""

    @for_any_target
    def rule(self, problem: Problem) -> Rule:
        model = problem.model
        if not isinstance(model, Regression):
            raise InputError(f'ridge needs the model "regression", not "{model.config_name()}".')
        if self.candidates and not isinstance(self.penalty, str):
            raise InputError('candidates are for penalty = "cv" or "gcv". Leave out one of the two options.')
        if self.penalty == 0 and not model.full_rank:
            raise InputError("the columns of x are dependent, so there is no unique estimate at penalty = 0. Raise it.")
        path, is_vector = _Path(model.design, self.intercept), model.parameters["theta"].size is not None

        def shaped(theta: Array) -> Array:
            return theta if is_vector else theta[:, 0]

        if isinstance(self.penalty, str) and path.values.size:
            usual = np.geomspace(path.values[-1] ** 2 / 100, 100 * path.values[0] ** 2, _CANDIDATES)
            penalties = np.array(self.candidates or usual, dtype=float)
            if self.penalty == "cv" and len(penalties) * path.left.size > _MOST_ENTRIES:
                raise InputError(
                    f"leave-one-out takes up to {_MOST_ENTRIES:,} for the rows of x, times its rank, times the number "
                    'of candidates. Use penalty = "gcv", or give fewer candidates.'
                )
            choose = _CrossValidation(path, penalties, self.penalty == "gcv")
            return Rule(lambda y: shaped(path.coefficients(y, choose(y))), reads="observations")

        penalty = 0.0 if isinstance(self.penalty, str) else self.penalty
        # The statistic holds y's coordinates in an orthonormal basis of the columns, and the rule is linear in it.
        basis = np.linalg.svd(model.design, full_matrices=False)[0].T
        matrix = model.statistic(basis).T @ path.coefficients(basis, penalty)
        bias = model.statistic(model.design.T) @ matrix - np.eye(matrix.shape[1])
        variance = model.sd**2 * np.square(matrix).sum()

        def risk(loss: Loss, theta: Array) -> Array | None:
            weight = loss.squared_error_weight(len(bias))
            return None if weight is None else weight * (squared_length(theta.reshape(-1, len(bias)) @ bias) + variance)

        def bayes_risk(loss: Loss, prior: Any) -> float | None:
            if (moments := prior.theta_moments()) is None or (
                at_mean := risk(loss, np.full(len(bias), moments[0]))
            ) is None:
                return None
            spread = np.sum(moments[1] * squared_length(bias)) * (loss.squared_error_weight(len(bias)) or 0)
            return float(at_mean[0] + spread)

        return Rule(lambda statistic: shaped((matrix.T @ statistic.T).T), risk=risk, bayes_risk=bayes_risk)
