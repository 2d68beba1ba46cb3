"""From a window of data sets to one contender's losses on them."""

from typing import Any

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine import counts
from riskstudy.engine.apply import decide
from riskstudy.engine.decided import Decided
from riskstudy.engine.draws import Draws, Slice
from riskstudy.engine.job import Contender
from riskstudy.engine.losses import losses_of
from riskstudy.engine.measures import ERROR, SQUARED_ERROR, TRUE_VALUE, raw_material
from riskstudy.engine.radial import radial_scores
from riskstudy.engine.scores import Repeats, Scores
from riskstudy.engine.stretch import mend


def score(contender: Contender, draws: Draws, start: int) -> Scores:
    """The scores of `contender` on `draws`, whose first data set is replicate `start`."""
    if contender.route == "radial":
        return radial_scores(contender, draws, start)
    scenario = draws.scenario
    decided, target, repeats = _decisions(contender, draws)
    log = decided.log(start, repeats.index if repeats else None)
    if contender.fallback and decided.notes:
        decided = decided.patched(_stand_in(contender.fallback, draws))
    scalar = scenario.target.size is None
    material = {} if draws.per_row else raw_material(decided.parts, target, scalar, scenario.level)
    radial = contender.radial_losses(scenario)
    values = losses_of(scenario, decided, target, material.get(ERROR), skip=radial)
    if contender.singularity:
        for position, losses in values.items():
            mend(losses, int(position), contender.singularity, draws, contender.rule)
    scores = Scores(draws.noise.size, values, log, repeats=repeats, light_tailed=scenario.bounded_losses)
    if radial:
        reduced = radial_scores(contender, draws, start)
        values |= reduced.values
        scores.light_tailed += reduced.light_tailed
    values |= decided.blanked(material)
    if ERROR in material and scenario.squared_error_weights.get(0) == 1:
        values[SQUARED_ERROR] = values[0]
    if start == 0 and scenario.model.largest_count is not None:
        scores.known = counts.known_moments(contender, draws)
    if scenario.keep:
        scores.kept = _to_keep(decided, draws.target, draws.target_per_row)
    return scores


def _decisions(contender: Contender, draws: Draws) -> tuple[Decided, Any, Repeats | None]:
    """A decision and a target for each data set; or for each distinct one, if nothing tells its replicates apart."""
    alike = not (draws.per_row or contender.fallback or draws.scenario.keep)
    if contender.route == "table" and (table := counts.decisions_on_drawn(contender, draws)):
        decided, repeats = table
        if alike and not draws.target_per_row:
            return decided, draws.target, repeats
        return decided.take(repeats.index), draws.target, None
    if contender.route == "pairs" and alike and (pairs := counts.decisions_on_pairs(contender, draws)):
        return pairs
    return decide(contender.rule, draws), draws.target, None


def _stand_in(fallback: Contender, draws: Draws) -> Decided:
    """A rule over batches sees the whole step, so that its result does not depend on how the work was cut."""
    if isinstance(draws, Slice) and not fallback.rule.looped:
        return decide(fallback.rule, draws.whole).take(draws.rows)
    return decide(fallback.rule, draws)


def _to_keep(decided: Decided, target: Any, per_row: bool) -> dict[str, Array]:
    """What `keep` saves: each part, with NaN where the rule failed, and the target if each row has its own."""
    kept = {name: np.array(part, dtype=float) for name, part in decided.parts.items() if name != "predictive"}
    if decided.notes:
        failed = decided.failed
        kept = {name: np.where(failed, np.nan, part.T).T for name, part in kept.items()}
    return kept | {TRUE_VALUE: np.asarray(target, dtype=float)} if per_row else kept
