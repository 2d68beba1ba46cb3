"""Pickling for a process that may have none of the user's code. These pickles are never stored."""

import io
import pickle
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from riskstudy.core.errors import InputError
from riskstudy.core.module_values import constants_of, names_in, require_none
from riskstudy.core.packages import package_version, release
from riskstudy.core.workspace import Workspace, is_users, workspace_of

_registry = threading.Lock()


class Payload(NamedTuple):
    """A job or the like, pickled once for all its tasks."""

    content: bytes
    libraries: tuple[tuple[str, str], ...]
    """The name and version of each package that it is known to use."""
    modules: bytes
    """Pickled, for each of the user's modules that the receiver imports for itself, the digests of its constants."""


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Names what comes from a workspace, which travels as text, and sends the user's other modules by value."""

    def __init__(self, file: io.BytesIO, by_value: bool) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._by_value = by_value
        self.registered: list[ModuleType] = []
        self.named: set[str] = set()
        """The libraries that the receiver will import."""
        self.imported: dict[str, set[str]] = {}
        """The user's modules that it will import, outside any workspace, with the names that may be read there."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Path):  # Linux cannot make a WindowsPath, nor Windows a PosixPath.
            return Path, (value.as_posix(),)
        if isinstance(value, Workspace):
            self.named.update(value.libraries)
        if isinstance(value, ContextVar) and (owner := _owner_of(value)):
            return getattr, owner
        if callable(value) or isinstance(value, ModuleType):
            home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
            if workspace := workspace_of(home):
                if isinstance(value, ModuleType) and "." in value.__name__:
                    return Workspace.module, (workspace, value.__name__.partition(".")[2])
                for module in workspace.modules():
                    for name, member in vars(module).items():
                        if member is value:
                            return _member, (workspace, module, name, workspace.values_used_by(name))
            elif self._by_value and isinstance(value, FunctionType | type | ModuleType):
                found = sys.modules.get(home) if isinstance(home, str) else None
                if found and is_users(found) and home not in cloudpickle.list_registry_pickle_by_value():
                    cloudpickle.register_pickle_by_value(found)
                    self.registered.append(found)
            if isinstance(home, str) and not is_users(sys.modules.get(home)):
                self.named.add(home)
            elif isinstance(home, str) and not workspace:
                self._note_imports(value, home)
        if type(value) is type(_owner_of) and not _is_importable(value):  # Pickle knows a memo only by its name.
            return _memo, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)

    def _note_imports(self, value: Any, home: str) -> None:
        names = set(names_in(value.__code__)) if isinstance(value, FunctionType) else set()
        within_calls = names - getattr(value, "__globals__", {}).keys()
        for name in within_calls if self._by_value else {home, *within_calls}:
            if name != "__main__" and isinstance(module := sys.modules.get(name), ModuleType) and is_users(module):
                self.imported.setdefault(name, set()).update(names, [getattr(value, "__name__", "")])


def _is_importable(function: Any) -> bool:
    module = sys.modules.get(function.__module__)
    return not is_users(module) and getattr(module, getattr(function, "__qualname__", ""), None) is function


def _memo(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def _member(workspace: Workspace, module: ModuleType, name: str, planned: Mapping[tuple[str, str], bytes]) -> Any:
    workspace.require_values(planned)
    return getattr(module, name)


@cache
def _owner_of(variable: ContextVar[Any]) -> tuple[ModuleType, str] | None:
    """The module and name of a context variable, such as the one that `@np.errstate` adds to a function's globals."""
    for module in list(sys.modules.values()):
        for name, member in list(getattr(module, "__dict__", {}).items()):
            if member is variable and not is_users(module):
                return module, name
    return None


def packed(content: Any) -> Payload:
    """`content` as it is sent to another process."""
    try:
        return _packed(content, by_value=True)
    except InputError:
        # A module that holds a lock, say, can still be imported by a worker that has its file.
        return _packed(content, by_value=False)


def _packed(content: Any, by_value: bool) -> Payload:
    file = io.BytesIO()
    pickler = _Pickler(file, by_value)
    with _registry:
        try:
            pickler.dump(content)
        except (pickle.PicklingError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"a function cannot be sent to a worker process: {error}. "
                'Put it in a file and name it as "file.py:name", or run with workers=1 and no timeout.'
            ) from None
        finally:
            for module in pickler.registered:
                cloudpickle.unregister_pickle_by_value(module)
    packages = sorted({name.partition(".")[0] for name in pickler.named})
    modules = {name: constants_of(sys.modules[name], names) for name, names in pickler.imported.items()}
    return Payload(
        file.getvalue(), tuple((name, release(package_version(name))) for name in packages), pickle.dumps(modules)
    )


def unpacked(payload: Payload) -> Any:
    """What was packed, as long as its code and values are the same here as where it came from."""
    try:
        modules = {name: planned for name, planned in pickle.loads(payload.modules).items() if name not in sys.modules}
        content = pickle.loads(payload.content)
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"a worker cannot load the study's code: {error}. Install the same packages there, "
            'or put the function in a file and name it as "file.py:name".'
        ) from None
    require_same({name: (release(package_version(name)), theirs) for name, theirs in payload.libraries})
    for name, planned in modules.items():
        with suppress(ImportError):  # The call that imports it will fail, and say so.
            found = constants_of(import_module(name), planned)
            if differing := [f'"{key}" in {name}' for key in planned if found.get(key) != planned[key]]:
                del sys.modules[name]  # The next task must be refused too.
                require_none(differing)
    return content


def require_same(versions: Mapping[str, tuple[str, str]]) -> None:
    """Refuse to work unless each pair, of a worker's version and the client's, is equal where both are known."""
    for name, (ours, theirs) in versions.items():
        if ours and theirs and ours != theirs:
            raise InputError(
                f"a worker has {name} {ours}, but the client has {theirs}. Results would depend on "
                "where they were computed. Install the same on both, and restart Python after an upgrade."
            )
