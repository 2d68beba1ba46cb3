"""Seeing a task through in a process of its own, whatever the user's estimator does to that process.

After a death the task's cells are run apart. A call that times out there, or crashes twice, is lost, and the cell is
run again with that call counted as a failure. A death that does not come back leaves no trace.
"""

import math
import signal
import time
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

from riskstudy.core.errors import InputError
from riskstudy.core.reads import Reads
from riskstudy.engine.job import Job
from riskstudy.engine.sums.tree_reducer import Span, TreeReducer
from riskstudy.engine.watch import Lost
from riskstudy.study.workers.attempts import Attempt, ProgressFile, Session, run_attempt
from riskstudy.study.workers.payloads import Payload, packed, unpacked
from riskstudy.study.workers.processes import Died, call_alone
from riskstudy.study.workers.tasks import FIRST_FEW, GIVEN_UP, Done, Reason, ReplicateRange

_MOST_STRAY_DEATHS = 3
_MOST_DEATHS = 12
"""Each death repeats the work before it, so past this many a span is halved."""
_MOST_TRIAL_LOSSES = 3


class CallLost(InputError):
    """A crash or a time-out in a tentative job, which is not worth recovering from."""


def timeout_message(seconds: float) -> str:
    return f"no result after {seconds:g} s"


def crash_message(status: int) -> str:
    name = {-each.value: each.name for each in signal.Signals}.get(status)
    return f"its process was ended by {name}" if name else f"its process exited with status {status}"


class PackedJob(NamedTuple):
    """A pickled job, with all that must be known of it by a process that runs no user's code."""

    payload: Payload
    block: int
    min_chunk: int
    timeout: float | None
    groups: list[tuple[list[int], bool]]
    """The positions of cells that share their calls, and whether they may be given up."""
    tentative: bool

    @classmethod
    def of(cls, job: Job) -> Self:
        groups: dict[object, tuple[list[int], bool]] = {}
        for position, (_, bound_rule) in enumerate(job.cells):
            shared = bound_rule.tabulated
            optional = not (shared or bound_rule.fallback or bound_rule.drop_failures)
            groups.setdefault(bound_rule if shared else position, ([], optional))[0].append(position)
        timeout = job.cells[0].bound_rule.timeout
        return cls(packed(job), job.block, job.min_chunk, timeout, list(groups.values()), job.scenario.tentative)


class PackedTask(NamedTuple):
    """A task as it is sent. No other task has its `name`."""

    name: str
    action: Callable[..., list[Any]]
    job: PackedJob
    part: Any

    @property
    def first_attempt(self) -> Attempt:
        positions = range(sum(len(positions) for positions, _ in self.job.groups))
        return Attempt(self.action, self.job.payload, (positions, self.part), self.job.timeout)


def run_alone(task: PackedTask, session: Session, cancelled: Callable[[], bool] = bool) -> Done:
    """The task's results, with each call that its process cannot survive counted as a failure."""
    recovery = _Recovery(task.name, task.first_attempt, session, cancelled)
    if isinstance(first := recovery.attempt(task.first_attempt), Done):
        return first
    if task.job.tentative:
        raise CallLost(first.message)
    start, found = time.perf_counter(), dict[int, Any]()
    for positions, optional in task.job.groups:
        if isinstance(task.part, ReplicateRange):
            results = recovery.simulated(task.job, positions, task.part, optional)
        else:
            results = recovery.persist((positions, task.part), [], most_losses=_MOST_DEATHS)
        found |= zip(positions, results, strict=True)
    return Done([found[position] for position in sorted(found)], time.perf_counter() - start, reads=recovery.reads)


def call_apart(
    function: Callable[..., Any], arguments: tuple[Any, ...], timeout: float | None, plan: str, reads: Reads
) -> Any:
    """`function(*arguments)` in a worker process. After a few of the user's calls are lost, the rest are not made."""
    attempt = Attempt(_called, packed((function, arguments)), (), timeout)
    recovery = _Recovery(uuid.uuid4().hex, attempt, Session.here(plan))
    result = recovery.persist((), [], most_losses=_MOST_TRIAL_LOSSES)
    reads.update(recovery.reads)
    return result


