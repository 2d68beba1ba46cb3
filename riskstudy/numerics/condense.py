"""A few weighted values that stand for many, in sums of a smooth function."""

import numpy as np

from riskstudy.core.types import Array

WORTH_CONDENSING = 100
"""With fewer values than this, condensing them saves no time."""


def condensed(y: Array, width: float) -> tuple[Array, Array]:
    """Two values for each bin that holds observations, with their mean and variance; and their shares of the data."""
    y = np.sort(y, axis=1)
    bins, offsets = np.divmod(y - y[:, :1], width)
    places = (np.diff(bins, axis=1, prepend=0) > 0).cumsum(axis=1)
    shape = len(y), places.max() + 1
    places = (places + shape[1] * np.arange(len(y))[:, None]).ravel()
    counts, *sums = (
        np.bincount(places, terms, np.prod(shape)).reshape(shape)
        for terms in (None, (y - y[:, :1]).ravel(), offsets.ravel(), np.square(offsets).ravel())
    )
    mean, first, second = sums / np.maximum(counts, 1)
    spread = np.sqrt(np.maximum(second - first**2, 0))
    values = np.hstack([mean - spread, mean + spread]) + y[:, :1]
    return values.clip(y[:, :1], y[:, -1:]), np.tile(counts, 2) / (2 * y.shape[1])
