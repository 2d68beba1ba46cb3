"""Checking a study's risks against Stein's unbiased estimate, which shares neither their draws nor their loss."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from riskstudy.analysis.sure import Stein, agreement
from riskstudy.core.errors import InputError
from riskstudy.engine.arithmetic import steady_arithmetic
from riskstudy.engine.job import BoundRule
from riskstudy.engine.samplers.streams import Streams, piece_rows
from riskstudy.engine.sums.bands import ALPHA
from riskstudy.models.normal_means import NormalMeans
from riskstudy.study.planning.plan import Entry, Plan
from riskstudy.study.tables.run import Run

_MOST_REPLICATIONS = 4096
_MOST_IF_SLOW = 512
_PROBES = 2
_POINTS_SEARCHED = 5


def require_sure(plan: Plan) -> None:
    scenarios = {entry.design_point.scenario for entry in plan.entries if entry.design_point.prior is None}
    if not scenarios or not all(isinstance(s.model, NormalMeans) and s.squared_error_weights for s in scenarios):
        raise InputError(
            'sure: Stein\'s estimate needs the model "normal_means", a [truth], θ as the target and the "squared" '
            'loss. Remove "sure".'
        )


def sure_table(run: Run) -> pd.DataFrame:
    entries = dict(run.entries(bayes=False))
    by_bound_rule: dict[BoundRule, list[Entry]] = {}
    for entry in entries.values():
        by_bound_rule.setdefault(entry.bound_rule, []).append(entry)
    found: dict[Entry, tuple[Any, ...]] = {}
    with steady_arithmetic():
        for own in by_bound_rule.values():
            found |= _of_bound_rule(run, own, -special.ndtri(ALPHA / (2 * len(entries))))
    columns = ["entry", "loss", "estimate", "mcse", "replications", "risk_estimate", "verdict", "message"]
    rows = pd.DataFrame([(number, *found[entry]) for number, entry in entries.items()], columns=columns)
    return run.table("sure", run.factors(bayes=False), rows)


def _of_bound_rule(run: Run, entries: list[Entry], reach: float) -> dict[Entry, tuple[Any, ...]]:
    scenario, bound_rule = entries[0].design_point.scenario, entries[0].bound_rule
    model, rule, streams = scenario.model, bound_rule.rule, Streams(f"sure {scenario.stream_key}")
    assert isinstance(model, NormalMeans)
    stein, (position, weight) = Stein(bound_rule, model), next(iter(scenario.squared_error_weights.items()))
    rng, some = streams.generator("jumps"), entries[:: math.ceil(len(entries) / _POINTS_SEARCHED)]
    obstacle = stein.obstacle(np.vstack([model.sample(entry.design_point.truth, 1, rng) for entry in some]), rng)
    count = min(
        max(run.plan.config.replications, 32), _MOST_IF_SLOW if rule.looped or rule.batch else _MOST_REPLICATIONS
    )
    step = piece_rows(model.p)
    rows: dict[Entry, tuple[Any, ...]] = {}
    for entry in entries:
        risk, loss = run.outcome(entry).risks[position], run.layout.losses[position]
        if obstacle or risk.status != "ok":
            rows[entry] = (loss, math.nan, math.nan, 0, risk.estimate, None, obstacle or f"its risk is {risk.status}")
            continue
        rng = streams.generator("data")
        batches = (
            model.sample(entry.design_point.truth, min(step, count - start), rng) for start in range(0, count, step)
        )
        values = weight * np.concatenate([stein.estimates(y, _PROBES, rng) for y in batches])
        mean, error = float(values.mean()), float(values.std(ddof=1) / count**0.5)
        rows[entry] = (loss, mean, error, count, risk.estimate, *agreement(values, error, risk, reach))
    return rows
