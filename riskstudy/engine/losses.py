"""A scenario's losses on a batch of decisions."""

from collections.abc import Container
from typing import Any

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.decisions import Decisions
from riskstudy.engine.job import Scenario
from riskstudy.engine.running_sums import Channel


def losses_of(
    scenario: Scenario, decisions: Decisions, target: Any, error: Array | None = None, skip: Container[int] = ()
) -> dict[Channel, Array]:
    """Each loss that can score these decisions, by position, with NaN where the rule failed.

    `error` is the estimate minus the target, if that is at hand.
    """
    values: dict[Channel, Array] = {}
    for position, loss in enumerate(scenario.losses):
        if position in skip:
            continue
        if error is not None and (of_error := scenario.error_losses.get(position)):
            values[position] = of_error(error)
        elif loss.fits(decisions.parts):
            values[position] = np.asarray(loss.score(target, decisions.parts), dtype=float)
    return decisions.blanked(values)
