"""Judging from the largest losses whether their mean can be trusted.

A tail that falls like x^(−1/ξ) has an infinite mean for ξ ≥ 1 and an infinite variance for ξ ≥ ½.
"""

import numpy as np

from riskstudy.core.types import Array

_OPEN_ABOVE = 0.6
"""The fitted ξ above which the draws cannot rule out an infinite mean, given the full tail of 256 values."""
_FEWEST = 8


def is_heavy(largest: Array, count: int) -> bool:
    """Whether the `largest` of `count` losses leave the mean unsettled."""
    top = np.sort(largest)[-(count // 2 + 1) :]
    # Most tails are cleared by the very largest values alone, at little cost.
    extreme = top[-33:] - min(top[0], 0)
    if len(top) <= _FEWEST or not extreme[0] > 0 or np.log(extreme[1:] / extreme[0]).mean() < 0.45:
        return False
    excesses = top[top > top[0]] - top[0]
    if len(np.unique(excesses)) < _FEWEST:
        return False
    # A short tail fits loosely: ξ for an exponential one scatters by 1/√k around zero.
    return pareto_shape(excesses) > max(_OPEN_ABOVE, 4 / np.sqrt(len(excesses)))


def pareto_shape(excesses: Array) -> float:
    """The shape ξ of a generalized Pareto law fitted to sorted, positive excesses (Zhang and Stephens, 2009)."""
    count = len(excesses)
    nodes = 20 + int(np.sqrt(count))
    quartile = excesses[int(count / 4 + 0.5) - 1]
    slopes = 1 / excesses[-1] + (1 - np.sqrt(nodes / (np.arange(nodes) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-slopes[:, None] * excesses).mean(axis=1)
    profile = count * (np.log(-slopes / shapes) - shapes - 1)
    weights = np.exp(profile - profile.max())
    return float(np.log1p(-(weights @ slopes) / weights.sum() * excesses).mean())
