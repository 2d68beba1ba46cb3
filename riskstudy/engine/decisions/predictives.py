"""Batches of predictive distributions, which must be cut and joined like any other part of a decision."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution


def is_law(value: Any) -> bool:
    return hasattr(value, "logpdf") or hasattr(value, "logpmf")


def is_batch(value: Any) -> bool:
    """Whether `value` holds a distribution for each data set: ours, or a frozen one of scipy.stats."""
    return isinstance(value, Distribution) or (is_law(value) and hasattr(value, "kwds"))


def one_a_row(laws: Any, count: int) -> Array:
    """A batch as an array of objects with `logpdf` or `logpmf`."""
    if isinstance(laws, np.ndarray):
        return laws
    return np.fromiter(
        (SimpleNamespace(logpdf=partial(_log_density, laws, count, row)) for row in range(count)), object
    )


def _log_density(laws: Any, count: int, row: int, value: Any) -> Any:
    if isinstance(laws, Distribution):
        return laws[np.array([row])].joint_log_pdf(np.asarray(value)[None])

    def own(parameter: Any) -> Any:
        return parameter[row] if np.ndim(parameter) > np.ndim(value) and len(parameter) == count else parameter

    density = laws.dist.logpmf if hasattr(laws.dist, "logpmf") else laws.dist.logpdf
    return density(value, *map(own, laws.args), **{name: own(each) for name, each in laws.kwds.items()})
