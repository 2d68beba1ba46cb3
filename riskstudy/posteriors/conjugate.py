"""Conjugate updating: in an exponential family, the natural parameters of prior and likelihood add."""

from functools import cached_property
from typing import Any

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution, Values
from riskstudy.distributions.multinormal import MultiNormal
from riskstudy.models.protocols import (
    HasConjugatePrior,
    HasCountStatistic,
    HasLikelihood,
    NaturalParameters,
    conjugacy_of,
)
from riskstudy.posteriors.base import IMPROPER, Linear, reasons
from riskstudy.posteriors.unnormalised import Solved, UnnormalisedPosterior
from riskstudy.priors.joint import Independent


def prior_kernel(joint: Independent) -> NaturalParameters | None:
    """The prior on θ as a member of the likelihood's family, if it is one."""
    family, scalar_prior = conjugacy_of(joint.model), joint.scalar_priors.get("theta")
    return scalar_prior.kernels.get(family) if family and scalar_prior else None


def _positive(values: Values) -> Values:
    return values if np.minimum.reduce(values, None, initial=1) > 0 else np.where(np.greater(values, 0), values, np.nan)


def conditional(joint: Independent, statistic: Any, given: Params) -> Distribution:
    """The posterior of θ given the other parameters, under a conjugate prior. It is NaN where improper."""
    model, prior = joint.model, prior_kernel(joint)
    assert prior is not None
    data = HasConjugatePrior.of(model).kernel(statistic, given)
    if np.ndim(data.second) == 2:
        return _correlated(prior.first + data.first, prior.second * np.eye(np.shape(data.second)[0]) + data.second)
    first, second = prior.first + data.first, prior.second + data.second
    match conjugacy_of(model):
        case "normal":
            return families.Normal(first / second, second**-0.5)
        case "beta":
            return families.Beta(_positive(first + 1), _positive(second + 1))
        case "gamma":
            return families.Gamma(_positive(first + 1), _positive(second))
        case _:
            least = HasLikelihood.of(model).bounds(statistic, "theta")[0]
            return families.Pareto(_positive(-first - 1), least, least)


def _correlated(first: Any, precision: Array) -> MultiNormal:
    units = np.diag(precision) ** -0.5
    values, vectors = np.linalg.eigh(np.nan_to_num(precision * units * units[:, None], posinf=0))
    root = (
        units[:, None]
        * vectors
        / np.sqrt(np.where(values[0] > 4 * len(values) * np.spacing(values[-1]), values, np.nan))
    )
    return MultiNormal((root @ root.T @ first.T).T, root)


class Conjugate(Solved):
    def __init__(self, product: UnnormalisedPosterior) -> None:
        super().__init__(product)
        self._law = conditional(product.joint, product.statistic, product.joint.fixed)

    def _free(self, name: str) -> Distribution:
        return self._law

    @cached_property
    def _inside(self) -> Array:
        """A value of θ for each row, which is NaN if the posterior is improper."""
        return self._law.median() if isinstance(self._law, families.Pareto) else self._law.mean()

    @property
    def _improper(self) -> Array:
        return np.asarray(np.isnan(self._inside).reshape(self.size, -1).any(axis=1))

    @np.errstate(all="ignore")
    def log_normaliser(self) -> Array:
        """It is prior × likelihood / posterior, at any one θ."""
        params = {**self.joint.fixed, "theta": self._inside}
        logs = HasLikelihood.of(self.joint.model).log_likelihood(
            self.product.statistic, params
        ) + self.joint.log_density(params)
        logs -= self._law.joint_log_pdf(self._inside)
        return np.where(self._improper, np.inf, logs) if np.isnan(self._inside.min(initial=0)) else logs

    def failures(self) -> Array:
        return reasons({IMPROPER: self._improper})


def linear_form(joint: Independent) -> Linear | None:
    """The posterior mean as a linear function of the MLE, if it is one for all data."""
    model, prior = joint.model, prior_kernel(joint)
    if prior is None or len(model.parameters) > 1:
        return None
    if isinstance(model, HasCountStatistic):
        ends = np.array([0, min(model.largest_count, 2**20)], dtype=int)
        means, mles = conditional(joint, ends, {}).mean(), HasLikelihood.of(model).mle(ends)["theta"]
        return (
            Linear(float((means[1] - means[0]) / mles[1]), float(means[0]), False) if np.isfinite(means).all() else None
        )
    if conjugacy_of(model) != "normal":
        return None
    precision = HasConjugatePrior.of(model).kernel(np.zeros((1, model.n_statistic_values)), {}).second
    if np.ndim(precision) == 2:
        return None
    return Linear(precision / (precision + prior.second), prior.first / (precision + prior.second), symmetric=True)
