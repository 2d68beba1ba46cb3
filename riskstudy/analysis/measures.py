"""The performance measures of a job's cells."""

from collections.abc import Sequence

import numpy as np

from riskstudy.analysis.performance import Performance, Summed, performance
from riskstudy.engine.job import Contender, Job, Scenario
from riskstudy.engine.risk import Risk
from riskstudy.engine.tally import Tally, failures_in, group_sizes


def measured(job: Job, risks: Sequence[list[Risk]], tallies: Sequence[Tally]) -> list[Performance | None]:
    """Each cell's measures, if it has any."""
    scenario = job.scenario
    sizes = np.ones(1) if scenario.method == "exact" else group_sizes(tallies[0].count)
    cells = {
        position: Summed(sums, sizes, _failed(cell.contender, tally), _mse_status(scenario, own))
        for position, (cell, own, tally) in enumerate(zip(job.cells, risks, tallies, strict=True))
        if (sums := {channel: each for channel, each in tally.sums.items() if isinstance(channel, str)})
    }
    exact, scrambles = scenario.method == "exact", scenario.scrambles
    found = dict(zip(cells, performance(list(cells.values()), exact, scrambles), strict=True)) if cells else {}
    return [found.get(position) for position in range(len(tallies))]


def _failed(contender: Contender, tally: Tally) -> bool:
    """Whether the estimator failed on some data set, with nothing in its place and no leave to drop it."""
    if contender.drop_failures or not failures_in(tally.log):
        return False
    return not contender.fallback or all(
        sums.missing is not None and sums.missing.any() for sums in tally.sums.values()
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
