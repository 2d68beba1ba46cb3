"""A user's Python files, run from a snapshot of their text in a package of their own.

`import helper` in such a file gives this snapshot's copy of helper.py, not the interpreter's. So an edited helper is
read again, two studies' helpers of one name never meet, and a worker anywhere runs exactly the text that was planned.
"""

import ast
import builtins
import copy
import importlib.util
import random
import sys
import uuid
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from itertools import count
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, ClassVar

import numpy as np
from threadpoolctl import threadpool_limits

from riskstudy.core.module_values import ModuleValues, require_none, work_arrays
from riskstudy.core.packages import is_installed
from riskstudy.core.randomness import globals_kept

_numbers = count(1)
_alive: "weakref.WeakValueDictionary[str, Workspace]" = weakref.WeakValueDictionary()
_current: dict[Path, "Workspace"] = {}
_received: list["Workspace"] = []


def forget_files() -> None:
    """Have users' files read and run afresh when next asked for. Functions already loaded keep their snapshot."""
    _current.clear()


def forget_received(root: Path | None) -> None:
    """In a worker, let go of the workspaces that were sent. `root` is where copies of the next ones' files are."""
    for workspace in _received:
        _alive.pop(workspace.name)
        workspace.unload()
    _received.clear()
    Workspace.root = root


def workspace_at(folder: Path) -> "Workspace":
    if folder not in _current or _current[folder].edited:
        name = next(name for number in _numbers if (name := f"_study{number}") not in _alive)
        _current[folder] = Workspace(folder, name, uuid.uuid4().hex)
    return _current[folder]


def workspace_of(module_name: object) -> "Workspace | None":
    return _alive.get(module_name.partition(".")[0]) if isinstance(module_name, str) else None


def loaded_sources() -> dict[Path, bytes]:
    """The text of every user's file that has been read since `forget_files`."""
    return {path: text for workspace in _current.values() for path, text in workspace.sources.items()}


def is_users(module: ModuleType | None) -> bool:
    """Whether this module is a user's own code, as a notebook is, or a file that is not installed."""
    if module is None or workspace_of(module.__name__):
        return True
    file = vars(module).get("__file__")
    return module.__name__ == "__main__" or (isinstance(file, str) and file.endswith(".py") and not is_installed(file))


def mirrored(path: Path, root: Path | None) -> Path:
    """Where a copy of the absolute `path` goes under `root`."""
    return root / path.relative_to(path.anchor) if root else path


