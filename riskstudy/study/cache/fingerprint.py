"""Digests of components and of users' functions, which change when what they compute may have changed.

A function is taken as the interpreter holds it: its instructions, defaults and closure, and each global that it
names, followed through the user's own modules. So comments, layout and unrelated functions do not count, and a
notebook needs no source file. An installed library counts by its version.
"""

import dis
import hashlib
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from riskstudy.core.component import Component
from riskstudy.core.functions import UserFunction
from riskstudy.core.versions import library_version
from riskstudy.core.workspace import is_users, workspace_of
from riskstudy.models.base import Model

_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, range, type(Ellipsis)})
_BOOKKEEPING = re.compile(
    r"_abc_impl|__(builtins|cached|dict|doc|file|firstlineno|loader|module|name|package|path|spec|weakref|slotnames"
    r"|warningregistry|signature|annotat\w+|pydantic\w+)__"
)
_SEES_EVERYTHING = ("globals", "eval", "exec")


class Fingerprint(NamedTuple):
    digest: bytes
    code: bool
    """Whether any user's code went into it."""


class Fingerprints:
    """Digests of values, which must not change while this lives: shared parts are looked at once."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, Fingerprint]] = {}

    def of(self, value: Any) -> Fingerprint:
        walk = _Walk(self, inside=False)
        return Fingerprint(walk.digest(value), walk.met_code)

    def shared(self, value: Any, inside: bool) -> Fingerprint:
        if id(value) not in self._known:
            walk = _Walk(self, inside)
            self._known[id(value)] = value, Fingerprint(walk.digest(value, top=True), walk.met_code)
        return self._known[id(value)][1]


class _Walk:
    """One pass over a value. `inside` a user's function anything may refer to anything, so no part has its own."""

    def __init__(self, prints: Fingerprints, inside: bool, seen: Mapping[int, tuple[int, Any]] | None = None) -> None:
        self._prints, self._inside, self._seen = prints, inside, dict(seen or {})
        self.met_code = False

    def digest(self, root: Any, top: bool = False) -> bytes:
        digest, stack = hashlib.sha256(), [root]
        while stack:
            value = stack.pop()
            kind = type(value)
            if kind in _ATOMS or (kind in (tuple, list) and len(value) > 4 and _ATOMS.issuperset(map(type, value))):
                # A module's name starts with its workspace's, which differs from one load to the next.
                value = value.partition(".")[2] if kind is str and "." in value and workspace_of(value) else value
                digest.update(f"{hex(value) if kind is int else ascii(value)}\n".encode())
            elif kind is np.ndarray and not value.dtype.hasobject:
                digest.update(f"array {value.dtype.descr} {value.shape}\n".encode())
                digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
            elif not self._inside and isinstance(value, Component | UserFunction) and not (top and value is root):
                function = isinstance(value, UserFunction)
                part, met_code = self._prints.shared(
                    value.call if isinstance(value, UserFunction) else value, inside=function
                )
                digest.update(part)
                self.met_code |= met_code or function
            elif id(value) in self._seen:
                digest.update(f"as {self._seen[id(value)][0]}\n".encode())
            else:
                if kind is not tuple:
                    self._seen[id(value)] = len(self._seen), value
                parts = self._parts(value)
                digest.update(f"{kind.__name__} of {len(parts)}\n".encode())
                stack += parts
        return digest.digest()

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if kind in (tuple, list):
            return list(value)
        if kind in (dict, MappingProxyType):
            return [*value.keys(), *value.values()]
        if kind in (set, frozenset):
            walks = [(_Walk(self._prints, self._inside, {} if type(v) in _ATOMS else self._seen), v) for v in value]
            return sorted(walk.digest(member) for walk, member in walks)
        if kind is CodeType:
            return _instructions(value)
        if kind is FunctionType:
            return self._function(value)
        if isinstance(value, ModuleType):
            return self._own(_namespace(vars(value))) if is_users(value) else _library(value.__name__)
        if isinstance(value, type):
            if not is_users(sys.modules.get(value.__module__)):
                return [value.__qualname__, *_library(value.__module__)]
            return [value.__qualname__, value.__bases__, *self._own(vars(value))]
        return _state(value)

    def _own(self, namespace: Mapping[str, Any]) -> list[Any]:
        self.met_code = True
        return [(name, namespace[name]) for name in sorted(namespace, key=str) if not _BOOKKEEPING.fullmatch(str(name))]

    def _function(self, function: FunctionType) -> list[Any]:
        home = sys.modules.get(function.__globals__.get("__name__", ""))
        cells = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # It is empty.
                cells.append(cell.cell_contents)
        bound = [function.__defaults__, function.__kwdefaults__, *cells]
        if home and not is_users(home):
            named = [function.__code__.co_qualname, function.__code__.co_firstlineno, *_library(home.__name__)]
            listed = getattr(sys.modules.get(function.__module__), function.__name__, None) is function
            return named if listed and not is_users(sys.modules[function.__module__]) else named + bound
        return [function.__code__, *bound, *self._own(vars(function)), *self._named_by(function)]

    def _named_by(self, function: FunctionType) -> Iterator[Any]:
        """The globals that the function reads and the modules that it imports."""
        namespace = _namespace(function.__globals__)
        reads, imports = _references(function.__code__)
        for name, *attributes in reads:
            if name in _SEES_EVERYTHING and name not in namespace:
                yield from self._own(namespace)
            elif name in namespace:
                value = namespace[name]
                for attribute in attributes:
                    if not (isinstance(value, ModuleType) and is_users(value) and attribute in vars(value)):
                        break
                    value = _namespace(vars(value)).get(attribute, vars(value)[attribute])
                yield name, value
        for name, members, level in imports:
            load: Callable[..., Any] = getattr(function, "__builtins__")["__import__"]  # noqa: B009
            # Whatever stops the import will stop the function too, and be reported then.
            with suppress(Exception):
                module = load(name, function.__globals__, None, members or ("__name__",), level)
                yield [getattr(module, member) for member in members] if members and is_users(module) else module


