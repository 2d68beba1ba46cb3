"""Bracketed roots of many functions at once.

SciPy's `elementwise.find_root` finds the same roots in three times the time.
"""

from collections.abc import Callable

import numpy as np

from riskstudy.core.types import Array

_EPSILON = np.finfo(float).eps
_MOST_STEPS = 300


@np.errstate(all="ignore")
def find_root(
    function: Callable[[Array], Array], low: Array | float, high: Array | float, tolerance: Array | float = 0.0
) -> Array:
    """For each element, a point of [low, high] within `tolerance` of where `function` changes sign.

    Where there is no change of sign it is the end with the smaller |value|. The method is Chandrupatla's:
    inverse quadratic interpolation where that is safe, and else bisection, so jumps and infinities are fine.
    An element stops moving once it has converged, and so does not depend on the others.
    """
    fa, fb = function(np.asarray(low, dtype=float)), function(np.asarray(high, dtype=float))
    a, b, fa, fb = np.broadcast_arrays(low, high, fa, fb)
    best = np.where(np.isnan(fa) | np.isnan(fb), np.nan, np.where(abs(fa) <= abs(fb), a, b))
    active = np.sign(fa) * np.sign(fb) < 0
    share = np.asarray(0.5)
    for _ in range(_MOST_STEPS):
        if not active.any():
            break
        x = np.where(active, a + share * (b - a), best)
        fx = function(x)
        same = np.sign(fx) == np.sign(fa)
        c, fc = np.where(same, a, b), np.where(same, fa, fb)
        b, fb = np.where(same, b, a), np.where(same, fb, fa)
        a, fa = x, fx
        best = np.where(active, np.where(np.isnan(fa), np.nan, np.where(abs(fa) <= abs(fb), a, b)), best)
        least = (2 * _EPSILON * abs(best) + tolerance / 2 + 1e-300) / abs(b - a)
        active = active & (least < 0.5) & (fa != 0)
        xi, phi = (a - b) / (c - b), (fa - fb) / (fc - fb)
        quadratic = fa / (fb - fa) * fc / (fb - fc) + (c - a) / (b - a) * fa / (fc - fa) * fb / (fc - fb)
        share = np.clip(np.where((phi**2 < xi) & ((1 - phi) ** 2 < 1 - xi), quadratic, 0.5), least, 1 - least)
    return best