def _called(content: tuple[Callable[..., Any], tuple[Any, ...]]) -> Any:
    return content[0](*content[1])


class _Death(NamedTuple):
    call: int
    """The number of the user's call that the process was in, or 0 if it was in none."""
    kind: str
    message: str


class _Recovery:
    """Makes variants of the attempt `first`, until one is survived."""

    def __init__(self, name: str, first: Attempt, session: Session, cancelled: Callable[[], bool] = bool) -> None:
        self._progress, self._first, self._session, self._cancelled = ProgressFile(name), first, session, cancelled
        self.reads = Reads()

    def attempt(self, attempt: Attempt) -> Done | _Death:
        call = partial(run_attempt, attempt, self._session, self._progress)
        try:
            reply = call_alone(call, self._cancelled)
        except Died as died:
            shown = self._progress.read()
            if attempt.timeout and shown.timed_out:
                return _Death(shown.call, "timeout", timeout_message(attempt.timeout))
            return _Death(shown.call, "crash", crash_message(died.args[0]))
        finally:
            self._progress.clear_up()
        done: Done = unpacked(reply)
        self.reads.update(done.reads or Reads())
        return done

    def persist(
        self,
        arguments: tuple[Any, ...],
        deaths: list[_Death],
        most_deaths: float = math.inf,
        most_losses: float = math.inf,
    ) -> Any:
        """The results, once each call that cannot be survived is known. None if `deaths` grows past `most_deaths`."""
        while len(deaths) <= most_deaths:
            calls = [death.call for death in deaths]
            if calls.count(0) >= _MOST_STRAY_DEATHS:
                raise InputError(
                    f"a worker keeps dying outside any estimator's function: {deaths[-1].message}. Check your "
                    "generator, prior and loss, and that there is enough memory. Then run the same again."
                )
            lost = {
                call: Lost(kind, message)
                for call, kind, message in deaths
                if call and (kind == "timeout" or calls.count(call) > 1)
            }
            last = max(lost) if len(lost) >= most_losses else None
            outcome = self.attempt(self._first._replace(arguments=arguments, lost=lost, last=last))
            if isinstance(outcome, Done):
                return outcome.results
            deaths.append(outcome)
        return None

    def simulated(self, job: PackedJob, positions: Sequence[int], replicates: ReplicateRange, optional: bool) -> Any:
        """The results of cells that share their calls. If `optional`, they are given up when they are hopeless."""
        span, total, _ = replicates
        deaths: list[_Death] = []
        if optional:
            if results := self.persist((positions, replicates), deaths, most_deaths=0):
                return results
            if reason := self._why_hopeless(job, positions):
                replicates = replicates._replace(given_up={positions[0]: reason})
        most_deaths = _MOST_DEATHS if span.size > job.min_chunk else math.inf
        if results := self.persist((positions, replicates), deaths, most_deaths):
            return results
        reducer = TreeReducer(job.block, total, span)
        for start in range(span.start, min(sum(span), total), span.size // 2):
            half = Span(start, span.size // 2)
            reducer.add(half, self.simulated(job, positions, ReplicateRange(half, total), optional=False))
        return reducer.finished()

    def _why_hopeless(self, job: PackedJob, positions: Sequence[int]) -> Reason | None:
        """Why to give the cell up, if there is cause. It turns on the first data sets alone, not on who asks."""
        (result,) = self.persist((positions, ReplicateRange(Span(0, job.block), FIRST_FEW)), [])
        lost = {reason: incidents for reason, incidents in result.log.items() if reason[0] in ("crash", "timeout")}
        if sum(incidents.times for incidents in lost.values()) < FIRST_FEW:
            return None
        kind, message = min(lost)
        return kind, message + GIVEN_UP
