"""Digests of components and of users' functions, which change when what they compute may have changed.

A function is taken as the interpreter holds it: its instructions, defaults and closure, and each global that it
names, followed through the user's own modules. So comments, layout and unrelated functions do not count, and a
notebook needs no source file. An installed library counts by its name: `core.reads` sees to its version. What will not
show its state, such as a ufunc or a connection, gets a digest that never comes again.
"""

import copyreg
import dis
import hashlib
import io
import os
import pickle
import random
import re
import sys
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cached_property, lru_cache, partial
from itertools import islice
from operator import methodcaller
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from riskstudy.core.component import Component
from riskstudy.core.functions import UserFunction
from riskstudy.core.reads import ANYONE, last_read_by, reader_name
from riskstudy.core.workspace import is_users, workspace_of
from riskstudy.models.base import Model

_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, range, type(Ellipsis)})
_BOOKKEEPING = re.compile(
    r"_abc_impl|__(builtins|cached|dict|doc|file|firstlineno|loader|module|name|package|path|spec|weakref|slotnames"
    r"|warningregistry|signature|annotat\w+|pydantic\w+)__"
)
_SEES_EVERYTHING = ("globals", "eval", "exec")
_PART_OF_EVERY_NAME = sys.stdlib_module_names | {"riskstudy", "numpy", "scipy", "pydantic", "pydantic_core"}
_HOLDS_NO_VALUE = type(threading.Lock()), type(threading.RLock()), type(os.environ)
_MOST_FUNCTIONS = 2000
"""One pass reads this many, in a few seconds. What leads to more is taken to be `_TOO_LARGE`."""
_TOO_LARGE = "large library that is not installed"


class Fingerprint(NamedTuple):
    digest: bytes
    readers: frozenset[str]
    """The `reader_name` of each function that went into it. It is empty unless a user's code did."""


class Fingerprints:
    """Digests of values, which must not change while this lives: shared parts are looked at once."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, Fingerprint]] = {}
        self.closed: set[str] = set()
        """The types of the objects that would not show their state."""
        self.variables: dict[str, Callable[[], Any]] = {}
        """What users' functions hold between calls: the words for each, and a way to get its present value."""

    def of(self, value: Any) -> Fingerprint:
        walk = _Walk(self, inside=False)
        return Fingerprint(walk.digest(value), frozenset(walk.readers))

    def shared(self, value: Any, inside: bool) -> Fingerprint:
        if id(value) not in self._known:
            walk = _Walk(self, inside)
            self._known[id(value)] = value, Fingerprint(walk.digest(value, top=True), frozenset(walk.readers))
            if inside and not isinstance(value, FunctionType):
                self.variables[f"the {type(value).__name__} that stands for a function"] = lambda: value
        return self._known[id(value)][1]


def variables_of(value: Any) -> dict[str, Callable[[], Any]]:
    """See `Fingerprints.variables`. Where they run on into a library, only the first few are given."""
    (prints := Fingerprints()).of(value)
    return dict(islice(prints.variables.items(), 30 if _TOO_LARGE in prints.closed else None))


class State(NamedTuple):
    """Digests of a variable's data, without the functions and modules in it, and of its random generators alone."""

    data: bytes
    generators: bytes


def state_of(value: Any) -> State:
    walk = _DataWalk()
    return State(walk.digest(value), Fingerprints().of(walk.generators).digest)


