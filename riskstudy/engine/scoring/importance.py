"""A change of variables near a pole, which gives the loss a finite variance.

Let the loss grow like ρ^(−k) at distance ρ from a pole that d directions lead off. Each draw within one sd of the
pole is moved along its ray to the distance ρ^γ, with γ = d/(d − k), and weighted by the ratio of densities times
the Jacobian. The mean is unchanged, the weighted loss is bounded, and replicates stay independent.
"""

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.job import BoundRule, Singularity
from riskstudy.engine.reductions.base import Reduction
from riskstudy.engine.samplers.data_sets import DataSets
from riskstudy.engine.scoring.measures import Channel
from riskstudy.engine.scoring.scorer import losses_of


def reweight_near_pole(
    losses: dict[Channel, Array], bound_rule: BoundRule, reduction: Reduction, drawn: DataSets
) -> None:
    """Replace, in place, the `losses` of those of the `drawn` data sets that are near the rule's pole."""
    scenario, singularity = drawn.scenario, bound_rule.singularity
    if singularity is None:
        return
    scale = drawn.params[singularity.scale] if singularity.scale else 1.0
    powers = {int(position): power for position in losses if (power := singularity.stretch[int(position)]) != 1}
    if not (powers and _within_reach(singularity, drawn, scale)):
        return
    if not (near := reduction.near_pole(drawn, singularity.pole, singularity.sds, scale)):
        return
    # Only the excess over the loss at the pole is reweighted, so that pairing with similar rules stays tight.
    at_pole = losses_of(scenario, near.at_pole, powers)
    for position, power in powers.items():
        factor = near.distance ** (power - 1)
        density_ratio = np.exp(near.distance * (factor - 1) * (near.along - near.distance * (factor + 1) / 2))
        weights = power * factor**singularity.pole.codimension * density_ratio
        moved = losses_of(scenario, reduction.decide(bound_rule.rule, near.scaled(factor), {}), [position])
        if position in moved:
            base, failures = at_pole.get(position, 0.0), 0 * losses[position][near.rows]
            losses[position][near.rows] = base + weights * (moved[position] - base) + failures


def _within_reach(singularity: Singularity, drawn: DataSets, scale: Array | float) -> bool:
    """From 7 sds away, fewer than one draw in 10^9 comes within one sd of the pole."""
    if drawn.per_row:
        return True
    offset = singularity.pole.offset(drawn.params["theta"] / singularity.sds)
    return bool(offset @ offset < (7 * scale) ** 2)
