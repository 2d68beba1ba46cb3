"""What users' functions read from their surroundings: files, folders, environment variables and packages.

An audit hook sees files opened and folders listed. Python audits neither `os.environ`, `os.stat` nor `os.getcwd`, so
those are wrapped while a recording lasts. Each read is put down to every user's function on the stack, so one that a
memo makes just once still counts for all who share the memo. What compiled code opens for itself is not seen.
"""

import hashlib
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, wraps
from importlib.util import source_from_cache
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from types import FrameType, FunctionType
from typing import Any, NamedTuple, TypeVar

from riskstudy.core.packages import imported_packages, is_installed, package_version

T = TypeVar("T")

ABSENT, UNKNOWN = "", "?"
"""States: there is no such thing; and it cannot be told, or it changed while it was in use."""
ANYONE = ""
"""The reader of what counts for all users' code."""
_OF_THE_MACHINE = re.compile(r".*_THREADS|(LOKY|JOBLIB|PYTHON|KMP_|LC_).*|LANG|TMPDIR|TE?MP|HOME|USERPROFILE|PATH")
_SETTLED_SECONDS = 2
"""A file that was written more lately than this may be written again with no change in its times."""


class Source(NamedTuple):
    """Something that can be read. `kind` is a key of `_STATES`."""

    kind: str
    name: str

    def state(self) -> str:
        """Text that changes when what a read would give changes."""
        try:
            return _STATES[self.kind](self.name)
        except (FileNotFoundError, NotADirectoryError):
            return ABSENT
        except (OSError, ValueError):
            return UNKNOWN


class Reads:
    """For each reader, which is a function's `reader_name`, the state in which it found each source."""

    def __init__(self) -> None:
        self.by_reader: dict[str, dict[Source, str]] = {}
        self.written: set[str] = set()
        """The names of what the functions made for themselves, such as scratch files."""

    def add(self, reader: str, states: Mapping[Source, str]) -> None:
        merge(self.by_reader.setdefault(reader, {}), states)

    def add_packages(self, but: Collection[str] = ()) -> None:
        """Count each imported package as read by all, since any code may reach any of them."""
        self.add(ANYONE, {Source("package", name): version for name, version in imported_packages(but).items()})

    def update(self, other: "Reads") -> None:
        for reader, states in other.by_reader.items():
            self.add(reader, states)

    def of(self, readers: Collection[str] | None = None) -> dict[Source, str]:
        """What was read by any of `readers`, or by anyone."""
        found: dict[Source, str] = {}
        for reader, states in list(self.by_reader.items()):
            if readers is None or reader in readers:
                merge(found, states)
        return found

    @property
    def outdated(self) -> bool:
        """Whether anything has changed that the functions may still hold in a global or a memo."""
        return any(source.kind != "program" for source in changed(self.of()))

    def unmirrored(self, root: Path | None) -> "Reads":
        """These reads as if they had been of the files themselves, and not of any copies under `root`."""
        reads, top = Reads(), str(root or "")
        for reader, states in self.by_reader.items():
            moved = {Source(kind, name.removeprefix(top)): state for (kind, name), state in states.items()}
            reads.add(reader, {source: state.removeprefix(top) for source, state in moved.items()})
        return reads


def merge(states: dict[Source, str], more: Mapping[Source, str]) -> None:
    """Add `more` to `states`. A source that has been seen in two states is in an unknown one."""
    for source, state in list(more.items()):
        if states.setdefault(source, state) != state:
            states[source] = UNKNOWN


def changed(states: Mapping[Source, str], now: Callable[[Source], str] = Source.state) -> list[Source]:
    """The sources that cannot be shown to be as they were."""
    return [source for source, state in states.items() if state == UNKNOWN or now(source) != state]


def reader_name(function: FunctionType) -> str:
    return _name(function.__globals__, function.__code__.co_qualname)


def last_read_by(function: FunctionType) -> list[tuple[Source, str]]:
    """What the function has read in any recording of this process, which a memo of it may still hold."""
    return sorted(_latest.get(reader_name(function), {}).items())


def recorded(reads: Reads, action: Callable[..., T], *arguments: Any) -> T:
    """`action(*arguments)`, with what users' functions read meanwhile added to `reads`."""
    with _lock:
        if not _recordings:
            _start()
        _recordings.append(reads)
    try:
        return action(*arguments)
    finally:
        with _lock:
            _recordings.remove(reads)
            if not _recordings:
                _stop()


def file_digest(path: Path) -> str:
    status = path.stat()
    if not S_ISREG(status.st_mode):
        return "folder" if S_ISDIR(status.st_mode) else UNKNOWN
    settled = time.time() - max(status.st_mtime, status.st_ctime) > _SETTLED_SECONDS
    digest = _digest_of_file if settled else _digest_of_file.__wrapped__
    return digest(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=4096)
