"""Terms of log densities that SciPy computes too slowly, or with too few digits when the counts are huge."""

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.distributions.base import Values

_LARGE = 5000


@np.errstate(all="ignore")
def xlogy(a: Values, x: Values) -> Array:
    """a·log x, or 0 where a is. For one a, NumPy's logarithm is ten times as quick as `scipy.special.xlogy`."""
    return np.asarray(a * np.log(x) if not np.ndim(a) and a else special.xlogy(a, x))


@np.errstate(all="ignore")
def with_stirling(logs: Array, k: Values, rest: Values, p: Values, offset: Values = 0.0) -> Array:
    """`logs`, which is offset + log P(k successes and `rest` failures), worked out afresh where both are large.

    The plain formula is then a small difference of huge terms. Stirling's series cancels those on paper.
    """
    large = np.minimum(k, rest) > _LARGE
    if not large.any():
        return np.asarray(logs)
    n = np.add(k, rest, dtype=float)
    excess = n * p - k
    up, down = excess / k, -excess / rest
    deviance = k * (up - np.log1p(up)) + rest * (down - np.log1p(down))
    stirling = (1 / n - 1 / np.asarray(k) - 1 / np.asarray(rest)) / 12 + np.log(n / (2 * np.pi * k * rest)) / 2
    return np.where(large & (np.minimum(up, down) > -0.5), offset + stirling - deviance, logs)


def log_choose(n: Values, k: Values) -> Array:
    return np.asarray(-np.log1p(n) - special.betaln(n - k + 1.0, k + 1.0))
