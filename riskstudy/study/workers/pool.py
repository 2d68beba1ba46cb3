"""Where tasks run: in this process, in worker processes through joblib, or on a Dask cluster."""

import os
import sys
import time
import uuid
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from itertools import chain, islice
from typing import Any, NamedTuple, Self

from riskstudy.core.errors import InputError
from riskstudy.engine.job import Job
from riskstudy.study.workers.actions import Stretch
from riskstudy.study.workers.process import cancel, warm_up
from riskstudy.study.workers.supervisor import Done, Order, Shipment, carry_out
from riskstudy.study.workers.wire import Session

_PILOT_SECONDS = 0.15
_SECONDS_A_MODULE = 0.003
"""A worker imports about what this process has, at about a millisecond a module. Three times that must be left."""
_LEAST_WORTH_A_POOL = 3.0
_BACKLOG = 8
"""How many results a worker may be ahead of the process that files them."""


class Task(NamedTuple):
    ticket: int
    action: Callable[..., list[Any]]
    job: Job
    stretch: Stretch | None = None


def session_here(name: str) -> Session:
    return Session(name, os.getcwd(), sys.path[:], dict(os.environ))  # noqa: PTH109


class Pool:
    """A context that runs tasks, and stops those that are left if it ends early.

    With `workers` None, tasks start one at a time, and spread to every core once enough is left to gain from it.
    `apart` keeps even those out of this process.
    """

    def __init__(self, session: str, workers: int | None, apart: bool, jobs: Collection[Job] = ()) -> None:
        self._name, self._workers, self._apart, self._jobs = session, workers, apart, jobs
        self.run = uuid.uuid4().hex
        self._shipped: tuple[Job, Shipment] | None = None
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
        started, next_look = time.perf_counter(), 0.0
        session = session_here(self._name) if self._apart else None
        while self.size == 1:
            if self._workers is None and (elapsed := time.perf_counter() - started) >= next_look:
                next_look = max(1.2 * elapsed, _PILOT_SECONDS)
                if seconds_left() > max(_LEAST_WORTH_A_POOL, _SECONDS_A_MODULE * len(sys.modules)):
                    self._workers = self._cores_to_use()
                    continue
            if (task := next(tasks, None)) is None:
                return
            yield carry_out(self.order(task), session, self.run) if session else _here(task)
        yield from self._spread(tasks)

    def each(self, tasks: list[Task]) -> Iterator[Done]:
        """`map`, for tasks that are taken to cost about the same for each cell."""
        left, done_cells, seconds = sum(len(task.job.cells) for task in tasks), 0, 0.0
        for done in self.map(iter(tasks), lambda: (left - done_cells) * seconds / max(done_cells, 1)):  # noqa: B023
            done_cells, seconds = done_cells + len(done.results), seconds + done.seconds
            yield done

    def _cores_to_use(self) -> int:
        import joblib

        try:
            for job in self._jobs:
                Shipment.of(job)
        except InputError:
            return 1
        return int(joblib.cpu_count())

    def order(self, task: Task) -> Order:
        if not self._shipped or self._shipped[0] is not task.job:
            self._shipped = task.job, Shipment.of(task.job)
        return Order(task.ticket, task.action, self._shipped[1], task.stretch)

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


def _here(task: Task) -> Done:
    start = time.perf_counter()
    results = task.action(task.job, range(len(task.job.cells)), task.stretch)
    return Done(task.ticket, task.stretch, results, time.perf_counter() - start)
