"""Finding the components in a package, so that adding one touches one file."""

import inspect
import pkgutil
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any


@cache
def members(package: str) -> dict[str, Any]:
    """The concrete public component classes defined in the modules of `package`, by class name."""
    found = {}
    for info in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
        for name, value in vars(import_module(info.name)).items():
            defined_here = inspect.isclass(value) and value.__module__ == info.name
            if defined_here and hasattr(value, "config_name") and not inspect.isabstract(value):
                found[name] = value
    return {name: found[name] for name in sorted(found) if not name.startswith("_")}


def exports(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`, which show its components as attributes."""

    def get(name: str) -> Any:
        if name[:1].isupper() and name in members(package):
            return members(package)[name]
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return get, lambda: list(members(package))
