"""From a run's outcomes to the first frames: the cells that conclusions are drawn from, and the failures."""

from typing import Any

import numpy as np
import pandas as pd

from riskstudy.analysis.cells import arrays_of, cells_of
from riskstudy.core.types import Array
from riskstudy.engine.decisions.incidents import failures_in
from riskstudy.engine.risk import Risk
from riskstudy.study.planning.plan import Entry
from riskstudy.study.tables.run import Run, as_rows


def cell_frame(run: Run, bayes: bool) -> pd.DataFrame:
    """The risks or the Bayes risks as `analysis.cells` describes them, in the order of their table.

    Each cell also has the numbers of its `entry`, `setting` and `loss`. Under a prior, each contest's Bayes rule
    follows as its reference, whether or not the study lists it.
    """
    layout, losses = run.layout, len(run.layout.losses)
    entries = np.fromiter((number for number, _ in run.entries(bayes)), int)
    risks = [risk for _, entry in run.entries(bayes) for risk in run.outcome(entry).risks]
    space = [] if bayes else layout.space
    setting = run.groups((*run.plan.design.bayes_factors, "prior") if bayes else run.setting_factors, entries)
    numbers = {label: number for number, label in enumerate(layout.estimators)}
    estimator = np.array([numbers[label] for label in run.levels("estimator", entries)], dtype=int)
    by_entry = {
        "entry": entries,
        "setting": setting,
        "point": _numbered_within(setting, run.groups(space, entries)),
        "position": _positions(run, space, entries),
        "estimator": estimator,
        "competes": ~np.isin(layout.estimators, layout.oracles)[estimator],
        "reference": np.array([label == layout.reference and not bayes for label in layout.estimators])[estimator],
    }
    keys = {name: np.repeat(column, losses) for name, column in by_entry.items()}
    keys["loss"] = np.tile(np.arange(losses), len(entries))
    keys["contest"] = keys["setting"] * losses + keys["loss"]
    if bayes:
        first = np.unique(keys["contest"], return_index=True)[1]
        places = zip(keys["entry"][first].tolist(), keys["loss"][first].tolist(), strict=True)
        risks += [_least_risk(run, run.plan.entries[entry], loss) for entry, loss in places]
        rules = {name: column[first] for name, column in keys.items()}
        rules["estimator"][:], rules["competes"][:], rules["reference"][:] = len(layout.estimators), False, True
        keys = {name: np.concatenate([column, rules[name]]) for name, column in keys.items()}
    return cells_of(risks, **keys)


def _numbered_within(setting: Array, point: Array) -> Array:
    """Each point's number among those of its own setting."""
    width = point.max(initial=0) + 1
    codes, which = np.unique(setting * width + point, return_inverse=True)
    return np.asarray(which - np.searchsorted(codes, setting * width))


def _positions(run: Run, space: list[str], entries: Array) -> Array:
    if len(space) != 1 or any(isinstance(level, str | bool) for level in run.layout.factors[space[0]]):
        return np.full(len(entries), np.nan)
    return run.levels(space[0], entries).astype(float)


def _least_risk(run: Run, entry: Entry, loss: int) -> Risk:
    rule = run.plan.bayes_rules.get((entry.design_point, loss))
    return run.outcome(rule).risks[loss] if rule else Risk("skipped", 0)


def risk_table(run: Run, cells: pd.DataFrame, bayes: bool) -> pd.DataFrame:
    listed = cells.take(np.flatnonzero(~cells.reference.to_numpy())) if bayes else cells
    losses = np.array(run.layout.losses, dtype=object)[listed.loss]
    rows = arrays_of(listed) | {"loss": losses} if len(listed) else {}
    return run.table("bayes_risk" if bayes else "risk", run.factors(bayes), rows)


def failure_table(run: Run) -> pd.DataFrame:
    rows: list[tuple[Any, ...]] = []
    for number, entry in enumerate(run.plan.entries):
        outcome = run.outcome(entry)
        log = sorted(outcome.running_sums.log.items(), key=lambda item: (item[1].first, item[0]))
        rows += [(number, *key, *incidents) for key, incidents in log]
        left_out = ", or the result left this target out" if entry.bound_rule.rule.share else ""
        explained = failures_in(outcome.running_sums.log)
        for loss, risk in zip(run.layout.losses, outcome.risks, strict=True):
            if risk.failures > explained:
                rows.append((number, "nan", f"the {loss} loss is NaN{left_out}", risk.failures - explained, None))
    columns = ["entry", "failure_kind", "message", "occurrences", "first_replicate"]
    return run.table("failures", run.all_factors, as_rows(rows, columns))