class _Walk:
    """One pass over a value. `inside` a user's function anything may refer to anything, so no part has its own."""

    def __init__(self, prints: Fingerprints, inside: bool) -> None:
        self._prints, self._inside = prints, inside
        self._seen: dict[int, tuple[int, Any]] = {}
        self._functions = 0
        self.readers: set[str] = set()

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
                part, readers = self._prints.shared(
                    value.call if isinstance(value, UserFunction) else value, inside=function
                )
                digest.update(part)
                self.readers |= readers | ({ANYONE} if function else set())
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
        if self._functions > _MOST_FUNCTIONS:
            return self._closed(_TOO_LARGE)
        if kind in (tuple, list):
            return list(value)
        if kind in (dict, MappingProxyType):
            return [*value.keys(), *value.values()]
        if kind in (set, frozenset):
            return sorted(map(self._member, value))
        if kind is CodeType:
            return _instructions(value)
        if kind is FunctionType:
            return self._function(value)
        if isinstance(value, ModuleType):
            return self._own(_namespace(vars(value))) if is_users(value) else [self._library(value.__name__)]
        if isinstance(value, type):
            if not is_users(sys.modules.get(value.__module__)):
                return [value.__qualname__, self._library(value.__module__)]
            return [value.__qualname__, value.__bases__, *self._own(vars(value))]
        if isinstance(value, Component) and not value.is_built_in():
            self._prints.variables[f"the {kind.__name__} object"] = partial(_set_on, value)
        if hasattr(kind, "cache_info") and isinstance(memo := getattr(value, "__wrapped__", None), FunctionType):
            # Outside a workspace a memo outlives the study, with whatever it had read.
            return [memo, [] if workspace_of(memo.__module__) else [(*s, state) for s, state in last_read_by(memo)]]
        return _state(value) or self._closed(kind.__name__)

    def _member(self, value: Any) -> bytes:
        """The digest of a member of a set, which the members before it have no part in."""
        seen, self._seen = self._seen, {} if type(value) in _ATOMS else dict(self._seen)
        digest, self._seen = self.digest(value), seen
        return digest

    def _closed(self, kind: str) -> list[Any]:
        self._prints.closed.add(kind)
        self.readers.add(ANYONE)
        return [uuid.uuid4().hex]

    def _library(self, module: str) -> str:
        if module.partition(".")[0] not in _PART_OF_EVERY_NAME:
            self.readers.add(ANYONE)
        return module

    def _own(self, namespace: Mapping[str, Any]) -> list[Any]:
        self.readers.add(ANYONE)
        return [(name, namespace[name]) for name in sorted(namespace, key=str) if not _BOOKKEEPING.fullmatch(str(name))]

    def _function(self, function: FunctionType) -> list[Any]:
        home = sys.modules.get(function.__globals__.get("__name__", ""))
        cells = _closure(function)
        bound = [function.__defaults__, function.__kwdefaults__, *cells.values()]
        if home and not is_users(home):
            named = [function.__code__.co_qualname, function.__code__.co_firstlineno, self._library(home.__name__)]
            if home.__name__.partition(".")[0] not in _PART_OF_EVERY_NAME:
                self.readers.add(reader_name(function))
            listed = getattr(sys.modules.get(function.__module__), function.__name__, None) is function
            return named if listed and not is_users(sys.modules[function.__module__]) else named + bound
        self._functions += 1
        self.readers.add(reader_name(function))
        name, variables = function.__qualname__, self._prints.variables
        variables[f"a default argument of {name}"] = lambda: (function.__defaults__, function.__kwdefaults__)
        variables[f"an attribute of {name}"] = partial(vars, function)
        variables |= {f'"{key}" in {name}': partial(lambda key: _closure(function).get(key), key) for key in cells}
        return [function.__code__, *bound, *self._own(vars(function)), *self._named_by(function)]

    def _named_by(self, function: FunctionType) -> Iterator[Any]:
        """The globals that the function reads and the modules that it imports."""
        namespace = _namespace(function.__globals__)
        reads, imports = _references(function.__code__)
        for name, *attributes in reads:
            if name in _SEES_EVERYTHING and name not in namespace:
                yield from self._own(namespace)
            elif name in namespace:
                value, holder, key = namespace[name], function.__globals__, name
                for attribute in attributes:
                    if not (isinstance(value, ModuleType) and is_users(value) and attribute in vars(value)):
                        break
                    holder, key = vars(value), attribute
                    value = _namespace(holder).get(key, holder[key])
                self._note_global(holder, key)
                yield name, value
        for name, members, level in imports:
            load: Callable[..., Any] = getattr(function, "__builtins__")["__import__"]  # noqa: B009
            # Whatever stops the import will stop the function too, and be reported then.
            with suppress(Exception):
                module = load(name, function.__globals__, None, members or ("__name__",), level)
                if is_users(module):
                    for key in vars(module).keys() & set(function.__code__.co_names):
                        self._note_global(vars(module), key)
                own = _namespace(vars(module)) if members and is_users(module) else None
                yield (
                    module if own is None else [own[each] if each in own else getattr(module, each) for each in members]
                )

    def _note_global(self, namespace: dict[str, Any], name: str) -> None:
        where = os.path.basename(namespace.get("__file__") or "the session")  # noqa: PTH119
        self._prints.variables[f'"{name}" in {where}'] = partial(namespace.get, name)


