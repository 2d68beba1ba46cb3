"""The one scorer: a rule's decisions on a batch of data sets, and the losses and measures of those decisions.

It does not know where the batch came from. Random draws, Sobol points, listed counts and quadrature nodes all pass
through `decisions_of`, `losses_of` and `material_of`, and their samplers weight the results.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.decisions.apply import decide
from riskstudy.engine.decisions.batch import Decisions
from riskstudy.engine.job import BoundRule
from riskstudy.engine.reductions.base import Reduced, Reduction
from riskstudy.engine.samplers.data_sets import DataSets, Slice
from riskstudy.engine.scenario import Scenario
from riskstudy.engine.scoring.measures import Channel, material_by_coordinate, raw_material, rejections
from riskstudy.engine.scoring.seeing import loss_that_sees, with_data_sets
from riskstudy.estimators.base import Rule


def decisions_of(bound_rule: BoundRule, reduction: Reduction, data_sets: DataSets) -> Reduced:
    """The rule's decisions on `data_sets`, with those of its fallback where it fails."""
    reduced = reduction.decide(bound_rule.rule, data_sets, bound_rule.tables)
    if bound_rule.fallback:
        reduced = reduced.by_replicate(data_sets)
        if (own := reduced.decisions).notes:
            patched = own.patched(_stand_in(bound_rule.fallback.rule, data_sets))
            reduced = replace(reduced, decisions=patched, attempted=own)
    return with_data_sets(reduced, data_sets)


def losses_of(scenario: Scenario, reduced: Reduced, positions: Iterable[int] | None = None) -> dict[Channel, Array]:
    """By position, each loss (of these `positions`) that can score the decisions, with NaN where the rule failed."""
    values: dict[Channel, Array] = {}
    parts, weights = reduced.decisions.parts, scenario.squared_error_weights
    if "p_value" in parts and "reject" not in parts and any("reject" in loss.reads for loss in scenario.losses):
        parts = parts | {"reject": rejections(parts["p_value"], scenario.level)}
        reduced = replace(reduced, decisions=replace(reduced.decisions, parts=parts))
    for position in range(len(scenario.losses)) if positions is None else positions:
        loss = scenario.losses[position]
        if (squares := reduced.squared_error) is not None:
            values[position] = squares if weights[position] == 1 else weights[position] * squares
        elif loss.fits(parts) and position in scenario.seen_by:
            values[position] = loss_that_sees(reduced, position)
        elif loss.fits(parts):
            of_error = scenario.error_losses.get(position)
            losses = of_error(reduced.error) if of_error else loss.score(reduced.target, parts)
            values[position] = np.asarray(losses, dtype=float)
            if reduced.spread:
                values[position] += weights[position] * reduced.spread
    return reduced.decisions.blanked(values)


def material_of(scenario: Scenario, reduced: Reduced) -> dict[Channel, Array]:
    """The values that the performance measures are made from, with NaN where the rule failed."""
    if not (parts := reduced.decisions.parts):
        return {}
    level, extras = scenario.level, scenario.extra_measures
    scalar = scenario.target.size is None
    error = reduced.error if "estimate" in parts and (scalar or scenario.coordinates) else None
    material = raw_material(parts, reduced.target, scalar, level, extras, error)
    if scenario.coordinates:
        material |= material_by_coordinate(parts, reduced.target, scenario.coordinates, level, extras, error)
    return reduced.decisions.blanked(material)


def _stand_in(fallback: Rule, data_sets: DataSets) -> Decisions:
    """A rule over batches sees the whole window, so that its result does not depend on how the work was cut."""
    if isinstance(data_sets, Slice) and not fallback.looped:
        return decide(fallback, data_sets.whole).take(data_sets.rows)
    return decide(fallback, data_sets)
