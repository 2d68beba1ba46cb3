"""Looking things up in one table for each element of a batch. Tables run along axis 0."""

import numpy as np

from riskstudy.core.types import Array


def pick(table: Array, index: Array) -> Array:
    """table[index] for each element, where `index` may have more axes in front of the batch."""
    cells = np.arange(int(np.prod(table.shape[1:]))).reshape(table.shape[1:])
    return np.asarray(table.reshape(-1).take(index * cells.size + cells))


def count_below(table: Array, x: Array | float, strictly: bool = False) -> Array:
    """How many entries of each rising table are at most x, or with `strictly` less than x."""
    table, length = np.ascontiguousarray(table), len(table)
    count = np.zeros(np.broadcast_shapes(np.shape(x), table.shape[1:]), dtype=np.intp)
    for power in reversed(range(length.bit_length())):
        trial = np.minimum(count + (1 << power), length)
        entry = pick(table, trial - 1)
        count = np.where(entry < x if strictly else entry <= x, trial, count)
    return count


def first_marked(marks: Array, most: int | None = None) -> tuple[Array, Array]:
    """The positions of the marks in each table, in order and padded to one length, and which are real."""
    counts = marks.sum(axis=0)
    length = max(int(counts.max(initial=0)), 1)
    positions = np.argsort(~marks, axis=0, kind="stable")[: min(length, most or length)]
    return positions, np.take_along_axis(marks, positions, axis=0)


def runs(marks: Array, most: int | None = None) -> tuple[Array, Array, Array]:
    """As `first_marked`, for the first and the last position of each run of marks."""
    changes = np.diff(marks, axis=0, prepend=False, append=False)
    first, real = first_marked(marks & changes[:-1], most)
    return first, first_marked(marks & changes[1:], most)[0], real


def occurrence(numbers: Array) -> Array:
    """For each entry of a vector of whole numbers from 0 up, how many earlier entries are equal to it."""
    counts, earlier = np.bincount(numbers), np.empty_like(numbers)
    earlier[np.argsort(numbers, kind="stable")] = np.arange(len(numbers)) - (counts.cumsum() - counts).repeat(counts)
    return earlier
