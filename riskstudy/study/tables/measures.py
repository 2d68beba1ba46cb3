"""The tables of performance measures."""

from itertools import groupby
from typing import Any

import pandas as pd

from riskstudy.analysis.cells import CELLS_AT_ONCE
from riskstudy.study.tables.run import Run

_COLUMNS = ["entry", "measure", "estimate", "mcse", "replications", "status"]


def measure_table(run: Run) -> pd.DataFrame:
    return run.table("measures", run.factors(bayes=False), measure_rows(run, bayes=False))


def measure_rows(run: Run, bayes: bool) -> pd.DataFrame:
    """The measures at true values, or under priors, each row with the number of its `entry`."""
    frames: list[pd.DataFrame] = []
    rows: list[tuple[Any, ...]] = []
    for _, group in groupby(run.entries(bayes), key=lambda each: (id(each[1].point), each[1].design_point)):
        found = {entry.rival.label: (number, run.outcome(entry).measures) for number, entry in group}
        _, reference = found.get(run.layout.reference, (0, None))
        for number, own in found.values():
            if own is not None:
                rows += [(number, *row) for row in own.rows(None if own is reference else reference)]
        if len(rows) > CELLS_AT_ONCE:  # A frame holds them in a fraction of the memory.
            frames.append(pd.DataFrame(rows, columns=_COLUMNS))
            rows = []
    return pd.concat([*frames, pd.DataFrame(rows, columns=_COLUMNS)] if rows or not frames else frames)
