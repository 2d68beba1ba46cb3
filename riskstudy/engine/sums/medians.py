"""Enough of a sample's order statistics to give its median and the median's error, in constant storage.

A summary has two rows: some of the values in order, and how many of the sample each stands for. The median of a whole
run lies within a few √n ranks of the median of any n of its replicates, so that is where the values are kept densely.
Each is a value that really occurred, so the median of a discrete estimate is one of its values.

NumPy and SciPy have no streaming quantiles. Summaries are merged in the fixed order of `TreeReducer`, so the result
does not depend on how the work was cut.
"""

import numpy as np

from riskstudy.core.types import Array

_KEPT = 512
_DENSEST = 1 / 8
"""Kept values are evenly spaced within about this many √n ranks of the middle, and geometrically beyond."""


def summary_of(values: Array) -> Array | None:
    """The summary of `values`, which hold no NaN, or None if there are none."""
    return _thinned(np.sort(values), np.ones(len(values))) if len(values) else None


def merged(first: Array | None, second: Array | None) -> Array | None:
    """The summary of two samples together."""
    if first is None or second is None:
        return second if first is None else first
    values, weights = np.concatenate([first, second], axis=1)
    order = np.argsort(values, kind="stable")
    return _thinned(values[order], weights[order])


def quantiles(summary: Array, shares: Array) -> Array:
    """The sample's quantiles. They are precise near the median only."""
    values, weights = summary
    return np.asarray(np.interp(shares * weights.sum(), np.cumsum(weights) - weights / 2, values))


def _thinned(values: Array, weights: Array) -> Array:
    """Cut the ranks into runs, and let the value in the middle of each stand for it."""
    if len(values) <= _KEPT:
        return np.array([values, weights])
    ends = np.cumsum(weights)
    half, scale = ends[-1] / 2, _DENSEST * np.sqrt(ends[-1])
    edges = np.unique(np.round(half + scale * np.sinh(np.arcsinh(half / scale) * np.linspace(-1, 1, _KEPT + 1))))
    return np.array([values[np.searchsorted(ends, (edges[1:] + edges[:-1]) / 2)], np.diff(edges)])
