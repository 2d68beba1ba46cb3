"""The tables of conclusions, with the study's own factors and labels in place of the numbers of cells."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from riskstudy.analysis import conclusions
from riskstudy.analysis.crossings import Evaluate
from riskstudy.analysis.dominance import Examine
from riskstudy.analysis.standings import STANDINGS
from riskstudy.study.planning.design import shown
from riskstudy.study.tables.run import Run


def conclusion_tables(
    run: Run, cells: pd.DataFrame, bayes_cells: pd.DataFrame, evaluate: Evaluate, examine: Examine
) -> dict[str, pd.DataFrame]:
    """`dominance`, `differences`, `maximum_risk`, `best` and `regret`."""
    layout = run.layout
    found = conclusions.of_risks(cells, layout.tolerance, evaluate, examine)
    under_priors = conclusions.of_bayes_risks(bayes_cells, layout.tolerance)
    if (maximum := named(run, cells, found.get("maximum_risk"), ["setting", "estimator", "loss"])) is not None:
        tops = cells.entry.to_numpy()[maximum.top_cell].tolist()
        where = [", ".join(f"{name} = {shown(run.plan.entries[x].point[name])}" for name in layout.space) for x in tops]
        maximum["attained_at"] = np.where(maximum.estimate.isna(), "", np.array(where, dtype=object))
    best = [
        _by_point(run, own, tables["best"])
        for own, tables in ((cells, found), (bayes_cells, under_priors))
        if "best" in tables
    ]
    gaps = named(run, cells, found.get("differences"), ["contest", "estimator", "entry"])
    regret = named(run, bayes_cells, under_priors.get("regret"), ["entry", "loss"])
    return {
        "dominance": run.table("dominance", run.setting_factors, named(run, cells, found.get("dominance"))),
        "differences": run.table("differences", run.factors(bayes=False), gaps),
        "maximum_risk": run.table("maximum_risk", (*run.setting_factors, *layout.tuning), maximum),
        "best": run.table("best", run.all_factors, pd.concat(best) if best else None, prior=bool(layout.priors)),
        "regret": run.table("regret", run.factors(bayes=True), regret),
    }


def named(run: Run, cells: pd.DataFrame, rows: pd.DataFrame | None, by: Sequence[str] = ()) -> pd.DataFrame | None:
    """`rows` with the `entry`, `loss` and any `rival` of their cells, sorted by the cells' columns `by`."""
    if rows is None:
        return None
    if by:
        rows = rows.take(np.lexsort([cells[key].to_numpy()[rows.cell] for key in reversed(by)]))
    entry, losses = cells.entry.to_numpy(), np.array(run.layout.losses, dtype=object)
    rival = {"rival": run.levels("estimator", entry[rows.rival_cell])} if "rival_cell" in rows else {}
    return rows.assign(entry=entry[rows.cell], loss=losses[cells.loss.to_numpy()[rows.cell]], **rival)


def _by_point(run: Run, cells: pd.DataFrame, best: pd.DataFrame) -> pd.DataFrame | None:
    """The standings in the order of the grid, with the best first at each point."""
    place = run.groups([*run.plan.design.grid, "prior"], cells.entry.to_numpy())
    rank = pd.Index(STANDINGS).get_indexer(pd.Index(best.standing))
    return named(
        run, cells, best.take(np.lexsort((best.cell, rank, cells.loss.to_numpy()[best.cell], place[best.cell])))
    )
