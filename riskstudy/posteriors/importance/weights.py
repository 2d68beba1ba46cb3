"""The Pareto k̂ of many sets of importance weights at once. SciPy's `genpareto.fit` takes one set at a time."""

import numpy as np

from riskstudy.core.types import Array

_GRID = 24


@np.errstate(all="ignore")
def pareto_k(weights: Array) -> Array:
    """The shape of a generalized Pareto distribution fitted to the largest weights of each row.

    The weights have moments of order below 1/k̂, and an average is unreliable above 0.7 (Vehtari and others, 2024).
    The fit is Zhang and Stephens's (2009): a posterior mean, over a grid, of the ratio of shape to scale.
    """
    count = int(3 * weights.shape[1] ** 0.5)
    largest = np.sort(np.partition(weights, -count - 1, axis=1)[:, -count - 1 :], axis=1)
    excess = largest[:, 1:] - largest[:, :1]
    excess = np.maximum(excess / excess[:, -1:], 1e-20).astype(np.float32)
    steps = np.sqrt(_GRID / (np.arange(_GRID, dtype=np.float32) + 0.5)) - 1
    ratios = steps / (3 * excess[:, int(count / 4 - 0.5), None]) - 1
    shapes = np.log(1 + ratios[..., None] * excess[:, None]).mean(axis=2)
    profile = np.nan_to_num(count * (np.log(ratios / shapes) - shapes), nan=-np.inf, posinf=-np.inf)
    shares = np.exp(profile - profile.max(axis=1, keepdims=True))
    ratio = (shares * ratios).sum(axis=1) / shares.sum(axis=1)
    return np.asarray(np.log1p(ratio[:, None] * excess).mean(axis=1), dtype=float)
