"""From a window of data sets to one contender's losses on them."""

from typing import Any

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine import counts, poles
from riskstudy.engine.apply import apply
from riskstudy.engine.decided import Decided
from riskstudy.engine.draws import Draws, Slice
from riskstudy.engine.job import Contender, Scenario, Singularity
from riskstudy.engine.measures import ERROR, SQUARED_ERROR, raw_material, to_keep
from riskstudy.engine.scores import Repeats, Scores
from riskstudy.engine.tally import Channel, Incidents, Log, Moments, merged
from riskstudy.models.noise import Noise
from riskstudy.models.sphere import Radial


def score(contender: Contender, draws: Draws, start: int) -> Scores:
    """The scores of `contender` on `draws`, whose first data set is replicate `start`."""
    if contender.route == "radial":
        return _radial_scores(contender, draws, start)
    scenario = draws.scenario
    repeats = None
    if contender.route == "table" and (table := counts.decisions_on_drawn(contender, draws)):
        decided, repeats = table
        if draws.target_per_row or contender.fallback or scenario.keep:
            decided, repeats = decided.take(repeats.index), None
    else:
        decided = decide(contender, draws)
    log = _log(decided, start, repeats)
    if contender.fallback and decided.notes:
        decided = _patched(decided, _stand_in(contender.fallback, draws))
    values = losses_of(scenario, decided, draws.target)
    radial = contender.radial_losses(scenario)
    if contender.singularity:
        _mend_near_pole(contender, contender.singularity, draws, {p: v for p, v in values.items() if p not in radial})
    if radial:
        values |= _radial_scores(contender, draws, start).values
    if not draws.per_row:
        material = raw_material(decided.parts, draws.target, scenario.target.size is None, scenario.level)
        values |= _blanked(material, decided)
        if ERROR in values and scenario.squared_error_weights.get(0) == 1:
            values[SQUARED_ERROR] = values[0]
    known = known_moments(contender, draws) if start == 0 and scenario.model.largest_count is not None else {}
    kept = to_keep(decided, draws.target, draws.target_per_row) if scenario.keep else {}
    return Scores(draws.noise.size, values, log, known, kept, repeats, _light_tailed(contender, draws))


def decide(contender: Contender, draws: Draws) -> Decided:
    rule = contender.rule
    data = draws.observations if rule.reads == "observations" else draws.statistic
    return apply(rule, data, draws.noise, draws.scenario.target.size, draws.params, draws.per_row)


def losses_of(scenario: Scenario, decided: Decided, target: Any) -> dict[Channel, Array]:
    """Each loss that can score these decisions, with NaN where the rule failed."""
    values: dict[Channel, Array] = {
        position: np.asarray(loss.score(target, decided.parts), dtype=float)
        for position, loss in enumerate(scenario.losses)
        if loss.fits(decided.parts)
    }
    return _blanked(values, decided)


def _blanked(values: dict[Channel, Array], decided: Decided) -> dict[Channel, Array]:
    if not decided.notes:
        return values
    failed = decided.failed
    return {channel: np.where(failed, np.nan, each) for channel, each in values.items()}


def _log(decided: Decided, start: int, repeats: Repeats | None = None) -> Log:
    log: Log = {}
    for kind, message, rows in decided.notes:
        hit = np.flatnonzero(np.isin(repeats.index, rows)) if repeats else rows
        if hit.size:
            log = merged(log, {(kind, message): Incidents(hit.size, start + int(hit.min()))})
    return log


def _stand_in(fallback: Contender, draws: Draws) -> Decided:
    """A rule over batches sees the whole step, so that its result does not depend on how the work was cut."""
    if isinstance(draws, Slice) and not fallback.rule.looped:
        return decide(fallback, draws.whole).take(np.arange(draws.whole.noise.size)[draws.rows])
    return decide(fallback, draws)


def _patched(decided: Decided, fallback: Decided) -> Decided:
    rows = np.arange(decided.count)
    patched = Decided.join([decided, fallback])
    return patched.take(np.where(decided.failed, rows + decided.count, rows))


