"""The table of each replicate's decision, for `keep = "estimates"`."""

import numpy as np
import pandas as pd

from riskstudy.core.types import PARTS, Array
from riskstudy.engine.samplers.streams import any_noise
from riskstudy.engine.scoring.measures import TRUE_VALUE
from riskstudy.study.columns import heading_for
from riskstudy.study.planning.plan import Entry
from riskstudy.study.tables.run import Run

_INDICES = ("replicate", "coordinate")


def estimates_table(run: Run) -> pd.DataFrame:
    """A row for each replicate of each cell, and for each coordinate of a vector target."""
    entries = run.plan.entries
    cells = [_columns(run, entry) for entry in entries]
    lengths = [entry.design_point.scenario.target.size for entry in entries]
    shapes = [(run.outcome(x).running_sums.count, length or 1) for x, length in zip(entries, lengths, strict=True)]
    given = {name for cell in cells for name in cell} - {*_INDICES}
    usual = [name for name in (TRUE_VALUE, *PARTS) if name in given]
    labels = [*run.all_factors, *(["prior"] if run.layout.priors else []), "estimator"]
    sizes = np.prod(shapes, axis=1)
    table = {name: column.repeat(sizes) for name, column in run.labelled(labels, np.arange(len(entries))).items()}
    for name in ["replicate", *(["coordinate"] if any(lengths) else []), *usual, *sorted(given - {*usual})]:
        parts = [np.broadcast_to(cell.get(name, np.nan), shape) for cell, shape in zip(cells, shapes, strict=True)]
        table[heading_for(name, table)] = np.concatenate(parts, axis=None, dtype=int if name in _INDICES else float)
    return pd.DataFrame(table, copy=False)


def _columns(run: Run, entry: Entry) -> dict[str, Array]:
    """One cell's columns, each of which broadcasts to replicates by coordinates."""
    running_sums, scenario = run.outcome(entry).running_sums, entry.design_point.scenario
    indices = np.indices((running_sums.count, scenario.target.size or 1), sparse=True)
    columns = dict(zip(_INDICES, indices, strict=True))
    for name, values in running_sums.kept.items():
        columns[heading_for(name, _INDICES)] = values.reshape(running_sums.count, -1)
    if TRUE_VALUE not in columns and not scenario.prior and not scenario.target.varies:
        columns[TRUE_VALUE] = np.ravel(scenario.target.value(entry.design_point.truth, any_noise(1)))
    return columns
