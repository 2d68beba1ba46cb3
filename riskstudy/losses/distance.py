"""Squared and absolute error."""

import numpy as np

from riskstudy.core.types import Array
from riskstudy.losses.base import Loss


def over_coordinates(terms: Array, average: bool) -> Array:
    """One loss a data set, from one term a coordinate."""
    if terms.ndim == 1:
        return terms
    total: Array = np.einsum("ij->i", terms)
    return total / terms.shape[1] if average else total


class Squared(Loss):
    """Squared error (a − θ)², summed over coordinates."""

    average: bool = False
    """Average over coordinates instead."""

    def __call__(self, theta: Array, action: Array) -> Array:
        error = np.subtract(action, theta, dtype=float)
        return over_coordinates(np.square(error, out=error), self.average)

    def squared_error_weight(self, size: int) -> float:
        return 1 / size if self.average else 1.0


class Absolute(Loss):
    """Absolute error |a − θ|, summed over coordinates."""

    average: bool = False
    """Average over coordinates instead."""

    def __call__(self, theta: Array, action: Array) -> Array:
        error = np.subtract(action, theta, dtype=float)
        return over_coordinates(np.abs(error, out=error), self.average)
