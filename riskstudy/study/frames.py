"""The four types of column that tables of results have, and the pandas dtypes that hold them."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

_TEXT: Any = pd.Series([], dtype=str).dtype
"""`object` before pandas 3, and `str` since."""
_TYPES = {"f": "number", "i": "count", "b": "flag"}


def typed(columns: pd.DataFrame | Mapping[str, Any], types: Mapping[str, str]) -> pd.DataFrame:
    """The columns named in `types`, in that order, each as "text", "number", "count" or "flag".

    Flags are pandas' `boolean`. Counts are `int64`, or `Int64` if any is missing. Empty text is missing.
    """
    return pd.DataFrame({name: converted(columns[name], kind) for name, kind in types.items()}, copy=False)


def empty(types: Mapping[str, str]) -> pd.DataFrame:
    """A table with these columns and no rows. Most studies have several, and a copy takes a twentieth of the time."""
    return _empty(*types.items()).copy()


@lru_cache
def _empty(*types: tuple[str, str]) -> pd.DataFrame:
    return typed({name: [] for name, _ in types}, dict(types))


def converted(values: Any, kind: str) -> Any:
    """One column, as an array of that type."""
    if kind == "number":
        return np.asarray(values, dtype=float)
    if kind == "flag":
        return pd.array(values, dtype="boolean")
    if kind == "count":
        return pd.array(values, dtype="Int64") if np.any(pd.isna(values)) else np.asarray(values, dtype=np.int64)
    # Text columns repeat a few labels, so each is converted once. The code of a missing value is −1.
    codes, labels = pd.factorize(values if isinstance(values, pd.Series) else np.asarray(values, dtype=object))
    return pd.array([*(str(label) or None for label in labels), None], dtype=_TEXT).take(codes)


def types_in(table: pd.DataFrame) -> dict[str, str]:
    """The type of each column of a table, as `typed` takes them."""
    return {str(name): _TYPES.get(dtype.kind, "text") for name, dtype in table.dtypes.items()}


def type_of(levels: Iterable[Any]) -> str:
    """The type of a factor's column that holds these levels, where None is an empty cell."""
    kinds = {float if type(level) is int and abs(level) >= 2**63 else type(level) for level in levels}
    if kinds <= {int}:
        return "count"
    return "number" if kinds <= {int, float, type(None)} else "flag" if kinds <= {bool, type(None)} else "text"
