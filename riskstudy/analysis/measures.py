"""The performance measures of a job's cells."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riskstudy.analysis.performance import Performance, Summed, performance
from riskstudy.engine.decisions.incidents import failures_in
from riskstudy.engine.job import BoundRule, Job
from riskstudy.engine.risk import Risk
from riskstudy.engine.scenario import Scenario
from riskstudy.engine.scoring.measures import Channel, by_coordinate
from riskstudy.engine.sums.running_sums import RunningSums, Sums, group_sizes

_NO_MEASURES = Performance((), np.empty((0, 4)), None)


def measured(
    job: Job, risks: Sequence[list[Risk]], all_running_sums: Sequence[RunningSums]
) -> list[Performance | None]:
    """Each cell's measures, if it has any."""
    scenario = job.scenario
    sizes = np.ones(1) if scenario.method == "exact" else group_sizes(all_running_sums[0].count)
    cells: dict[tuple[int, int | None], Summed] = {}
    for position, (cell, own, running_sums) in enumerate(zip(job.cells, risks, all_running_sums, strict=True)):
        named: dict[Channel, Sums] = {
            channel: each for channel, each in running_sums.sums.items() if isinstance(channel, str)
        }
        for coordinate, sums in by_coordinate(named).items():
            status = _mse_status(scenario, own)
            # An infinite total does not say which coordinates' errors are infinite.
            status = "heavy_tail" if coordinate is not None and status == "infinite" else status
            cells[position, coordinate] = Summed(sums, sizes, _failed(cell.bound_rule, running_sums), status)
    exact, scrambles = scenario.method == "exact", scenario.scrambles
    found = dict(zip(cells, performance(list(cells.values()), exact, scrambles), strict=True)) if cells else {}
    wholes = [found.get((position, None)) for position in range(len(all_running_sums))]
    coordinates: dict[int, list[Performance]] = {}
    for (position, coordinate), measures in found.items():
        if coordinate is not None:
            coordinates.setdefault(position, []).append(measures)
    for position, each in coordinates.items():
        wholes[position] = replace(wholes[position] or _NO_MEASURES, coordinates=tuple(each))
    return wholes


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
