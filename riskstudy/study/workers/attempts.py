"""One attempt at a task, inside a worker process.

The attempt keeps the number of the user's call that it is in, in a small memory-mapped file, which outlives the
process. faulthandler's watchdog is its time limit, since that also ends a call which holds the interpreter's lock.
"""

import faulthandler
import mmap
import os
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Self

from riskstudy.core.errors import InputError
from riskstudy.core.reads import Reads, recorded
from riskstudy.core.workspace import forget_received, is_users
from riskstudy.engine.job import Job
from riskstudy.engine.watch import CALL, CELL, Lost, Watch, watching
from riskstudy.study.workers.payloads import Payload, packed, unpacked
from riskstudy.study.workers.processes import ONE_THREAD, end_programs_of
from riskstudy.study.workers.tasks import perform

_PID = CELL + 1
_SHOWN_BYTES = 8 * (_PID + 1)
_LONGEST_TIMEOUT = 1e6


class Session(NamedTuple):
    """The surroundings that a worker takes on to run one plan."""

    plan: str
    folder: str
    path: list[str]
    environment: dict[str, str]
    root: Path | None = None
    """The folder that holds copies of the user's files, if they had to be sent."""

    @classmethod
    def here(cls, plan: str) -> Self:
        return cls(plan, str(Path.cwd()), sys.path[:], dict(os.environ))


class Attempt(NamedTuple):
    """`action(the payload's content, *arguments)`, to be made in a worker process."""

    action: Callable[..., Any]
    payload: Payload
    arguments: tuple[Any, ...]
    timeout: float | None
    lost: Mapping[int, Lost] | None = None
    """The calls that are not to be made. Unless it is None, the payload is opened afresh, so that numbers repeat."""
    last: int | None = None


class ProgressFile:
    """The file in which the attempts at the task of this name show where they are."""

    def __init__(self, name: str) -> None:
        self.path = Path(tempfile.gettempdir(), f"riskstudy-{name}")

    def read(self) -> "Whereabouts":
        data = b""
        with suppress(OSError):
            data = self.path.read_bytes()
        shown = memoryview(data[:_SHOWN_BYTES].ljust(_SHOWN_BYTES, b"\0")).cast("q")
        return Whereabouts(shown[CALL], shown[CELL], shown[_PID], len(data) > _SHOWN_BYTES)

    def clear_up(self) -> None:
        """If the attempt's process was ended, end the programs that it started, and remove the file."""
        end_programs_of(self.read().pid)
        with suppress(OSError):
            self.path.unlink()


class Whereabouts(NamedTuple):
    """What a progress file shows. See `engine.watch` for `call` and `cell`."""

    call: int
    cell: int
    pid: int = 0
    timed_out: bool = False


def run_attempt(attempt: Attempt, session: Session, progress: ProgressFile) -> Payload:
    """The attempt's `Done`, packed. Any error is raised in a form that is sure to pickle."""
    try:
        with _watch(progress, attempt) as watch:
            _enter(session)
            content = recorded(_reads, _opened if attempt.lost is None else unpacked, attempt.payload)
            watch.positions = positions_of(content) if isinstance(content, Job) else {}
            with watching(watch):
                done = perform(_reads, attempt.action, content, *attempt.arguments, once=bool(attempt.lost))
        _reads.add_packages(but=_libraries)
        return packed(done._replace(reads=_reads.unmirrored(session.root)))
    except InputError as error:
        raise InputError(str(error)) from None
    except BaseException as error:
        raise RuntimeError(f"a worker failed.\n{''.join(traceback.format_exception(error))}") from None


def positions_of(job: Job) -> dict[int, int]:
    return {id(cell): position for position, cell in enumerate(job.cells)}


_opened = lru_cache(maxsize=1)(unpacked)
_session: Session | None = None
_reads = Reads()
_libraries: set[str] = set()
"""The modules that were imported before any session."""


def _enter(session: Session) -> None:
    """Take on the session's surroundings, and let go of the user's code from the last."""
    global _session, _reads
    if session != _session:
        _libraries.update(() if _session else sys.modules)
        _opened.cache_clear()
        forget_received(session.root)
        for name in sys.modules.keys() - _libraries:
            if isinstance(module := sys.modules[name], ModuleType) and is_users(module):
                del sys.modules[name]
        os.chdir(session.folder)
        sys.path[:] = session.path
        os.environ.clear()
        os.environ.update(session.environment | ONE_THREAD)
        _session, _reads = session, Reads()


@contextmanager
def _watch(progress: ProgressFile, attempt: Attempt) -> Iterator[Watch]:
    try:
        with progress.path.open("x+b", buffering=0) as file:
            file.write(bytes(_SHOWN_BYTES))
            with mmap.mmap(file.fileno(), _SHOWN_BYTES) as memory, memoryview(memory).cast("q") as shown:
                shown[_PID] = os.getpid()
                watch = Watch(shown, lost=attempt.lost or {}, last=attempt.last)  # type: ignore[arg-type]
                if attempt.timeout:
                    # The watchdog's traceback goes after the numbers, which tells a time-out from a crash.
                    limit = min(attempt.timeout, _LONGEST_TIMEOUT)
                    start = partial(faulthandler.dump_traceback_later, limit, exit=True, file=file.fileno())
                    watch.timer = start, faulthandler.cancel_dump_traceback_later
                sys.meta_path.insert(0, finder := _RestartOnImport(watch))
                try:
                    yield watch
                finally:
                    sys.meta_path.remove(finder)
    finally:
        progress.path.unlink(missing_ok=True)


class _RestartOnImport:
    """An import hook that finds nothing, and starts the time limit again, so that imports do not count."""

    def __init__(self, watch: Watch) -> None:
        self._watch = watch

    def find_spec(self, *_: object, **__: object) -> None:
        if self._watch.timer and self._watch.shown[CALL]:
            self._watch.timer[0]()
