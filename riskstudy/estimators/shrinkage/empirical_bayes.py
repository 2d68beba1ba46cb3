"""Parametric empirical Bayes."""

from typing import ClassVar

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.estimators.base import Decision, Problem, Rule
from riskstudy.estimators.linear import linear_rule
from riskstudy.estimators.plug_in import for_any_target
from riskstudy.estimators.shrinkage.common import (
    POSTERIOR_PARTS,
    Center,
    Covariates,
    _FitsPrior,
    flat_of,
    in_pieces,
    known_sds,
)
from riskstudy.estimators.shrinkage.prior_variance import Method, VarianceFit
from riskstudy.estimators.spherical import stein_rule
from riskstudy.models.protocols import sphere_of


class EmpiricalBayes(_FitsPrior):
    """The posterior mean under θ_i ~ N(c_i, τ²), with τ and the centre fitted to the data (Efron and Morris, 1973).

    Each observation moves toward the centre by the share B = sd²/(sd² + τ²), so noisy ones move most. With a
    common sd this is the positive-part James-Stein rule with a = p, or by moments p less the fitted columns.
    `se` is the posterior sd under the fitted prior, and is 0 if τ is. The intervals are wider: after Morris (1983),
    they allow for the error in the centre and in τ.
    """

    method: Method = "likelihood"
    """How τ is fitted: by the marginal "likelihood", by "moments", or by minimising Stein's unbiased risk
    estimate, "sure" (Xie, Kou and Brown, 2012), which does not rely on the prior being right."""
    center: Center = "mean"
    """Either "mean" for a fitted common mean, or a fixed number, or a list with one for each mean."""
    x: Covariates | None = None
    """Covariates, one row a mean. The centre then gains a regression on them (Fay and Herriot, 1979)."""

    continuous: ClassVar[bool] = True

    @for_any_target
    def rule(self, problem: Problem) -> Rule:
        variance = known_sds(problem, self) ** 2
        p = len(variance)
        pole = flat_of(self.center, self.x, p)
        if not self.details and pole.codimension == 0:
            return linear_rule(problem, 1.0, 0.0)
        if not self.details and (sphere := sphere_of(problem.model)):
            return stein_rule(sphere, pole, pole.codimension if self.method == "moments" else p, True)
        fit = VarianceFit(variance, pole, self.method)

        def decide(y: Array) -> Decision:
            offsets = np.ascontiguousarray(pole.offset(y).T)
            prior_variance = fit(offsets) if pole.codimension else np.zeros(len(y))
            w = fit.precisions(prior_variance)
            pull = fit.variance * w * fit.residuals(offsets, w)
            estimate = y - pull.T
            if not self.details:
                return {"estimate": estimate}
            margin = -special.ndtri((1 - problem.level) / 2) * np.sqrt(_error_variance(fit, w, pull).T)
            return {
                "estimate": estimate,
                "se": np.sqrt(variance * (w * prior_variance).T),
                "lower": estimate - margin,
                "upper": estimate + margin,
                "prior_sd": np.sqrt(prior_variance),
            }

        gives = POSTERIOR_PARTS | {"prior_sd"} if self.details else frozenset({"estimate"})
        return Rule(lambda y: in_pieces(decide, max(2**15 // p, 32 if p < 2**15 else 1), y), gives=gives)


def _error_variance(fit: VarianceFit, w: Array, pull: Array) -> Array:
    """The posterior variance, plus the delta method's terms for the fitted centre and the fitted τ²."""
    p, columns = fit.basis.shape
    share = fit.variance * w
    # A fitted share is too large on average, by about this factor.
    posterior = fit.variance * (1 - share * max(p - columns - 2, 0) / p)
    center = np.einsum("ij,bjk,ik->ib", fit.basis, np.linalg.inv(fit.gram(w)), fit.basis, optimize=True)
    spread = 2 * np.square(w * pull) / np.square(w).sum(axis=0)
    return np.asarray(posterior + (share**2 * center if columns < p else 0) + spread)
