"""Working through a batch a few rows at a time, so that temporary arrays stay in the processor's cache."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from riskstudy.core.types import Array


def power_of_two(most: float) -> int:
    """The largest power of two up to `most`, or 1."""
    return 1 << max(0, int(most).bit_length() - 1)


def in_chunks(function: Callable[..., Any], rows: int, *batches: Array) -> Any:
    """`function` on `rows` rows of the batches at a time, with its arrays, or mappings of arrays, joined."""
    rows = max(rows, 1)
    chunks = [function(*(batch[at : at + rows] for batch in batches)) for at in range(0, len(batches[0]), rows)]
    if len(chunks) == 1:
        return chunks[0]
    if isinstance(chunks[0], Mapping):
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}
    return np.concatenate(chunks)
