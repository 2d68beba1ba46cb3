"""The table of how much each prior weights each point of the parameter space, for drawing under the risk curves."""

from collections import defaultdict
from typing import Any

import pandas as pd

from riskstudy.analysis.prior_weights import prior_weights
from riskstudy.study.tables.run import Run, as_rows


def weights_table(run: Run) -> pd.DataFrame:
    """It is filled where the parameter space is one factor of numbers, and every other factor is one of Bayes risk."""
    design, entries = run.plan.design, run.plan.entries
    factors, space, settings = design.risk_factors, design.space, design.bayes_factors
    rows: list[tuple[int, str | None, float]] = []
    if run.layout.priors and len(space) == 1 and {*settings, *space} == {*factors}:
        curves: dict[Any, dict[Any, int]] = defaultdict(dict)
        for number, entry in run.entries(bayes=False):
            curves[tuple(entry.point[name].shown for name in settings)][entry.point[space[0]].shown] = number
        for design_point, entry in {entry.design_point: entry for _, entry in run.entries(bayes=True)}.items():
            curve, prior = curves[tuple(entry.point[name].shown for name in settings)], design_point.scenario.prior
            if len(curve) > 2 and prior and prior.proper and not any(isinstance(level, str | bool) for level in curve):
                numbers = [curve[level] for level in sorted(curve)]
                weights = prior_weights(prior, [entries[x].design_point.truth.get("theta") for x in numbers])
                rows += [(x, design_point.prior, weight) for x, weight in zip(numbers, weights, strict=False)]
    return run.table("prior_weights", factors, as_rows(rows, ["entry", "prior", "prior_weight"]))
