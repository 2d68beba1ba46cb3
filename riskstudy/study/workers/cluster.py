"""Tasks on a Dask cluster, whose workers need share no disk with this process.

Each thread of a Dask worker runs its task in a process of its own. So users' functions never share global generators
or warning filters, and one that crashes or hangs costs the cluster no worker. joblib's own Dask back end would not
do: it runs tasks in the client when the cluster has one thread, and cannot take up workers as they come.
"""

import os
import pickle
import shutil
import tempfile
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, Self

from joblib.parallel import get_active_backend

from riskstudy.core.errors import InputError
from riskstudy.core.reads import ABSENT, UNKNOWN, Reads, Source
from riskstudy.core.versions import build
from riskstudy.core.workspace import mirrored
from riskstudy.study.limits import at_most
from riskstudy.study.workers.attempts import Session, Whereabouts
from riskstudy.study.workers.payloads import packed, require_same, unpacked
from riskstudy.study.workers.pool import Describe, Pool, whereabouts
from riskstudy.study.workers.recovery import PackedTask, run_alone
from riskstudy.study.workers.tasks import Done, Task

MOST_SHIPPED_BYTES = 2**30
_CONNECT_SECONDS = 10
_LOOK_SECONDS = 1.0
_MOST_TRIES = 5


class _Files(NamedTuple):
    """What a worker needs of the client's machine."""

    build: dict[str, str]
    folder: Path
    sources: Mapping[Path, bytes]
    depends: Mapping[Path, bytes]


class Cluster(Pool):
    """`scheduler` is an address, a Dask client, or a cluster such as dask-jobqueue makes."""

    def __init__(
        self,
        scheduler: Any,
        reads: Reads,
        describe: Describe,
        sources: Mapping[Path, bytes],
        depends: Iterable[Path],
        say: Callable[[str], None],
    ) -> None:
        self._run = uuid.uuid4().hex
        super().__init__(self._run, reads, describe)
        self._scheduler, self._sources, self._depends, self._say = scheduler, sources, list(depends), say
        self._futures: dict[Any, tuple[PackedTask, int]] = {}
        self._finished: SimpleQueue[Any] = SimpleQueue()
        self._files: Any = None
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
        self._closing.callback(self._cancel)
        return super().__enter__()

    def _cancel(self) -> None:
        if self._files is not None and self._client.status == "running":
            with suppress(OSError):
                self._client.cancel([*self._futures, self._files])
                self._client.run(_leave, self._run, on_error="ignore")

    @property
    def size(self) -> int:
        return max(self._threads, 1)

    def map(self, tasks: Iterator[Task], seconds_left: Callable[[], float]) -> Iterator[tuple[Task, Done]]:
        while True:
            self._count_threads()
            while len(self._futures) < 2 * self.size and (task := next(tasks, None)):
                self._submit(self._pack(task), 1)
            if not self._futures:
                return
            try:
                future = self._finished.get(timeout=_LOOK_SECONDS)
            except Empty:
                continue
            packed_task, tries = self._futures.pop(future)
            try:
                done = future.result()
            except InputError:
                raise
            except Exception as error:
                # Dask moves a lost worker's tasks itself, but gives up on one that has been unlucky three times.
                if tries == _MOST_TRIES or self._client.status != "running":
                    raise _lost(error) from error
                self._submit(packed_task, tries + 1)
            else:
                _require_same_reads(done.reads or Reads())
                yield self._taken_in(packed_task.name, done)

    def _whereabouts(self, names: Iterable[str]) -> dict[str, Whereabouts]:
        found: dict[str, Whereabouts] = {}
        with suppress(Exception):  # A cluster that is lost is reported by `map`.
            for on_one_worker in self._client.run(whereabouts, names, on_error="ignore").values():
                found |= on_one_worker
        return found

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

    def _submit(self, task: PackedTask, tries: int) -> None:
        with warnings.catch_warnings(action="ignore"):  # Dask remarks on large arguments.
            if self._files is None:
                depends = {path: path.read_bytes() for path in self._depends}
                files = packed(_Files(build(), Path.cwd(), self._sources, depends))
                # As a task's result and not scattered, so that it outlives the workers that hold it.
                self._files = self._client.submit(bytes, pickle.dumps(files), key=f"riskstudy-files-{self._run}")
            future = self._client.submit(_on_worker, pickle.dumps(task), self._files, self._run, pure=False)
        self._futures[future] = task, tries
        future.add_done_callback(self._finished.put)


def joblibs_client() -> Any:
    """The client of joblib's Dask back end, if that is the one in force."""
    backend, _ = get_active_backend()
    return backend.client if type(backend).__name__ == "DaskDistributedBackend" else None


def _require_same_reads(reads: Reads) -> None:
    """Refuse work for which a worker read other values than there are here. It may have files that this one lacks."""
    for states in reads.by_reader.values():
        listed = Source("environment", "") in states  # Then it has read them all, as to pass them to a program.
        for source, state in states.items():
            if source.kind == "variable" and not listed:
                differs = state != source.state()
            else:
                both = {state, source.state()} if source.kind == "file" else set()
                differs = len(both - {ABSENT, UNKNOWN}) > 1
            if differs:
                raise InputError(
                    f"your function reads the {source.kind} {source.name}, which is not the same on a worker as here. "
                    "Results would depend on where they were computed. Give every worker the same, or pass its "
                    "value as an option."
                )


def _lost(error: Exception) -> InputError:
    return InputError(
        f"the cluster failed ({type(error).__name__}: {error}). Check that its scheduler is running and that "
        "riskstudy is installed on every machine, then run the same again."
    )


_lock = threading.Lock()
_sessions: dict[str, Session] = {}


def _on_worker(task: bytes, files: bytes, run: str) -> Done:
    import distributed

    worker = distributed.get_worker()
    state = worker.state.tasks.get(worker.get_current_task())
    with _lock:
        if run not in _sessions:
            _sessions[run] = _session_for(unpacked(pickle.loads(files)), run, worker.local_directory)
        session = _sessions[run]
    # Dask cannot stop a thread. It only marks the task, when the client cancels it or dies.
    return run_alone(pickle.loads(task), session, lambda: state is None or state.state == "cancelled")


def _session_for(files: _Files, run: str, scratch: str) -> Session:
    """Work among the user's files if this machine has them, and else among copies laid out the same way."""
    require_same({name: (build()[name], theirs) for name, theirs in files.build.items()})
    session = Session.here(run)
    same = (os.access(path, os.R_OK) and path.read_bytes() == data for path, data in files.depends.items())
    # The code runs from its snapshot in any case, so it may be edited during the run.
    if all(os.access(path, os.R_OK) for path in (files.folder, *files.sources)) and all(same):
        return session._replace(folder=str(files.folder))
    root = Path(tempfile.mkdtemp(prefix="riskstudy-", dir=scratch)).resolve()
    for path, data in {**files.sources, **files.depends}.items():
        mirrored(path, root).parent.mkdir(parents=True, exist_ok=True)
        mirrored(path, root).write_bytes(data)
    mirrored(files.folder, root).mkdir(parents=True, exist_ok=True)
    return session._replace(folder=str(mirrored(files.folder, root)), root=root)


def _leave(run: str) -> None:
    with _lock:
        if (session := _sessions.pop(run, None)) and session.root:
            shutil.rmtree(session.root, ignore_errors=True)
