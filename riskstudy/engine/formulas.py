"""Exact risks from the rules that know their own."""

import numpy as np

from riskstudy.engine.job import BoundRule, Job
from riskstudy.engine.risk import Risk
from riskstudy.engine.sums.bands import as_infinite, holding_exact


def with_formulas(job: Job, risks: list[list[Risk]]) -> list[list[Risk]]:
    """`risks`, by cell and loss, with `exact` filled wherever a formula gives it."""
    for bound_rule, own in job.positions().items():
        for loss in range(len(job.scenario.losses)):
            for position, value in zip(own, formula(job, bound_rule, own, loss), strict=False):
                risk = risks[position][loss]
                if risk.status in ("ok", "heavy_tail", "infinite"):
                    risk.exact = value
                    risks[position][loss] = as_infinite(risk) if value == np.inf else holding_exact(risk)
    return risks


def formula(job: Job, bound_rule: BoundRule, positions: list[int], loss: int) -> list[float]:
    """The exact risk of the bound rule's cells at `positions`, or nothing if there is no formula."""
    rule, scenario = bound_rule.rule, job.scenario
    with np.errstate(all="ignore"):
        if scenario.prior:
            value = rule.bayes_risk(scenario.losses[loss], scenario.prior) if rule.bayes_risk else None
            return [] if value is None else [value] * len(positions)
        if rule.risk is None:
            return []
        thetas = np.array([job.truths[job.cells[position].point]["theta"] for position in positions])
        values = rule.risk(scenario.losses[loss], thetas)
    return [] if values is None else list(values.tolist())
