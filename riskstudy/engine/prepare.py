"""From an estimator to a bound rule: its rule, checked, and the cheapest reductions that give its losses."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from riskstudy.core.errors import InputError
from riskstudy.core.types import Params
from riskstudy.engine.arithmetic import steady_arithmetic
from riskstudy.engine.job import BoundRule
from riskstudy.engine.poles import find_pole_at_zero, find_pole_of_target, find_singularity
from riskstudy.engine.reductions.choose import reduction_for, symmetric_losses
from riskstudy.engine.reductions.rotation import Rotation
from riskstudy.engine.scenario import Scenario, Unscored
from riskstudy.engine.trials.estimator import try_rule
from riskstudy.engine.trials.scoring import try_scoring
from riskstudy.engine.trials.targets import try_targets
from riskstudy.estimators.base import Estimator, Problem, Rule, Share
from riskstudy.models.base import Model
from riskstudy.models.protocols import largest_count_of
from riskstudy.models.target import DATA, DECISION


class NoRule(InputError):
    """An estimator has no rule for one of several targets."""


def prepare(
    estimator: Estimator,
    scenario: Scenario,
    truths: Sequence[Params],
    assumed: Model | None = None,
    fallback: Estimator | None = None,
    drop_failures: bool = False,
    share: Share | None = None,
) -> BoundRule:
    """Make `estimator` ready to run at `truths`, assuming the true model unless told another.

    `share` is for a study with `[targets]`.
    """
    with steady_arithmetic():
        try:
            rule = _rule(estimator, scenario, assumed or scenario.model)
        except InputError as error:
            raise (error if estimator.wraps_function or not share else NoRule(*error.args)) from None
        users_own = rule.function or not estimator.is_built_in()
        if users_own and share:
            rule = replace(rule, share=try_targets(rule, share, scenario, truths))
        if rule.function and DECISION in scenario.sees:
            rule = replace(rule, keeps_results=True)
        gives, seconds = try_rule(rule, scenario, truths) if users_own else (rule.gives, 0.0)
        if gives and not _scored(gives, scenario):
            raise InputError(f"no loss or measure can score its {', '.join(sorted(gives))}. Add a loss that reads it.")
        stand_in = _stand_in(fallback, scenario, truths, assumed, share) if fallback else None
        singularity = find_singularity(rule, scenario, truths[0])
        if users_own or stand_in or not scenario.target.is_theta:
            singularity = singularity or find_pole_at_zero(
                rule, scenario, truths[0], stand_in.rule if stand_in else None
            )
        singularity = singularity or find_pole_of_target(rule, scenario, truths[0])
    reduction, symmetric = reduction_for(rule, scenario), () if stand_in else symmetric_losses(rule, scenario)
    others = tuple(position for position in range(len(scenario.losses)) if position not in symmetric)
    passes = ({reduction: others} if others or scenario.keep else {}) | ({Rotation(): symmetric} if symmetric else {})
    bounded = tuple(position for position, loss in enumerate(scenario.losses) if loss.penalty)
    # A built-in rule that commutes with rotations has no heavy tail at a fixed θ, once its pole is reweighted.
    light_tailed = bounded if rule.function or scenario.prior else bounded + symmetric
    bound_rule = BoundRule(
        estimator, assumed, rule, reduction, passes, light_tailed, singularity, stand_in, drop_failures, seconds
    )
    if scenario.sees:
        bound_rule.scored_on_data = DATA in scenario.sees
        with steady_arithmetic():
            try_scoring(bound_rule, scenario, truths)
    return bound_rule


def _stand_in(
    fallback: Estimator, scenario: Scenario, truths: Sequence[Params], assumed: Model | None, share: Share | None
) -> BoundRule:
    try:
        return prepare(fallback, scenario, truths, assumed, share=share and replace(share, call=f"for {share.call}"))
    except NoRule as error:  # That is no reason to skip the estimator that it stands in for.
        raise InputError(f"on_failure: {error}") from None


def _rule(estimator: Estimator, scenario: Scenario, assumed: Model) -> Rule:
    losses = tuple(loss for loss in scenario.losses if estimator.reads_losses and not isinstance(loss, Unscored))
    # On counts, a simulation's rule gives the exact risk too.
    simulated = scenario.method == "monte_carlo" and largest_count_of(scenario.model) is None
    rule = estimator.rule(Problem(assumed, scenario.target.under(assumed), losses, scenario.level, simulated))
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
        data = (
            data if assumed.data_shape is None or data.dtype == object else data.reshape(len(data), *assumed.data_shape)
        )
        return own(assumed.statistic(data) if rule.reads == "statistic" else data, **extras)

    decides = own if rule.function else decide
    return replace(rule, decide=decides, reads="observations", linear=None, risk=None, bayes_risk=None)


def _scored(gives: frozenset[str], scenario: Scenario) -> bool:
    return (
        any(loss.fits(gives) for loss in scenario.losses)
        or bool(gives - {"predictive", "estimate", "se"})
        or ("estimate" in gives and (scenario.target.size is None or bool(scenario.coordinates)))
    )
