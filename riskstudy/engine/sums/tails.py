"""Judging from the largest losses whether their mean can be trusted.

A tail that falls like x^(−1/ξ) has an infinite mean for ξ ≥ 1 and an infinite variance for ξ ≥ ½.
"""

import numpy as np

from riskstudy.core.types import Array

_FEWEST = 8
_CAUTION = 2.3
"""How many standard errors above its fit ξ is allowed to be."""
_SKEWED = 0.35
"""Below this ξ the third moment is finite, and the correction for skewness is enough."""
_NEARLY_ONE = 0.77
"""At ξ = 1, the mean of two estimates from 256 values is above this 99 times in 100."""


def unseen(largest: Array, count: int, *, finite: bool = False, wary: bool = False) -> float:
    """How far above the mean of `count` losses the risk could be, judging by the `largest`; perhaps infinitely.

    With `finite`, other evidence says that the mean is. With `wary`, nothing else could show that it is not.
    """
    top = np.sort(largest)[-(min(count // 2, int(3 * np.sqrt(count))) + 1) :]
    # Most tails are cleared by Hill's estimate on the very largest values, at little cost.
    extreme = top[-33:] - min(top[0], 0)
    if extreme[0] > 0 and _hill(extreme) < _SKEWED:
        return 0.0
    if (excesses := _excesses(top)) is None:
        return 0.0
    # Rare events of about one size, as when a pretest errs, crowd together at the top. A heavy tail's spread out.
    if len(excesses) > 20 and _hill(excesses[-7:]) < 0.04:
        return 0.0
    shape, scale = pareto_fit(excesses)
    noise = 1 / np.sqrt(len(excesses))
    # A mixture with rare outliers looks heavy where its two parts meet, but not further out.
    if (
        len(top) > 128
        and (further := _excesses(top[-65:])) is not None
        and pareto_fit(further)[0] < min(shape - 0.65, 0.4)
    ):
        return 0.0
    # The fit to an exponential tail scatters by `noise` around zero.
    if shape < max(_SKEWED, 3.5 * noise):
        return 0.0
    worst_shape, its_scale = shape + _CAUTION * (1 + shape) * noise, scale * np.exp(-_CAUTION * noise)
    # A fit to few values is too noisy to open the band, unless it is itself near 1 or Hill's estimate agrees.
    noisy = len(excesses) < 100 and len(extreme) == 33 and shape < 0.9 and extreme[0] > 0 and _hill(extreme) < 0.65
    worst_shape = min(worst_shape, 0.9) if finite or noisy else worst_shape
    # With all the values kept, Hill's estimate from the upper half has little bias, and steadies the fit.
    steadied = (shape + _hill(top[len(top) // 2 :])) / 2 if wary and len(excesses) >= 200 and top[0] > 0 else 0
    if worst_shape >= 1 or steadied >= _NEARLY_ONE:
        return np.inf
    return max(float(len(excesses) * its_scale / (1 - worst_shape) - excesses.sum()) / count, 0.0)


def is_heavy(largest: Array, count: int) -> bool:
    """Whether the `largest` of `count` values leave their mean unsettled."""
    return unseen(largest, count) == np.inf


def _hill(top: Array) -> float:
    """Hill's (1975) estimate of ξ from sorted, positive values."""
    return float(np.log(top[1:] / top[0]).mean())


def _excesses(top: Array) -> Array | None:
    """Sorted values above the least of them, unless too few differ to fit a tail to."""
    excesses: Array = top[top > top[0]] - top[0]
    return excesses if np.count_nonzero(excesses[1:] > excesses[:-1]) + 1 >= _FEWEST else None


def pareto_fit(excesses: Array) -> tuple[float, float]:
    """A generalized Pareto law's shape ξ and scale, fitted to sorted, positive excesses (Zhang and Stephens, 2009)."""
    count = len(excesses)
    nodes = 20 + int(np.sqrt(count))
    quartile = excesses[int(count / 4 + 0.5) - 1]
    slopes = 1 / excesses[-1] + (1 - np.sqrt(nodes / (np.arange(nodes) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-slopes[:, None] * excesses).sum(axis=1) / count
    profile = count * (np.log(-slopes / shapes) - shapes - 1)
    weights = np.exp(profile - profile.max())
    slope = weights @ slopes / weights.sum()
    shape = np.log1p(-slope * excesses).sum() / count
    return float(shape), float(-shape / slope)
