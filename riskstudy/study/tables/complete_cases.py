"""Comparing estimators on just the data sets where all of them succeeded.

A run records which replicates each estimator failed on. At each point where one did, the others are run again with
those replicates left out, as cells like any other: on the study's workers, and with its cache.
"""

from collections import defaultdict
from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd

from riskstudy.analysis.comparison import comparisons
from riskstudy.analysis.dominance import differences
from riskstudy.analysis.standings import best
from riskstudy.core.types import Array
from riskstudy.engine.decisions.incidents import failures_in
from riskstudy.engine.sums.successes import MOST_RECORDED, unpacked
from riskstudy.study.planning.plan import Entry
from riskstudy.study.running.estimate import Estimate
from riskstudy.study.tables.conclusions import named
from riskstudy.study.tables.measures import measure_rows
from riskstudy.study.tables.risks import cell_frame
from riskstudy.study.tables.run import Run


def complete_case_tables(run: Run, estimate: Estimate) -> dict[str, pd.DataFrame]:
    """`complete_risk`, `complete_differences` and `complete_measures`."""
    run, left_out = _on_complete_cases(run, estimate)
    risks, gaps = [], {}
    for bayes in (False, True):
        cells = cell_frame(run, bayes)
        cells = cells[~(cells.reference & bayes)]
        # A cell whose loss is NaN on further data sets is no longer paired with the rest.
        paired = (cells.status == "conditional") & (cells.failures == left_out[cells.entry]) & cells.upper.notna()
        dropped = cells.failures * (cells.status == "conditional")
        cells = cells.assign(sound=cells.sound | paired, replications=cells.replications - dropped, left_out=dropped)
        judged = list(comparisons(cells, run.layout.tolerance)) if len(cells) else []
        standing = pd.concat([best(each).set_index("cell").standing for each in judged]) if judged else None
        risks.append(cells.assign(standing=standing, loss=np.array(run.layout.losses, dtype=object)[cells.loss]))
        if found := [rows for each in judged if not bayes for rows in differences(each) if len(rows)]:
            gaps = named(run, cells, pd.concat(found), ["contest", "estimator", "entry"])
            gaps["status"] = cells.status.to_numpy()[gaps["cell"]]
    measured = [measure_rows(run, bayes) for bayes in (False, True)]
    measures = pd.concat([rows for rows in measured if len(rows)] or measured)
    factors, prior = run.all_factors, bool(run.layout.priors)
    return {
        "complete_risk": run.table("complete_risk", factors, pd.concat(risks), prior),
        "complete_differences": run.table("complete_differences", run.factors(bayes=False), gaps),
        "complete_measures": run.table("complete_measures", factors, measures, prior),
    }


def _on_complete_cases(run: Run, estimate: Estimate) -> tuple[Run, Array]:
    """The run as it would be on complete cases, and how many data sets each of its entries leaves out."""
    entries, left_out = list(run.plan.entries), np.zeros(len(run.plan.entries), dtype=int)
    to_run: dict[int, list[Entry]] = defaultdict(list)
    for numbers in _contests(run):
        sums = [run.outcome(entries[number]).running_sums for number in numbers]
        if not any(each.successes is not None and failures_in(each.log) for each in sums):
            continue
        count = min(MOST_RECORDED, *(each.count for each in sums))
        succeeded = [np.ones(count, bool) if x.successes is None else unpacked(x.successes, 0, count) for x in sums]
        complete = np.all(succeeded, axis=0)
        left_out[numbers], record = count - complete.sum(), np.packbits(complete)
        for number, own, its_sums in zip(numbers, succeeded, sums, strict=True):
            if its_sums.count > count or (own != complete).any():
                entries[number] = replace(entries[number], bound_rule=entries[number].bound_rule.only_on(record))
                to_run[count].append(entries[number])
    outcomes = dict(run.outcomes)
    for count, own_entries in to_run.items():
        outcomes |= estimate(run.plan.with_entries(own_entries, count))
    plan = copy(run.plan)
    plan.entries = entries
    return Run(plan, run.layout, outcomes), left_out


def _contests(run: Run) -> list[list[int]]:
    """For each point and prior, the numbers of the entries that have results there."""
    found = defaultdict(list)
    for number, entry in enumerate(run.plan.entries):
        outcome = run.outcome(entry)
        if not all(risk.status == "failed" for risk in outcome.risks):
            found[id(entry.point), entry.design_point].append(number)
    return list(found.values())
