"""A change of variables near a pole, which gives the loss a finite variance.

Let the loss grow like ρ^(−k) at distance ρ from a pole that d directions lead off. Each draw within one sd of the
pole is moved along its ray to the distance ρ^γ, with γ = d/(d − k), and weighted by the ratio of densities times
the Jacobian. The mean is unchanged, the weighted loss is bounded, and replicates stay independent.
"""

from collections.abc import Callable

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.apply import apply
from riskstudy.engine.draws import Draws
from riskstudy.engine.job import Singularity
from riskstudy.estimators.base import Rule
from riskstudy.models.sphere import Radial, squared_length


def importance_reweight(losses: Array, position: int, singularity: Singularity, draws: Draws, rule: Rule) -> None:
    """Reweigh in place those of the `losses` at `position` whose data sets are near the pole."""
    power, scenario = singularity.stretch[position], draws.scenario
    if not _worth_stretching(singularity, power, draws):
        return
    pole, sds, theta = singularity.pole, singularity.sds, draws.params["theta"]
    offset = pole.offset(draws.statistic if (sds == 1).all() else draws.statistic / sds)
    rows = np.flatnonzero(squared_length(offset) < 1)
    if not rows.size:
        return
    offset = offset.T.take(rows, axis=1).T  # Column-major, like the batch.
    distance = np.sqrt(squared_length(offset))
    along = (pole.offset((theta[rows] if draws.per_row else theta) / sds) * offset).sum(axis=1) / distance
    factor, weights = _stretch(singularity, power, distance, along)
    offset *= sds
    feet = draws.statistic.T.take(rows, axis=1).T - offset
    moved = apply(rule, feet + factor[:, None] * offset, draws.noise, scenario.target.shape).parts
    loss, target = scenario.losses[position], draws.target[rows] if draws.per_row else draws.target
    if loss.fits(moved):
        _reweigh(losses, rows, weights, loss.score(target, moved), loss.score(target, moved | {"estimate": feet}))


def importance_reweight_radial(
    errors: Array, position: int, singularity: Singularity, draws: Draws, error_at: Callable[[Radial], Array]
) -> None:
    """The same for squared `errors` on data sets in radial form, whose pole is the origin."""
    power, sd = singularity.stretch[position], singularity.sds[0]
    if _worth_stretching(singularity, power, draws) and (rows := np.flatnonzero(draws.radial.length < sd)).size:
        length, along, across = (part[rows] for part in draws.radial)
        factor, weights = _stretch(singularity, power, length / sd, along / sd)
        _reweigh(errors, rows, weights, error_at(Radial(factor * length, along, across)), along**2 + across)


def _stretch(singularity: Singularity, power: float, distance: Array, along: Array) -> tuple[Array, Array]:
    """The factor on each distance, and the weights. In sds, θ is `along` from the pole in the draw's direction."""
    factor = distance ** (power - 1)
    density_ratio = np.exp(distance * (factor - 1) * (along - distance * (factor + 1) / 2))
    return factor, power * factor**singularity.pole.codimension * density_ratio


def _worth_stretching(singularity: Singularity, power: float, draws: Draws) -> bool:
    """From 7 sds away, fewer than one draw in 10^9 comes within one sd of the pole."""
    if power == 1 or draws.per_row:
        return power != 1
    offset = singularity.pole.offset(draws.params["theta"] / singularity.sds)
    return bool(offset @ offset < 7**2)


def _reweigh(losses: Array, rows: Array, weights: Array, stretched: Array, at_pole: Array) -> None:
    """Only the excess over the loss at the pole is reweighted, so that pairing with similar rules stays tight."""
    losses[rows] = at_pole + weights * (stretched - at_pole) + 0 * losses[rows]
