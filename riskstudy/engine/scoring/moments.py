"""The true mean and variance of a loss on count data, which allow for counts too rare to be drawn."""

import math
from typing import NamedTuple

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.job import BoundRule
from riskstudy.engine.reductions.counts import WIDEST
from riskstudy.engine.samplers.data_sets import DataSets
from riskstudy.engine.samplers.outcomes import every_count, extreme_counts
from riskstudy.engine.scoring.scorer import decisions_of, losses_of
from riskstudy.models.protocols import largest_count_of


class Moments(NamedTuple):
    """The true mean and variance of a loss."""

    mean: float
    variance: float


def known_moments(bound_rule: BoundRule, drawn: DataSets) -> dict[int, Moments]:
    """By position, the moments of those losses that can be summed over the counts, in the cell that `drawn` is from."""
    scenario = drawn.scenario
    if largest_count_of(scenario.model) is None or bound_rule.fallback or not bound_rule.rule.deterministic:
        return {}

    def losses_on(counts: DataSets) -> dict[int, Array]:
        reduced = decisions_of(bound_rule, bound_rule.reduction, counts).by_replicate(counts)
        return {int(position): losses for position, losses in losses_of(scenario, reduced).items()}

    known = {}
    if bound_rule.tabulated and not drawn.target_per_row:
        counts, probabilities = drawn.shared(every_count)
        for position, losses in losses_on(counts).items() if len(probabilities) <= WIDEST else ():
            losses = np.where(probabilities, losses, 0)
            mean, last = float(probabilities.dot(losses)), probabilities.item(-1)
            if not math.isnan(mean):
                # A loss may grow so fast that the counts beyond those listed still matter.
                beyond = last < 1e-20 and last * abs(losses.item(-1)) > 1e-12 * abs(mean)
                variance = float(probabilities.dot(np.square(losses - mean)))
                known[position] = Moments(np.nan if beyond else mean, variance)
    # Every count is possible, unless θ is at an end of its range.
    parameters = scenario.model.parameters.items()
    if drawn.per_row or all(each.low < drawn.params[name] < each.high for name, each in parameters):
        for position, losses in losses_on(extreme_counts(drawn)).items():
            if np.inf in losses.tolist():
                known[position] = Moments(np.inf, np.inf)
    return known
