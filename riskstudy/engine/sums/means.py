"""Means and their Monte Carlo errors, from the sums of independent groups of replicates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.sums.running_sums import Sums

LOST_DIGITS = 1e-9
"""A variance below this share of the squared mean cannot be had from a sum of squares."""


@dataclass(frozen=True)
class Means:
    """Each has a row for each cell."""

    count: Array
    mean: Array
    error: Array
    influence: Array
    """How far each independent part of the run moves the mean: a group, or a scramble of Sobol points."""
    parts: Array
    """How many of those hold replicates."""
    by_parts: Array
    """Whether the error comes from their scatter, and not from the sum of squares."""


def means(all_sums: Sequence[Sums], sizes: Array, scrambles: int = 0) -> Means:
    """`sizes` has the replicates in each group, for all cells or for each. Group g is in scramble g mod `scrambles`."""
    influence = np.array([sums.groups for sums in all_sums], dtype=float)
    present = np.array(np.broadcast_to(sizes, influence.shape), dtype=float)
    for own, sums in zip(present, all_sums, strict=True):
        if sums.missing is not None:
            own -= sums.missing
    count = present.sum(axis=1)
    mean = influence.sum(axis=1) / count
    influence -= np.multiply(present, mean[:, None], out=present)
    influence /= count[:, None]
    if scrambles:
        influence = influence.reshape(len(influence), -1, scrambles).sum(axis=1)
    parts = np.minimum(np.count_nonzero(sizes, axis=-1), np.full(len(mean), influence.shape[1]))
    spread = np.array([sums.squares for sums in all_sums]) / count - mean**2
    nearly_constant = spread < LOST_DIGITS * mean**2
    error, between = np.sqrt(spread / (count - 1)), scatter(influence, parts)
    # On discrete data every scramble may hold the same outcomes, and their agreement then says nothing of the error.
    agree = (between <= 1e-12 * abs(mean)) & (spread > 0)
    by_parts = nearly_constant | (bool(scrambles) & ~agree)
    error[by_parts] = between[by_parts]
    return Means(count, mean, np.where(count > 1, error, np.nan), influence, parts, by_parts)


def scatter(influence: Array, parts: Array) -> Array:
    """The error of a statistic that each of so many independent `parts` moves by its `influence`."""
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", influence, influence) * parts / np.maximum(parts - 1, 1)))
