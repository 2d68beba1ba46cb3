"""`scipy.special`, imported when a function is first asked for: that takes longer than a small study does.

The two quantiles that every study's bands need are written out here, so that many studies never import it.
"""

import math
from functools import lru_cache
from importlib import import_module
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from riskstudy.core.types import Array

_STEPS = np.arange(-130, 131) / 32
_NODES = np.exp(np.pi / 2 * np.sinh(_STEPS))
_WEIGHTS = np.pi / 64 * np.cosh(_STEPS) * _NODES
"""The exp-sinh rule on 0 to infinity (Takahasi and Mori, 1974)."""


def _scipy() -> Any:
    return import_module("scipy.special")


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return globals().setdefault(name, getattr(_scipy(), name))


def xlogy(a: ArrayLike, x: ArrayLike) -> Array:
    """a·log x, or 0 where a is. For one a, NumPy's logarithm is ten times as quick as SciPy's function."""
    with np.errstate(all="ignore"):
        return np.asarray(np.multiply(a, np.log(x)) if not np.ndim(a) and a else _scipy().xlogy(a, x))


def normal_reach(tail: float) -> float:
    """The point that a standard normal exceeds with probability `tail`."""
    return -NormalDist().inv_cdf(tail)


def student_reach(df: ArrayLike, tail: ArrayLike) -> Array:
    """The point that Student's t exceeds with probability `tail`, below 1/2. It is NaN with no degrees of freedom."""
    return np.asarray(np.frompyfunc(_student_reach, 2, 1)(df, tail), dtype=float)


@lru_cache(maxsize=4096)
def _student_reach(df: float, tail: float) -> float:
    """Newton's method on the log of the tail's mass, which is concave in log t."""
    if not df > 0:
        return math.nan

    def log_density(t: Any) -> Any:
        return -(df + 1) / 2 * np.log1p(t * t / df)

    with np.errstate(under="ignore"):
        wanted = math.log(2 * tail * (_WEIGHTS @ np.exp(log_density(_NODES))))
        t, step = normal_reach(tail), math.inf
        while abs(step) > 1e-9:
            height = log_density(t)
            ratio = _WEIGHTS @ np.exp(log_density(t * (1 + _NODES)) - height)  # The mass, over t times the density.
            step = (math.log(t * ratio) + height - wanted) * ratio
            t *= math.exp(step)
    return t
