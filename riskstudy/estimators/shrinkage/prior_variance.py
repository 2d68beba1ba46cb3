"""Fitting the prior θ ~ N(Xβ, A) to normal means with known variances v.

With w = 1/(v + A) and residuals r, each method solves Σ c·(r² − v − A) = 0 for A ≥ 0, or nearly so:

    likelihood   minimises Σ w·r² − log w             β has weights w        c = w²
    sure         minimises Σ v²·(w²·r² − 2w)          β has weights v²·w²    c = v²·w³
    moments      matches the unweighted Σ r² to its mean
"""

from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from riskstudy.core.types import Array
from riskstudy.estimators.base import Pole
from riskstudy.models.sphere import squared_length
from riskstudy.numerics.newton import best_in_each, falling_root

Method: TypeAlias = Literal["likelihood", "moments", "sure"]


class VarianceFit:
    """Takes `offsets`: the data less their least-squares centre, which loses nothing and keeps digits.

    Each data set is a column, so that arrays are (means, batch).
    """

    def __init__(self, variance: Array, pole: Pole, method: Method) -> None:
        self.variance, self.method = variance[:, None], method
        self.basis = np.empty((len(variance), 0)) if pole.basis is None else pole.basis
        self._products = (self.basis[:, :, None] * self.basis[:, None, :]).reshape(len(variance), -1)
        # Both criteria can have several minima, but each term turns only where A is near its own v.
        steps = np.arange(np.log(variance.min() / 8), np.log(variance.max() * 64), 0.35)
        self._scan = np.append(0, np.exp(steps))

    def precisions(self, prior_variance: Array) -> Array:
        w: Array = self.variance + prior_variance
        return np.reciprocal(w, out=w)

    def _fitting(self, w: Array) -> Array:
        """The weights for β. Times w, they are c."""
        return np.square(self.variance * w) if self.method == "sure" else w

    def gram(self, weights: Array) -> Array:
        """XᵀWX for each column of weights, along axis 0."""
        size = self.basis.shape[1]
        return np.asarray(weights.T @ self._products).reshape(weights.shape[1], size, size)

    def residuals(self, offsets: Array, w: Array) -> Array:
        """The data less their weighted regression."""
        if not self.basis.size:
            return offsets
        weights = self._fitting(w)
        gram, moments = self.gram(weights), self.basis.T @ (weights * offsets)
        if len(moments) == 1:
            return np.asarray(offsets - self.basis * (moments / gram[:, 0, 0]))
        return np.asarray(offsets - self.basis @ np.linalg.solve(gram, moments.T[..., None])[..., 0].T)

    def __call__(self, offsets: Array) -> Array:
        """A for each data set."""
        if self.method == "moments":
            free = 1 - squared_length(self.basis)
            return np.asarray(np.maximum((squared_length(offsets.T) - free @ self.variance) / free.sum(), 0))
        gaps = self._scanned(offsets)
        falls = gaps > 0
        falls[:-1] &= ~falls[1:]
        below, owner = np.divmod(np.flatnonzero(falls), gaps.shape[1])
        roots = self._refined(offsets.take(owner, axis=1), gaps, owner, below)
        at_zero = np.flatnonzero(gaps[0] <= 0)
        owner, roots = np.append(owner, at_zero), np.append(roots, np.zeros(len(at_zero)))
        result = np.full(gaps.shape[1], np.nan)
        result[owner] = roots
        if (rivals := np.bincount(owner)[owner] > 1).any():
            owner, roots = owner[rivals], roots[rivals]
            best = best_in_each(owner, -self._criterion(offsets[:, owner], roots))
            result[owner[best]] = roots[best]
        return result

    def _criterion(self, offsets: Array, prior_variance: Array) -> Array:
        w = self.precisions(prior_variance)
        fit = self._fitting(w) * np.square(self.residuals(offsets, w))
        return np.asarray((fit - (2 * self.variance**2 * w if self.method == "sure" else np.log(w))).sum(axis=0))

    @cached_property
    def _forms(self) -> tuple[Array, Array, Array, Array]:
        """The gap at each A of the scan is a quadratic form in the data, the same for every data set."""
        w = self.precisions(self._scan)
        fitting = self._fitting(w)
        c = fitting * w / (fitting * w).sum(axis=0)
        solved = np.linalg.inv(self.gram(fitting)) @ (self.basis.T * fitting.T[:, None, :])
        crossed = self.gram(c) @ solved - 2 * self.basis.T * c.T[:, None, :]
        return c.T, c.T @ self.variance + self._scan[:, None], solved, crossed

    def _scanned(self, offsets: Array) -> Array:
        """The gap Σ c·(r² − v − A)/Σ c, (scan, batch)."""
        c, expected, solved, crossed = self._forms
        gaps: Array = c @ np.square(offsets)
        gaps -= expected
        for column in range(self.basis.shape[1]):
            term = solved[:, column] @ offsets
            term *= crossed[:, column] @ offsets
            gaps += term
        return gaps

    def _refined(self, offsets: Array, gaps: Array, owner: Array, below: Array) -> Array:
        """The root above each scan point `below`, by secant steps: the gap is nearly linear in A."""
        last = len(self._scan) - 1
        above = np.minimum(below + 1, last)
        low, low_gap = self._scan[below], gaps[below, owner]
        high = np.where(below == last, low + 16 * (low_gap + low), self._scan[above])
        slope = np.where(below == last, -1, (gaps[above, owner] - low_gap) / (high - low))
        previous, previous_gap = low.copy(), low_gap.copy()
        least = self.variance.min()

        def step(shifted: Array, rows: Array) -> tuple[Array, Array]:
            a = shifted - least
            w = self.precisions(a)
            squares = np.square(self.residuals(offsets if len(rows) == len(owner) else offsets.take(rows, axis=1), w))
            squares -= self.variance
            w *= self._fitting(w)
            gap = np.einsum("ib,ib->b", w, squares) / w.sum(axis=0) - a
            moved = a - previous[rows]
            move = np.where(moved == 0, 0, gap * moved / (previous_gap[rows] - gap))
            previous[rows], previous_gap[rows] = a, gap
            return gap, move

        # The shift makes the tolerance relative to v + A, which is what the estimates feel. The error after the
        # last step is far smaller than that step.
        shifted = falling_root(step, low + least, high + least, low - low_gap / slope + least, relative=1e-6)
        return np.asarray(np.maximum(shifted - least, 0))
