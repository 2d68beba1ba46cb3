"""Finding the components in a package, so that adding one touches one file."""

import inspect
import re
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

_CLASS = re.compile(rb"\nclass ([A-Z]\w*)\(")


@cache
def _homes(package: str) -> dict[str, list[str]]:
    """The modules of `package` that define a public class, by its name in lower case. Reading beats importing."""
    homes: dict[str, list[str]] = {}
    folder = Path(import_module(package).__path__[0])
    for path in sorted(folder.rglob("[!_]*.py")):
        for name in _CLASS.findall(path.read_bytes()):
            module = ".".join([package, *path.relative_to(folder).with_suffix("").parts])
            homes.setdefault(name.decode().lower(), []).append(module)
    return homes


def defined_in(modules: Iterable[str]) -> dict[str, Any]:
    """The concrete public component classes that `modules` define, by class name."""
    found = {
        name: value
        for module in modules
        for name, value in vars(import_module(module)).items()
        if inspect.isclass(value) and value.__module__ == module and hasattr(value, "config_name")
    }
    return {name: found[name] for name in sorted(found) if name[0] != "_" and not inspect.isabstract(found[name])}


@cache
def members(package: str) -> dict[str, Any]:
    """All the components of `package`."""
    return defined_in(dict.fromkeys(module for modules in _homes(package).values() for module in modules))


def members_near(package: str, name: str) -> dict[str, Any]:
    """The components that share a module with the class `name`, which may be in snake case. No other is imported."""
    return defined_in(_homes(package).get(name.replace("_", "").lower(), ()))


def exports(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`, which show its components as attributes."""

    @cache
    def get(name: str) -> Any:
        if name[:1].isupper() and name in (near := members_near(package, name)):
            return near[name]
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return get, lambda: list(members(package))
