"""Showing that one rule dominates another for every θ, by an argument that needs no grid.

The mathematics is in `analysis.radial` and `analysis.polynomials`. Here each argument's conditions are checked, and
the rules are run on the data that it needs. That may happen in a worker, so nothing here loads pandas.
"""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from riskstudy.analysis.polynomials import Sign, binomial_sign, linear_risk, quadratic_sign
from riskstudy.analysis.radial import CHECKED, RadialRule, argument_for
from riskstudy.core.types import Array
from riskstudy.engine.arithmetic import steady_arithmetic
from riskstudy.engine.decisions.apply import apply
from riskstudy.engine.job import BoundRule
from riskstudy.engine.reductions.counts import decisions_on
from riskstudy.engine.reductions.rotation import Rotation
from riskstudy.engine.samplers.streams import any_noise, piece_rows
from riskstudy.engine.scenario import Scenario
from riskstudy.estimators.base import Rule
from riskstudy.models.binomial import Binomial
from riskstudy.models.protocols import HasUnbiasedMle
from riskstudy.models.sphere import Sphere

MOST_TRIALS = 2000
"""The largest binomial n. The time to settle a polynomial's sign grows as n²."""


class Question(NamedTuple):
    """Does `winner` dominate `loser` under the loss at this position?"""

    scenario: Scenario
    loss: int
    winner: BoundRule
    loser: BoundRule


class Answer(NamedTuple):
    argument: str | None = None
    """What shows it for every θ: "stein", "baranchik", "polynomial" or "linear"."""
    lengths: tuple[float, float] | None = None
    """The range of ‖y‖ over which that was checked."""
    exception: Array | None = None
    """Or else a θ at which it fails, if one came to light."""


@steady_arithmetic()
def answers(questions: Sequence[Question]) -> list[Answer]:
    """The answer to each. A rule is run once, however many questions it is in."""
    radial_rule, estimates = cache(_radial_rule), cache(_on_every_count)

    def answer(scenario: Scenario, loss: int, *rules: BoundRule) -> Answer:
        model, sphere = scenario.model, scenario.sphere
        if loss not in scenario.squared_error_weights or not all(each.rule.deterministic for each in rules):
            return Answer()
        if sign := _of_linear_rules(scenario, rules):
            return Answer("linear" if sign.dominates else None, exception=sign.exception)
        if type(model) is Binomial and model.n <= MOST_TRIALS and all(each.tabulated for each in rules):
            own, other = (estimates(each, scenario, model.n) for each in rules)
            sign = binomial_sign(own, other) if np.isfinite([own, other]).all() else Sign(False)
            return Answer("polynomial" if sign.dominates else None, exception=sign.exception)
        if sphere and all(Rotation() in each.passes for each in rules):
            winner, loser = (radial_rule(each, sphere) for each in rules)
            if winner and loser and (argument := argument_for(winner, loser)):
                return Answer(argument, (sphere.sd * CHECKED[0], sphere.sd * CHECKED[1]))
        return Answer()

    found = [answer(*question) for question in questions]
    # Only running a user's function shows whether it draws random numbers.
    return [
        each if question.winner.rule.deterministic and question.loser.rule.deterministic else Answer()
        for each, question in zip(found, questions, strict=True)
    ]


def _of_linear_rules(scenario: Scenario, rules: Sequence[BoundRule]) -> Sign | None:
    """None unless both are linear in the true model's MLE, and that is unbiased with a known variance."""
    model, forms = scenario.model, [each.rule.linear for each in rules if each.rule.linear]
    if len(forms) < 2 or not isinstance(model, HasUnbiasedMle) or list(model.parameters) != ["theta"]:
        return None
    parameter = model.parameters["theta"]
    variances = [model.mle_variance(np.full((1, *parameter.shape), theta)) for theta in (-1.0, 0.0, 1.0)]
    if any(variance is None for variance in variances):
        return None
    own, other = (linear_risk(*form, np.reshape(np.array(variances), (3, -1))) for form in forms)
    return quadratic_sign(own, other, parameter.low, parameter.high)


def _on_every_count(bound_rule: BoundRule, scenario: Scenario, n: int) -> Array:
    """The estimates on 0 to n, with NaN where the rule fails."""
    decisions = decisions_on(bound_rule.rule, scenario, bound_rule.tables, np.arange(n + 1))
    return np.where(decisions.failed, np.nan, decisions.parts.get("estimate", np.nan))


def _radial_rule(bound_rule: BoundRule, sphere: Sphere) -> RadialRule | None:
    """None if a user's rule, which is run along the first axis, does something else in another direction."""
    rule, sd = bound_rule.rule, sphere.sd
    if radial := rule.radial:
        return RadialRule(lambda lengths: radial(sd * lengths) / sd, sphere.p)
    axis, oblique = 1.0 * (np.arange(sphere.p) == 0), np.cos(2.0 + np.arange(sphere.p) ** 2)
    lengths = np.geomspace(*CHECKED, 97)
    along_axis = partial(_signed_lengths, rule, sd, axis)
    other = _signed_lengths(rule, sd, oblique / np.linalg.norm(oblique), lengths)
    same = abs(along_axis(lengths) - other) <= 1e-9 * (lengths + abs(other))
    return RadialRule(along_axis, sphere.p) if same.all() else None


def _signed_lengths(rule: Rule, sd: float, way: Array, lengths: Array) -> Array:
    """Those of the estimates on data of these lengths along `way`, in sds. NaN where one fails or leaves that line."""
    parts, step = [], min(piece_rows(len(way)), rule.batch or len(lengths))
    for start in range(0, len(lengths), step):
        y = np.asfortranarray(np.outer(sd * lengths[start : start + step], way))
        decisions = apply(rule, y, any_noise(len(y)), way.shape)
        estimates = decisions.parts.get("estimate", y * np.nan)
        along = estimates @ way
        stray = abs(estimates - np.outer(along, way)).max(axis=1) > 1e-9 * (abs(along) + y @ way)
        parts.append(np.where(decisions.failed | stray, np.nan, along / sd))
    return np.concatenate(parts)
