"""Type names that every layer shares."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeAlias

from numpy.typing import NDArray
from pydantic import Field

Array: TypeAlias = NDArray[Any]
"""Batches run along axis 0: (batch,) for a number a data set, (batch, k) for a vector."""

Params: TypeAlias = Mapping[str, Any]
"""Values of a model's parameters by name: one value for all data sets, or a batch of them."""

LIKE_TARGET = ("estimate", "se", "lower", "upper")
PARTS = (*LIKE_TARGET, "p_value", "reject", "predictive")
"""The parts of a decision that have a meaning of their own. The first few are shaped like the target."""
VITAL = ("estimate", "lower", "upper", "p_value", "reject")
"""A decision has failed if the first of these that it has is NaN. A missing `se`, say, is no failure."""

Probability: TypeAlias = Annotated[float, Field(gt=0, lt=1)]
Limit: TypeAlias = Annotated[float, Field(allow_inf_nan=True)]
"""An end of an interval, which may be infinite."""