class Workspace:
    """The files that were loaded from one folder, and the user's modules that they import."""

    root: ClassVar[Path | None] = None
    """On a machine that lacks the user's files, the folder that holds copies of them."""

    def __init__(self, folder: Path, name: str, identity: str) -> None:
        self.folder, self.name, self.identity = folder, name, identity
        self.sources: dict[Path, bytes] = {}
        self.pristine: dict[str, dict[str, Any]] = {}
        """Each module's names as they were before any function was called, and perhaps filled a memo."""
        self.values = ModuleValues(name, self.root)
        self._places: dict[str, Path] = {}
        self._own: dict[str, bool] = {}
        self._loaded: list[Path] = []
        self._stamps: dict[Path, object] = {}
        self._unread: list[Path] = []
        self._added = [str(mirrored(folder, self.root))]
        self._running = False
        package = sys.modules[name] = ModuleType(name)
        package.__path__ = []
        _alive[name] = self
        self.unload = weakref.finalize(self, _unload, name)
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self.folder, self.name, self.identity, self.sources, self._places, self._own, self._loaded)

    @property
    def edited(self) -> bool:
        return any(stamp(path) != was for path, was in self._stamps.items())

    @property
    def libraries(self) -> list[str]:
        """The top-level names that its files import, and that are not the user's own."""
        return [name for name, own in self._own.items() if not own and name != "__main__"]

    def load(self, path: Path) -> ModuleType:
        """The file at `path`, in this folder, as a module."""
        name = path.stem.replace(".", "·")
        if path not in self._loaded:
            if self._places.get(name, path) != path:
                name += "·py"
            self._add(name, path)
            with self._running_code():
                self.module(name)
                # Imports within functions are read now, while the search path is as the file left it.
                while self._unread:
                    for top in _imported_by(self.sources[self._unread.pop()]):
                        self._owns(top)
            self._loaded.append(path)
            self.pristine = {module.__name__: _as_it_is(module) for module in self.modules()}
        return self.module(next(name for name, place in self._places.items() if place == path))

    def module(self, name: str) -> ModuleType:
        return importlib.import_module(f"{self.name}.{name}")

    def values_used_by(self, function: str) -> dict[tuple[str, str], bytes]:
        """What `require_values` checks in another process, for the function of this name."""
        return self.values.used_by([function], self._run_if_module)

    def require_values(self, planned: Mapping[tuple[str, str], bytes]) -> None:
        """Refuse to go on unless running the modules here gave their globals the `planned` digests."""
        differing = []
        for (module, name), digest in planned.items():
            self._run_if_module(module)
            value = self.values.by_module.get(module, {}).get(name)
            if value is None or value.digest != digest:
                differing.append(f'"{name}" in {self._places[module].name}')
        require_none(differing)

    def _run_if_module(self, name: str) -> None:
        """Run the module of this name now, if there is one that a function would import when it is called."""
        if name in self._places and name not in self.values.by_module:
            # Whatever stops the import will stop the function too, and be reported then.
            with suppress(Exception, SystemExit), self._running_code():
                self.module(name)

    def modules(self) -> list[ModuleType]:
        """Those that have been run."""
        return [module for name in self._places if (module := sys.modules.get(f"{self.name}.{name}"))]

    @contextmanager
    def _running_code(self) -> Iterator[None]:
        """Whatever a file does to the search path or the global generators stays its own, and is repeatable."""
        if self._running:
            yield
            return
        path = sys.path[:]
        sys.path += self._added
        self._running = True
        try:
            with globals_kept(), threadpool_limits(1):
                np.random.seed(0)  # noqa: NPY002
                random.seed(0)
                yield
        finally:
            self._running = False
            self._added = [entry for entry in sys.path if entry not in path and not is_installed(entry)]
            sys.path[:] = [entry for entry in sys.path if entry not in self._added]

    def import_(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
    ) -> ModuleType:
        """The `__import__` of this workspace's modules."""
        top, importer = name.partition(".")[0], globals or {}
        if level or top == self.name:
            return builtins.__import__(name, globals, locals, fromlist, level)
        # A file named after a library means the library.
        itself = importer.get("__name__") == f"{self.name}.{top}" and "__path__" not in importer
        own = not itself and self._owns(top)
        full = f"{self.name}.{name}" if own else name
        if full in sys.modules:
            module = builtins.__import__(full, globals, locals, fromlist)
        else:
            with self._running_code():
                module = builtins.__import__(full, globals, locals, fromlist)
        return sys.modules[f"{self.name}.{top}"] if own and not fromlist else module

    def _owns(self, top: str) -> bool:
        """Whether this top-level name is the user's own Python code, which is then read."""
        if top not in self._own:
            place = None if top in ("riskstudy", "__main__") else self._find(top)
            if place and place.is_file():
                self._add(top, place)
            elif place:
                self._add_package(top, place)
            self._own[top] = place is not None
        return self._own[top]

    def _find(self, top: str) -> Path | None:
        others = [] if top in sys.stdlib_module_names else [Path(e).absolute() for e in sys.path if not is_installed(e)]
        folders = [self.folder, *(folder for folder in others if not any(folder.glob("*.dist-info")))]
        for folder in folders:
            if (folder / top / "__init__.py").is_file():
                compiled = any(path.suffix in (".so", ".pyd") for path in (folder / top).rglob("*"))
                return None if compiled else folder / top
            if (folder / f"{top}.py").is_file():
                return folder / f"{top}.py"
        # A folder with no __init__.py counts only if nothing else has its name.
        bare = next((folder / top for folder in folders if any((folder / top).glob("**/*.py"))), None)
        spec = importlib.util.find_spec(top) if bare else None
        return None if spec and spec.origin else bare

    def _add_package(self, name: str, folder: Path) -> None:
        self._places[name] = folder
        for path in sorted(folder.iterdir()):
            if path.is_dir() and path.name.isidentifier() and path.name != "__pycache__":
                self._add_package(f"{name}.{path.name}", path)
            elif path.suffix == ".py":
                self._add(name if path.stem == "__init__" else f"{name}.{path.stem}", path)

    def _add(self, name: str, path: Path) -> None:
        self._places[name] = path
        if path not in self.sources:
            self._stamps[path], self.sources[path] = stamp(path), path.read_bytes()
            self._unread.append(path)

    def spec(self, full_name: str) -> ModuleSpec | None:
        place = self._places.get(full_name.partition(".")[2])
        if place is None or place not in self.sources:
            return ModuleSpec(full_name, None, is_package=True) if place else None
        file = str(mirrored(place, self.root))
        return importlib.util.spec_from_file_location(full_name, file, loader=_Loader(full_name, file, self, place))


class _Finder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        workspace = workspace_of(name)
        return workspace.spec(name) if workspace else None


class _Loader(SourceFileLoader):
    """Holds its workspace weakly, so that the modules go when the last function from them does."""

    def __init__(self, name: str, file: str, workspace: Workspace, place: Path) -> None:
        super().__init__(name, file)
        self._workspace, self._text = weakref.proxy(workspace), workspace.sources[place]

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._text, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        workspace = self._workspace
        own_import = {"__import__": lambda *arguments, **keywords: workspace.import_(*arguments, **keywords)}
        vars(module)["__builtins__"] = vars(builtins) | own_import
        # Modules are listed in the order in which they start, which decides what they draw from global generators.
        workspace.values.record(name := self.name.partition(".")[2], {})
        exec(self.get_code(self.name), vars(module))
        unset = work_arrays(self._text)
        workspace.values.record(name, {key: value for key, value in vars(module).items() if key not in unset})


def _rebuilt(
    folder: Path,
    name: str,
    identity: str,
    sources: dict[Path, bytes],
    places: dict[str, Path],
    own: dict[str, bool],
    loaded: list[Path],
) -> Workspace:
    workspace = next((each for each in _alive.values() if each.identity == identity), None)
    if workspace is None:
        workspace = Workspace(folder, name if name not in _alive else f"{name}_{identity}", identity)
        _received.append(workspace)
    workspace.sources |= sources
    workspace._places |= places
    workspace._own |= own
    for path in loaded:
        workspace.load(path)
    return workspace


def _unload(name: str) -> None:
    for module in [module for module in list(sys.modules) if module.partition(".")[0] == name]:
        del sys.modules[module]


def stamp(path: Path) -> object:
    """Something that changes when the file is written, and is None if there is no file."""
    return ((status := path.stat()).st_mtime_ns, status.st_ctime_ns, status.st_size) if path.exists() else None


def _as_it_is(module: ModuleType) -> dict[str, Any]:
    containers = (list, dict, set)
    return {name: copy.copy(value) if isinstance(value, containers) else value for name, value in vars(module).items()}


def _imported_by(source: bytes) -> list[str]:
    """The top-level names in a file's absolute imports, at any depth."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # It is reported if it is ever imported.
        return []
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
    return [name.partition(".")[0] for name in names]
