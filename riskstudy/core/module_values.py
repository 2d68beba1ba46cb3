"""What a user's modules held when they had just been run, to be compared between processes.

A worker runs the same text as its parent. It may still come to other values, from an unseeded generator, the clock or
the environment. The digests here leave out what differs harmlessly: last digits, the places of files, and the insides
of libraries' objects that may hold an address or a serial number. The cache's fingerprints are stricter.
"""

import ast
import hashlib
import pickle
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from riskstudy.core.errors import InputError

_MOST_OBJECTS = 100_000
"""A value is compared on this many of its parts. An array is one part."""
_LOOKED_INTO = sys.stdlib_module_names | {"numpy", "scipy", "pandas", "sklearn"}
_LOOKS_UP_BY_TEXT = {"getattr", "globals", "vars"}
_OF_ONE_PROCESS = re.compile(r"^.*/tmp\w{8}\b|^_study\d+\w*|^/")
"""A temporary folder, the package that a user's modules are put in, and the top of a path."""


class Value(NamedTuple):
    digest: bytes
    names: frozenset[str]
    """The globals, attributes and modules that its functions mention."""


class ModuleValues:
    """The values of the globals of the modules in `package`. `root` holds copies of the user's files, if any."""

    def __init__(self, package: str, root: PurePath | None) -> None:
        self.package, self.root = package, root.as_posix() if root else ""
        self.by_module: dict[str, dict[str, Value]] = {}
        self.by_id: dict[int, tuple[Any, Value]] = {}
        """An object that another module imports later, when calls may have changed it, counts as it first was."""

    def record(self, module: str, namespace: Mapping[str, Any]) -> None:
        values = self.by_module.setdefault(module, {})
        for name, value in list(namespace.items()):
            if not name.startswith("__"):
                values[name] = _Digester(self).of(value)
                self.by_id.setdefault(id(value), (value, values[name]))

    def used_by(self, first: Iterable[str], run_if_module: Callable[[str], object]) -> dict[tuple[str, str], bytes]:
        """By module and name, the digest of each global that code which mentions the `first` names may read."""
        names, new, found = set[str](), set(first), {}
        while new:
            names |= new
            for name in sorted(new):
                run_if_module(name)
            found = {
                (module, name): value
                for module, values in self.by_module.items()
                for name, value in values.items()
                if name in names
            }
            new = {name for value in found.values() for name in value.names} - names
        return {place: value.digest for place, value in found.items()}


def constants_of(module: ModuleType, names: Iterable[str]) -> dict[str, bytes]:
    """Digests of the arrays, floats and text that `names` lead to, in a module whose functions may have been called.

    Its other globals may be memos and counters by now.
    """
    values, namespace = ModuleValues(module.__name__.partition(".")[0], None), vars(module)
    values.record("", namespace)
    used = values.used_by(names, bool).items()
    return {name: digest for (_, name), digest in used if isinstance(namespace[name], np.ndarray | float | str)}


