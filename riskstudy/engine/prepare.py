"""From an estimator to a bound rule: its rule, checked, and the cheapest route to its losses."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from riskstudy.core.errors import InputError
from riskstudy.core.types import Params
from riskstudy.engine.arithmetic import steady_arithmetic
from riskstudy.engine.class_trial import try_rule_class
from riskstudy.engine.job import BoundRule, Route, Scenario, radial_losses
from riskstudy.engine.poles import find_pole_at_zero, find_singularity
from riskstudy.engine.trial import try_out
from riskstudy.estimators.base import Estimator, Problem, Rule
from riskstudy.models.base import Model
from riskstudy.models.protocols import largest_count_of


def prepare(
    estimator: Estimator,
    scenario: Scenario,
    truths: Sequence[Params],
    assumed: Model | None = None,
    fallback: Estimator | None = None,
    drop_failures: bool = False,
) -> BoundRule:
    """Make `estimator` ready to run at `truths`, assuming the true model unless told another."""
    with steady_arithmetic():
        rule = _rule(estimator, scenario, assumed or scenario.model)
        gives, seconds = try_out(rule, scenario, truths) if rule.function else (rule.gives, 0.0)
        if not (rule.function or estimator.is_built_in()):
            try_rule_class(rule, scenario, truths[len(truths) // 2])
        if gives and not _scored(gives, scenario):
            raise InputError(f"no loss or measure can score its {', '.join(sorted(gives))}. Add a loss that reads it.")
        stand_in = prepare(fallback, scenario, truths, assumed) if fallback else None
        route = _route(rule, scenario, alone=stand_in is None)
        singularity = find_singularity(rule, scenario) or find_pole_at_zero(rule, scenario, truths[0])
        return BoundRule(estimator, assumed, rule, route, singularity, stand_in, drop_failures, seconds)


def _rule(estimator: Estimator, scenario: Scenario, assumed: Model) -> Rule:
    losses = scenario.losses if estimator.reads_losses else ()
    rule = estimator.rule(Problem(assumed, scenario.target.under(assumed), losses, scenario.level))
    if assumed == scenario.model:
        return rule
    if assumed.n_values != scenario.model.n_values and not (scenario.model.wraps_function or assumed.wraps_function):
        raise InputError(
            f"its model takes {assumed.n_values} numbers a data set, but the true one gives {scenario.model.n_values}. "
            "Give both the same size."
        )
    # The formulas and the sufficient statistic belong to the assumed model, which did not make the data.
    own = rule.decide

    def decide(data: Any, **extras: Any) -> Any:
        # A lone count is a number under one model, and a list of one under another.
        data = data if assumed.data_shape is None else data.reshape(len(data), *assumed.data_shape)
        return own(assumed.statistic(data) if rule.reads == "statistic" else data, **extras)

    decides = own if rule.function else decide
    return replace(rule, decide=decides, reads="observations", risk=None, bayes_risk=None)


def _scored(gives: frozenset[str], scenario: Scenario) -> bool:
    return (
        any(loss.fits(gives) for loss in scenario.losses)
        or bool(gives - {"predictive", "estimate", "se"})
        or ("estimate" in gives and scenario.target.size is None)
    )


def _route(rule: Rule, scenario: Scenario, alone: bool) -> Route:
    model = scenario.model
    if len(radial_losses(rule, scenario)) == len(scenario.losses) and alone and not scenario.keep:
        return "radial"
    reads_count = rule.reads == "statistic" or model.n_values == 1
    if largest_count_of(model) is not None and reads_count and rule.deterministic:
        if "predictive" not in rule.gives:
            return "table"
        if scenario.target.is_random and not rule.function:
            return "pairs"
    return rule.reads
