"""Fitting y_i ~ N(x_iᵀβ, v_i + A) with known variances v, for a batch of data sets.

This is the marginal model of empirical Bayes for normal means, and of a random-effects meta-analysis, where A is τ².
statsmodels fits one data set at a time, and has no check for a second maximum.

Let w = 1/(v + A), r be the residuals of a weighted regression, and h the variances of its fitted values. The
iterative methods solve the estimating equation Σ c·(r² + h − v − A) = 0 for A ≥ 0, some of them without h:

    method         what it does                          β's weights   c       h
    likelihood     maximises Σ log w − w·r²              w             w²      no
    reml           maximises that, less log det XᵀWX     w             w²      yes
    paule_mandel   sets Σ w·r² to its mean               w             w       yes
    sure           minimises Σ v²·(w²·r² − 2w)           v²·w²         v²·w³   no

"moments" and "dersimonian_laird" have closed forms. They match a sum of squared residuals to its mean: the first
unweighted, and the second with weights 1/v.

Each data set is a column, so arrays are (observations, batch). Variances that all data sets share are one column.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.newton import best_in_each, falling_root

VarianceMethod: TypeAlias = Literal["likelihood", "reml", "paule_mandel", "sure", "moments", "dersimonian_laird"]

_SCAN_STEP = 0.35
"""In log A. Each term of a criterion takes several times this to turn."""


def _dot(first: Array, second: Array) -> Array:
    """Σ first·second down each column."""
    return np.asarray(np.einsum("i...,i...->...", first, second))


def _times(left: Array, right: Array) -> Array:
    """left @ right. An outer product is quicker by broadcasting."""
    return np.asarray(left * right if len(right) == 1 else left @ right)


@dataclass(frozen=True, eq=False)
class WeightedRegression:
    """Weighted least squares on fixed columns, with other weights for each data set."""

    basis: Array
    """X, (observations, rank), with orthonormal columns. There may be none."""

    @classmethod
    def on_constant(cls, size: int) -> "WeightedRegression":
        """The regression whose fit is a weighted mean."""
        return cls(np.full((size, 1), size**-0.5))

    @property
    def df(self) -> int:
        """The residual degrees of freedom."""
        return int(self.basis.shape[0] - self.basis.shape[1])

    @cached_property
    def _products(self) -> Array:
        return (self.basis[:, :, None] * self.basis[:, None, :]).reshape(len(self.basis), -1)

    def gram(self, weights: Array) -> Array:
        """XᵀWX for each column of weights, along axis 0."""
        rank = self.basis.shape[1]
        return np.asarray(weights.T @ self._products).reshape(weights.shape[1], rank, rank)

    def inverse_gram(self, weights: Array) -> Array:
        gram = self.gram(weights)
        return 1 / gram if self.basis.shape[1] == 1 else np.linalg.inv(gram)

    def log_det_gram(self, weights: Array) -> Array:
        gram = self.gram(weights)
        return np.asarray(np.log(gram[:, 0, 0]) if self.basis.shape[1] == 1 else np.linalg.slogdet(gram)[1])

    def residuals(self, y: Array, weights: Array) -> Array:
        if not self.basis.size:
            return y
        coefficients = np.einsum("...jk,k...->j...", self.inverse_gram(weights), self.basis.T @ (weights * y))
        return np.asarray(y - _times(self.basis, coefficients))

    def fitted_variance(self, precisions: Array) -> Array:
        """h: the variance of each fitted value, when the weights are the observations' precisions."""
        return _times(self._products, self.inverse_gram(precisions).reshape(precisions.shape[1], -1).T)