def _reweigh(losses: Array, rows: Array, weights: Array, stretched: Array, at_pole: Array) -> None:
    """Only the excess over the loss at the pole is reweighted, so that pairing with similar rules stays tight."""
    losses[rows] = at_pole + weights * (stretched - at_pole) + 0 * losses[rows]


def _mend_near_pole(contender: Contender, singularity: Singularity, draws: Draws, values: dict[Channel, Array]) -> None:
    scenario = draws.scenario
    for position, losses in values.items():
        if near := poles.stretched(singularity, singularity.stretch[int(position)], draws):
            rows, weights, y, feet = near
            moved = apply(contender.rule, y, draws.noise, scenario.target.size)
            loss, target = scenario.losses[int(position)], draws.target[rows] if draws.per_row else draws.target
            if loss.fits(moved.parts):
                at_pole = loss.score(target, moved.parts | {"estimate": feet})
                _reweigh(losses, rows, weights, loss.score(target, moved.parts), at_pole)


def _radial_scores(contender: Contender, draws: Draws, start: int) -> Scores:
    scenario, singularity = draws.scenario, contender.singularity
    multiples = scenario.squared_error_weights
    error, log = radial_error(contender, draws.radial, draws.noise, scenario, start)
    if singularity and (near := poles.stretched_radial(singularity, singularity.stretch[min(multiples)], draws)):
        rows, weights, moved = near
        stretched, _ = radial_error(contender, moved, draws.noise, scenario, start)
        _reweigh(error, rows, weights, stretched, moved.along**2 + moved.across)
    values: dict[Channel, Array] = {position: error if w == 1 else w * error for position, w in multiples.items()}
    return Scores(len(error), values, log, light_tailed=_light_tailed(contender, draws))


def _light_tailed(contender: Contender, draws: Draws) -> tuple[int, ...]:
    """A built-in rule that commutes with rotations has no heavy tail at a fixed θ, once its pole is mended."""
    return () if contender.rule.function or draws.per_row else tuple(contender.radial_losses(draws.scenario))


def radial_error(
    contender: Contender, radial: Radial, noise: Noise, scenario: Scenario, start: int
) -> tuple[Array, Log]:
    """The squared error of a rule that commutes with rotations, and its failures."""
    rule = contender.rule
    log: Log = {}
    if rule.radial:
        estimate = rule.radial(radial.length)
    else:
        y = np.zeros((len(radial.length), scenario.model.width), order="F")
        y[:, 0] = radial.length
        decided = apply(rule, y, noise, scenario.target.size)
        log = _log(decided, start)
        estimate = decided.parts["estimate"][:, 0] if decided.parts else np.full(len(y), np.nan)
    # Working in place keeps these few arrays in the processor's cache.
    fresh = estimate.flags.owndata and estimate is not radial.length
    error: Array = np.subtract(estimate, radial.along, out=estimate if fresh else None)
    error *= error
    error += radial.across
    return error, log


def known_moments(contender: Contender, draws: Draws) -> dict[int, Moments]:
    """The true moments of each loss on count data, including counts too rare to be drawn."""
    scenario = draws.scenario
    if contender.fallback or not contender.rule.deterministic:
        return {}
    known = {}
    listable = contender.route == "table" and not draws.target_per_row
    if listable and (listed := counts.decisions_on_all(contender, draws)):
        decided, probabilities = listed
        for position, losses in losses_of(scenario, decided, draws.target).items():
            losses = np.where(probabilities > 0, losses, 0)
            mean = float(probabilities @ losses)
            if not np.isnan(mean):
                # A loss may grow so fast that the counts beyond those listed still matter.
                beyond = probabilities[-1] < 1e-20 and probabilities[-1] * abs(losses[-1]) > 1e-12 * abs(mean)
                variance = float(probabilities @ (losses - mean) ** 2)
                known[int(position)] = Moments(np.nan if beyond else mean, variance)
    if draws.per_row or counts.can_vary(scenario, draws.params):
        target = draws.target[0] if draws.target_per_row else draws.target
        for position, losses in losses_of(scenario, counts.decisions_on_ends(contender, scenario), target).items():
            if np.isposinf(losses).any():
                known[int(position)] = Moments(np.inf, np.inf)
    return known
