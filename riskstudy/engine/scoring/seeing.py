"""Targets and losses that read the data set, the decision or the true values.

They are called only where the estimator gave a result, and are NaN elsewhere.
"""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.decisions.batch import Decisions
from riskstudy.engine.reductions.base import Reduced
from riskstudy.engine.samplers.data_sets import DataSets
from riskstudy.models.batches import repeated
from riskstudy.models.parameter import params_at
from riskstudy.models.target import DECISION


def with_data_sets(reduced: Reduced, data_sets: DataSets) -> Reduced:
    """`reduced`, ready for any losses that read more than the target, and with a target that reads the decision."""
    scenario, target = data_sets.scenario, data_sets.scenario.target
    if not scenario.sees or reduced.squared_error is not None:
        return reduced
    reduced = replace(reduced.by_replicate(data_sets), data_sets=data_sets)
    if DECISION in target.sees:

        def value(_: Array, seen: dict[str, Array]) -> Array:
            return np.asarray(target.value(seen, data_sets.noise))

        reduced.target = _where_decided(value, target.reads, reduced.decisions, data_sets, target.shape)
    return reduced


def loss_that_sees(reduced: Reduced, position: int) -> Array:
    """The loss at `position`, for decisions that have been through `with_data_sets`."""
    data_sets, decisions = reduced.data_sets, reduced.decisions
    assert data_sets
    loss = data_sets.scenario.losses[position]
    theta = reduced.target if data_sets.target_per_row else repeated(reduced.target, decisions.count)

    def value(rows: Array, seen: dict[str, Array]) -> Array:
        return loss.score(theta[rows], {name: decisions.parts[name][rows] for name in loss.reads}, seen)

    return _where_decided(value, data_sets.scenario.seen_by[position], decisions, data_sets)


def _where_decided(
    value: Callable[[Array, dict[str, Array]], Array],
    names: Collection[str],
    decisions: Decisions,
    data_sets: DataSets,
    shape: tuple[int, ...] = (),
) -> Array:
    """`value(rows, seen)` on the rows that have a decision, where `seen` has those rows of each of `names`."""
    seen, decided = data_sets.seen(names), ~decisions.failed
    if DECISION in names and DECISION not in seen:
        seen[DECISION] = decisions.each_result()
        decided &= np.array([result is not None for result in seen[DECISION]])
    values = np.full((decisions.count, *shape), np.nan)
    if (rows := np.flatnonzero(decided)).size:
        values[rows] = value(rows, params_at(seen, rows))
    return values
