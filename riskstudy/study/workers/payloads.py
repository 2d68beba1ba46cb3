"""Pickling for a process that may have none of the user's code. These pickles are never stored."""

import io
import pickle
import sys
import threading
from collections.abc import Mapping
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from riskstudy.core.errors import InputError
from riskstudy.core.versions import library_version
from riskstudy.core.workspace import Workspace, is_users, workspace_of

_registry = threading.Lock()


class Payload(NamedTuple):
    """A job or the like, pickled once for all its tasks."""

    content: bytes
    libraries: tuple[tuple[str, str], ...]
    """The name and version of each package that it is known to use."""


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Names what comes from a workspace, which travels as text, and sends the user's other modules by value."""

    def __init__(self, file: io.BytesIO, by_value: bool) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._by_value = by_value
        self.registered: list[ModuleType] = []
        self.named: set[str] = set()
        """The modules that the receiver will import for itself."""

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
                            return getattr, (module, name)
            elif self._by_value and isinstance(value, FunctionType | type | ModuleType):
                found = sys.modules.get(home) if isinstance(home, str) else None
                if found and is_users(found) and home not in cloudpickle.list_registry_pickle_by_value():
                    cloudpickle.register_pickle_by_value(found)
                    self.registered.append(found)
            if isinstance(home, str) and not is_users(sys.modules.get(home)):
                self.named.add(home)
        return super().reducer_override(value)


@cache
def _owner_of(variable: ContextVar[Any]) -> tuple[ModuleType, str] | None:
    """The module and name of a context variable, such as the one that `@np.errstate` adds to a function's globals."""
    for module in list(sys.modules.values()):
        for name, member in list(getattr(module, "__dict__", {}).items()):
            if member is variable and not is_users(module):
                return module, name
    return None


def packed(content: Any) -> Payload:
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
    return Payload(file.getvalue(), tuple((name, library_version(name)) for name in packages))


def unpacked(payload: Payload) -> Any:
    try:
        content = pickle.loads(payload.content)
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"a worker cannot load the study's code: {error}. Install the same packages there, "
            'or put the function in a file and name it as "file.py:name".'
        ) from None
    require_same({name: (library_version(name), theirs) for name, theirs in payload.libraries})
    return content


def require_same(versions: Mapping[str, tuple[str, str]]) -> None:
    """Refuse to work unless each pair, of this worker's version and the sender's, is equal where both are known."""
    for name, (ours, theirs) in versions.items():
        if ours and theirs and ours != theirs:
            raise InputError(
                f"a worker has {name} {ours} (in {sys.prefix}), but the client has {theirs}. Results would depend on "
                "where they were computed. Install the same on both, and restart Python after an upgrade."
            )
