"""The tables of conclusions, with the study's own factors and labels in place of the numbers of cells."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from riskstudy.analysis import conclusions
from riskstudy.analysis.cells import arrays_of
from riskstudy.analysis.crossings import Evaluate
from riskstudy.analysis.dominance import Examine
from riskstudy.analysis.standings import STANDINGS
from riskstudy.core.types import Array
from riskstudy.study.planning.design import shown
from riskstudy.study.tables.run import Run


def conclusion_tables(
    run: Run, cells: pd.DataFrame, bayes_cells: pd.DataFrame, evaluate: Evaluate, examine: Examine
) -> dict[str, pd.DataFrame]:
    """`dominance`, `differences`, `maximum_risk`, `best` and `regret`."""
    layout = run.layout
    found = conclusions.of_risks(cells, layout.tolerance, evaluate, examine)
    under_priors = conclusions.of_bayes_risks(bayes_cells, layout.tolerance)
    if maximum := named(run, cells, found.get("maximum_risk"), ["setting", "estimator", "loss"]):
        tops = cells.entry.to_numpy()[maximum["top_cell"]].tolist()
        where = [", ".join(f"{name} = {shown(run.plan.entries[x].point[name])}" for name in layout.space) for x in tops]
        maximum["attained_at"] = np.where(np.isnan(maximum["estimate"]), "", np.array(where, dtype=object))
    parts = [
        _by_point(run, own, tables["best"])
        for own, tables in ((cells, found), (bayes_cells, under_priors))
        if "best" in tables
    ]
    best = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]} if parts else {}
    gaps = named(run, cells, found.get("differences"), ["contest", "estimator", "entry"])
    regret = named(run, bayes_cells, under_priors.get("regret"), ["entry", "loss"])
    return {
        "dominance": run.table("dominance", run.setting_factors, named(run, cells, found.get("dominance"))),
        "differences": run.table("differences", run.factors(bayes=False), gaps),
        "maximum_risk": run.table("maximum_risk", (*run.setting_factors, *layout.tuning), maximum),
        "best": run.table("best", run.all_factors, best, prior=bool(layout.priors)),
        "regret": run.table("regret", run.factors(bayes=True), regret),
    }


def named(run: Run, cells: pd.DataFrame, rows: pd.DataFrame | None, by: Sequence[str] = ()) -> dict[str, Array]:
    """The columns of `rows`, with the `entry`, `loss` and any `rival` of their cells, sorted by the cells' `by`."""
    if rows is None:
        return {}
    if by:
        rows = rows.take(np.lexsort([cells[key].to_numpy()[rows.cell] for key in reversed(by)]))
    columns, entry, losses = arrays_of(rows), cells.entry.to_numpy(), np.array(run.layout.losses, dtype=object)
    if "rival_cell" in columns:
        columns["rival"] = run.levels("estimator", entry[columns["rival_cell"]])
    return columns | {"entry": entry[columns["cell"]], "loss": losses[cells.loss.to_numpy()[columns["cell"]]]}


def _by_point(run: Run, cells: pd.DataFrame, best: pd.DataFrame) -> dict[str, Array]:
    """The standings in the order of the grid, with the best first at each point."""
    place, cell = run.groups([*run.plan.design.grid, "prior"], cells.entry.to_numpy()), best.cell.to_numpy()
    rank = np.array([STANDINGS.index(standing) for standing in best.standing.tolist()])
    return named(run, cells, best.take(np.lexsort((cell, rank, cells.loss.to_numpy()[cell], place[cell]))))
