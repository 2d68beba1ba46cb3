"""Which replicates a rule succeeded on, at one bit each, for the comparison on complete cases."""

import numpy as np

from riskstudy.core.types import Array

MOST_RECORDED = 2**20
"""Later replicates are not recorded, which keeps memory flat."""


def packed(succeeded: Array) -> Array:
    """The record of one block, from values that are NaN where the rule failed."""
    return np.packbits(~np.isnan(succeeded))


def extended(record: Array | None, count: int, later: Array | None) -> Array | None:
    """The record of `count` replicates, a whole number of blocks, and then of some `later` ones.

    None stands for a rule that never succeeded.
    """
    if later is None or count >= MOST_RECORDED:
        return record
    first = np.zeros(0, dtype=np.uint8) if record is None else record
    return np.concatenate([np.pad(first, (0, count // 8 - len(first))), later])[: MOST_RECORDED // 8]


def unpacked(record: Array, start: int, count: int) -> Array:
    """Whether the rule succeeded on each of the `count` replicates from `start`."""
    skipped = start % 8
    part = record[start // 8 : (start + count + 7) // 8]
    return np.asarray(
        np.unpackbits(part, count=skipped + count)[skipped:] if len(part) else np.zeros(count), dtype=bool
    )