def _namespace(names: dict[str, Any]) -> Mapping[str, Any]:
    workspace = workspace_of(names.get("__name__"))
    return workspace.pristine.get(names["__name__"], names) if workspace else names


def _instructions(code: CodeType) -> list[Any]:
    steps = _steps(code)
    constants = [step.argval for step in steps if step.opcode in dis.hasconst]
    others = [f"{step.opname} {'' if step.opcode in dis.hasconst else step.argrepr or step.arg}" for step in steps]
    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags & 0x2AC
    # In Python 3.11 the names of a call's keywords are a constant that `dis` does not look up.
    keywords = [code.co_consts[step.arg or 0] for step in steps if step.opname == "KW_NAMES"]
    known = [constant for constant in constants if type(constant).__module__ != "dis"]
    return [others, known, keywords, counts, code.co_varnames, code.co_exceptiontable]


def _steps(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname not in ("EXTENDED_ARG", "NOP")]


@lru_cache(maxsize=4096)
def _references(code: CodeType) -> tuple[list[list[str]], list[tuple[str, Any, int]]]:
    """Each global that is read, with the attributes then taken of it; and each import's name, members and level."""
    reads: list[list[str]] = []
    imports = []
    steps, chained = _steps(code), False
    for position, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            reads.append([step.argval])
            chained = True
        elif chained := chained and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            reads[-1].append(step.argval)
        elif step.opname == "IMPORT_NAME":
            imports.append((step.argval, steps[position - 1].argval, steps[position - 2].argval))
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            reads += _references(inner)[0]
            imports += _references(inner)[1]
    return reads, imports


def _library(name: str) -> list[Any]:
    """A module's name, and its package's version or else the text of the package's top file."""
    return [name, library_version(name.partition(".")[0])]


def _state(value: Any) -> list[Any]:
    """What any other object is made of. One that will not say, such as an open file, counts by its type alone."""
    kind = type(value)
    if isinstance(value, UserFunction):
        return [value.call]
    if isinstance(value, Component):
        options = {name: getattr(value, name) for name in kind.model_fields}
        # A generator's example of the truth is whichever came first in the grid.
        if isinstance(value, Model) and value.wraps_function:
            options["truth"] = value.parameters
        return [kind, *options.items()]
    if kind.__module__.startswith("riskstudy."):
        if is_dataclass(value):
            return [kind, *(getattr(value, field.name) for field in fields(value))]
        if hasattr(value, "__dict__"):
            return [kind, *(i for i in vars(value).items() if not isinstance(getattr(kind, i[0], 0), cached_property))]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, cached_property):
        return [value.func]
    if value is np.random.mtrand._rand or value is sys.modules["random"]._inst:
        return []  # The global generators are seeded for each call.
    try:
        if not is_users(sys.modules.get(kind.__module__)) and callable(value) and hasattr(value, "__wrapped__"):
            return [kind, value.__wrapped__]
        reduced = value.__reduce_ex__(4)
    except Exception:
        return [kind, getattr(value, "__name__", None)]
    if isinstance(reduced, str):
        return [kind, reduced, *_library(getattr(value, "__module__", None) or "")]
    return [kind, *reduced[:3], *(list(items or ()) for items in reduced[3:5])]


def file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
