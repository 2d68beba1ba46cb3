"""James-Stein shrinkage toward a point or a flat, and its exact risk."""

import math
from typing import Any

import numpy as np
from scipy import special

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.estimators.base import Pole, Problem, Rule
from riskstudy.losses.base import Loss
from riskstudy.models.protocols import noise_sds_of, sphere_of
from riskstudy.models.sphere import Sphere, squared_length


def require_sphere(problem: Problem, name: str) -> Sphere:
    """The geometry of normal means with a common sd, or the reason that `name` does not apply."""
    model = problem.model
    if (sphere := sphere_of(model)) is None:
        if noise_sds_of(model) is not None:
            raise InputError(f'{name} needs one sd for all the means. For unequal ones, use "berger".')
        raise InputError(f'{name} needs the model "normal_means", not "{model.config_name()}".')
    return sphere


def stein_rule(sphere: Sphere, pole: Pole, a: float, positive_part: bool) -> Rule:
    """The rule y − a·sd²·r/‖r‖², where r is the part of y off the `pole`."""
    variance, constant = sphere.sd**2, a * sphere.sd**2
    dimension = pole.codimension
    positive_part = positive_part and a > 0

    def decide(y: Array) -> Array:
        residual = pole.offset(y)
        shrinkage = constant / squared_length(residual) if a else np.zeros(len(y))
        if positive_part:
            np.minimum(shrinkage, 1, out=shrinkage)
        return np.asarray(y - shrinkage[:, None] * residual)

    def radial(length: Array) -> Array:
        shrunk: Array = np.divide(-constant, length)
        shrunk += length
        return shrunk.clip(0, np.inf, out=shrunk) if positive_part else shrunk

    def expected(loss: Loss, mean: Array, inflation: float) -> Array | None:
        """The risk where y ~ N(mean, inflation·sd²)."""
        if (weight := loss.squared_error_weight(sphere.p)) is None:
            return None
        noncentrality = squared_length(pole.offset(mean)) / (variance * inflation)
        gain = _gain(dimension, a, positive_part, noncentrality, inflation)
        return np.asarray(weight * variance * (sphere.p - gain))

    def bayes_risk(loss: Loss, prior: Any) -> float | None:
        if (normal := prior.theta_normal()) is None or np.ptp(normal[1]):
            return None
        mean = np.broadcast_to(normal[0], (1, sphere.p))
        value = expected(loss, mean, 1 + float(np.max(normal[1])) ** 2 / variance)
        return None if value is None else float(value[0])

    return Rule(
        decide,
        radial=radial if pole.is_origin else None,
        pole=None if positive_part or a == 0 else pole,
        risk=lambda loss, theta: expected(loss, theta, 1.0),
        bayes_risk=bayes_risk,
    )


def _gain(d: int, a: float, positive_part: bool, noncentrality: Array, inflation: float) -> Array:
    """d minus the mean of Stein's unbiased risk estimate, where S = ‖r‖²/sd² is inflation·χ²(d, noncentrality).

    The gain is (2a(d − 2) − a²)/S, but 2d − S where the positive part sets the estimate to the pole
    (Stein, 1981). Given K ~ Poisson(noncentrality/2), S/(2·inflation) is a gamma variate of shape d/2 + K.
    """
    if a == 0 or (d <= 2 and not positive_part):
        return np.full(noncentrality.shape, -np.inf if a else 0.0)
    counts, weights = _poisson_nodes(noncentrality[:, None] / 2)
    shape, numerator = d / 2 + counts, (2 * a * (d - 2) - a**2) / (2 * inflation)
    if positive_part:
        cut = a / (2 * inflation)
        at_pole = 2 * d * special.gammainc(shape, cut) - 2 * inflation * shape * special.gammainc(shape + 1, cut)
        gains = at_pole + numerator * _reciprocal_above(shape, cut)
    else:
        gains = numerator / (shape - 1)
    return np.asarray((weights * gains).sum(axis=1))


def _reciprocal_above(shape: Array, cut: float) -> Array:
    """E[1/G; G > cut] for a gamma variate G whose shape is a multiple of ½."""
    at_half = 2 * (np.exp(-cut) / np.sqrt(np.pi * cut) - special.erfc(np.sqrt(cut)))
    lower = np.maximum(shape - 1, 0.5)
    at_most_one = np.where(shape == 1, special.exp1(cut), at_half)
    return np.asarray(np.where(shape > 1, special.gammaincc(lower, cut) / lower, at_most_one))


def _poisson_nodes(mean: Array) -> tuple[Array, Array]:
    """Counts and weights that average a smooth function over a Poisson law. A wide law is thinned evenly."""
    sd = np.sqrt(mean)
    counts = np.floor(np.maximum(mean - 8 * sd, 0)) + np.maximum(sd // 3, 1) * np.arange(96)
    # Importing SciPy for this would take longer than a small study does.
    distinct, which = np.unique(counts, return_inverse=True)
    logs = counts * np.log(mean + 1e-300) - np.array([math.lgamma(count + 1) for count in distinct.tolist()])[which]
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    return counts, weights / weights.sum(axis=1, keepdims=True)
