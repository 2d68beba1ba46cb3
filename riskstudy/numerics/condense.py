"""A few weighted values that stand for many, in sums of a smooth function."""

from typing import NamedTuple

import numpy as np

from riskstudy.core.types import Array

WORTH_CONDENSING = 100
"""With fewer values than this, condensing them saves no time."""
_MOST_CELLS_A_COUNT = 16


def distinct_counts(counts: Array, groups: Array) -> tuple[Array, Array]:
    """The distinct pairs of a group's number and a count, which broadcast to the shape of `counts`.

    Returns the flat position of one count for each pair, in the order of groups and then counts; and the number of
    each count's pair. Where a table of all the pairs is small, it is ten times as fast as `np.unique`.
    """
    low = counts.min()
    span = float(counts.max() - low + 1)
    if span * (groups.max() + 1) > _MOST_CELLS_A_COUNT * counts.size:
        _, positions, which = np.unique(groups + 1j * counts, return_index=True, return_inverse=True)
        return positions, which.reshape(counts.shape)
    cells = np.add(counts - low, groups * int(span), order="C").astype(np.intp, copy=False)
    table = np.full(cells.max() + 1, -1)
    table[cells.ravel()] = np.arange(cells.size)
    filled = np.flatnonzero(table >= 0)
    positions, table[filled] = table[filled], np.arange(len(filled))
    return positions, table.take(cells)


class Tally(NamedTuple):
    """The distinct counts of each row in rising order. Rows are padded to one length with their least, 0 times."""

    values: Array
    times: Array
    places: Array
    """For each count, its column here."""


def tallied(counts: Array) -> Tally:
    """The `Tally` of each row of `counts`."""
    positions, which = distinct_counts(counts, np.arange(len(counts))[:, None])
    rows, found = positions // counts.shape[1], counts.ravel()[positions]
    firsts = np.searchsorted(rows, np.arange(len(counts)))
    columns = np.arange(len(rows)) - firsts[rows]
    values, times = (
        np.repeat(found[firsts, None], columns.max() + 1, axis=1),
        np.zeros((len(counts), columns.max() + 1)),
    )
    values[rows, columns], times[rows, columns] = found, np.bincount(which.ravel())
    return Tally(values, times, which - firsts[:, None])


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
