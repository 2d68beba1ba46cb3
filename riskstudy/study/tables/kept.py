"""The table of each replicate's decision, for `keep = "estimates"`. It stays in arrays, as it may be very long."""

from collections.abc import Iterator
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from riskstudy.core.types import PARTS, Array
from riskstudy.engine.measures import TRUE_VALUE
from riskstudy.engine.streams import any_noise
from riskstudy.study.planning.plan import Entry
from riskstudy.study.table import Table, type_of
from riskstudy.study.tables.run import Run, levels

if TYPE_CHECKING:
    import pandas as pd

_ROWS_AT_ONCE = 2**14


class _Cell(NamedTuple):
    lead: tuple[Any, ...]
    """The values of the columns that name the cell."""
    shape: tuple[int, int]
    """Replicates by coordinates."""
    columns: dict[str, Array]
    """Each broadcasts to `shape`."""

    def column(self, name: str) -> Array:
        if name in ("replicate", "coordinate"):
            return np.broadcast_to(np.indices(self.shape, sparse=True)[name == "coordinate"], self.shape)
        return np.broadcast_to(self.columns.get(name, np.nan), self.shape)


class _Rows:
    def __init__(self, cells: list[_Cell], names: list[str]) -> None:
        self.cells, self.names = cells, names

    def __len__(self) -> int:
        return sum(cell.shape[0] * cell.shape[1] for cell in self.cells)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        for cell in self.cells:
            columns = [cell.column(name) for name in self.names]
            for start in range(0, columns[0].size, _ROWS_AT_ONCE):
                values = (column.flat[start : start + _ROWS_AT_ONCE].tolist() for column in columns)
                yield from zip(*map(repeat, cell.lead), *values, strict=False)


class _Estimates(Table):
    """Its rows can be counted and walked through, and are made only as they are wanted."""

    rows: Any

    def frame(self) -> "pd.DataFrame":
        cells, names = self.rows.cells, self.rows.names
        headings = list(self.types)
        leads = Table({name: self.types[name] for name in headings[: -len(names)]}, [cell.lead for cell in cells])
        which = np.repeat(np.arange(len(cells)), [cell.shape[0] * cell.shape[1] for cell in cells])
        frame = leads.frame().take(which).reset_index(drop=True)
        for heading, name in zip(headings[-len(names) :], names, strict=True):
            frame[heading] = np.concatenate([cell.column(name).ravel() for cell in cells])
        return frame


def estimates_table(run: Run) -> Table:
    """A row for each replicate of each cell, and for each coordinate of a vector target."""
    design, entries = run.plan.design, run.plan.entries
    factors = (*design.grid, *design.tuning)
    priors = ["prior"] if run.plan.config.bayes_risk else []
    cells = [
        _cell(run, entry, (*levels(entry, factors), *[entry.design_point.prior for _ in priors], entry.rival.label))
        for entry in entries
    ]
    given = {name for cell in cells for name in cell.columns}
    indices = [
        "replicate",
        *(["coordinate"] if any(entry.design_point.scenario.target.size for entry in entries) else []),
    ]
    usual = [name for name in (TRUE_VALUE, *PARTS) if name in given]
    names = [*indices, *usual, *sorted(given - {*usual})]
    types = {factor: type_of(cell.lead[at] for cell in cells) for at, factor in enumerate(factors)}
    types |= dict.fromkeys([*priors, "estimator"], "text")
    for name in names:
        heading = name
        while heading in types:
            heading += "_"
        types[heading] = "count" if name in indices else "number"
    table = _Estimates(types)
    table.rows = _Rows(cells, names)
    return table


def _cell(run: Run, entry: Entry, lead: tuple[Any, ...]) -> _Cell:
    running_sums, scenario = run.outcome(entry).running_sums, entry.design_point.scenario
    columns = {
        f"{name}_" if name in ("replicate", "coordinate") else name: values.reshape(running_sums.count, -1)
        for name, values in running_sums.kept.items()
    }
    if not scenario.prior and not scenario.target.is_random:
        columns[TRUE_VALUE] = np.ravel(scenario.target.value(entry.design_point.truth, any_noise(1))).astype(float)
    return _Cell(lead, (running_sums.count, scenario.target.size or 1), columns)
