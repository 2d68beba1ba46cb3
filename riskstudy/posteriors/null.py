"""A null hypothesis about one number: a point, or an interval."""

from numbers import Real
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import PlainValidator

from riskstudy.core.errors import InputError
from riskstudy.core.validated import plain

ROUNDING = 8 * float(np.finfo(float).eps)
"""Numbers within this share of each other, as 0.1 + 0.2 is of 0.3, are taken to be the same."""


def parse_null(value: Any) -> float | tuple[float, float]:
    """A finite point, or (low, high) with low < high."""
    value = plain(value)
    given = value if isinstance(value, tuple) and len(value) == 2 else (value, value)
    if not all(isinstance(end, Real) and not isinstance(end, bool) and end == end for end in given):
        raise InputError(f"{value!r} is not a null hypothesis. Give a number, or [low, high].")
    low, high = map(float, given)
    if low > high:
        raise InputError(f"[{low:g}, {high:g}] is empty. Put the lower end first.")
    if np.isinf(low) and np.isinf(high):
        raise InputError("this leaves nothing to test. Give a finite number, or an interval with a finite end.")
    return low if low == high else (low, high)


Null: TypeAlias = Annotated[float | tuple[float, float], PlainValidator(parse_null)]


def ends(null: float | tuple[float, float]) -> tuple[float, float]:
    return null if isinstance(null, tuple) else (null, null)


def widened(null: float | tuple[float, float]) -> tuple[float, float]:
    """The ends, moved out by a rounding error."""
    low, high = ends(null)
    return low - ROUNDING * abs(low), high + ROUNDING * abs(high)
