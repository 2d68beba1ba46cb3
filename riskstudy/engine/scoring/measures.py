"""What each replicate adds to the performance measures: bias, coverage and the rest."""

from collections.abc import Collection, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy import special

from riskstudy.core.errors import unknown
from riskstudy.core.types import PARTS, Array

Channel: TypeAlias = int | str
"""A number that each replicate yields: a loss by its position, or a measure's ingredient by name.

The name of one coordinate's ingredient starts with the coordinate's number and a colon."""
T = TypeVar("T")

ERROR, SQUARED_ERROR, SQUARED_SE = "error", "squared error", "squared se"
ERROR_WITH_SE, SQUARED_ERROR_WITH_SE = "error with se", "squared error with se"
"""The same, of just the replicates that have a standard error: what that error is to be judged against."""
COVERED, CENTRE_COVERED, LENGTH, REJECT = "covered", "centre covered", "length", "reject"
RATES = (COVERED, CENTRE_COVERED, REJECT)
RELATIVE_ERROR, SQUARED_RELATIVE_ERROR = "relative error", "squared relative error"
MEDIANS = ("median_bias", "median_absolute_error")
"""The channels whose median is wanted in place of their mean."""
EXTRAS = (*MEDIANS, "relative_bias")
"""The measures that are worked out only on request."""
OTHER = "mean "
"""The start of the channel of any other number that an estimator returns."""
_UNWATCHED = frozenset({ERROR, ERROR_WITH_SE, RELATIVE_ERROR, *RATES, *MEDIANS})
TRUE_VALUE = "true_value"
SUCCEEDED = "succeeded"
"""A channel that is NaN just where the rule failed. It is recorded, not summed."""


def raw_material(
    parts: Mapping[str, Any], target: Any, scalar: bool, level: float, extras: Collection[str] = ()
) -> dict[Channel, Array]:
    """The values that the measures are made from, one a replicate. Ends of intervals are relative to the target."""
    values: dict[Channel, Array] = {OTHER + name: part for name, part in parts.items() if name not in PARTS}
    ends = _interval(parts, target, level)
    if scalar:
        values |= {ERROR: parts["estimate"] - target} if "estimate" in parts else {}
        values |= {SQUARED_SE: parts["se"] ** 2} if "se" in parts else {}
        values |= ends.items()
        values |= _for_extras(extras, values[ERROR], target) if extras and ERROR in values else {}
    elif ends:
        values |= {
            name: each.reshape(len(each), -1).mean(axis=1)
            for name, each in _of_interval(ends.get("lower"), ends.get("upper")).items()
        }
    if "reject" in parts:
        values[REJECT] = parts["reject"]
    elif "p_value" in parts:
        # Rounded, since 1 − 0.9 falls just short of a permutation test's p = 0.1.
        values[REJECT] = np.where(np.isnan(parts["p_value"]), np.nan, parts["p_value"] <= round(1 - level, 15))
    return {name: np.asarray(value, dtype=float) for name, value in values.items() if np.ndim(value) == 1}


def require_extras(names: Collection[str]) -> None:
    """Refuse a name that is not that of an extra measure."""
    for name in names:
        if name not in EXTRAS:
            raise unknown("extra measure", name, EXTRAS)


def _for_extras(extras: Collection[str], error: Array, target: Any) -> dict[Channel, Array]:
    values: dict[Channel, Array] = {}
    if "median_bias" in extras:
        values["median_bias"] = error
    if "median_absolute_error" in extras:
        values["median_absolute_error"] = np.abs(error)
    if "relative_bias" in extras:
        values[RELATIVE_ERROR] = relative = error / np.where(target == 0, np.nan, target)
        values[SQUARED_RELATIVE_ERROR] = relative * relative
    return values


def material_by_coordinate(
    parts: Mapping[str, Any], target: Any, size: int, level: float, extras: Collection[str]
) -> dict[Channel, Array]:
    """`raw_material` for each of the target's `size` coordinates, which are numbered row by row in a matrix."""
    shaped = (name for name in ("estimate", "se", "lower", "upper") if name in parts)
    columns = {name: np.reshape(parts[name], (len(parts[name]), -1)).T for name in shaped}
    columns = {name: np.broadcast_to(part, (size, part.shape[1])) for name, part in columns.items()}
    values: dict[Channel, Array] = {}
    for coordinate, truth in enumerate(np.reshape(target, (-1, size)).T):
        own = {name: part[coordinate] for name, part in columns.items()}
        values |= _of_coordinate(coordinate, raw_material(own, truth, True, level, extras))
    return values


def _of_coordinate(coordinate: int | None, values: dict[Channel, T]) -> dict[Channel, T]:
    return values if coordinate is None else {f"{coordinate}:{name}": each for name, each in values.items()}


def _has_coordinate(channel: Channel) -> bool:
    return isinstance(channel, str) and channel[0].isdigit()


