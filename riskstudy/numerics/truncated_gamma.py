"""The density proportional to λ^(shape − 1)·exp(−rate·λ) on 0 to 1."""

import numpy as np
from scipy import special

from riskstudy.core.types import Array


def unit_gamma_mean(shape: float, rate: Array) -> Array:
    """Its mean, for any shape > 0 and rate ≥ 0.

    With M = ₁F₁(1; shape + 2; rate) it is shape/(rate + (shape + 1)/M), a sum of positive terms. The usual ratio
    of incomplete gamma functions is 0/0 when the shape is large and the rate is small.
    """
    denominator = np.array(rate, dtype=float)
    # Further out, 1/M is below the rounding of the rate.
    near = denominator < shape + 9 * np.sqrt(shape) + 40
    denominator[near] += (shape + 1) / special.hyp1f1(1, shape + 2, denominator[near])
    return np.divide(shape, denominator, out=denominator)
