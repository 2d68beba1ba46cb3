"""The true parameter values that a `[truth]` table stands for."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from riskstudy.core.arithmetic import as_number
from riskstudy.core.errors import InputError, located, unknown
from riskstudy.core.types import Array, Params
from riskstudy.core.validated import plain
from riskstudy.models.base import Model
from riskstudy.models.batches import numbers_in
from riskstudy.models.parameter import Parameter
from riskstudy.models.protocols import has_normal_mle, mle_variance_of

_MOST_ERRORS = 1e13


def true_values(model: Model, given: Mapping[str, Any]) -> Params:
    """The model's parameters from a `[truth]` table, each checked against its range."""
    parameters, given = model.parameters, dict(given)
    if not model.wraps_function:
        given = {key: as_number(value) for key, value in given.items()}
    shape = parameters.get("theta", Parameter()).shape
    vector = shape[0] if len(shape) == 1 else None
    spread = [key for key in ("norm", "nonzero") if vector and key not in parameters]
    for key in given:
        if key not in parameters and key not in spread:
            raise unknown(f"parameter of the {model.config_name()} model named", key, [*parameters, *spread])
    values: dict[str, Any] = {}
    if vector and given.keys() & set(spread):
        values["theta"] = _spread(vector, given)
        if np.isfinite([parameters["theta"].low, parameters["theta"].high]).any():
            with located("theta"):
                parameters["theta"].check(values["theta"].tolist())
    for name, parameter in parameters.items():
        if name not in values:
            if parameter.default is not None:
                given.setdefault(name, parameter.default)
            if name not in given:
                raise InputError(f'"{name}" is missing. Add {name} = …{" or norm = …" if spread else ""}.')
            with located(name):
                values[name] = parameter.check(given[name] if model.wraps_function else plain(given[name]))
    return values


def has_shapes(model: Model, truth: Params) -> bool:
    """Whether each true value that is an array of numbers has the shape that the model takes it to have."""
    arrays = {name: numbers_in(value) for name, value in truth.items() if name in model.parameters}
    return all(array is None or array.shape == model.parameters[name].shape for name, array in arrays.items())


def require_shapes(model: Model, truth: Params) -> None:
    """Refuse true values, off the grid, that call for another model than the generator's at the points around them."""
    if model.wraps_function and not has_shapes(model, truth):
        raise InputError("these true values have another shape than the model's.")


def require_visible_noise(model: Model, truth: Params) -> None:
    """Refuse a θ so large that the noise would be lost in rounding it, and the risk come out as 0."""
    if has_normal_mle(model) and (variance := mle_variance_of(model, np.asarray(truth["theta"])[None])) is not None:
        size = np.abs(truth["theta"])
        if (lost := (variance > 0) & (size > _MOST_ERRORS * np.sqrt(variance))).any():
            raise InputError(
                f"theta: {(size * lost).max():g} is over {_MOST_ERRORS:g} standard errors from 0, so rounding would "
                "hide the noise. Move it nearer to 0."
            )


def _spread(size: int, given: Mapping[str, Any]) -> Array:
    """θ from its `norm`, or from `theta` on the first `nonzero` coordinates."""
    if ("norm" in given) == ("theta" in given):
        raise InputError('give one of "theta" and "norm".')
    count = plain(given.get("nonzero", size))
    if type(count) is not int or not 0 <= count <= size:
        raise InputError(f"nonzero = {count!r} should be a whole number from 0 to {size}.")
    theta = np.zeros(size)
    if "theta" in given:
        with located("theta"):
            theta[:count] = Parameter(shape=(count,)).check(plain(given["theta"]))
        return theta
    with located("norm"):
        norm = Parameter(low=0, closed=True).check(plain(given["norm"]))
        if norm and not count:
            raise InputError("it must be 0 where nonzero = 0. Leave such cells out with `when`.")
    theta[:count] = norm / max(count, 1) ** 0.5
    return theta
