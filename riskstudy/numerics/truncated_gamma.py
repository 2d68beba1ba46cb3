"""The density proportional to λ^(shape − 1)·exp(−rate·λ) on 0 to 1."""

from functools import lru_cache

import numpy as np
from scipy import special

from riskstudy.core.types import Array


def unit_gamma_mean(shape: float, rate: Array) -> Array:
    """Its mean, for any shape > 0 and rate ≥ 0.

    With M = ₁F₁(1; shape + 2; rate) it is shape/(rate + (shape + 1)/M), a sum of positive terms. The usual ratio
    of incomplete gamma functions is 0/0 when the shape is large and the rate is small.
    """
    width, table = _excess(shape)
    # Past the table, 1/M is below the rounding of the rate, and the last piece is zero.
    place = np.fmin(rate / width, table.shape[1] - 1)
    piece = place.astype(np.intp)
    place -= piece
    denominator = table[-1].take(piece)
    for coefficients in table[-2::-1]:
        denominator *= place
        denominator += coefficients.take(piece)
    denominator += rate
    return np.asarray(shape / denominator)


@lru_cache(maxsize=64)
def _excess(shape: float) -> tuple[float, Array]:
    """(shape + 1)/M as polynomials on pieces of one width, since ₁F₁ is slow."""
    width = np.sqrt(shape + 1) / 4
    nodes = (np.polynomial.chebyshev.chebpts1(8) + 1) / 2
    rates = width * (nodes[:, None] + np.arange((shape + 9 * np.sqrt(shape) + 40) / width))
    table = np.linalg.solve(np.vander(nodes, increasing=True), (shape + 1) / special.hyp1f1(1, shape + 2, rates))
    return width, np.pad(table, ((0, 0), (0, 1)))