def _digest_of_file(path: Path, *stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


_STATES: dict[str, Callable[[str], str]] = {
    "file": lambda name: file_digest(Path(name)),
    "folder": lambda name: _digest(sorted({path.name for path in Path(name).iterdir()} - {"__pycache__"})),
    "path": lambda name: "folder" if S_ISDIR(Path(name).stat().st_mode) else "file",
    "working folder": lambda _: str(Path.cwd()),
    "variable": lambda name: _digest(os.environ[name]) if name in os.environ else ABSENT,
    "environment": lambda _: _digest(sorted(name for name in os.environ if not _OF_THE_MACHINE.fullmatch(name))),
    "package": package_version,
    "program": lambda _: UNKNOWN,
}

_lock, _noting = threading.Lock(), threading.local()
_recordings: list[Reads] = []
_latest: dict[str, dict[Source, str]] = {}
_Environ: Any = type(os.environ)
_unwrapped: dict[str, Any] = {}


class _RecordedEnviron(_Environ):  # type: ignore[misc]
    def __getitem__(self, name: str) -> Any:
        if isinstance(name, str) and not _OF_THE_MACHINE.fullmatch(name):
            _note("variable", name)
        return super().__getitem__(name)

    def __iter__(self) -> Iterator[str]:
        _note("environment", "")
        return iter([*super().__iter__()])


def _start() -> None:
    if not _unwrapped:
        sys.addaudithook(_audit)  # It cannot be removed, and does nothing between recordings.
    stat, getcwd = _unwrapped["stat"], _unwrapped["getcwd"] = os.stat, os.getcwd

    @wraps(stat)
    def recorded_stat(path: Any, *arguments: Any, **keywords: Any) -> Any:
        _note("path", path)
        return stat(path, *arguments, **keywords)

    @wraps(getcwd)
    def recorded_getcwd() -> str:
        _note("working folder", "")
        return getcwd()

    os.stat, os.getcwd = recorded_stat, recorded_getcwd
    if type(os.environ) is _Environ:
        os.environ.__class__ = _RecordedEnviron


def _stop() -> None:
    vars(os).update(_unwrapped)
    if type(os.environ) is _RecordedEnviron:
        os.environ.__class__ = _Environ


_AUDITED = {
    **dict.fromkeys(("open", "sqlite3.connect"), "file"),
    **dict.fromkeys(("os.listdir", "os.scandir"), "folder"),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.posix_spawn", "socket.connect"), "program"),
    "os.mkdir": "path",
    "os.putenv": "variable",
    "import": "package",
}


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _AUDITED and _recordings:
        kind, name = _AUDITED[event], arguments[0]
        if event == "open":
            flags = arguments[2]
            if flags & (os.O_TRUNC | os.O_EXCL) or not flags & os.O_WRONLY:
                _note(kind, name, writes=bool(flags & (os.O_TRUNC | os.O_EXCL)))
        else:
            name = "" if kind == "program" else name.partition(".")[0] if kind == "package" else name or "."
            _note(kind, name, writes=event in ("os.mkdir", "os.putenv"))


def _note(kind: str, name: Any, writes: bool = False) -> None:
    if not _recordings or getattr(_noting, "now", False) or not isinstance(name, str | bytes | os.PathLike):
        return
    _noting.now = True
    try:
        readers, importing = _readers(sys._getframe(), directly=kind == "program")
        if readers and (source := _source(kind, os.fsdecode(name), importing)):
            state = None if writes else source.state()
            for reads in list(_recordings):
                if state is None:
                    reads.written.add(source.name)
                elif source.name not in reads.written:
                    for reader in readers:
                        reads.add(reader, {source: state})
                        _latest.setdefault(reader, {})[source] = state
    finally:
        _noting.now = False


def _source(kind: str, name: str, importing: bool) -> Source | None:
    """None for a read that tells of the machine, or that a package's version stands for."""
    if importing and kind not in ("file", "package"):
        return None
    if importing and name.endswith(".pyc"):
        with suppress(ValueError):
            name = source_from_cache(name)
    if kind in ("file", "folder", "path") and (name.startswith(("/proc/", "/sys/", "/dev/")) or is_installed(name)):
        return None
    return Source(kind, name)


def _readers(frame: FrameType | None, directly: bool) -> tuple[list[str], bool]:
    """The user's functions on the stack, or else the library's function that riskstudy called.

    There are none if the read is riskstudy's own, is part of a library's import, or is a library's where only reads
    made `directly` count. The flag says whether Python's import system is making it.
    """
    users: list[str] = []
    outermost, importing = None, False
    while frame and frame.f_code is not recorded.__code__:
        module, code = str(frame.f_globals.get("__name__")), frame.f_code
        top, inside = module.partition(".")[0], bool(users or outermost)
        if top == "riskstudy":
            if not inside and module != __name__:
                return [], False
        elif not _is_library(code.co_filename):
            users.append(_name(frame.f_globals, code.co_qualname))
        elif code.co_name == "<module>" and not users:
            return [], False
        elif top in sys.stdlib_module_names:
            importing |= not inside and "importlib" in module
        elif directly and not users:
            return [], False
        else:
            outermost = _name(frame.f_globals, code.co_qualname)
        frame = frame.f_back
    return users or ([outermost] if outermost else []), importing


def _is_library(filename: str) -> bool:
    return filename.startswith("<frozen") or (not filename.startswith("<") and is_installed(filename))


def _name(namespace: Mapping[str, Any], qualified_name: str) -> str:
    return f"{namespace.get('__name__')}:{qualified_name}"
