"""The pool that a plan's tasks run in."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from riskstudy.engine.job import Job
from riskstudy.study.planning.design import shown
from riskstudy.study.planning.plan import Plan
from riskstudy.study.workers.cluster import Cluster, joblibs_client
from riskstudy.study.workers.pool import Pool


def pool_for(
    plan: Plan,
    jobs: Collection[Job],
    workers: int | None,
    scheduler: Any = None,
    say: Callable[[str], None] = print,
) -> Pool:
    if scheduler is None and workers != 1:
        scheduler = joblibs_client()
    if scheduler is None:
        return Pool(plan.name, plan.reads, partial(in_words, plan), workers, plan.isolated, jobs)
    return Cluster(scheduler, plan.reads, partial(in_words, plan), plan.sources, plan.depends.all, say)


def in_words(plan: Plan, job: Job, position: int | None) -> tuple[str, str]:
    """The estimator of the job's cell at `position`, and that cell. A job whose cell is unknown has one estimator."""
    point, bound_rule = job.cells[position or 0]
    entry = next(
        entry
        for entry in plan.to_run
        if entry.bound_rule.rule is bound_rule.rule and entry.design_point.truth is job.truths[point]
    )
    levels = [f"{name} = {shown(level)}" for name, level in entry.point.items()]
    levels += [f'the prior "{entry.design_point.prior}"'] if entry.design_point.prior else []
    return f'"{entry.rival.label}"', f", at {', '.join(levels)}" if levels and position is not None else ""
