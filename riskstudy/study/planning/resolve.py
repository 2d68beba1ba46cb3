"""Turning what a config says, with its factors filled in, into components and plain values."""

import inspect
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from riskstudy.core.component import Component, as_table, describe
from riskstudy.core.errors import InputError, located
from riskstudy.core.functions import UserFunction, names_function
from riskstudy.core.randomness import seeded
from riskstudy.core.validated import only_numbers
from riskstudy.engine.decisions.batch import message_of
from riskstudy.engine.samplers.streams import Streams
from riskstudy.study.datafile import column_value, names_column

C = TypeVar("C", bound=Component)


class Resolver:
    """Finds files beside the config, and works out each option that a function gives just once."""

    def __init__(self, folder: Path, seed: int) -> None:
        self._folder, self._seed = folder, seed
        self._computed: dict[str, Any] = {}

    def with_files(self, spec: Any, key: str = "") -> Any:
        """`spec`, the value of `key`, with functions loaded and data columns read, at any depth."""
        if isinstance(spec, str):
            return UserFunction.of(spec, self._folder) if names_function(spec) else spec
        if isinstance(spec, Mapping):
            if names_column(spec):
                return column_value(spec, self._folder, is_sd=key == "sd")
            return {name: item if name == "label" else self.with_files(item, name) for name, item in spec.items()}
        if isinstance(spec, list | tuple):
            return list(spec if only_numbers(spec) else map(self.with_files, spec))
        return spec

    def component(self, kind: type[C], spec: Any) -> C:
        spec = self.with_files(spec)
        if isinstance(spec, Mapping) and (named := kind.named_by(spec.get("use"))):
            spec = {key: item if _takes_code(named, key) else self.value(key, item) for key, item in spec.items()}
        return kind.parse(spec)

    def value(self, key: str, spec: Any) -> Any:
        """`spec`, or its result if it is a function that stands for a value."""
        options = as_table(spec)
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
