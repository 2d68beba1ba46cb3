"""What a worker can be asked to do. Each action gives one result for each of a job's cells at `positions`."""

import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from riskstudy.core.functions import naming_users_errors
from riskstudy.core.reads import Reads, recorded
from riskstudy.engine.arithmetic import steady_arithmetic
from riskstudy.engine.decisions.incidents import Incidents
from riskstudy.engine.exact import exact_cells
from riskstudy.engine.job import Job
from riskstudy.engine.reductions.counts import decisions_from
from riskstudy.engine.simulate import simulate
from riskstudy.engine.sums.running_sums import RunningSums
from riskstudy.engine.sums.scores import Scores
from riskstudy.engine.sums.tree_reducer import Span, count_in
from riskstudy.study.workers.slips import checked_for_slips

FIRST_FEW = 3
"""A cell with no `on_failure` is given up if this many of its first data sets all crash or time out."""
GIVEN_UP = f", on each of the first {FIRST_FEW} data sets, so the rest were not tried"

Reason = tuple[str, str]
"""The kind and message of a failure."""


class ReplicateRange(NamedTuple):
    """The replicates of `span` that are below `total`."""

    span: Span
    total: int
    given_up: Mapping[int, Reason] = {}
    """By position, the cells that are not to be run."""


class Task(NamedTuple):
    """`action(job, positions, part)`, for all the job's cells."""

    action: Callable[..., list[Any]]
    job: Job
    part: Any = None
    """Which part of the job is wanted, such as a `ReplicateRange`."""
    owner: Any = None
    """Whatever the results are for. It is not sent to the worker."""


class Done(NamedTuple):
    """The results of a task, one for each cell, and what they cost."""

    results: Any
    seconds: float
    typical: bool = True
    """False if modules were imported meanwhile, which will not happen again."""
    reads: Reads | None = None
    """From a worker, all that users' functions have read there for this plan."""


def perform(reads: Reads, action: Callable[..., Any], content: Any, *arguments: Any, once: bool = False) -> Done:
    """`action(content, *arguments)`, timed and recorded. Unless `once`, a job is checked for slips."""
    start, modules = time.perf_counter(), len(sys.modules)
    call = partial(checked_for_slips, action) if isinstance(content, Job) and not once else action
    with naming_users_errors():
        results = recorded(reads, call, content, *arguments)
    return Done(results, time.perf_counter() - start, len(sys.modules) == modules)


def simulated(job: Job, positions: Sequence[int], replicates: ReplicateRange) -> list[Any]:
    """Running sums on the replicates, or each replicate's scores if they are less than a block."""
    span, total, given_up = replicates
    live = [position for position in positions if position not in given_up]
    results = iter(simulate(_only(job, live), *span, total) if live else ())
    count, whole = count_in(span, total), span.size >= job.block
    return [not_run(count, given_up[p], whole) if p in given_up else next(results) for p in positions]


def integrated(job: Job, positions: Sequence[int], _: None) -> list[Any]:
    """Exact risks."""
    return exact_cells(_only(job, positions))


def decided(job: Job, positions: Sequence[int], first_count: int) -> list[Any]:
    """The decisions of the job's one rule on a run of counts, or None if they turn out to be random."""
    bound_rule = job.cells[0].bound_rule
    with steady_arithmetic():
        decisions = decisions_from(bound_rule.rule, job.scenario, first_count)
    return [decisions if bound_rule.rule.deterministic else None]


def _only(job: Job, positions: Sequence[int]) -> Job:
    return job if len(positions) == len(job.cells) else replace(job, cells=tuple(job.cells[p] for p in positions))


def not_run(count: int, reason: Reason, whole: bool = True) -> Any:
    """The result of `count` replicates that all count as failures: running sums if `whole`, and else scores."""
    log = {reason: Incidents(count, 0)}
    return RunningSums(count, {}, log) if whole else Scores(count, {}, log)


def why_given_up(log: Iterable[Reason]) -> Reason | None:
    return next((reason for reason in log if reason[0] in ("crash", "timeout") and reason[1].endswith(GIVEN_UP)), None)