def ingredient_of(channel: Channel) -> Channel:
    """The channel's name without any coordinate."""
    return str(channel).partition(":")[2] if _has_coordinate(channel) else channel


def by_coordinate(values: Mapping[Channel, T]) -> dict[int | None, dict[Channel, T]]:
    """`values` by coordinate and then ingredient. Those of the whole target are under None."""
    found: dict[int | None, dict[Channel, T]] = {}
    for channel, each in values.items():
        coordinate = int(str(channel).partition(":")[0]) if _has_coordinate(channel) else None
        found.setdefault(coordinate, {})[ingredient_of(channel)] = each
    return found


def _interval(parts: Mapping[str, Any], target: Any, level: float) -> dict[str, Array]:
    """The ends that were given, or else those of Wald's interval."""
    ends = {name: parts[name] - target for name in ("lower", "upper") if name in parts}
    if ends or not {"estimate", "se"} <= parts.keys():
        return ends
    error, reach = parts["estimate"] - target, -special.ndtri((1 - level) / 2) * parts["se"]
    return {"lower": error - reach, "upper": error + reach}


def _of_interval(lower: Any, upper: Any) -> dict[Channel, Array]:
    """One of the ends may be None."""
    covered: dict[Channel, Array] = {COVERED: _covers(lower, upper, 0.0)}
    return covered if lower is None or upper is None else covered | {LENGTH: upper - lower}


def _holds(lower: Any, upper: Any, point: float) -> Array:
    if lower is None or upper is None:
        return np.asarray(upper >= point if lower is None else lower <= point)
    return np.asarray((lower <= point) & (upper >= point))


def _covers(lower: Any, upper: Any, point: float) -> Array:
    """1 where the interval holds `point`, 0 where it does not, and NaN where there is no interval."""
    covered = _holds(lower, upper, point).astype(float)
    for end in (lower, upper):
        if end is not None and (absent := np.isnan(end)).any():
            covered[absent] = np.nan
    return covered


def ingredients(values: dict[Channel, Array], weights: Array | None = None) -> dict[Channel, Array]:
    """The channels to sum for one block, where each entry of `values` came up `weights` times."""
    if any(map(_has_coordinate, values)):
        each = (_of_coordinate(at, ingredients(own, weights)) for at, own in by_coordinate(values).items())
        return {channel: column for own in each for channel, column in own.items()}
    channels = dict(values)
    lower, upper = channels.pop("lower", None), channels.pop("upper", None)
    if ERROR in values and SQUARED_ERROR not in values:
        channels[SQUARED_ERROR] = values[ERROR] * values[ERROR]
    if ERROR in values and SQUARED_SE in values:
        lacks_se = np.isnan(values[SQUARED_SE])
        for name, whole in ((ERROR_WITH_SE, ERROR), (SQUARED_ERROR_WITH_SE, SQUARED_ERROR)):
            channels[name] = np.where(lacks_se, np.nan, channels[whole]) if lacks_se.any() else channels[whole]
    if lower is not None or upper is not None:
        channels |= _of_interval(lower, upper)
        if ERROR in values:
            channels[CENTRE_COVERED] = _covers_centre(values[ERROR], lower, upper, weights)
    return channels


def _covers_centre(error: Array, lower: Any, upper: Any, weights: Array | None) -> Array:
    """Whether each interval holds the block's mean estimate, plus that replicate's pull on the rate through the mean.

    The second term sums to zero. It puts the noise of the mean into the rate's error, which matters under skewness.
    """

    def mean(values: Array) -> float:
        total = values.sum() if weights is None else weights @ values
        if np.isfinite(total):
            return float(total / (len(values) if weights is None else weights.sum()))
        present = np.isfinite(values) * (1.0 if weights is None else weights)
        return float(present @ np.where(present > 0, values, 0) / present.sum())

    centre = mean(error)
    covered, offset = _covers(lower, upper, centre), error - centre
    step = 2 * np.sqrt(mean(offset * offset) / (len(error) if weights is None else weights.sum()))
    if not 0 < step < np.inf:
        return covered
    above, below = (_holds(lower, upper, centre + shift) for shift in (step, -step))
    change = np.count_nonzero(above) - np.count_nonzero(below) if weights is None else weights @ above - weights @ below
    intervals = len(covered) if weights is None else weights.sum()
    if not np.isfinite(covered @ offset):
        offset = np.where(np.isfinite(offset), offset, 0) + 0 * covered
        offset -= mean(offset)
        intervals = np.sum(~np.isnan(covered) * (1 if weights is None else weights))
    return np.asarray(covered + change / (2 * step * intervals) * offset)


def may_be_heavy(channel: Channel) -> bool:
    """Whether this channel's tail needs watching. That of the error shows in its square."""
    return ingredient_of(channel) not in _UNWATCHED
