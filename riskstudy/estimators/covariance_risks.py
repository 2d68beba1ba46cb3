"""The risks that are known in closed form, or known to be infinite, for rules that estimate a covariance matrix.

Simulation cannot show the infinite ones. If S is Wishart with n degrees of freedom in p dimensions, the reciprocal of
its least positive eigenvalue has moments of order below (|n − p| + 1)/2, and no others.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.estimators.base import Rule
from riskstudy.losses.asymmetric import Entropy
from riskstudy.losses.base import Loss
from riskstudy.losses.distance import Absolute
from riskstudy.models.covariance import Covariance
from riskstudy.models.target import Precision, Target
from riskstudy.priors.inverse_wishart import CovariancePrior


def with_known_risks(
    rule: Rule, model: Covariance, target: Target, divisors: Array | None = None, follows_least: bool = True
) -> Rule:
    """`rule`, whose estimate of θ is in proportion to the data's variance, with what is known of its risks.

    `divisors` are the d of an estimate T·diag(1/d)·Tᵀ, where T is the scatter matrix's lower Cholesky factor.
    It `follows_least` if its least eigenvalue is positive, and falls to 0 in proportion to the scatter matrix's.
    """

    def constant(loss: Loss) -> float | None:
        """The risk, if it is the same at every θ."""
        if isinstance(target, Precision):
            return np.inf if follows_least and abs(model.df - model.p) + 1 <= 2 * _growth(loss, model) else None
        if divisors is None or not target.is_theta or not isinstance(loss, Entropy) or loss.power != 1:
            return None
        return _stein_risk(model, divisors) / (model.p if loss.average else 1)

    def risk(loss: Loss, theta: Array) -> Array | None:
        return None if (value := constant(loss)) is None else np.full(len(theta), value)

    def bayes_risk(loss: Loss, prior: Any) -> float | None:
        """Unless the loss is free of units, the risk grows as a power of θ, whose mean the prior may lack."""
        grows = target.is_theta and isinstance(prior, CovariancePrior) and not isinstance(loss, Entropy)
        return np.inf if grows and prior.df - model.p + 1 <= 2 * _growth(loss, model) else constant(loss)

    return replace(rule, risk=risk, bayes_risk=bayes_risk)


def _stein_risk(model: Covariance, divisors: Array) -> float:
    """By Bartlett's decomposition, in which T_ii² is χ² on n − i + 1 degrees of freedom (James and Stein, 1961)."""
    if model.df < model.p:
        return np.inf
    i = np.arange(1, model.p + 1)
    mean_logs = special.digamma((model.df - i + 1) / 2) + np.log(2)
    return float(np.sum((model.df + model.p + 1 - 2 * i) / divisors + np.log(divisors) - mean_logs - 1))


def _growth(loss: Loss, model: Covariance) -> float:
    """The power of a large estimate that the loss grows as, or 0 if that is not known."""
    if isinstance(loss, Entropy):
        return loss.power
    return 2 if loss.squared_error_weight(model.p**2) else 1 if isinstance(loss, Absolute) else 0
