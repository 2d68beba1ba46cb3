"""Checking a study's risks against Stein's unbiased estimate, which shares neither their draws nor their loss."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from riskstudy.analysis.sure import Stein, agreement
from riskstudy.core.errors import InputError
from riskstudy.core.types import Params
from riskstudy.engine.arithmetic import steady_arithmetic
from riskstudy.engine.job import BoundRule
from riskstudy.engine.samplers.streams import Streams, piece_rows
from riskstudy.engine.scenario import Scenario
from riskstudy.engine.sums.bands import ALPHA
from riskstudy.models.normal_means import NormalMeans
from riskstudy.study.planning.plan import Entry, Plan
from riskstudy.study.tables.run import Run
from riskstudy.study.workers.recovery import call_apart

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
    plan, scenario, bound_rule = run.plan, entries[0].design_point.scenario, entries[0].bound_rule
    position = next(iter(scenario.squared_error_weights))
    risks, loss = [run.outcome(entry).risks[position] for entry in entries], run.layout.losses[position]
    most = _MOST_IF_SLOW if bound_rule.rule.looped or bound_rule.rule.batch else _MOST_REPLICATIONS
    count, truths = min(max(plan.config.replications, 32), most), [entry.design_point.truth for entry in entries]
    arguments = bound_rule, scenario, truths, [risk.status == "ok" for risk in risks], count
    if all(risk.status == "failed" for risk in risks):
        obstacle, all_values = "", [None] * len(entries)
    elif plan.isolated and any(rule.function for rule in bound_rule.rules):
        obstacle, all_values = call_apart(_estimates, arguments, bound_rule.timeout, plan.name, plan.reads)
    else:
        obstacle, all_values = _estimates(*arguments)
    rows: dict[Entry, tuple[Any, ...]] = {}
    for entry, risk, values in zip(entries, risks, all_values, strict=True):
        if values is None:
            rows[entry] = (loss, math.nan, math.nan, 0, risk.estimate, None, obstacle or f"its risk is {risk.status}")
        else:
            mean, error = float(values.mean()), float(values.std(ddof=1) / count**0.5)
            rows[entry] = (loss, mean, error, count, risk.estimate, *agreement(values, error, risk, reach))
    return rows


@steady_arithmetic()
def _estimates(
    bound_rule: BoundRule, scenario: Scenario, truths: list[Params], wanted: list[bool], count: int
) -> tuple[str, list[Any]]:
    """Why Stein's identity does not hold for the rule, if so; and else `count` estimates at each wanted truth."""
    model, streams = scenario.model, Streams(f"sure {scenario.stream_key}")
    assert isinstance(model, NormalMeans)
    stein, weight = Stein(bound_rule, model), next(iter(scenario.squared_error_weights.values()))
    rng, some = streams.generator("jumps"), truths[:: math.ceil(len(truths) / _POINTS_SEARCHED)]
    obstacle = stein.obstacle(np.vstack([model.sample(truth, 1, rng) for truth in some]), rng)

    def at(truth: Params) -> Any:
        rng, step = streams.generator("data"), piece_rows(model.p)
        batches = (model.sample(truth, min(step, count - start), rng) for start in range(0, count, step))
        return weight * np.concatenate([stein.estimates(y, _PROBES, rng) for y in batches])

    return obstacle, [at(truth) if ok and not obstacle else None for truth, ok in zip(truths, wanted, strict=True)]
