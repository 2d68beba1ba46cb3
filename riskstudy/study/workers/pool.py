"""Running tasks on one machine: in this process, or through `joblib.Parallel`."""

import os
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import ExitStack, nullcontext
from functools import partial
from itertools import chain, islice
from typing import Any, Self

import joblib
from joblib.externals.loky import BrokenProcessPool
from joblib.parallel import LokyBackend, get_active_backend

from riskstudy.core.errors import InputError
from riskstudy.core.packages import installations, package_version, release
from riskstudy.core.reads import Reads
from riskstudy.engine.job import Job
from riskstudy.engine.watch import Watch, watching
from riskstudy.study.workers.attempts import ProgressFile, Session, Whereabouts, positions_of, run_attempt
from riskstudy.study.workers.hangs import reporting_hangs
from riskstudy.study.workers.payloads import Payload, require_same, unpacked
from riskstudy.study.workers.processes import IDLE_SECONDS, set_up_worker, starting_workers
from riskstudy.study.workers.recovery import PackedJob, PackedTask, run_alone
from riskstudy.study.workers.tasks import Done, Task, perform

_PILOT_SECONDS = 0.4
_LEAST_WORTH_A_POOL = 3.0
_SECONDS_A_MODULE = 0.003
"""A worker imports about what this process has, at about a millisecond a module. A run must last three times that."""
_BACKLOG = 8
"""How many results a worker may be ahead of the process that files them."""

Describe = Callable[[Job, int | None], tuple[str, str]]
"""Gives the estimator and the cell at a position of a job, or at an unknown one, in words."""


