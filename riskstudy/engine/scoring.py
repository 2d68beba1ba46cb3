"""From a window of data sets to one bound rule's losses on them."""

from typing import Any

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine import counts
from riskstudy.engine.apply import decide
from riskstudy.engine.decisions import Decisions
from riskstudy.engine.draws import Draws, Slice
from riskstudy.engine.importance import importance_reweight
from riskstudy.engine.job import BoundRule
from riskstudy.engine.losses import losses_of
from riskstudy.engine.measures import ERROR, SQUARED_ERROR, TRUE_VALUE, raw_material
from riskstudy.engine.radial import radial_scores
from riskstudy.engine.scores import Repeats, Scores
from riskstudy.models.protocols import largest_count_of


def score(bound_rule: BoundRule, draws: Draws, start: int) -> Scores:
    """The scores of `bound_rule` on `draws`, whose first data set is replicate `start`."""
    if bound_rule.route == "radial":
        return radial_scores(bound_rule, draws, start)
    scenario = draws.scenario
    decisions, target, repeats = _decisions(bound_rule, draws)
    log = decisions.log(start, repeats.index if repeats else None)
    if bound_rule.fallback and decisions.notes:
        decisions = decisions.patched(_stand_in(bound_rule.fallback, draws))
    scalar = scenario.target.size is None
    material = {} if draws.per_row else raw_material(decisions.parts, target, scalar, scenario.level)
    radial = bound_rule.radial_losses(scenario)
    values = losses_of(scenario, decisions, target, material.get(ERROR), skip=radial)
    if bound_rule.singularity:
        for position, losses in values.items():
            importance_reweight(losses, int(position), bound_rule.singularity, draws, bound_rule.rule)
    scores = Scores(draws.noise.size, values, log, repeats=repeats, light_tailed=scenario.bounded_losses)
    if radial:
        reduced = radial_scores(bound_rule, draws, start)
        values |= reduced.values
        scores.light_tailed += reduced.light_tailed
    values |= decisions.blanked(material)
    if ERROR in material and scenario.squared_error_weights.get(0) == 1:
        values[SQUARED_ERROR] = values[0]
    if start == 0 and largest_count_of(scenario.model) is not None:
        scores.known = counts.known_moments(bound_rule, draws)
    if scenario.keep:
        scores.kept = _to_keep(decisions, draws.target, draws.target_per_row)
    return scores


def _decisions(bound_rule: BoundRule, draws: Draws) -> tuple[Decisions, Any, Repeats | None]:
    """A decision and a target for each data set; or for each distinct one, if nothing tells its replicates apart."""
    alike = not (draws.per_row or bound_rule.fallback or draws.scenario.keep)
    if bound_rule.route == "table" and (table := counts.decisions_on_drawn(bound_rule, draws)):
        decisions, repeats = table
        if alike and not draws.target_per_row:
            return decisions, draws.target, repeats
        return decisions.take(repeats.index), draws.target, None
    if bound_rule.route == "pairs" and alike and (pairs := counts.decisions_on_pairs(bound_rule, draws)):
        return pairs
    return decide(bound_rule.rule, draws), draws.target, None


def _stand_in(fallback: BoundRule, draws: Draws) -> Decisions:
    """A rule over batches sees the whole step, so that its result does not depend on how the work was cut."""
    if isinstance(draws, Slice) and not fallback.rule.looped:
        return decide(fallback.rule, draws.whole).take(draws.rows)
    return decide(fallback.rule, draws)


def _to_keep(decisions: Decisions, target: Any, per_row: bool) -> dict[str, Array]:
    """What `keep` saves: each part, with NaN where the rule failed, and the target if each row has its own."""
    kept = {name: np.array(part, dtype=float) for name, part in decisions.parts.items() if name != "predictive"}
    if decisions.notes:
        failed = decisions.failed
        kept = {name: np.where(failed, np.nan, part.T).T for name, part in kept.items()}
    kept |= {TRUE_VALUE: np.asarray(target, dtype=float)} if per_row else {}
    return {name: part.reshape(len(part), -1) if part.ndim > 2 else part for name, part in kept.items()}
