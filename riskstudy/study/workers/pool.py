"""Where tasks run: in this process, in worker processes through joblib, or on a Dask cluster."""

import os
import sys
import time
import uuid
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, Self

from riskstudy.core.errors import InputError
from riskstudy.engine.job import Job
from riskstudy.study.workers.actions import ReplicateRange
from riskstudy.study.workers.process import cancel, warm_up
from riskstudy.study.workers.supervisor import Done, JobPayload, Order, carry_out
from riskstudy.study.workers.wire import Session, timed

_PILOT_SECONDS = 0.15
_START_SECONDS = 0.7
_SECONDS_A_MODULE = 0.003
"""A worker imports about what this process has, at about a millisecond a module. A run must last three times that."""
_LEAST_WORTH_A_POOL = 3.0
_BACKLOG = 8
"""How many results a worker may be ahead of the process that files them."""


class Task(NamedTuple):
    ticket: int
    action: Callable[..., list[Any]]
    job: Job
    replicate_range: ReplicateRange | None = None


def session_here(name: str) -> Session:
    setting = str(Path.cwd()), sys.path[:], dict(os.environ)
    return Session(f"{name} {hash(repr(setting))}", *setting)


class Pool:
    """A context that runs tasks, and stops those that are left if it ends early.

    With `workers` None, tasks start one at a time, and spread to every core once enough is left to gain from it.
    `apart` keeps even those out of this process.
    """

    def __init__(self, session: str, workers: int | None, apart: bool, jobs: Collection[Job] = ()) -> None:
        self._name, self._workers, self._apart, self._jobs = session, workers, apart, jobs
        self.run = uuid.uuid4().hex
        self._shipped: tuple[Job, JobPayload] | None = None
        self._closing = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error:
            cancel(self.run)
        with warnings.catch_warnings(action="ignore"):  # joblib remarks on the tasks that it drops.
            self._closing.close()

    @property
    def size(self) -> int:
        """How many tasks run at once, for now."""
        return self._workers or 1

    def map(self, tasks: Iterator[Task], seconds_left: Callable[[], float]) -> Iterator[Done]:
        """Each task's results, in any order. Tasks are taken only as workers come free, so they can adapt."""
        started, next_look, warned = time.perf_counter(), 0.0, False
        session = session_here(self._name) if self._apart else None
        while self.size == 1:
            if self._workers is None and (elapsed := time.perf_counter() - started) >= next_look:
                left, bar = seconds_left(), max(_LEAST_WORTH_A_POOL, _SECONDS_A_MODULE * len(sys.modules))
                worth_it = elapsed + left > bar and left > bar / 2
                if worth_it and (warned or not next_look):
                    self._workers = _cores() if self._can_ship() else 1
                    continue
                # An early forecast may mislead, so work goes on here while the idle cores get ready.
                if worth_it:
                    warm_up(_cores() - (not self._apart))
                warned = worth_it
                next_look = elapsed + _START_SECONDS if worth_it else max(1.2 * elapsed, _PILOT_SECONDS)
            if (task := next(tasks, None)) is None:
                return
            if session:
                yield carry_out(self.order(task), session, self.run)
            else:
                yield Done(
                    task.ticket,
                    task.replicate_range,
                    *timed(task.action, task.job, range(len(task.job.cells)), task.replicate_range),
                )
        yield from self._spread(tasks)

    def each(self, tasks: list[Task]) -> Iterator[Done]:
        """`map`, for tasks that are taken to cost about the same for each cell."""
        left, cells, seconds = sum(len(task.job.cells) for task in tasks), 0, 0.0

        def seconds_left() -> float:
            return left * seconds / max(cells, 1)

        for done in self.map(iter(tasks), seconds_left):
            left -= len(done.results)
            if done.timing.typical:
                cells, seconds = cells + len(done.results), seconds + done.timing.seconds
            yield done

    def _can_ship(self) -> bool:
        try:
            for job in self._jobs:
                JobPayload.of(job)
        except InputError:
            return False
        return True

    def order(self, task: Task) -> Order:
        if not self._shipped or self._shipped[0] is not task.job:
            self._shipped = task.job, JobPayload.of(task.job)
        return Order(task.ticket, task.action, self._shipped[1], task.replicate_range)

    def _spread(self, tasks: Iterator[Task]) -> Iterator[Done]:
        import joblib

        session, waiting = session_here(self._name), set()

        def calls(first: list[Task]) -> Iterator[Any]:
            for number, task in enumerate(chain(first, tasks)):
                waiting.add(number)
                yield joblib.delayed(carry_out)(self.order(task), session, self.run)
                if len(waiting) > _BACKLOG * self.size:
                    return

        while first := list(islice(tasks, self.size)):
            warm_up(len(first))
            # Each of joblib's threads tends one process, which can then die without taking the others' work with it.
            parallel = joblib.Parallel(self.size, backend="threading", return_as="generator_unordered", batch_size=1)
            results = parallel(calls(first))
            self._closing.callback(results.close)
            for done in results:
                waiting.pop()
                yield done
            self._closing.close()


def _cores() -> int:
    import joblib

    return int(joblib.cpu_count())
