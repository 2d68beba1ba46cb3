"""Parametric empirical Bayes."""

from functools import partial
from typing import ClassVar, Literal

import numpy as np
from scipy import special

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.estimators.base import Decision, Problem, Rule
from riskstudy.estimators.linear import linear_rule
from riskstudy.estimators.plug_in import for_any_target
from riskstudy.estimators.shrinkage.common import (
    POSTERIOR_PARTS,
    Center,
    Covariates,
    _FitsPrior,
    center_subspace,
    known_sds,
    peaked_rule,
)
from riskstudy.estimators.shrinkage.count_priors import under_fitted_prior
from riskstudy.estimators.spherical import stein_rule
from riskstudy.models.count_means import CountMeans
from riskstudy.models.protocols import sphere_of
from riskstudy.models.random_sds import NormalMeansRandomSd
from riskstudy.numerics.chunks import in_chunks, power_of_two
from riskstudy.numerics.variance_component import VarianceComponent, WeightedRegression

_NODES = 32
_SPAN = 8.0
"""How far above its estimate the average over τ runs, in log τ."""


class EmpiricalBayes(_FitsPrior):
    """The posterior mean under θ_i ~ N(c_i, τ²), with τ and the centre fitted to the data (Efron and Morris, 1973).

    Each observation moves toward the centre by the share B = sd²/(sd² + τ²), so noisy ones move most. With a
    common sd this is the positive-part James-Stein rule with a = p, or by moments p less the fitted columns.
    `se` is the posterior sd under the fitted prior, and is 0 if τ is. The intervals are wider: like Morris's (1983)
    they allow for the error in the centre and in τ, here by averaging the squared error over both.

    For `poisson_means` the prior is a gamma, and for `binomial_means` a beta, fitted by "likelihood" or "moments".
    """

    method: Literal["likelihood", "moments", "sure"] = "likelihood"
    """How τ is fitted: by the marginal "likelihood", by "moments", or by minimising Stein's unbiased risk
    estimate, "sure" (Xie, Kou and Brown, 2012), which does not rely on the prior being right."""
    center: Center = "mean"
    """Either "mean" for a fitted common mean, or a fixed number, or a list with one for each mean."""
    x: Covariates | None = None
    """Covariates, one row a mean. The centre then gains a regression on them (Fay and Herriot, 1979)."""

    continuous: ClassVar[bool] = True

    @for_any_target
    def rule(self, problem: Problem) -> Rule:
        match problem.model:
            case CountMeans() as model:
                return self._for_counts(model, problem.level)
            case NormalMeansRandomSd():
                return self._for_normal_means(problem, None)
        return self._for_normal_means(problem, known_sds(problem, self)[:, None] ** 2)

    def _for_normal_means(self, problem: Problem, shared: Array | None) -> Rule:
        """`shared` is a column of the variances, or None if they come with each data set."""
        model = problem.model
        p = model.parameters["theta"].shape[0]
        subspace = center_subspace(self.center, self.x, p)
        if not self.details and shared is not None and subspace.codimension == 0:
            return linear_rule(problem, 1.0, 0.0)
        if not self.details and (sphere := sphere_of(model)):
            return stein_rule(sphere, subspace, subspace.codimension if self.method == "moments" else p, True)
        regression = WeightedRegression(np.empty((p, 0)) if subspace.basis is None else subspace.basis)

        def decide(batch: Array) -> Decision:
            y, variance = (batch[:, 0], np.square(batch[:, 1].T, order="C")) if shared is None else (batch, shared)
            data = VarianceComponent(np.ascontiguousarray(subspace.offset(y).T), variance, regression)
            tau_squared = data.estimate(self.method)
            w = data.precisions(tau_squared)
            shrinkage = data.variance * w * data.residuals(w, self.method)
            estimate = y - shrinkage.T
            if not self.details:
                return {"estimate": estimate}
            margin = -special.ndtri((1 - problem.level) / 2) * np.sqrt(_expected_squared_error(data, shrinkage).T)
            return {
                "estimate": estimate,
                "se": np.sqrt(data.variance * w * tau_squared).T,
                "lower": estimate - margin,
                "upper": estimate + margin,
                "prior_sd": np.sqrt(tau_squared),
            }

        gives = POSTERIOR_PARTS | {"prior_sd"} if self.details else frozenset({"estimate"})
        return Rule(lambda y: in_chunks(decide, max(2**15 // p, 32 if p < 2**15 else 1), y), gives=gives)

    def _for_counts(self, model: CountMeans, level: float) -> Rule:
        if self.method == "sure" or self.center != "mean" or self.x is not None:
            raise InputError('for counts, empirical_bayes takes no center, x or method = "sure". Leave them out.')
        decide = partial(under_fitted_prior, model, self.method, level if self.details else None)
        gives = POSTERIOR_PARTS | {"prior_mean", "prior_sd"} if self.details else frozenset({"estimate"})
        return Rule(decide, gives=gives, batch=power_of_two(2**17 / model.p))


def _expected_squared_error(data: VarianceComponent, shrinkage: Array) -> Array:
    """The posterior mean of (θ − estimate)² for the estimate y − `shrinkage`, with the centre and τ unknown.

    The priors are flat in the centre and in √(τ² + median variance), the sd of a typical observation. The integral
    is in u = asinh(τ/least sd). With under two degrees of freedom the posterior is improper, and the rule's last
    nodes stand for its limit, in which nothing is shrunk.
    """
    least, peak = data.variance.min(axis=0), data.estimate("reml")
    standard_error = np.sqrt(2 / np.square(data.precisions(peak)).sum(axis=0))
    center, above = np.arcsinh(np.sqrt(np.array([peak, peak + standard_error]) / least))
    end = np.arcsinh(np.sqrt((peak + data.variance.max(axis=0)) / least)) + _SPAN
    nodes, log_weights = peaked_rule(center, above - center, 0, end, _NODES)
    candidates = least * np.sinh(nodes) ** 2
    log_weights += np.log(np.sinh(2 * nodes) / np.sqrt(candidates + np.median(data.variance, axis=0)))
    log_weights += [data.criterion(a, "reml") / 2 for a in candidates]

    total = np.zeros(shrinkage.shape)
    weights = special.softmax(log_weights, axis=0)
    matter = weights.max(axis=1) > 1e-17
    for a, weight in zip(candidates[matter], weights[matter], strict=True):
        w = data.precisions(a)
        share = data.variance * w
        bias = share * data.residuals(w, "reml") - shrinkage
        total += weight * (share * (a + share * data.regression.fitted_variance(w)) + bias**2)
    return total
