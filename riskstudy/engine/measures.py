"""What each replicate adds to the performance measures: bias, coverage and the rest."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.decided import PARTS
from riskstudy.engine.tally import Channel


def raw_material(parts: Mapping[str, Any], target: Any, scalar: bool, level: float) -> dict[Channel, Array]:
    """The values that the measures are made from, one a replicate. Ends of intervals are relative to the target."""
    values: dict[Channel, Array] = {f"mean {name}": part for name, part in parts.items() if name not in PARTS}
    if scalar:
        values |= {name: parts[name] - target for name in ("estimate", "lower", "upper") if name in parts}
        values |= {"se": parts["se"]} if "se" in parts else {}
    if "reject" in parts:
        values["reject"] = parts["reject"]
    elif "p_value" in parts:
        values["reject"] = np.where(np.isnan(parts["p_value"]), np.nan, parts["p_value"] <= 1 - level)
    return {name: np.asarray(value, dtype=float) for name, value in values.items() if np.ndim(value) == 1}


def ingredients(values: dict[Channel, Array], weights: Array | None = None) -> dict[Channel, Array]:
    """The channels to sum for one block, where each entry of `values` came up `weights` times."""
    if "estimate" not in values:
        return values
    return values | {"squared error": values["estimate"] ** 2}
