"""The table of each Bayes risk's excess over that of the Bayes rule."""

import math

import numpy as np

from riskstudy.analysis.differences import Curve, difference
from riskstudy.engine.risk import WORST_FIRST, Risk
from riskstudy.study.table import Table
from riskstudy.study.tables.run import Run, levels


def regret_table(run: Run) -> Table:
    factors = run.factors(bayes=True)
    leads, risks, least = [], [], []
    for entry in run.entries(bayes=True):
        for position, loss in enumerate(run.layout.losses):
            leads.append((*levels(entry, factors), entry.design_point.prior, entry.rival.label, loss))
            risks.append(run.outcome(entry).risks[position])
            rule = run.plan.bayes_rules.get((entry.design_point, position))
            outcome = rule and run.outcomes.get((rule.design_point, rule.bound_rule))
            least.append(outcome.risks[position] if outcome else Risk("skipped", 0))
    if not leads:
        return run.table("regret", factors, [])
    own, bayes = Curve(risks), Curve(least)
    with np.errstate(invalid="ignore"):
        columns = (*difference(own, bayes, 1)[:4], own.exact - bayes.exact, bayes.estimate)
    rows = []
    for lead, risk, rule, *numbers in zip(leads, risks, least, *(column.tolist() for column in columns), strict=True):
        against = rule.status if rule.status in ("ok", "heavy_tail") else "skipped"
        status = min(risk.status, against, key=WORST_FIRST.index)
        if status in ("failed", "skipped", "conditional"):
            numbers[:5] = [math.nan] * 5
        elif risk.mcse == rule.mcse == 0:
            numbers[1] = 0.0
        rows.append((*lead, *numbers, status))
    return run.table("regret", factors, rows)
