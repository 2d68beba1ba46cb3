"""What is known of a loss apart from the draws, and so allows for data sets too rare to be drawn."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.job import BoundRule
from riskstudy.engine.reductions.counts import WIDEST
from riskstudy.engine.samplers.data_sets import DataSets
from riskstudy.engine.samplers.outcomes import every_count, extreme_counts
from riskstudy.engine.scoring.far_out import infinite_far_out
from riskstudy.engine.scoring.probes import Probed, probe
from riskstudy.engine.scoring.scorer import decisions_of, losses_of
from riskstudy.models.protocols import largest_count_of


class Moments(NamedTuple):
    """The true mean and variance of a loss."""

    mean: float
    variance: float


Known: TypeAlias = dict[int, Moments | Probed]
"""By position, what is known of each loss apart from the draws."""


def known_apart_from(bound_rule: BoundRule, drawn: DataSets) -> Known:
    """Each loss's moments where the outcomes can be listed, and otherwise what probes show, in the cell of `drawn`."""
    moments = _known_moments(bound_rule, drawn)
    moments |= dict.fromkeys(infinite_far_out(bound_rule, drawn), Moments(np.inf, np.inf))
    others = [position for position in range(len(drawn.scenario.losses)) if position not in moments]
    return {**moments, **probe(bound_rule, drawn, others if drawn.scenario.probes else ())}


def _known_moments(bound_rule: BoundRule, drawn: DataSets) -> dict[int, Moments]:
    """By position, the moments of those losses that can be summed over the counts."""
    scenario = drawn.scenario
    if largest_count_of(scenario.model) is None or bound_rule.fallback or not bound_rule.rule.deterministic:
        return {}
    if scenario.target.sees:  # The count alone does not settle what reads the observations.
        return {}
    positions = [position for position in range(len(scenario.losses)) if position not in scenario.seen_by]

    def losses_on(counts: DataSets) -> dict[int, Array]:
        reduced = decisions_of(bound_rule, bound_rule.reduction, counts).by_replicate(counts)
        return {int(position): losses for position, losses in losses_of(scenario, reduced, positions).items()}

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
    if extremes := extreme_counts(drawn):
        for position, losses in losses_on(extremes).items():
            if np.inf in losses.tolist():
                known[position] = Moments(np.inf, np.inf)
    return known
