"""The tables of performance measures."""

import math
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import pandas as pd

from riskstudy.analysis.cells import CELLS_AT_ONCE
from riskstudy.analysis.performance import Performance
from riskstudy.study.config import SQUARED_BIAS
from riskstudy.study.tables.run import Run
from riskstudy.study.tables.squared_bias import squared_bias_rows

_COLUMNS = ["entry", "coordinate", "measure", "estimate", "mcse", "replications", "status"]


def measure_table(run: Run, bayes: bool) -> pd.DataFrame:
    """`measures`, or `bayes_measures`."""
    return run.table("bayes_measures" if bayes else "measures", run.factors(bayes), measure_rows(run, bayes))


def measure_rows(run: Run, bayes: bool) -> pd.DataFrame:
    """The measures at true values, or under priors, each row with the number of its `entry`."""
    frames: list[pd.DataFrame] = []
    rows: list[tuple[Any, ...]] = []
    totals = SQUARED_BIAS in run.plan.config.extra_measures and not bayes
    for _, group in groupby(run.entries(bayes), key=lambda each: (id(each[1].point), each[1].design_point)):
        found = {entry.rival.label: (number, run.outcome(entry).measures) for number, entry in group}
        _, reference = found.get(run.layout.reference, (0, None))
        for number, own in found.values():
            if own is not None:
                rows += [(number, *row) for row in _rows(own, None if own is reference else reference)]
            if totals:
                entry = run.plan.entries[number]
                rows += [(number, math.nan, *row) for row in squared_bias_rows(entry, run.outcome(entry).risks)]
        if len(rows) > CELLS_AT_ONCE:  # A frame holds them in a fraction of the memory.
            frames.append(pd.DataFrame(rows, columns=_COLUMNS))
            rows = []
    return pd.concat([*frames, pd.DataFrame(rows, columns=_COLUMNS)] if rows or not frames else frames)


def _rows(own: Performance, reference: Performance | None) -> Iterator[tuple[Any, ...]]:
    """The measures of the whole target, which have no coordinate, and then those of each coordinate."""
    yield from ((math.nan, *row) for row in own.rows(reference))
    rivals = reference.coordinates if reference else ()
    for coordinate, each in enumerate(own.coordinates):
        yield from ((coordinate, *row) for row in each.rows(rivals[coordinate] if rivals else None))
