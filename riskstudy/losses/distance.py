"""Squared and absolute error."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from riskstudy.core.arithmetic import evaluate
from riskstudy.core.errors import InputError, located
from riskstudy.core.types import Array
from riskstudy.distributions.adaptive import expectation
from riskstudy.distributions.base import Distribution
from riskstudy.losses.base import ErrorLoss, Loss, error_of, flat_rows, over_coordinates
from riskstudy.models.target import Target


class Squared(ErrorLoss):
    """Squared error (a − θ)², summed over coordinates. The Bayes action is the posterior mean.

    On a matrix it is the squared Frobenius norm.
    """

    summary: ClassVar[Literal["mean"]] = "mean"

    average: bool = False
    """Average over coordinates instead."""

    def of_error(self, error: Array) -> Array:
        error = flat_rows(error)
        total: Array = np.square(error) if error.ndim == 1 else np.einsum("ij,ij->i", error, error)
        return total / error.shape[1] if self.average and error.ndim > 1 else total

    def bayes_action(self, posterior: Distribution) -> Array:
        return posterior.mean()

    def expected(self, posterior: Distribution, action: Array) -> Array:
        return over_coordinates(error_of(posterior.mean(), action) ** 2 + posterior.variance(), self.average)

    def squared_error_weight(self, size: int) -> float:
        return 1 / size if self.average else 1.0


class Absolute(ErrorLoss):
    """Absolute error |a − θ|, summed over coordinates. The Bayes action is the posterior median."""

    summary: ClassVar[Literal["median"]] = "median"

    average: bool = False
    """Average over coordinates instead."""

    def of_error(self, error: Array) -> Array:
        return over_coordinates(np.abs(error), self.average)

    def bayes_action(self, posterior: Distribution) -> Array:
        return posterior.median()

    def expected(self, posterior: Distribution, action: Array) -> Array:
        return over_coordinates(posterior.expect(lambda theta: abs(action - theta), [action]), self.average)


class WeightedSquared(Loss):
    """Weighted squared error w(θ)·(a − θ)², summed over coordinates.

    The Bayes action is E[w(θ)·θ | x] / E[w(θ) | x]. Where E[w(θ) | x] is infinite because of an end of the
    range, it is that end: no other action has a finite expected loss.
    """

    numerical: ClassVar[bool] = True

    weight: PositiveFloat | tuple[PositiveFloat, ...] | str
    """A number, a list with one for each coordinate, or an expression in `theta` (the true value of the target,
    a coordinate at a time) such as "1 / (theta * (1 - theta))"."""
    average: bool = False
    """Average over coordinates instead."""

    @model_validator(mode="after")
    def _acts_on_each_coordinate(self) -> Self:
        if isinstance(self.weight, str):
            with located(f'weight = "{self.weight}"'):
                weights = np.asarray(evaluate(self.weight, {"theta": np.full((2, 3), 0.5)}))
                if weights.dtype.kind not in "biuf" or weights.shape not in ((), (2, 3)):
                    raise InputError('write the weight of one coordinate in terms of theta, as in "1 / theta".')
        return self

    def _weights(self, theta: Any) -> Array:
        weights = evaluate(self.weight, {"theta": theta}) if isinstance(self.weight, str) else self.weight
        return np.asarray(weights, dtype=float)

    @np.errstate(all="ignore")
    def __call__(self, theta: Array, action: Array) -> Array:
        error = error_of(theta, action)
        terms = self._weights(np.asanyarray(theta, dtype=float)) * error * error
        return over_coordinates(np.where(error == 0, 0, terms), self.average)

    def check(self, target: Target) -> None:
        if isinstance(self.weight, tuple) and len(target.shape) > 1:
            raise InputError("a list of weights is for a vector, not a matrix. Give a number or a formula.")
        if isinstance(self.weight, tuple) and len(self.weight) != target.size:
            wanted = "one number" if target.size is None else f"{target.size}, one for each coordinate"
            raise InputError(f"weight lists {len(self.weight)} values. Give {wanted}.")

    def check_truth(self, value: Any) -> None:
        weights = self._weights(np.asarray(value, dtype=float))
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError(
                f'the weight "{self.weight}" is negative or not finite at {np.asarray(value).tolist()}. '
                "Change it, or leave that value out of [truth]."
            )

    @np.errstate(all="ignore")
    def bayes_action(self, posterior: Distribution) -> Array:
        if not isinstance(self.weight, str):
            return posterior.mean()
        center, total = posterior.median(), expectation(posterior, self._weights)
        action = center + expectation(posterior, lambda theta: self._weights(theta) * (theta - center)) / total
        if not np.isinf(total).any():
            return np.asarray(action)
        low, high = posterior.support()
        at_ends = [np.where(self._is_affordable(posterior, end), end, np.nan) for end in (low, high)]
        return np.where(np.isinf(total), np.fmin(*at_ends), action)

    def _is_affordable(self, posterior: Distribution, action: Any) -> Array:
        def loss(theta: Array) -> Array:
            return np.where(theta == action, 0, self._weights(theta) * np.square(theta - action))

        return np.asarray(np.isfinite(expectation(posterior, loss)))

    def squared_error_weight(self, size: int) -> float | None:
        return None if isinstance(self.weight, str | tuple) else self.weight / (size if self.average else 1)
