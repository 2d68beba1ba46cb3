"""Tasks on a Dask cluster, whose workers need share no disk with this process.

Each thread of a Dask worker tends a process of its own, as joblib's threads do here. So users' functions never share
global generators or warning filters, and one that crashes or hangs costs the cluster no worker.
"""

import os
import pickle
import shutil
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, Self

from riskstudy.core.errors import InputError
from riskstudy.core.workspace import mirrored
from riskstudy.study.cache.fingerprint import build
from riskstudy.study.limits import at_most
from riskstudy.study.workers.pool import Pool, Task, session_here
from riskstudy.study.workers.process import cancel
from riskstudy.study.workers.supervisor import Done, carry_out
from riskstudy.study.workers.wire import Session

MOST_SHIPPED_BYTES = 2**30
_CONNECT_SECONDS = 10
_LOOK_SECONDS = 1.0
_MOST_TRIES = 5


class _FilePayload(NamedTuple):
    """What a worker needs of the client's machine."""

    run: str
    build: dict[str, str]
    folder: Path
    sources: Mapping[Path, bytes]
    depends: Mapping[Path, bytes]


class Cluster(Pool):
    """`scheduler` is an address, a Dask client, or a cluster such as dask-jobqueue makes."""

    def __init__(
        self, scheduler: Any, sources: Mapping[Path, bytes], depends: Iterable[Path], say: Callable[[str], None]
    ) -> None:
        super().__init__("", 1, apart=True)
        self._scheduler, self._sources, self._depends, self._say = scheduler, sources, list(depends), say
        self._futures: dict[Any, tuple[bytes, int]] = {}
        self._finished: SimpleQueue[Any] = SimpleQueue()
        self._file_payload: Any = None
        self._looked, self._threads = 0.0, -1
        at_most(
            sum(path.stat().st_size for path in self._depends),
            MOST_SHIPPED_BYTES,
            'bytes of files in "depends"',
            "Put them on a disk that the workers share, read them by their full path, and leave them out.",
        )

    def __enter__(self) -> Self:
        if not find_spec("distributed"):
            raise InputError("a scheduler needs Dask. Install it with: pip install 'riskstudy[dask]'")
        import distributed

        self._client: Any = self._scheduler
        if not isinstance(self._client, distributed.Client):
            try:
                self._client = distributed.Client(self._scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
            except (OSError, ValueError, TypeError) as error:
                raise InputError(
                    f"cannot reach a Dask scheduler at {self._scheduler}: {error}. "
                    "Give the address that `dask scheduler` prints, as in tcp://HOST:8786."
                ) from None
            self._closing.callback(self._client.close)
        self._closing.callback(self._clear)
        return self

    def _clear(self) -> None:
        if self._file_payload is not None and self._client.status == "running":
            with suppress(OSError):
                self._client.cancel([*self._futures, self._file_payload])
                self._client.run(_leave, self.run, on_error="ignore")

    @property
    def size(self) -> int:
        return max(self._threads, 1)

    def map(self, tasks: Iterator[Task], seconds_left: Callable[[], float]) -> Iterator[Done]:
        while True:
            self._count_threads()
            while len(self._futures) < 2 * self.size and (task := next(tasks, None)):
                self._submit(pickle.dumps(self.order(task)), 1)
            if not self._futures:
                return
            try:
                future = self._finished.get(timeout=_LOOK_SECONDS)
            except Empty:
                continue
            order, tries = self._futures.pop(future)
            try:
                done = future.result()
            except InputError:
                raise
            except Exception as error:
                # Dask moves a lost worker's tasks itself, but gives up on one that has been unlucky three times.
                if tries == _MOST_TRIES or self._client.status != "running":
                    raise _lost(error) from error
                self._submit(order, tries + 1)
            else:
                yield done

    def _count_threads(self) -> None:
        """Workers come and go, as a batch queue grants and ends their jobs."""
        if time.perf_counter() - self._looked > _LOOK_SECONDS:
            try:
                threads = sum(self._client.nthreads().values())
            except Exception as error:
                raise _lost(error) from error
            if not threads and self._threads:
                self._say("The cluster has no workers. Waiting for one.")
            self._looked, self._threads = time.perf_counter(), threads

    def _submit(self, order: bytes, tries: int) -> None:
        with warnings.catch_warnings(action="ignore"):  # Dask remarks on large arguments.
            if self._file_payload is None:
                depends = {path: path.read_bytes() for path in self._depends}
                file_payload = pickle.dumps(_FilePayload(self.run, build(), Path.cwd(), self._sources, depends))
                # As a task's result and not scattered, so that it outlives the workers that hold it.
                self._file_payload = self._client.submit(bytes, file_payload, key=f"riskstudy-files-{self.run}")
            future = self._client.submit(_on_worker, order, self._file_payload, self.run, pure=False)
        self._futures[future] = order, tries
        future.add_done_callback(self._finished.put)


def _lost(error: Exception) -> InputError:
    return InputError(
        f"the cluster failed ({type(error).__name__}: {error}). Check that its scheduler is running and that "
        "riskstudy is installed on every machine, then run the same again."
    )


_lock = threading.Lock()
_sessions: dict[str, Session] = {}


def _on_worker(order: bytes, file_payload: bytes, run: str) -> Done:
    with _lock:
        if run not in _sessions:
            _sessions[run] = _settle_in(pickle.loads(file_payload))
        session = _sessions[run]
    return carry_out(pickle.loads(order), session, run)


def _settle_in(file_payload: _FilePayload) -> Session:
    """Work among the user's files if this machine has them, and else among copies laid out the same way."""
    import distributed

    for name, theirs in file_payload.build.items():
        if (ours := build()[name]) != theirs:
            raise InputError(
                f"a worker has {name} {ours} (in {sys.prefix}), but the client has {theirs}. "
                "Results would depend on where they were computed. Install the same on both."
            )
    session = session_here(file_payload.run)
    same = (os.access(path, os.R_OK) and path.read_bytes() == data for path, data in file_payload.depends.items())
    # The code runs from its snapshot in any case, so it may be edited during the run.
    if all(os.access(path, os.R_OK) for path in (file_payload.folder, *file_payload.sources)) and all(same):
        return session._replace(folder=str(file_payload.folder))
    root = Path(tempfile.mkdtemp(prefix="riskstudy-", dir=distributed.get_worker().local_directory))
    for path, data in {**file_payload.sources, **file_payload.depends}.items():
        mirrored(path, root).parent.mkdir(parents=True, exist_ok=True)
        mirrored(path, root).write_bytes(data)
    mirrored(file_payload.folder, root).mkdir(parents=True, exist_ok=True)
    return session._replace(folder=str(mirrored(file_payload.folder, root)), root=root)


def _leave(run: str) -> None:
    cancel(run)
    with _lock:
        if (session := _sessions.pop(run, None)) and session.root:
            shutil.rmtree(session.root, ignore_errors=True)