def work_arrays(source: bytes) -> set[str]:
    """The globals that a file makes with `np.empty` and leaves to its functions. They start out holding anything."""
    found: set[str] = set()
    for statement in ast.parse(source).body:
        if not isinstance(statement, ast.FunctionDef | ast.ClassDef):
            found -= {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
        match statement:
            case ast.Assign([ast.Name(name)], ast.Call(function)) if "empty" in ast.unparse(function):
                found.add(name)
    return found


def require_none(differing: list[str]) -> None:
    """Refuse to work, if any globals are named that differ from the parent's."""
    if differing:
        raise InputError(
            f"a worker ran your files and got another value of {', '.join(differing[:3])}, so results would "
            "depend on where they were computed. Seed any generator that makes it, as in "
            "np.random.default_rng(1). If it comes from the environment or a file, give every worker the same."
        )


class _Digester(pickle.Pickler):
    """Uses pickle to walk through a value, and hashes each part that it meets."""

    def __init__(self, values: ModuleValues) -> None:
        super().__init__(SimpleNamespace(write=bool), protocol=4)
        self._values, self._hash, self._names = values, hashlib.sha256(), set[str]()
        self._seen: dict[int, Any] = {}
        self._count = 0

    def of(self, value: Any) -> Value:
        with suppress(Exception):  # It counts as far as it could be read.
            self.dump(value)
        return Value(self._hash.digest(), frozenset(self._names))

    def persistent_id(self, value: Any) -> list[Any] | None:
        """The parts to walk through in place of `value`, or None to let pickle find them."""
        self._count += 1
        if self._count > _MOST_OBJECTS:
            raise OverflowError
        if (text := self._as_text(value)) is not None:
            self._hash.update(f"{text}\n".encode(errors="replace"))
            return []
        if id(value) in self._seen:
            return []
        self._seen[id(value)] = value
        if known := self._values.by_id.get(id(value)):
            self._hash.update(known[1].digest)
            self._names |= known[1].names
            return []
        return self._parts(value)

    def _as_text(self, value: Any) -> str | None:
        if isinstance(value, str | PurePath):
            return _OF_ONE_PROCESS.sub("", str(value).replace("\\", "/").replace(self._values.root, ""))
        if isinstance(value, float | complex | np.inexact):
            return f"{value:.11g}"
        if value is None or isinstance(value, int | bytes):
            return hex(value) if isinstance(value, int) else repr(value)
        if isinstance(value, np.memmap):  # It may be far larger than memory.
            return str(value.shape)
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return f"{value.shape} {_array_in_brief(np.asarray(value))}"
        return None

    def _parts(self, value: Any) -> list[Any] | None:
        kind = type(value)
        if kind in (list, tuple):
            return None
        if kind in (dict, defaultdict):  # The order of a set, and of a dict made from one, differs between processes.
            return sorted(value.items()) if all(type(key) is str for key in value) else None
        if isinstance(value, set | frozenset):
            return sorted((member for member in value if isinstance(member, str | int | float)), key=repr)
        if isinstance(value, ModuleType):
            return [value.__name__]
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            return [value.__bases__, _members(value)] if self._is_own(value.__module__) else [value.__qualname__]
        if isinstance(value, property):
            return [value.fget]
        if not self._is_own(kind.__module__):
            if wrapped := getattr(value, "__wrapped__", None) or getattr(value, "func", None):
                return [wrapped, getattr(value, "args", None), getattr(value, "keywords", None)]
            if not _is_data(value):
                return [kind]
        try:
            reduced = value.__reduce_ex__(4)
        except Exception:  # A lock, say.
            return [kind]
        return [reduced] if isinstance(reduced, str) else [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]

    def _function(self, function: FunctionType) -> list[Any]:
        cells = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # It is empty.
                cells.append(cell.cell_contents)
        if not self._is_own(function.__globals__.get("__name__")):  # A library's may wrap one of the user's.
            return [function.__qualname__, *(cell for cell in cells if isinstance(cell, FunctionType))]
        self._names.update(names_in(function.__code__))
        return [function.__qualname__, function.__defaults__, function.__kwdefaults__, vars(function), *cells]

    def _is_own(self, module: object) -> bool:
        return str(module).partition(".")[0] == self._values.package


def _members(kind: type) -> dict[str, Any]:
    """What a class defines, without the records that Python, dataclasses and pydantic keep of it."""
    return {
        name: each
        for name, each in vars(kind).items()
        # From Python 3.14 a function gives the annotations, and its closure holds all those records.
        if (isinstance(each, FunctionType) and not name.startswith("__annotate")) or not name.startswith("__")
    }


def _is_data(value: Any) -> bool:
    """Whether a library's object was made by the user's module and means the same wherever it was made.

    A generator is not: drawing from it in a call is a slip of another kind, and a spare one does no harm.
    """
    home = str(type(value).__module__)
    if home.partition(".")[0] not in _LOOKED_INTO or home.startswith(("numpy.random", "random")):
        return False
    return id(value) not in _globals_of(home)


@lru_cache
def _globals_of(module: str) -> set[int]:
    return set(map(id, getattr(sys.modules.get(module), "__dict__", {}).values()))


def names_in(code: CodeType) -> Iterator[str]:
    """The globals, attributes and modules that `code` mentions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)
        elif isinstance(constant, str) and _LOOKS_UP_BY_TEXT.intersection(code.co_names):
            yield constant


def _array_in_brief(array: np.ndarray[Any, Any]) -> str:
    """A digest of its bytes or, for floats, two weighted sums that rounding errors leave alone."""
    if array.dtype.names:  # The padding between fields holds anything.
        return " ".join(_array_in_brief(array[name]) for name in array.dtype.names)
    if array.dtype.kind not in "fc":
        return hashlib.sha256(array.tobytes()).hexdigest()
    size = signed = 0.0
    flat, weights = array.reshape(-1), np.random.default_rng(0)
    with np.errstate(all="ignore"):
        for start in range(0, len(flat), 2**16):
            piece = np.nan_to_num(flat[start : start + 2**16], nan=0.5, posinf=1.5, neginf=-1.5)
            weighted = (piece.real + piece.imag) * weights.uniform(1, 2, len(piece))
            size, signed = size + float(np.abs(weighted).sum()), signed + float(weighted.sum())
    return f"{size:.9g} {2 + signed / (size or 1):.9f}"
