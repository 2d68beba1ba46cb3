"""What passes between a worker process and its owner: messages on a pipe, and a few numbers in shared memory."""

import mmap
import os
import pickle
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

CALL, IMPORTS, PID, BUSY = range(4)
"""The number of the user's call under way, how many imports have begun, who is serving, and whether it has a task."""
SIGNS_SIZE = 32

ONE_THREAD = {
    f"{library}_THREADS": "1"
    for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "BLIS_NUM", "VECLIB_MAXIMUM", "NUMEXPR_NUM", "NUMBA_NUM")
}


class Session(NamedTuple):
    """What a worker takes on to run one study. No process serves two sessions."""

    name: str
    folder: str
    path: list[str]
    environment: dict[str, str]
    root: Path | None = None
    """The folder that holds copies of the user's files, if they had to be sent."""


class Payload(NamedTuple):
    """A job or the like, pickled once for all its tasks."""

    name: str
    content: bytes


class Timing(NamedTuple):
    seconds: float
    typical: bool = True
    """False if modules were imported meanwhile, which will not happen again."""


def timed(action: Callable[..., Any], *arguments: Any) -> tuple[Any, Timing]:
    modules, start = len(sys.modules), time.perf_counter()
    result = action(*arguments)
    return result, Timing(time.perf_counter() - start, len(sys.modules) == modules)


def shared_signs(path: str) -> Any:
    with Path(path).open("r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), SIGNS_SIZE)).cast("q")


def send(pipe: IO[bytes], message: Any) -> None:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    pipe.write(len(data).to_bytes(8))
    pipe.write(data)
    pipe.flush()


def receive(pipe: IO[bytes]) -> Any:
    head = pipe.read(8)
    data = pipe.read(int.from_bytes(head))
    if len(head) < 8 or len(data) < int.from_bytes(head):
        raise EOFError
    return pickle.loads(data)


def kill(pid: int) -> None:
    """End the serving process `pid`, if there is one, and whatever it started."""
    if pid:
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL) if hasattr(os, "killpg") else os.kill(pid, signal.SIGTERM)
