"""Ridge regression."""

from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.estimators.base import Estimator, Problem, Rule
from riskstudy.estimators.plug_in import for_any_target
from riskstudy.losses.base import Loss
from riskstudy.models.regression import Regression
from riskstudy.models.sphere import squared_length
from riskstudy.numerics.chunks import in_chunks

_CANDIDATES = 50
_NUMBERS_A_CHUNK, _FORMS_A_PRODUCT = 2**15, 128


class _RidgePath:
    """Ridge at every penalty, from the singular value decomposition of the penalised columns."""

    def __init__(self, x: Array, intercept: bool) -> None:
        constant = np.flatnonzero((np.ptp(x, axis=0) == 0) & (x[0] != 0))[: int(intercept)]
        centered = x - x.mean(axis=0) if len(constant) else x.copy()
        centered[:, constant] = 0
        left, values, right = np.linalg.svd(centered, full_matrices=False)
        kept = values > np.abs(x).max() * max(x.shape) * np.finfo(float).eps
        self.values, free = values[kept], np.full((len(x), len(constant)), len(x) ** -0.5)
        self.basis = np.hstack([left[:, kept], free])
        """Orthonormal columns: the singular vectors, and then the constant if it is not penalised."""
        self._right = np.vstack([right[kept], np.zeros((len(constant), x.shape[1]))])
        for column in constant:
            self._right[:, column] = -self._right @ x.mean(axis=0) / x[0, column]
            self._right[-1, column] = len(x) ** -0.5 / x[0, column]

    def coefficients(self, along: Array, penalty: Array | float) -> Array:
        """The estimates, from the coordinates `along` the basis of each y: one column a data set, overwritten."""
        values = self.values[:, None]
        along[: len(values)] *= values / (values**2 + penalty)
        return np.asarray(self._right.T @ along).T


class _CrossValidation:
    """Leaving out observation i changes its residual by the factor 1/(1 − h_i), where h_i is its leverage.

    The generalized form puts the average leverage in place of each h_i. A residual is that of least squares, e, plus
    L·u, where u holds the unfitted share of y along the singular vectors L. So with W = 1/(1 − h)², the criterion is
    eᵀWe + uᵀ(LᵀWL·u + 2·LᵀW·e), and no penalty's residuals need be formed.
    """

    def __init__(self, path: _RidgePath, penalties: Array, generalized: bool) -> None:
        self._path, self._penalties = path, penalties
        self._left = left = np.ascontiguousarray(path.basis[:, : len(path.values)].T)
        self._unfitted = penalties[:, None] / (path.values**2 + penalties[:, None])
        """The share of y along each singular vector that stays in the residuals, (penalties, rank)."""
        free = np.maximum(1 - squared_length(path.basis), 0) + self._unfitted @ np.square(left)
        self._weights = (free.mean(axis=1, keepdims=True) if generalized else free) ** -2
        self._grams = None if generalized else np.array([left * weights @ left.T for weights in self._weights])

    def __call__(self, y: Array) -> Array:
        """The coefficients at each data set's best penalty."""
        along = self._path.basis.T @ y.T
        least_squares, penalised = y.T - self._path.basis @ along, along[: len(self._left)]
        if self._grams is None:
            errors = self._weights * (squared_length(least_squares.T) + self._unfitted**2 @ np.square(penalised))
        else:
            terms = partial(self._terms_in_u, np.vstack([penalised, 2 * least_squares]))
            errors = in_chunks(terms, _FORMS_A_PRODUCT // len(penalised), self._unfitted, self._weights, self._grams)
            errors += self._weights @ np.square(least_squares)
        return self._path.coefficients(along, self._penalties[errors.argmin(axis=0)])

    def _terms_in_u(self, parts: Array, unfitted: Array, weights: Array, grams: Array) -> Array:
        """uᵀ(…) for some penalties, where `parts` has y's coordinates along L and then 2e."""
        forms = np.concatenate([grams * unfitted[:, None], self._left * weights[:, None]], axis=2) * unfitted[..., None]
        products = (forms.reshape(-1, len(parts)) @ parts).reshape(*unfitted.shape, -1)
        return np.asarray(np.einsum("lib,ib->lb", products, parts[: len(self._left)]))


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
        model = Regression.needed_by(self.config_name(), problem.model)
        if self.candidates and not isinstance(self.penalty, str):
            raise InputError('candidates are for penalty = "cv" or "gcv". Leave out one of the two options.')
        if self.penalty == 0 and not model.full_rank:
            raise InputError("the columns of x are dependent, so there is no unique estimate at penalty = 0. Raise it.")
        path, is_vector = _RidgePath(model.design, self.intercept), model.parameters["theta"].size is not None

        def shaped(theta: Array) -> Array:
            return theta if is_vector else theta[:, 0]

        if isinstance(self.penalty, str) and path.values.size:
            usual = np.geomspace(path.values[-1] ** 2 / 100, 100 * path.values[0] ** 2, _CANDIDATES)
            penalties = np.array(self.candidates or usual, dtype=float)
            rows = max(_NUMBERS_A_CHUNK // model.n_values, 256)
            fit = _CrossValidation(path, penalties, self.penalty == "gcv")
            return Rule(lambda y: shaped(in_chunks(fit, rows, y)), reads="observations")

        penalty = 0.0 if isinstance(self.penalty, str) else self.penalty
        # The statistic holds y's coordinates in an orthonormal basis of the columns, and the rule is linear in it.
        basis = np.linalg.svd(model.design, full_matrices=False)[0].T
        matrix = model.statistic(basis).T @ path.coefficients(path.basis.T @ basis.T, penalty)
        bias = model.statistic(model.design.T) @ matrix - np.eye(matrix.shape[1])
        variance = model.sd**2 * np.square(matrix).sum()

        def risk(loss: Loss, theta: Array, spread: float = 0.0) -> Array | None:
            weight = loss.squared_error_weight(len(bias))
            squares = squared_length(theta.reshape(-1, len(bias)) @ bias) + variance + spread
            return None if weight is None else weight * squares

        def bayes_risk(loss: Loss, prior: Any) -> float | None:
            moments = prior.theta_moments()
            value = moments and risk(loss, np.full(len(bias), moments[0]), np.sum(moments[1] * squared_length(bias)))
            return None if value is None else float(value[0])

        return Rule(lambda statistic: shaped((matrix.T @ statistic.T).T), risk=risk, bayes_risk=bayes_risk)
