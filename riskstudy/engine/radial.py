"""The squared error of a rule that commutes with rotations, from two numbers a data set."""

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.apply import apply
from riskstudy.engine.draws import Draws
from riskstudy.engine.importance import importance_reweight_radial
from riskstudy.engine.job import BoundRule
from riskstudy.engine.running_sums import Channel, Log
from riskstudy.engine.scores import Scores
from riskstudy.estimators.base import Rule
from riskstudy.models.sphere import Radial


def radial_scores(bound_rule: BoundRule, draws: Draws, start: int) -> Scores:
    """The losses that are multiples of the squared error."""
    rule, multiples = bound_rule.rule, draws.scenario.squared_error_weights
    errors, log = _squared_error(rule, draws.radial, draws, start)
    if singularity := bound_rule.singularity:
        importance_reweight_radial(
            errors, min(multiples), singularity, draws, lambda at: _squared_error(rule, at, draws, start)[0]
        )
    values: dict[Channel, Array] = {position: errors if w == 1 else w * errors for position, w in multiples.items()}
    # A built-in rule that commutes with rotations has no heavy tail at a fixed θ, once its pole is mended.
    return Scores(len(errors), values, log, light_tailed=() if rule.function or draws.per_row else tuple(multiples))


def _squared_error(rule: Rule, radial: Radial, draws: Draws, start: int) -> tuple[Array, Log]:
    log: Log = {}
    if rule.radial:
        estimate = rule.radial(radial.length)
    else:
        y = np.zeros((len(radial.length), draws.scenario.model.n_values), order="F")
        y[:, 0] = radial.length
        decisions = apply(rule, y, draws.noise, draws.scenario.target.shape)
        log = decisions.log(start)
        estimate = decisions.parts["estimate"][:, 0] if decisions.parts else np.full(len(y), np.nan)
    # Working in place keeps these few arrays in the processor's cache.
    fresh = estimate.flags.owndata and estimate is not radial.length
    error: Array = np.subtract(estimate, radial.along, out=estimate if fresh else None)
    np.square(error, out=error)
    error += radial.across
    return error, log
