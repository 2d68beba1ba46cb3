"""The table of performance measures."""

from collections.abc import Iterator
from functools import cache
from itertools import groupby

import numpy as np

from riskstudy.analysis.performance import Summed, performance
from riskstudy.engine.tally import group_sizes
from riskstudy.study.estimate import Outcome
from riskstudy.study.plan import Entry
from riskstudy.study.table import Table
from riskstudy.study.tables import Run, levels

_CELLS_AT_ONCE = 1024


def measure_table(run: Run) -> Table:
    factors, method = run.factors(bayes=False), run.plan.config.method
    sizes = cache(lambda count: np.ones(1) if method == "exact" else group_sizes(count))
    rows = []
    for chunk in _chunks(run):
        cells = []
        for entry, reference in chunk:
            outcome = run.outcome(entry)
            sums, count = outcome.tally.sums, outcome.tally.count
            cells.append(Summed(sums, sizes(count), reference, _failed(entry, outcome), _mse_status(entry, outcome)))
        for (entry, _), own in zip(chunk, performance(cells, method), strict=True):
            lead = (*levels(entry, factors), entry.rival.label)
            rows += [lead + row for row in own]
    return run.table("measures", factors, rows)


def _chunks(run: Run) -> Iterator[list[tuple[Entry, int | None]]]:
    """Whole points' entries that have measures, each with the position in its chunk of the reference estimator."""
    chunk: list[tuple[Entry, int | None]] = []
    measured = (entry for entry in run.entries(bayes=False) if run.outcome(entry).tally.sums)
    for _, group in groupby(measured, key=lambda entry: id(entry.point)):
        entries = dict(enumerate(group, len(chunk)))
        reference = next((at for at, entry in entries.items() if entry.rival.label == run.layout.reference), None)
        chunk += [(entry, None if at == reference else reference) for at, entry in entries.items()]
        if len(chunk) >= _CELLS_AT_ONCE:
            yield chunk
            chunk = []
    if chunk:
        yield chunk


def _failed(entry: Entry, outcome: Outcome) -> bool:
    """Whether the estimator failed on some data set, with nothing in its place and no leave to drop it."""
    tally, contender = outcome.tally, entry.contender
    if not tally.log or contender.drop_failures or all(kind == "warning" for kind, _ in tally.log):
        return False
    return not contender.fallback or all(
        sums.missing is not None and sums.missing.any() for sums in tally.sums.values()
    )


def _mse_status(entry: Entry, outcome: Outcome) -> str:
    """What the risks show of the mean squared error. They draw on formulas, and on counts too rare to be drawn."""
    status = "ok"
    for loss, risk in zip(entry.site.scenario.losses, outcome.risks, strict=True):
        if risk.upper == np.inf and (loss.squared_error_weight(1) or loss.config_name() == "absolute"):
            if risk.estimate == np.inf:
                return "infinite"
            status = "heavy_tail"
    return status