@dataclass(frozen=True, eq=False)
class VarianceComponent:
    """A batch of data sets, and the estimates of A from them."""

    offsets: Array
    """The data less their unweighted regression, which loses nothing and keeps digits."""
    variance: Array
    """v: a column for each data set, or one for them all."""
    regression: WeightedRegression

    def estimate(self, method: VarianceMethod) -> Array:
        """A for each data set. It is 0 if the regression leaves no degrees of freedom."""
        if not self.regression.df:
            return np.zeros(self.offsets.shape[1])
        if method == "moments":
            return self._by_moments(np.ones((len(self.offsets), 1)))
        if method == "dersimonian_laird":
            return self._by_moments(1 / self.variance)
        return self._best_root(method)

    def where_q_equals(self, value: float) -> Array:
        """The A at which Cochran's Q = Σ w·r² falls to `value`, or 0 where it starts below that."""

        def q_and_slope(data: VarianceComponent, a: Array) -> tuple[Array, Array]:
            w = data.precisions(a)
            terms = w * np.square(data.regression.residuals(data.offsets, w))
            return terms.sum(axis=0), -_dot(w, terms)

        result = np.zeros(self.offsets.shape[1])
        positive = np.flatnonzero(q_and_slope(self, result)[0] > value)

        def step(a: Array, rows: Array) -> tuple[Array, Array]:
            q, slope = q_and_slope(self._take(positive[rows]), a)
            return q - value, (1 - q / value) * q / slope  # Newton's step for 1/Q, which is nearly linear.

        high = 2 * _dot(self.offsets, self.offsets)[positive] / value
        result[positive] = falling_root(step, result[positive], high, result[positive], relative=1e-6)
        return result

    def precisions(self, a: Array) -> Array:
        """w = 1/(v + A)."""
        w: Array = self.variance + a
        return np.reciprocal(w, out=w)

    def residuals(self, w: Array, method: VarianceMethod) -> Array:
        """The data less the regression that `method` fits at the precisions `w`."""
        return self.regression.residuals(self.offsets, self._regression_weights(w, method))

    def criterion(self, a: Array, method: VarianceMethod) -> Array:
        """What `method` maximises. For a likelihood it is twice the log, less a constant."""
        w = self.precisions(a)
        misfit = _dot(self._regression_weights(w, method), np.square(self.residuals(w, method)))
        if method == "sure":
            return np.asarray(2 * _dot(self.variance**2, w) - misfit)
        return np.asarray(np.log(w).sum(axis=0) - misfit - (self.regression.log_det_gram(w) if method == "reml" else 0))

    def _take(self, data_sets: Array) -> "VarianceComponent":
        variance = self.variance if self.variance.shape[1] == 1 else self.variance.take(data_sets, axis=1)
        return replace(self, offsets=self.offsets.take(data_sets, axis=1), variance=variance)

    def _by_moments(self, weights: Array) -> Array:
        """The A at which Σ weights·r² equals its mean, which is Σ weights·(1 − leverage)·(v + A)."""
        free = weights * (1 - weights * self.regression.fitted_variance(weights))
        squares = _dot(weights, np.square(self.regression.residuals(self.offsets, weights)))
        return np.asarray(np.maximum((squares - _dot(free, self.variance)) / free.sum(axis=0), 0))

    def _regression_weights(self, w: Array, method: VarianceMethod) -> Array:
        return np.square(self.variance * w) if method == "sure" else w

    def _equation_terms(self, a: Array, method: VarianceMethod) -> tuple[Array, Array, Array]:
        """What the data do not enter: β's weights, c scaled to sum to 1, and the Σ c·r² that solves the equation."""
        w = self.precisions(a)
        weights = self._regression_weights(w, method)
        c = w.copy() if method == "paule_mandel" else weights * w
        c *= 1 / c.sum(axis=0)
        expected = _dot(c, self.variance) + a
        if method in ("reml", "paule_mandel"):
            expected -= _dot(c, self.regression.fitted_variance(w))
        return weights, c, expected

    def _equation(self, a: Array, method: VarianceMethod) -> Array:
        """The estimating equation over Σ c, which makes it nearly linear in A. It is positive below a root."""
        weights, c, expected = self._equation_terms(a, method)
        return np.asarray(_dot(c, np.square(self.regression.residuals(self.offsets, weights))) - expected)

    def _scan(self, method: VarianceMethod) -> tuple[Array, Array, Array]:
        """Rising values of A from 0 and the equation there, each (points, batch), and each data set's last point.

        A criterion can have several optima, but each of its terms turns only where A is near its own v.
        """
        first, beyond = self.variance.min(axis=0) / 8, self.variance.max(axis=0) * 64
        last = np.ceil(np.log(beyond / first) / _SCAN_STEP).astype(int)
        points = np.append(0, np.exp(_SCAN_STEP * np.arange(last.max())))[:, None] * first
        if self.variance.shape[1] == 1 and self.offsets.shape[1] > 2:  # Fewer would not repay the forms.
            values = self._equation_at_shared(points[:, 0], method)
        else:
            values = np.array([self._equation(a, method) for a in points])
        return np.broadcast_to(points, values.shape), values, np.broadcast_to(last, values.shape[1:])

    def _equation_at_shared(self, points: Array, method: VarianceMethod) -> Array:
        """With shared variances, the equation at each point is one quadratic form in the data of every data set."""
        weights, c, expected = self._equation_terms(points, method)
        columns = self.regression.basis.T
        to_coefficients = self.regression.inverse_gram(weights) @ (columns * weights.T[:, None, :])
        cross_terms = self.regression.gram(c) @ to_coefficients - 2 * columns * c.T[:, None, :]
        values: Array = c.T @ np.square(self.offsets)
        values -= expected[:, None]
        for column in range(len(columns)):
            term = to_coefficients[:, column] @ self.offsets
            term *= cross_terms[:, column] @ self.offsets
            values += term
        return values

    def _best_root(self, method: VarianceMethod) -> Array:
        """Every optimum that the scan brackets is refined, and the best one is kept."""
        points, values, last = self._scan(method)
        falls = (values > 0) & (np.arange(len(values))[:, None] <= last)
        falls[:-1] &= ~falls[1:]
        below, owner = np.divmod(np.flatnonzero(falls), values.shape[1])
        is_open, above = below == last[owner], np.minimum(below + 1, last[owner])
        low, at_low = points[below, owner], values[below, owner]
        high = np.where(is_open, low + 16 * (at_low + low), points[above, owner])
        slope = np.where(is_open, -1, (values[above, owner] - at_low) / (high - low))
        roots = self._take(owner)._refine(method, low, high, at_low, start=low - at_low / slope)

        at_zero = np.flatnonzero(values[0] <= 0)
        owner, roots = np.append(owner, at_zero), np.append(roots, np.zeros(len(at_zero)))
        result = np.full(values.shape[1], np.nan)
        result[owner] = roots
        if (has_rival := np.bincount(owner)[owner] > 1).any():
            owner, roots = owner[has_rival], roots[has_rival]
            best = best_in_each(owner, self._take(owner).criterion(roots, method))
            result[owner[best]] = roots[best]
        return result

    def _refine(self, method: VarianceMethod, low: Array, high: Array, at_low: Array, start: Array) -> Array:
        """The root of each data set's equation between `low` and `high`, by secant steps."""
        previous, at_previous = low.copy(), at_low.copy()
        shift = np.broadcast_to(self.variance.min(axis=0), low.shape)

        def step(shifted: Array, rows: Array) -> tuple[Array, Array]:
            a = shifted - shift[rows]
            value = (self if len(rows) == len(low) else self._take(rows))._equation(a, method)
            moved = a - previous[rows]
            move = np.where(moved == 0, 0, value * moved / (at_previous[rows] - value))
            previous[rows], at_previous[rows] = a, value
            return value, move

        # The shift makes the tolerance relative to v + A, which is what the estimates feel. The error after the
        # last step is far smaller than that step.
        shifted = falling_root(step, low + shift, high + shift, start + shift, relative=1e-6)
        return np.asarray(np.maximum(shifted - shift, 0))
