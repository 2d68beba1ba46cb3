"""Intervals under the spike-and-slab prior that allow for the error in its fitted weight and scale.

Taken as known, a fitted prior that has collapsed onto the spike would claim that every mean is exactly 0. So the
posterior is averaged over the weight, which is 1 or uniform with even odds, and the slab's scale, which is
half-Cauchy with its median at two median sds. Each θ is then 0, or a mixture of normals that are cut off at 0.
"""

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.estimators.shrinkage.common import peaked_rule
from riskstudy.estimators.shrinkage.laplace_slab import MarginalLikelihood, Slab
from riskstudy.numerics.newton import falling_root

_RATES, _WEIGHTS = 16, 10
"""The numbers of nodes for the log rate, and for the weight at each rate."""
_NEGLIGIBLE = 1e-4
"""A component with less than this share of a tail's probability is left out of it."""
_SPAN = 4.0
"""How far the rule in log rate runs beyond the sds and the largest observation."""


def averaged_interval(y: Array, sd: Array, fitted: Slab, rate_is_fitted: bool, level: float) -> tuple[Array, Array]:
    """The ends of each mean's equal-tailed interval, for rows of `y` whose fitted priors are `fitted`."""
    size = np.abs(y) / sd
    log_rates, log_weights = np.log(fitted.rate)[None], np.zeros((1, len(y)))
    if rate_is_fitted:
        log_rates, log_weights = _rate_rule(size, sd, fitted)
    b = np.exp(log_rates)[:, :, None] * sd
    toward, away = np.empty((2, *b.shape))
    for node in range(len(b)):
        likelihood = MarginalLikelihood(size, b[node])
        log_integral, odds = _over_weight(likelihood, fitted.weight)
        log_weights[node] += log_integral
        toward[node], away[node] = odds * likelihood.toward, odds * likelihood.away
    factor = special.softmax(log_weights, axis=0)[:, :, None] * b / 2
    sides = (1, factor * toward, b - size), (-1, factor * away, b + size)

    def point_with_beyond(share: float) -> Array:
        point = np.zeros(y.shape)
        for sign, masses, cuts in sides:
            tail = share if sign == 1 else 1 - share
            here = masses.sum(axis=0) > tail
            point[here] = sign * _upper_quantile(masses[:, here], cuts[:, here], tail)
        return np.asarray(np.where(y < 0, -sd, sd) * point + 0.0)

    ends = point_with_beyond((1 - level) / 2), point_with_beyond((1 + level) / 2)
    return np.minimum(*ends), np.maximum(*ends)


def _rate_rule(size: Array, sd: Array, fitted: Slab) -> tuple[Array, Array]:
    """Nodes in log rate, (nodes, batch), and their log weights under its prior."""
    scores = fitted.weight[:, None] * MarginalLikelihood(size, fitted.rate[:, None] * sd).slope(fitted.weight)
    typical = -np.log(2 * np.median(sd))
    low, high = -np.log((size * sd).max(axis=1) + sd.max()) - _SPAN, _SPAN - np.log(sd.min())
    # A slab that the data cannot tell from the spike has a rate that means nothing.
    information = np.square(scores).sum(axis=1)
    center = np.where(information > 0.1, np.log(fitted.rate), typical).clip(low, high)
    nodes, log_weights = peaked_rule(center, (1 + information) ** -0.5, low, high, _RATES)
    return nodes, log_weights - np.log(np.cosh(nodes - typical))


def _over_weight(likelihood: MarginalLikelihood, start: Array) -> tuple[Array, Array]:
    """At one rate a row: the log of the likelihood's integral over w, and the posterior mean of w/density."""
    peak = likelihood.best_weight(start)
    scores = likelihood.excess / likelihood.density(peak)
    # At an end of the range it is the slope that sets the width, and inside it the curvature.
    width = 1 / (np.sqrt(1 + np.square(scores).sum(axis=1)) + np.abs(scores.sum(axis=1)))
    nodes, log_weights = peaked_rule(peak, width, 0, 1, _WEIGHTS)
    nodes, log_weights = np.vstack([nodes, np.ones(len(peak))]), np.vstack([log_weights, np.zeros(len(peak))])
    densities = np.array([likelihood.density(weight) for weight in nodes])
    log_weights += np.log(densities).sum(axis=2)
    odds = np.einsum("nb,nbi->bi", special.softmax(log_weights, axis=0) * nodes, 1 / densities)
    return special.logsumexp(log_weights, axis=0) + likelihood.log_baseline(), odds


def _upper_quantile(masses: Array, cuts: Array, tail: float) -> Array:
    """The t that Z − cut exceeds with probability `tail`, where Z is a standard normal above its cut.

    Each column is a mixture, with its components' probabilities in `masses`. Newton's steps are on the log of the tail.
    """
    total = masses.sum(axis=0)
    kept = masses > _NEGLIGIBLE * tail
    owner, mass, cut = np.nonzero(kept)[1], masses[kept], cuts[kept]
    factor = mass / _scaled_tail(cut, 0.0)[0]

    def step(t: Array, columns: Array) -> tuple[Array, Array]:
        at = np.full(len(total), np.nan)
        at[columns] = t
        live = np.flatnonzero(~np.isnan(at)[owner])
        parts = _scaled_tail(cut[live], at[owner[live]])
        beyond, density = (np.bincount(owner[live], factor[live] * part, len(total))[columns] for part in parts)
        excess = np.log(beyond / tail)
        return excess, excess * beyond / density

    # The start is the quantile for one typical cut. Any cut far above 0 gives about the same narrow component.
    typical = (masses * np.minimum(cuts, 3)).sum(axis=0) / total
    start = -typical - special.ndtri(tail / total * special.ndtr(-typical))
    high = -cuts.min(axis=0, initial=0) - special.ndtri(tail / 2)
    return falling_root(step, np.zeros(len(total)), high, start.clip(0, high), absolute=0.003)


def _scaled_tail(cut: Array, t: Array | float) -> tuple[Array, Array]:
    """P(Z > cut + t) and the normal density there, times exp(cut²/2) for a positive cut so that neither underflows."""
    x, above_zero = cut + t, np.maximum(cut, 0)
    bell = np.exp(np.maximum((above_zero - x) * (above_zero + x) / 2, -600))
    smaller_side = bell * special.erfcx(np.abs(x) * np.sqrt(0.5)) / 2
    return np.where(x >= 0, smaller_side, 1 - smaller_side), bell / np.sqrt(2 * np.pi)
