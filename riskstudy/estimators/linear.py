"""Rules that are linear in the MLE, and their exact risk."""

from typing import Any

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.estimators.base import Problem, Rule
from riskstudy.losses.base import Loss, over_coordinates
from riskstudy.losses.distance import Absolute
from riskstudy.models.protocols import HasLikelihood, has_normal_mle, mle_variance_of, sphere_of


def linear_rule(problem: Problem, slope: Any, intercept: Any) -> Rule:
    """The rule slope·θ̂ + intercept for θ, where θ̂ is the MLE. Each may be one number or one a coordinate."""
    model = HasLikelihood.of(problem.model)
    slope, intercept = np.asarray(slope, dtype=float), np.asarray(intercept, dtype=float)
    scales, shifts = bool((slope != 1).any()), bool(intercept.any())

    def decide(statistic: Array) -> Array:
        estimate = model.mle(statistic)["theta"]
        estimate = estimate * slope if scales else estimate
        return estimate + intercept if shifts else estimate

    def errors(theta: Array, variance: Array) -> tuple[Array, Array]:
        return (slope - 1) * theta + intercept, slope**2 * variance

    def risk(loss: Loss, theta: Array) -> Array | None:
        if (variance := mle_variance_of(model, theta)) is None:
            return None
        return _expected_loss(loss, *errors(theta, variance), normal=has_normal_mle(model))

    def bayes_risk(loss: Loss, prior: Any) -> float | None:
        if (moments := prior.theta_moments()) is None or not all(np.isfinite(m).all() for m in moments):
            return None
        shape = (1, *problem.target.shape)
        mean, spread = (np.broadcast_to(moment, shape) for moment in moments)
        # The MLE's variance is quadratic in θ, so two points give its prior mean.
        below, above = (mle_variance_of(model, mean + sign * np.sqrt(spread)) for sign in (-1, 1))
        if below is None or above is None:
            return None
        bias, variance = errors(mean, (below + above) / 2)
        normal = has_normal_mle(model) and (not scales or prior.theta_normal() is not None)
        value = _expected_loss(loss, bias, variance + (slope - 1) ** 2 * spread, normal=normal)
        return None if value is None else float(value[0])

    factor = float(slope.flat[0])
    spherical = sphere_of(model) is not None and not shifts and bool((slope == factor).all())
    radial = (lambda length: factor * length) if scales else np.asarray
    form = slope, intercept
    return Rule(decide, radial=radial if spherical else None, linear=form, risk=risk, bayes_risk=bayes_risk)


def _expected_loss(loss: Loss, bias: Array, variance: Array, normal: bool) -> Array | None:
    """The expected loss of errors with this mean and variance in each coordinate."""
    if (weight := loss.squared_error_weight(bias[0].size)) is not None:
        return weight * over_coordinates(bias**2 + variance, average=False)
    if isinstance(loss, Absolute) and normal and variance.all():
        z = bias / np.sqrt(2 * variance)
        folded = np.sqrt(2 * variance / np.pi) * np.exp(-(z**2)) + bias * special.erf(z)
        return over_coordinates(folded, loss.average)
    return None
