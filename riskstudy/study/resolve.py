"""Turning what a config says, with its factors filled in, into components and true values."""

import inspect
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import numpy as np

from riskstudy.core.arithmetic import as_number
from riskstudy.core.component import Component, describe
from riskstudy.core.errors import InputError, located, unknown
from riskstudy.core.functions import UserFunction, names_function
from riskstudy.core.randomness import seeded
from riskstudy.core.types import Array, Params
from riskstudy.core.validated import plain
from riskstudy.engine.decided import message_of
from riskstudy.engine.streams import Streams
from riskstudy.models.base import Model
from riskstudy.models.parameter import Parameter
from riskstudy.study.datafile import column_value, names_column

C = TypeVar("C", bound=Component)
_MOST_ERRORS = 1e13


class Resolver:
    """Finds files beside the config, and works out each option that a function gives just once."""

    def __init__(self, folder: Path, seed: int) -> None:
        self._folder, self._seed = folder, seed
        self._computed: dict[str, Any] = {}

    def with_files(self, spec: Any) -> Any:
        """`spec` with functions loaded and data columns read, at any depth."""
        if isinstance(spec, str):
            return UserFunction.of(spec, self._folder) if names_function(spec) else spec
        if isinstance(spec, Mapping):
            if names_column(spec):
                return column_value(spec, self._folder)
            return {key: item if key == "label" else self.with_files(item) for key, item in spec.items()}
        return [self.with_files(item) for item in spec] if isinstance(spec, list | tuple) else spec

    def component(self, kind: type[C], spec: Any) -> C:
        spec = self.with_files(spec)
        if isinstance(spec, Mapping) and (named := kind.named_by(spec.get("use"))):
            spec = {key: item if _takes_code(named, key) else self.value(key, item) for key, item in spec.items()}
        return kind.parse(spec)

    def value(self, key: str, spec: Any) -> Any:
        """`spec`, or its result if it is a function that stands for a value."""
        options = dict(spec) if isinstance(spec, Mapping) else {"use": spec}
        use = options.pop("use", None)
        if not callable(use) or isinstance(use, Component) or (use is spec and not _needs_no_arguments(use)):
            return spec
        function = UserFunction.of(use)
        name = json.dumps([self._seed, function.name, describe(options)], sort_keys=True)
        known = f"{id(function.call)} {name}"
        if known not in self._computed:
            with located(key):
                self._computed[known] = _called(function, options, Streams(name))
        return self._computed[known]

    def truth(self, spec: Mapping[str, Any]) -> dict[str, Any]:
        return {key: self.value(key, item) for key, item in self.with_files(spec).items()}


def _takes_code(component: type[Component], key: str) -> bool:
    """Whether this option of `component` is itself a function or a component."""

    def is_code(annotation: Any) -> bool:
        named = inspect.isclass(annotation) and issubclass(annotation, Component | UserFunction)
        return named or any(map(is_code, get_args(annotation)))

    return key == "use" or (key in component.model_fields and is_code(component.model_fields[key].annotation))


def _needs_no_arguments(use: Any) -> bool:
    """Anything else is meant to be passed on as it is, such as `np.median` or a class."""
    function = UserFunction.of(use)
    try:
        function.check_call(0, {}, offered=("rng",))
    except InputError:
        return False
    return inspect.isfunction(function.call)


def _called(function: UserFunction, options: dict[str, Any], streams: Streams) -> Any:
    function.check_call(0, options, offered=("rng",))

    def run(rngs: Any) -> Any:
        rng = next(iter(rngs))
        return function(**options) if rng is None else function(**options, rng=rng)

    try:
        return seeded(function, streams.window(0, 1).each_rng, "option", 1, run)
    except Exception as error:
        raise InputError(f"{function!r} failed: {message_of(error)}") from error


def true_values(model: Model, given: Mapping[str, Any]) -> Params:
    """The model's parameters from a `[truth]` table, each checked against its range."""
    parameters, given = model.parameters, dict(given)
    if not model.wraps_function:
        given = {key: as_number(value) for key, value in given.items()}
    vector = parameters.get("theta", Parameter()).size
    spread = [key for key in ("norm", "nonzero") if vector and key not in parameters]
    for key in given:
        if key not in parameters and key not in spread:
            raise unknown(f"parameter of the {model.config_name()} model named", key, [*parameters, *spread])
    values: dict[str, Any] = {}
    if vector and given.keys() & set(spread):
        values["theta"] = _spread(vector, given)
    for name, parameter in parameters.items():
        if name not in values:
            if name not in given:
                raise InputError(f'"{name}" is missing. Add {name} = …{" or norm = …" if spread else ""}.')
            with located(name):
                values[name] = parameter.check(given[name] if model.wraps_function else plain(given[name]))
    return values


def require_visible_noise(model: Model, truth: Params) -> None:
    """Refuse a θ so large that the noise would be lost in rounding it, and the risk come out as 0."""
    if model.mle_is_normal and (variance := model.mle_variance(np.asarray(truth["theta"])[None])) is not None:
        size, variance = np.broadcast_arrays(np.abs(truth["theta"]), variance)
        if (lost := (variance > 0) & (size > _MOST_ERRORS * np.sqrt(variance))).any():
            raise InputError(
                f"theta: {size[lost][0]:g} is over {_MOST_ERRORS:g} standard errors from 0, so rounding would hide "
                "the noise. Move it nearer to 0."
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
            theta[:count] = Parameter(size=count).check(plain(given["theta"]))
        return theta
    with located("norm"):
        norm = Parameter(low=0, closed=True).check(plain(given["norm"]))
        if norm and not count:
            raise InputError("it must be 0 where nonzero = 0. Leave such cells out with `when`.")
    theta[:count] = norm / max(count, 1) ** 0.5
    return theta
