"""Finding the components in a package, so that adding one touches one file."""

import inspect
import pkgutil
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any


@cache
def members(package: str) -> dict[str, Any]:
    """The concrete public component classes that the modules of `package` define, by class name."""
    found = {
        name: value
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}.")
        for name, value in vars(import_module(module.name)).items()
        if inspect.isclass(value) and value.__module__ == module.name and hasattr(value, "config_name")
    }
    return {name: found[name] for name in sorted(found) if name[0] != "_" and not inspect.isabstract(found[name])}


def exports(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`, which show its components as attributes."""

    def get(name: str) -> Any:
        # `from package import module` asks here first, perhaps while the package's modules are being imported.
        if name[:1].isupper() and name in members(package):
            return members(package)[name]
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return get, lambda: list(members(package))
