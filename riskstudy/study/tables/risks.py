"""The tables that report each cell: risk, Bayes risk and failures."""

from typing import Any

from riskstudy.engine.running_sums import failures_in
from riskstudy.study.table import Table
from riskstudy.study.tables.run import Run, levels


def risk_table(run: Run, bayes: bool) -> Table:
    factors = run.factors(bayes)
    rows = []
    for entry in run.entries(bayes):
        lead = (*levels(entry, factors), *([entry.design_point.prior] if bayes else []), entry.rival.label)
        for loss, risk in zip(run.layout.losses, run.outcome(entry).risks, strict=True):
            numbers = risk.estimate, risk.mcse, risk.lower, risk.upper, risk.exact
            rows.append((*lead, loss, *numbers, risk.replications, risk.failures, risk.status))
    return run.table("bayes_risk" if bayes else "risk", factors, rows)


def failure_table(run: Run) -> Table:
    factors = (*run.plan.design.grid, *run.plan.design.tuning)
    prior = "prior" not in factors  # With no priors in the study, a factor may have that name.
    rows = []
    for entry in run.plan.entries:
        outcome = run.outcome(entry)
        log = sorted(outcome.running_sums.log.items(), key=lambda item: (item[1].first, item[0]))
        found: list[tuple[Any, ...]] = [(*key, *incidents) for key, incidents in log]
        explained = failures_in(outcome.running_sums.log)
        for loss, risk in zip(run.layout.losses, outcome.risks, strict=True):
            if risk.failures > explained:
                found.append(("nan", f"the {loss} loss is NaN", risk.failures - explained, None))
        for row in found:
            rows.append(
                (*levels(entry, factors), *([entry.design_point.prior] if prior else []), entry.rival.label, *row)
            )
    return run.table("failures", factors, rows, prior)
