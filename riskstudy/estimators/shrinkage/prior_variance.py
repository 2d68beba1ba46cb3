"""Fitting the prior θ ~ N(Xβ, A) to normal means with known variances v.

With w = 1/(v + A) and residuals r, each method solves Σ c·(r² − v − A) = 0 for A ≥ 0, or nearly so:

    likelihood   minimises Σ w·r² − log w             β has weights w        c = w²
    sure         minimises Σ v²·(w²·r² − 2w)          β has weights v²·w²    c = v²·w³
    moments      matches the unweighted Σ r² to its mean
"""

from typing import Literal, TypeAlias

import numpy as np

from riskstudy.core.types import Array
from riskstudy.estimators.base import Pole
from riskstudy.models.sphere import squared_length
from riskstudy.numerics.newton import best_in_each, falling_root

Method: TypeAlias = Literal["likelihood", "moments", "sure"]


class VarianceFit:
    """Takes batches of `offsets`: the data less their least-squares centre, which loses nothing and keeps digits."""

    def __init__(self, variance: Array, pole: Pole, method: Method) -> None:
        self.variance, self.method = variance, method
        self.basis = np.empty((len(variance), 0)) if pole.basis is None else pole.basis
        self._products = (self.basis[:, :, None] * self.basis[:, None, :]).reshape(len(variance), -1)
        # Both criteria can have several minima, but each term turns only where A is near its own v.
        steps = np.arange(np.log(variance.min() / 8), np.log(variance.max() * 64), 0.35)
        self._scan = np.append(0, np.exp(steps))

    def _weights(self, w: Array) -> tuple[Array, Array]:
        """The weights for β, and c."""
        fitting = np.square(self.variance * w) if self.method == "sure" else w
        return fitting, fitting * w

    def gram(self, weights: Array) -> Array:
        """XᵀWX for each row of weights."""
        return np.asarray(weights @ self._products).reshape(len(weights), self.basis.shape[1], self.basis.shape[1])

    def residuals(self, offsets: Array, w: Array) -> Array:
        """The data less their weighted regression."""
        if not self.basis.size:
            return offsets
        weights = self._weights(w)[0]
        gram, moments = self.gram(weights), (weights * offsets) @ self.basis
        beta = moments / gram[:, 0] if gram.shape[1] == 1 else np.linalg.solve(gram, moments[..., None])[..., 0]
        return np.asarray(offsets - beta @ self.basis.T)

    def __call__(self, offsets: Array) -> Array:
        """A for each row."""
        if self.method == "moments":
            free = 1 - squared_length(self.basis)
            return np.asarray(np.maximum((squared_length(offsets) - free @ self.variance) / free.sum(), 0))
        gaps = self._scanned(offsets)
        falls = (gaps > 0) & np.append(gaps[:, 1:] <= 0, np.ones((len(gaps), 1), dtype=bool), axis=1)
        owner, below = np.nonzero(falls)
        roots = self._refined(offsets[owner], gaps[owner], below)
        at_zero = np.flatnonzero(gaps[:, 0] <= 0)
        owner, roots = np.append(owner, at_zero), np.append(roots, np.zeros(len(at_zero)))
        merit = np.zeros(len(owner))
        rivals = np.bincount(owner)[owner] > 1
        merit[rivals] = -self.criterion(offsets[owner[rivals]], roots[rivals])
        return roots[best_in_each(owner, merit)]

    def criterion(self, offsets: Array, prior_variance: Array) -> Array:
        w = 1 / (self.variance + prior_variance[:, None])
        fit = self._weights(w)[0] * np.square(self.residuals(offsets, w))
        return np.asarray((fit - (2 * self.variance**2 * w if self.method == "sure" else np.log(w))).sum(axis=1))

    def _scanned(self, offsets: Array) -> Array:
        """Σ c·(r² − v − A)/Σ c at each A of the scan. The weights are the same in every row, so sums are products."""
        w = 1 / (self.variance + self._scan[:, None])
        fitting, c = self._weights(w)
        c = c / c.sum(axis=1, keepdims=True)
        gaps = np.square(offsets) @ c.T - (c @ self.variance + self._scan)
        if self.basis.size:
            solved = np.linalg.inv(self.gram(fitting)) @ (self.basis.T * fitting[:, None, :])
            crossed = self.gram(c) @ solved - 2 * self.basis.T * c[:, None, :]
            for column in range(self.basis.shape[1]):
                gaps += (offsets @ solved[:, column].T) * (offsets @ crossed[:, column].T)
        return np.asarray(gaps)

    def _refined(self, offsets: Array, gaps: Array, below: Array) -> Array:
        """The root above each scan point `below`, by secant steps: the gap is nearly linear in A."""
        rows, last = np.arange(len(below)), len(self._scan) - 1
        above = np.minimum(below + 1, last)
        low, low_gap = self._scan[below], gaps[rows, below]
        high = np.where(below == last, low + 16 * (low_gap + low), self._scan[above])
        slope = np.where(below == last, -1, (gaps[rows, above] - low_gap) / (high - low))
        previous, previous_gap = low.copy(), low_gap.copy()
        least = self.variance.min()

        def step(shifted: Array, rows: Array) -> tuple[Array, Array]:
            a = shifted - least
            w = 1 / (self.variance + a[:, None])
            c = self._weights(w)[1]
            squares = np.square(self.residuals(offsets[rows], w))
            squares -= self.variance
            gap = np.vecdot(c, squares) / c.sum(axis=1) - a
            move = np.where(a == previous[rows], 0, gap * (a - previous[rows]) / (previous_gap[rows] - gap))
            previous[rows], previous_gap[rows] = a, gap
            return gap, move

        # The shift makes the tolerance relative to v + A, which is what the estimates feel.
        start = low - low_gap / slope
        shifted = falling_root(step, low + least, high + least, start + least, relative=1e-8)
        return np.asarray(np.maximum(shifted - least, 0))
