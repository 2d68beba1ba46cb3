"""Posterior means under one common sd, from tables in |y| that take the place of a sum over s for every value."""

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.chunks import in_chunks
from riskstudy.posteriors.horseshoe.scales import ScaleRule

_BEND, _STEP = 6.0, 0.005
"""The table is even in log(1 + |y|/(6·sd)). Cubic interpolation is then good to about 1e-4 sd at any τ."""
_NUMBERS_A_CHUNK = 2**13


class MeanTable:
    """The log-likelihood of one observation, and how far it is shrunk, at each tabulated |y| and each lattice τ."""

    def __init__(self, rule: ScaleRule, sd: float, reach: float) -> None:
        self._rule, self._unit = rule, _BEND * sd
        sizes = self._unit * np.expm1(_STEP * np.arange(-1, np.log1p(reach / self._unit) / _STEP + 3))
        likelihood = rule.likelihood(sizes, np.array(sd))
        marginal = likelihood @ rule.scale_prior
        self._log_likelihood = np.log(marginal)
        self._shrinkage = (
            sizes[:, None] * (likelihood / (1 + rule.scale_squared / sd**2)) @ rule.scale_prior / marginal
        ).T

    def mean(self, y: Array) -> Array:
        return np.asarray(in_chunks(self._mean, _NUMBERS_A_CHUNK // max(y.shape[1], 64), y))

    def _mean(self, y: Array) -> Array:
        """Each value is shared among its four neighbours in the table, by Lagrange's weights."""
        y, length = np.ascontiguousarray(y), len(self._log_likelihood)
        t = np.log1p(np.abs(y) * (1 / self._unit)) * (1 / _STEP)
        first = t.astype(np.intp)
        t -= first
        first = (first + length * np.arange(len(y))[:, None]).ravel()
        t = t.ravel()
        inner = t * (t - 1) * (1 / 6)
        outer = 3 * inner - 1
        shares = inner * (2 - t), outer * (t - 1), -outer * t, inner * (t + 1)

        counts = np.zeros(len(y) * length)
        for offset, share in enumerate(shares):
            counts[offset:] += np.bincount(first, share, len(counts) - offset)
        weights = self._rule.tau_posterior(counts.reshape(len(y), -1) @ self._log_likelihood).weights
        averaged = (weights @ self._rule.to_nodes @ self._shrinkage).ravel()
        shrinkage = sum(share * averaged[offset:].take(first) for offset, share in enumerate(shares))
        return np.asarray(y - np.sign(y) * np.reshape(shrinkage, y.shape))
