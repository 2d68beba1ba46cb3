"""The trapezoid rule for a normal sample with an unknown sd.

In units of the sample's own spread, the likelihood is one matrix for all data sets. The priors are a factor for each
of its rows and columns, so every sum over the grid is a matrix product.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from riskstudy.core.types import Array
from riskstudy.models.protocols import normal_sample_size_of
from riskstudy.numerics.density import STRETCH
from riskstudy.numerics.grid_density import functionals
from riskstudy.numerics.mode_search import ModeSearch
from riskstudy.numerics.rules import times
from riskstudy.numerics.trapezoid import GridSums, Trapezoid
from riskstudy.posteriors.unnormalised import UnnormalisedPosterior

_CEILING = 100
"""The largest log of a prior's ratio to its value at the MLE."""


class SampleGrid(Trapezoid):
    """It is centred on the MLE and spans the likelihood. A row whose priors pull it further away is NaN."""

    _work: np.ufunc = np.add

    @staticmethod
    def suits(density: UnnormalisedPosterior) -> bool:
        """Whether this is a normal sample, with independent priors over the whole ranges of θ and sd."""
        ranges = [
            (name, scalar_prior.low, scalar_prior.high) for name, scalar_prior in density.joint.scalar_priors.items()
        ]
        whole = ranges == [("theta", -np.inf, np.inf), ("sd", 0, np.inf)]
        return (
            bool(normal_sample_size_of(density.model))
            and density.joint.normalised
            and whole
            and not density.joint.opaque
        )

    @np.errstate(all="ignore")
    def __init__(self, density: UnnormalisedPosterior) -> None:
        self._n, self._scalar_priors = (n := density.model.n_values), list(density.joint.scalar_priors.values())
        self._widths = np.array([1, 0.5**0.5]) / np.sqrt(n)  # The standard errors of θ/sd and of log sd.
        # Small samples have long tails, and need more nodes.
        self._first_levels = (int(n < 7), 0) if density.simulated else (1 + (n < 16) + (n < 7), 1 + (n < 5))
        # The marginal likelihoods under the prior 1/sd, each weighted for its mean, set the range.
        t = np.linspace(-14, 14, 561)
        offset, log_sd = np.multiply.outer(STRETCH * self._widths, np.sinh(t))
        tails = -(n - 2) / 2 * np.log1p(offset**2), -(n - 2) * log_sd - n / 2 * np.expm1(-2 * log_sd)
        self._ends = [t[logs > np.log(density.tolerance) - 9.6][[0, -1]] for logs in tails]
        (mean, rms), (probes, heights) = density.statistic.T, density.probes()
        center, width = np.array([mean, np.log(rms)]), self._widths[:, None] * [rms, np.ones_like(rms)]
        height = np.where(rms > 1e-6 * abs(mean), heights[0], np.nan)  # Rounding must not move the nodes.
        found = ModeSearch(center, height, width, probes[:, 1:], heights[1:])
        super().__init__(density.log_of, list(density.coordinates.lines.values()), found, density.tolerance)

    def _places(self, axis: int, rows: Array, count: int) -> Array:
        return np.linspace(float(self._ends[axis][0]), float(self._ends[axis][1]), count)[:, None]

    def _sums(self, places: Sequence[Array], values: Sequence[tuple[Array, Any]], rows: Array) -> GridSums:
        t, s = places[0], places[1].T
        offset, log_sd = STRETCH * self._widths[0] * np.sinh(t), STRETCH * self._widths[1] * np.sinh(s)
        logs = log_sd - self._n * (log_sd + ((1 + offset**2) * np.exp(-2 * log_sd) - 1) / 2)
        matrix = np.exp(np.maximum(logs, -300)) * np.cosh(t) * np.cosh(s)
        matrices, priors = (matrix, matrix.T), []
        for scalar_prior, (x, _), origin in zip(self._scalar_priors, values, self._origin, strict=True):
            logs = scalar_prior.log_density(x) - scalar_prior.log_density(origin[rows])
            priors.append(np.exp(np.fmax(np.minimum(logs, _CEILING, out=logs), -200, out=logs), out=logs))

        def waves(axis: int) -> Array:
            weighted = functionals(len(priors[axis]))[1:3, None] * matrices[1 - axis]
            by_line = weighted.reshape(-1, len(priors[axis])) @ priors[axis]
            sizes = np.einsum("wlr,lr->wr", np.abs(by_line, out=by_line).reshape(2, -1, len(rows)), priors[1 - axis])
            whole = abs(functionals(len(priors[axis])) @ marginals[axis])
            whole[1:3] = sizes
            return np.where(priors[axis].max(axis=0) < np.exp(_CEILING - 1), whole, np.nan)

        marginals = [times(matrices[axis], priors[1 - axis]) * priors[axis] for axis in self._axes]
        return GridSums(marginals, waves, lambda i, j, row: priors[0][i, row] * matrix[i, j] * priors[1][j, row])

    def _range(self, axis: int, first: Array, last: Array) -> tuple[Array, Array]:
        low, high = self._ends[axis]
        return np.where(first > low, low, np.nan), np.where(last < high, high, np.nan)
