"""From a frame of cells to the tables of conclusions, each with its rows in order.

A table is left out if it has no rows. `analysis.cells` describes the frame, and how rows name their cells.
"""

from collections import defaultdict

import numpy as np
import pandas as pd

from riskstudy.analysis.comparison import comparisons
from riskstudy.analysis.crossings import Evaluate, crossings
from riskstudy.analysis.dominance import Change, Examine, both_ways, differences, dominance, with_scope
from riskstudy.analysis.regret import regret
from riskstudy.analysis.standings import best, maximum_risk


def of_risks(
    cells: pd.DataFrame, tolerance: float, evaluate: Evaluate | None = None, examine: Examine | None = None
) -> dict[str, pd.DataFrame]:
    """`dominance`, `differences`, `maximum_risk` and `best`.

    With `evaluate`, crossings are located. With `examine`, each dominance is given its scope.
    """
    parts: dict[str, list[pd.DataFrame]] = defaultdict(list)
    changes: list[Change] = []
    for comparison in comparisons(cells, tolerance):
        for verdicts, found in dominance(comparison):
            parts["dominance"].append(verdicts)
            changes += found
        parts["differences"] += differences(comparison)
        parts["maximum_risk"].append(maximum_risk(comparison))
        parts["best"].append(best(comparison))
    tables = _joined(parts)
    beaten = np.empty(0, dtype=int)
    if (table := tables.get("dominance")) is not None:
        if changes and evaluate:
            table = table.merge(crossings(cells, changes, evaluate), how="left", on=["cell", "rival_cell"])
        table = both_ways(with_scope(table, examine) if examine else table)
        contest, estimator = cells.contest.to_numpy(), cells.estimator.to_numpy()
        order = np.lexsort((estimator[table.rival_cell], estimator[table.cell], contest[table.cell]))
        tables["dominance"] = table.take(order)
        beaten = table.cell.to_numpy()[np.isin(table.verdict, ["dominated", "worse"])]
    if (table := tables.get("maximum_risk")) is not None:
        table["unbeaten"] = np.where(table.judged, ~np.isin(table.cell, beaten), np.nan)
    return tables


def of_bayes_risks(cells: pd.DataFrame, tolerance: float) -> dict[str, pd.DataFrame]:
    """`best` and `regret`."""
    parts: dict[str, list[pd.DataFrame]] = defaultdict(list)
    for comparison in comparisons(cells, tolerance):
        parts["best"].append(best(comparison))
        parts["regret"].append(regret(comparison))
    return _joined(parts)


def _joined(parts: dict[str, list[pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    filled = {name: [frame for frame in frames if len(frame)] for name, frames in parts.items()}
    return {name: pd.concat(frames, ignore_index=True) for name, frames in filled.items() if frames}
