"""What each replicate adds to the performance measures: bias, coverage and the rest."""

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy import special

from riskstudy.core.errors import unknown
from riskstudy.core.types import PARTS, Array
from riskstudy.engine.decisions.batch import has_nan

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
    parts: Mapping[str, Any], target: Any, scalar: bool, level: float, extras: Collection[str], error: Any = None
) -> dict[Channel, Array]:
    """The values that the measures are made from, one a replicate. Ends of intervals are relative to the target.

    `error` is the estimate less the target, if that is at hand.
    """
    values: dict[Channel, Array] = {OTHER + name: part for name, part in parts.items() if name not in PARTS}
    if error is None and "estimate" in parts and (scalar or "se" in parts):
        error = parts["estimate"] - target
    ends = _interval(parts, target, error, level)
    if scalar:
        values |= {} if error is None else {ERROR: error}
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
        values[REJECT] = rejections(parts["p_value"], level)
    return {name: np.asarray(value, dtype=float) for name, value in values.items() if np.ndim(value) == 1}


def rejections(p_values: Array, level: float) -> Array:
    """1 where a p-value is at most 1 − `level`, and else 0."""
    # Rounded, since 1 − 0.9 falls just short of a permutation test's p = 0.1.
    return np.where(np.isnan(p_values), np.nan, p_values <= round(1 - level, 15))


def require_extras(names: Collection[str], also: Collection[str] = ()) -> None:
    """Refuse a name that is neither that of an extra measure nor among `also`."""
    for name in names:
        if name not in (known := (*EXTRAS, *also)):
            raise unknown("extra measure", name, known)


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
    parts: Mapping[str, Any], target: Any, size: int, level: float, extras: Collection[str], error: Array | None
) -> dict[Channel, Array]:
    """`raw_material` for each of the target's `size` coordinates, which are numbered row by row in a matrix."""
    shaped = (name for name in ("estimate", "se", "lower", "upper") if name in parts)
    columns = {name: np.reshape(parts[name], (len(parts[name]), -1)).T for name in shaped}
    columns = {name: np.broadcast_to(part, (size, part.shape[1])) for name, part in columns.items()}
    errors = [None] * size if error is None else error.reshape(len(error), size).T
    values: dict[Channel, Array] = {}
    for coordinate, truth in enumerate(np.reshape(target, (-1, size)).T):
        own = {name: part[coordinate] for name, part in columns.items()}
        values |= _of_coordinate(coordinate, raw_material(own, truth, True, level, extras, errors[coordinate]))
    return values


def _of_coordinate(coordinate: int | None, values: dict[Channel, T]) -> dict[Channel, T]:
    return values if coordinate is None else {f"{coordinate}:{name}": each for name, each in values.items()}


@cache
def _has_coordinate(channel: Channel) -> bool:
    return isinstance(channel, str) and channel[0].isdigit()


@cache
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


def _interval(parts: Mapping[str, Any], target: Any, error: Array | None, level: float) -> dict[str, Array]:
    """The ends that were given, or else those of Wald's interval."""
    ends = {name: parts[name] - target for name in ("lower", "upper") if name in parts}
    if ends or error is None or "se" not in parts:
        return ends
    reach = -special.ndtri((1 - level) / 2) * parts["se"]
    return {"lower": error - reach, "upper": error + reach}


def _of_interval(lower: Any, upper: Any) -> dict[Channel, Array]:
    """Coverage, which is NaN where there is no interval, and length. One of the ends may be None."""
    covered = _holds(lower, upper, 0.0).astype(float)
    ends = [end for end in (lower, upper) if end is not None]
    length = upper - lower if len(ends) == 2 else ends[0]
    if has_nan(length):
        covered[np.isnan(ends).any(axis=0)] = np.nan
    return {COVERED: covered, LENGTH: length} if len(ends) == 2 else {COVERED: covered}


def _holds(lower: Any, upper: Any, point: float) -> Array:
    if lower is None or upper is None:
        return np.asarray(upper >= point if lower is None else lower <= point)
    return np.asarray((lower <= point) & (upper >= point))


def ingredients(values: dict[Channel, Array], weights: Array | None = None) -> dict[Channel, Array]:
    """The channels to sum for one block, where each entry of `values` came up `weights` times."""
    if any(map(_has_coordinate, values)):
        each = (_of_coordinate(at, ingredients(own, weights)) for at, own in by_coordinate(values).items())
        return {channel: column for own in each for channel, column in own.items()}
    channels = dict(values)
    lower, upper = channels.pop("lower", None), channels.pop("upper", None)
    if ERROR in values and SQUARED_ERROR not in values:
        channels[SQUARED_ERROR] = np.square(values[ERROR])
    if ERROR in values and SQUARED_SE in values:
        lacks_se = np.isnan(values[SQUARED_SE]) if has_nan(values[SQUARED_SE]) else None
        for name, whole in ((ERROR_WITH_SE, ERROR), (SQUARED_ERROR_WITH_SE, SQUARED_ERROR)):
            channels[name] = channels[whole] if lacks_se is None else np.where(lacks_se, np.nan, channels[whole])
    if lower is not None or upper is not None:
        channels |= _of_interval(lower, upper)
        if ERROR in values:
            channels[CENTRE_COVERED] = _covers_centre(values[ERROR], lower, upper, channels[COVERED], weights)
    return channels


def _covers_centre(error: Array, lower: Any, upper: Any, covered: Array, weights: Array | None) -> Array:
    """Whether each interval holds the block's mean estimate, plus that replicate's pull on the rate through the mean.

    The second term sums to zero. It puts the noise of the mean into the rate's error, which matters under skewness.
    """
    count = len(error) if weights is None else weights.sum()

    def total(values: Array) -> Any:
        if weights is not None:
            return weights @ values
        return np.count_nonzero(values) if values.dtype == bool else values.sum()

    def finite_mean(values: Array) -> Any:
        finite = np.isfinite(values)
        return total(np.where(finite, values, 0)) / total(finite)

    centre = total(error) / count
    complete = np.isfinite(centre) and not has_nan(covered)
    centre = centre if complete else finite_mean(error)
    offset, holds = error - centre, _holds(lower, upper, centre)
    variance = offset @ offset / count if complete and weights is None else finite_mean(offset * offset)
    step = 2 * np.sqrt(variance / count)
    if not 0 < step < np.inf:
        return np.asarray(holds + 0 * covered)
    if not complete:
        offset = np.where(np.isfinite(offset), offset, 0) + 0 * covered
        offset -= finite_mean(offset)
        count = total(~np.isnan(covered))
    above, below = (total(_holds(lower, upper, centre + shift)) for shift in (step, -step))
    offset *= (above - below) / (2 * step * count)
    offset += holds
    return np.asarray(offset)


@cache
def may_be_heavy(channel: Channel) -> bool:
    """Whether this channel's tail needs watching. That of the error shows in its square."""
    return ingredient_of(channel) not in _UNWATCHED
