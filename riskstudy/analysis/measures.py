"""The performance measures of a job's cells."""

from collections.abc import Sequence

import numpy as np

from riskstudy.analysis.performance import Performance, Summed, performance
from riskstudy.engine.decisions.incidents import failures_in
from riskstudy.engine.job import BoundRule, Job
from riskstudy.engine.risk import Risk
from riskstudy.engine.scenario import Scenario
from riskstudy.engine.sums.running_sums import RunningSums, group_sizes


def measured(
    job: Job, risks: Sequence[list[Risk]], all_running_sums: Sequence[RunningSums]
) -> list[Performance | None]:
    """Each cell's measures, if it has any."""
    scenario = job.scenario
    sizes = np.ones(1) if scenario.method == "exact" else group_sizes(all_running_sums[0].count)
    cells = {
        position: Summed(sums, sizes, _failed(cell.bound_rule, running_sums), _mse_status(scenario, own))
        for position, (cell, own, running_sums) in enumerate(zip(job.cells, risks, all_running_sums, strict=True))
        if (sums := {channel: each for channel, each in running_sums.sums.items() if isinstance(channel, str)})
    }
    exact, scrambles = scenario.method == "exact", scenario.scrambles
    found = dict(zip(cells, performance(list(cells.values()), exact, scrambles), strict=True)) if cells else {}
    return [found.get(position) for position in range(len(all_running_sums))]


def _failed(bound_rule: BoundRule, running_sums: RunningSums) -> bool:
    """Whether the estimator failed on some data set, with nothing in its place and no leave to drop it."""
    if bound_rule.drop_failures or not failures_in(running_sums.log):
        return False
    return not bound_rule.fallback or all(
        sums.missing is not None and sums.missing.any() for sums in running_sums.sums.values()
    )


def _mse_status(scenario: Scenario, risks: list[Risk]) -> str:
    """What the risks show of the mean squared error. They draw on formulas, and on counts too rare to be drawn."""
    status = "ok"
    for loss, risk in zip(scenario.losses, risks, strict=True):
        if risk.upper == np.inf and (loss.squared_error_weight(1) or loss.config_name() == "absolute"):
            if risk.estimate == np.inf:
                return "infinite"
            status = "heavy_tail"
    return status