class Pool:
    """A context that runs the tasks of one plan, and stops those that are left if it ends early.

    With `workers` None, tasks start one at a time, and spread to every core once enough is left to gain from it, if
    all the `jobs` can be pickled. `isolated` keeps even the first out of this process. What the tasks read is
    added to `reads`.
    """

    def __init__(
        self,
        plan: str,
        reads: Reads,
        describe: Describe,
        workers: int | None = 1,
        isolated: bool = True,
        jobs: Collection[Job] = (),
    ) -> None:
        self._session, self._describe, self._isolated, self._jobs = Session.here(plan), describe, isolated, jobs
        self._reads = reads
        backend, n_jobs = get_active_backend()
        self._backend = None if getattr(backend, "supports_sharedmem", False) else backend
        """The caller's joblib back end, unless it would run tasks in this process."""
        if workers is None and n_jobs is not None:
            workers = _effective_n_jobs(self._backend or LokyBackend(nesting_level=0), n_jobs)
        self._workers = workers
        self._under_way: dict[str, Task] = {}
        self._packed: tuple[Job, PackedJob] | None = None
        self._shown_here = [0, 0]
        self._broken = False
        self._ended = threading.Event()
        self._closing = ExitStack()

    def __enter__(self) -> Self:
        self._closing.enter_context(reporting_hangs(self._calls))
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        with warnings.catch_warnings(action="ignore"):  # joblib remarks on the tasks that it drops.
            self._closing.close()
        self._clear_up()

    @property
    def size(self) -> int:
        """How many tasks run at once, for now."""
        return self._workers or 1

    def map(self, tasks: Iterator[Task], seconds_left: Callable[[], float]) -> Iterator[tuple[Task, Done]]:
        """Each task with its results, in any order. Tasks are taken only as workers come free, so they can adapt."""
        started, next_look = time.perf_counter(), 0.0
        while self.size == 1:
            if self._workers is None and (elapsed := time.perf_counter() - started) >= next_look:
                left, bar = seconds_left(), max(_LEAST_WORTH_A_POOL, _SECONDS_A_MODULE * len(sys.modules))
                if elapsed + left > bar and left > bar / 2:
                    self._workers = joblib.cpu_count() if self._can_pack() else 1
                next_look = max(1.2 * elapsed, _PILOT_SECONDS)
            elif task := next(tasks, None):
                name, done = _run_alone(self._pack(task), self._session) if self._isolated else self._run_here(task)
                yield self._taken_in(name, done)
            else:
                return
        if first := next(tasks, None):
            yield from self._spread(map(self._pack, chain([first], tasks)))

    def each(self, tasks: list[Task]) -> Iterator[tuple[Task, Done]]:
        """`map`, for tasks that are taken to cost about the same for each cell."""
        left, cells, seconds = sum(len(task.job.cells) for task in tasks), 0, 0.0

        def seconds_left() -> float:
            return left * seconds / max(cells, 1)

        for task, done in self.map(iter(tasks), seconds_left):
            left -= len(done.results)
            if done.typical:
                cells, seconds = cells + len(done.results), seconds + done.seconds
            yield task, done

    def _taken_in(self, name: str, done: Done) -> tuple[Task, Done]:
        """The task of this name, which is no longer under way, with its results."""
        if done.reads:
            packages = {name: state for (kind, name), state in done.reads.of().items() if kind == "package"}
            require_same({name: (release(state), release(package_version(name))) for name, state in packages.items()})
            self._reads.update(done.reads)
        return self._under_way.pop(name), done

    def _run_here(self, task: Task) -> tuple[str, Done]:
        self._under_way[name := uuid.uuid4().hex] = task
        self._shown_here = [0, 0]
        with watching(Watch(self._shown_here, positions_of(task.job))):
            return name, perform(self._reads, task.action, task.job, range(len(task.job.cells)), task.part)

    def _can_pack(self) -> bool:
        try:
            for job in self._jobs:
                PackedJob.of(job)
        except InputError:
            return False
        return True

    def _pack(self, task: Task) -> PackedTask:
        """The task as it is sent. From now on it is under way."""
        if not self._packed or self._packed[0] is not task.job:
            self._packed = task.job, PackedJob.of(task.job)
        self._under_way[name := uuid.uuid4().hex] = task
        return PackedTask(name, task.action, self._packed[1], task.part)

    def _spread(self, tasks: Iterator[PackedTask]) -> Iterator[tuple[Task, Done]]:
        """Run tasks in loky's pool. One death takes all its workers, so after it each task gets a process to itself.

        So do the tasks of an isolated plan, whose first such process has already loaded the user's code.
        """
        backend = self._backend or LokyBackend(nesting_level=0)
        if not isinstance(backend, LokyBackend):  # It cannot be trusted to outlive a worker.
            yield from self._parallel(tasks, partial(_run_alone, session=self._session), backend=backend)
            return
        if not (self._broken or self._isolated) and _effective_n_jobs(backend, self.size) > 1:
            if type(backend) is LokyBackend:
                backend = LokyBackend(nesting_level=0, inner_max_num_threads=1, **backend.backend_kwargs)
            arguments = os.getpid(), True, installations()
            options = {"initializer": set_up_worker, "initargs": arguments, "idle_worker_timeout": IDLE_SECONDS}
            try:
                yield from self._parallel(tasks, partial(_run_once, session=self._session), backend=backend, **options)
                return
            except BrokenProcessPool:
                self._broken = True
                tasks = chain(map(self._pack, self._clear_up()), tasks)
        run = partial(_run_alone, session=self._session, cancelled=self._ended.is_set)
        yield from self._parallel(tasks, run, backend="threading")

    def _parallel(self, tasks: Iterator[PackedTask], run: Any, **options: Any) -> Iterator[tuple[Task, Done]]:
        def calls(first: list[PackedTask]) -> Iterator[Any]:
            """joblib would take tasks however many results were waiting, so a call ends at a backlog."""
            yield from map(joblib.delayed(run), first)
            while len(self._under_way) < _BACKLOG * self.size and (task := next(tasks, None)):
                yield joblib.delayed(run)(task)

        returned = "generator_unordered" if getattr(options["backend"], "supports_return_generator", True) else "list"
        with ExitStack() as stack:
            self._closing.callback(stack.close)
            options |= {"return_as": returned, "batch_size": 1, "require": None, "prefer": None}
            starting = starting_workers if "initializer" in options else nullcontext
            with starting():
                parallel = stack.enter_context(joblib.Parallel(self.size, **options))
            while first := list(islice(tasks, self.size)):
                with starting():
                    results = parallel(calls(first))
                stack.callback(getattr(results, "close", bool))
                for name, done in results:
                    yield self._taken_in(name, unpacked(done) if isinstance(done, Payload) else done)

    def _clear_up(self) -> list[Task]:
        """The tasks that were under way when their workers were ended, with their leavings removed."""
        tasks, self._under_way = self._under_way, {}
        for name in tasks:
            ProgressFile(name).clear_up()
        return list(tasks.values())

    def _whereabouts(self, names: Iterable[str]) -> dict[str, Whereabouts]:
        if self.size == 1 and not self._isolated:
            return dict.fromkeys(names, Whereabouts(self._shown_here[0], self._shown_here[1]))
        return whereabouts(names)

    def _calls(self) -> dict[Hashable, tuple[str, str]]:
        """The calls of users' estimators that are under way with no time limit."""
        jobs = {name: task.job for name, task in self._under_way.copy().items()}
        return {
            (name, shown.call): self._describe(jobs[name], shown.cell - 1 if shown.cell else None)
            for name, shown in self._whereabouts(list(jobs)).items()
            if shown.call and not jobs[name].cells[0].bound_rule.timeout
        }


def whereabouts(names: Iterable[str]) -> dict[str, Whereabouts]:
    """Where those of the named tasks are that are in a user's call on this machine."""
    return {name: shown for name in names if (shown := ProgressFile(name).read()).call}


def _run_once(task: PackedTask, session: Session) -> tuple[str, Payload]:
    return task.name, run_attempt(task.first_attempt, session, ProgressFile(task.name))


def _run_alone(task: PackedTask, session: Session, cancelled: Callable[[], bool] = bool) -> tuple[str, Done]:
    return task.name, run_alone(task, session, cancelled)


def _effective_n_jobs(backend: Any, n_jobs: int) -> int:
    with warnings.catch_warnings(action="ignore"):  # loky remarks that it cannot start from a daemon.
        return int(backend.effective_n_jobs(n_jobs))