class _DataWalk(_Walk):
    """A pass that stops at code, and gathers the random generators that it meets."""

    def __init__(self) -> None:
        super().__init__(Fingerprints(), inside=True)
        self.generators: list[Any] = []

    def _parts(self, value: Any) -> list[Any]:
        if isinstance(value, np.random.BitGenerator | random.Random) and not _is_global_generator(value):
            self.generators.append(value)
        return [] if isinstance(value, FunctionType | ModuleType) else super()._parts(value)

    def _closed(self, kind: str) -> list[Any]:
        return []


def _closure(function: FunctionType) -> dict[str, Any]:
    cells = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It is empty.
            cells[name] = cell.cell_contents
    return cells


def _set_on(component: Component) -> list[Any]:
    """What a user's component holds, without what its base classes work out once."""
    kind = type(component)
    held = [item for item in vars(component).items() if not isinstance(getattr(kind, item[0], 0), cached_property)]
    return [kind, held, component.__pydantic_private__]


def _is_global_generator(value: Any) -> bool:
    """They are seeded for each call."""
    return value is np.random.mtrand._rand or value is sys.modules["random"]._inst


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


def _state(value: Any) -> list[Any] | None:
    """What any other object is made of, or None if it will not say."""
    kind = type(value)
    if isinstance(value, UserFunction):
        return [value.call]
    if isinstance(value, Component):
        options = {name: getattr(value, name) for name in kind.model_fields}
        # A generator's example of the truth is whichever came first in the grid.
        if isinstance(value, Model) and value.wraps_function:
            options["truth"] = value.parameters
        return [kind, *options.items(), *([] if value.is_built_in() else [value.__pydantic_private__])]
    if kind.__module__.startswith("riskstudy."):
        if is_dataclass(value):
            return [kind, *(getattr(value, field.name) for field in fields(value))]
        if hasattr(value, "__dict__"):
            return [kind, *(i for i in vars(value).items() if not isinstance(getattr(kind, i[0], 0), cached_property))]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, cached_property):
        return [value.func]
    if _is_global_generator(value) or isinstance(value, _HOLDS_NO_VALUE):
        return ["shared"]
    try:
        if isinstance(value, io.IOBase) and (value is sys.stdout or value is sys.stderr or not value.readable()):
            return ["output"]
        users = is_users(sys.modules.get(kind.__module__))
        if not users and hasattr(value, "__wrapped__"):
            return [kind, value.__wrapped__]
        # A user's class may leave out of its pickles what its methods use.
        held = [object.__getstate__(value)] if users else []
        reduced: Any = copyreg.dispatch_table.get(kind, methodcaller("__reduce_ex__", 4))(value)
        if isinstance(reduced, str):
            return [kind, pickle.dumps(value), *held]  # It fails unless the name leads back to the object.
    except Exception:
        return None
    return [kind, *held, *reduced[:3], *(list(items or ()) for items in reduced[3:5])]
