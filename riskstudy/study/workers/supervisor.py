"""Seeing a task through in a worker process, whatever the user's estimator does to that process.

After a death the task's cells are run apart. A call that times out there, or crashes twice, is condemned, and the
cell is run again with that call counted as a failure. A death that does not come back leaves no trace.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

from riskstudy.core.errors import InputError
from riskstudy.engine.job import Job
from riskstudy.engine.simulate import Span
from riskstudy.engine.tree_reducer import TreeReducer
from riskstudy.engine.watch import Lost
from riskstudy.study.workers.actions import FIRST_FEW, GIVEN_UP, Reason, ReplicateRange, simulated
from riskstudy.study.workers.payloads import packed
from riskstudy.study.workers.process import Died, Process, borrowed
from riskstudy.study.workers.wire import Payload, Session, Timing

_MOST_STRAY_DEATHS = 3
_MOST_DEATHS = 12
"""Each death repeats the work before it, so past this many a span is halved."""
_MOST_TRIAL_LOSSES = 3


class JobPayload(NamedTuple):
    """A job as a parcel, with all that must be known of it by a process that runs no user's code."""

    payload: Payload
    block: int
    min_chunk: int
    timeout: float | None
    groups: list[tuple[list[int], bool]]
    """The positions of cells that share their calls, and whether they may be given up."""

    @classmethod
    def of(cls, job: Job) -> Self:
        groups: dict[object, tuple[list[int], bool]] = {}
        for position, (_, bound_rule) in enumerate(job.cells):
            shared = bound_rule.route == "table"
            optional = not (shared or bound_rule.fallback or bound_rule.drop_failures)
            groups.setdefault(bound_rule if shared else position, ([], optional))[0].append(position)
        return cls(packed(job), job.block, job.min_chunk, job.cells[0].bound_rule.timeout, list(groups.values()))


class Order(NamedTuple):
    ticket: int
    action: Callable[..., list[Any]]
    job_payload: JobPayload
    replicate_range: ReplicateRange | None


class Done(NamedTuple):
    ticket: int
    replicate_range: ReplicateRange | None
    results: list[Any]
    timing: Timing


def carry_out(order: Order, session: Session, run: str) -> Done:
    ticket, action, job_payload, replicate_range = order
    everything = range(sum(len(positions) for positions, _ in job_payload.groups))
    with borrowed(session, run) as process:
        caller = _Caller(process, session, job_payload.payload, job_payload.timeout)
        try:
            return Done(
                ticket,
                replicate_range,
                *process.call(session, action, caller.payload, (everything, replicate_range), caller.timeout),
            )
        except Died:
            start = time.perf_counter()
        found: dict[int, Any] = {}
        for positions, optional in job_payload.groups:
            if replicate_range is None:
                results = caller.persist(action, (positions, None), most_losses=_MOST_DEATHS)
            else:
                results = _recovered(caller, job_payload, positions, replicate_range, optional)
            found |= dict(zip(positions, results, strict=True))
    return Done(
        ticket, replicate_range, [found[position] for position in everything], Timing(time.perf_counter() - start)
    )


def call_apart(
    function: Callable[..., Any], arguments: tuple[Any, ...], timeout: float | None, session: Session
) -> Any:
    """`function(*arguments)` in a worker process. After a few of the user's calls are lost, the rest are not made."""
    with borrowed(session, "") as process:
        caller = _Caller(process, session, packed((function, arguments)), timeout)
        return caller.persist(_called, (), most_losses=_MOST_TRIAL_LOSSES)


def _called(content: tuple[Callable[..., Any], tuple[Any, ...]]) -> Any:
    return content[0](*content[1])


class _Crowded(Exception):
    """More deaths than were allowed. The argument lists them."""


class _Caller(NamedTuple):
    process: Process
    session: Session
    payload: Payload
    timeout: float | None

    def persist(
        self,
        action: Callable[..., Any],
        arguments: tuple[Any, ...],
        earlier: Sequence[Died] = (),
        most_deaths: float = float("inf"),
        most_losses: float = float("inf"),
    ) -> Any:
        """The action's result, once each call that it cannot survive has been condemned."""
        deaths = list(earlier)
        while len(deaths) <= most_deaths:
            calls = [death.call for death in deaths]
            if calls.count(0) >= _MOST_STRAY_DEATHS:
                raise InputError(
                    f"a worker keeps dying outside any estimator's function: {deaths[-1].message}. Check your "
                    "generator, prior and loss, and that there is enough memory. Then run the same again."
                )
            condemned = {
                death.call: Lost(death.kind, death.message)
                for death in deaths
                if death.call and (death.kind == "timeout" or calls.count(death.call) > 1)
            }
            last = max(condemned) if len(condemned) >= most_losses else float("inf")
            try:
                return self.process.call(self.session, action, self.payload, arguments, self.timeout, condemned, last)[
                    0
                ]
            except Died as death:
                deaths.append(death)
        raise _Crowded(deaths)


def _recovered(
    caller: _Caller, job_payload: JobPayload, positions: list[int], replicate_range: ReplicateRange, optional: bool
) -> Any:
    span, total, _ = replicate_range
    earlier: list[Died] = []
    if optional:
        try:
            return caller.persist(simulated, (positions, replicate_range), most_deaths=0)
        except _Crowded as crowded:
            earlier = crowded.args[0]
        if reason := _hopeless(caller, job_payload, positions):
            replicate_range = replicate_range._replace(given_up={positions[0]: reason})
    try:
        most = _MOST_DEATHS if span.size > job_payload.min_chunk else float("inf")
        return caller.persist(simulated, (positions, replicate_range), earlier, most)
    except _Crowded:
        reducer = TreeReducer(job_payload.block, total, span)
    for start in range(span.start, min(sum(span), total), span.size // 2):
        half = Span(start, span.size // 2)
        reducer.add(half, _recovered(caller, job_payload, positions, ReplicateRange(half, total), optional=False))
    return reducer.finished()


def _hopeless(caller: _Caller, job_payload: JobPayload, positions: list[int]) -> Reason | None:
    """Why to give the cell up, if there is cause. It turns on the first data sets alone, not on who asks."""
    (result,) = caller.persist(simulated, (positions, ReplicateRange(Span(0, job_payload.block), FIRST_FEW)))
    lost = {reason: incidents for reason, incidents in result.log.items() if reason[0] in ("crash", "timeout")}
    if sum(incidents.times for incidents in lost.values()) < FIRST_FEW:
        return None
    kind, message = min(lost)
    return kind, message + GIVEN_UP
