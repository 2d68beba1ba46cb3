"""The base of every model, prior, loss and estimator."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import model_validator

from riskstudy.core.errors import InputError, unknown
from riskstudy.core.functions import UserFunction, names_function
from riskstudy.core.registry import members
from riskstudy.core.validated import Validated, only_numbers


class Component(Validated):
    """One frozen class gives a component's config name, options, listing and reference entry.

    A kind (`Model`, `Prior`, `Loss`, `Estimator`) subclasses this directly. Every concrete public class in
    the kind's package is then found by itself, and an option annotated with a kind takes a config value.
    """

    kind: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()
    wraps_function: ClassVar[bool] = False
    """True for the one class of a kind that stands for a user's function. It has
    the fields `function` and `options`, and `options` collects every key that is not one of its fields."""

    @classmethod
    def config_name(cls) -> str:
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", cls.__name__).lower()

    @classmethod
    def is_built_in(cls) -> bool:
        """Whether this class is part of riskstudy, and not a user's subclass."""
        return cls.__module__.startswith("riskstudy.")

    @classmethod
    @cache
    def catalogue(cls) -> dict[str, type[Self]]:
        """The built-in components of this kind, by config name and alias."""
        built_in = [each for each in cls._members() if not each.wraps_function]
        return {name: each for each in built_in for name in (each.config_name(), *each.aliases)}

    @classmethod
    def _members(cls) -> list[type[Self]]:
        classes = members(cls.__module__.rpartition(".")[0]).values()
        return [each for each in classes if issubclass(each, cls) and each is not cls]

    @classmethod
    def parse(cls, spec: Any) -> Self:
        """The component that `spec` describes: a name, a function, a table with `use`, or an instance."""
        if isinstance(spec, cls):
            return spec
        options = as_table(spec)
        if "use" not in options:
            raise InputError(f'the key "use" is missing. Name the {cls.kind} with use = "…".')
        use = options.pop("use")
        if isinstance(use, cls):
            return type(use)(**{name: getattr(use, name) for name in use.model_fields_set} | options)
        if isinstance(use, Component):
            raise InputError(f"{use.config_name()} is among the {use.kind} components; give a {cls.kind}.")
        use = UserFunction.of(use) if names_function(use) else use
        named = cls.named_by(use)
        if named and named.wraps_function:
            own = {name: options.pop(name) for name in named.model_fields if name in options}
            return named(**own | {"function": UserFunction.of(use), "options": options})
        if named:
            return named(**options)
        if names_function(use):
            raise InputError(f"a function cannot stand for this {cls.kind}. Name a built-in one.")
        if isinstance(use, str):
            raise unknown(cls.kind, use, cls.catalogue())
        raise InputError(f'{use!r} names no {cls.kind}. Give a name in quotes, or {{ use = "name", … }}.')

    @classmethod
    def named_by(cls, use: Any) -> type[Self] | None:
        """The class that a name, a function or a user's class stands for. No file is loaded to find it."""
        if names_function(use) and not isinstance(use, Component):
            found = use.call if isinstance(use, UserFunction) else use
            if isinstance(found, type) and issubclass(found, Component):
                if not issubclass(found, cls):
                    raise InputError(f"{found.__name__} is among the {found.kind} components; give a {cls.kind}.")
                if missing := ", ".join(sorted(found.__abstractmethods__)):
                    raise InputError(f"the class {found.__name__} is not complete. Give it: {missing}.")
                return found
            return next((each for each in cls._members() if each.wraps_function), None)
        return cls.catalogue().get(use.casefold()) if isinstance(use, str) else None

    @model_validator(mode="wrap")
    @classmethod
    def _parse_option(cls, value: Any, handler: Callable[[Any], Self]) -> Self:
        return cls.parse(value) if Component in cls.__bases__ else handler(value)

    def spec(self) -> dict[str, Any]:
        """This component as plain data, with defaults left out: what streams and caches are keyed by."""
        options = {
            name: value
            for name, field in type(self).model_fields.items()
            if (value := describe(getattr(self, name))) != describe(field.default)
        }
        return {"use": self.config_name(), **options}


def as_table(spec: Any) -> dict[str, Any]:
    """A config value in its long form, as a new table: "mle" is { use = "mle" }."""
    return dict(spec) if isinstance(spec, Mapping) else {"use": spec}


def describe(value: Any) -> Any:
    """`value` as data that JSON can hold, with a function as its name."""
    if isinstance(value, Component):
        return value.spec()
    if isinstance(value, Mapping):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return list(value if only_numbers(value) else map(describe, value))
    if hasattr(value, "__array__"):
        return describe(np.asarray(value).tolist())
    if callable(value):
        return UserFunction.of(value).name
    return value if value is None or isinstance(value, str | int | float) else repr(value)
