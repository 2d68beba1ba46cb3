"""Conjugate updating: in an exponential family, the natural parameters of prior and likelihood add."""

from functools import cached_property
from typing import Any

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution, Values
from riskstudy.distributions.multinormal import MultiNormal
from riskstudy.models.count_means import CountMeans
from riskstudy.models.protocols import (
    HasConjugatePrior,
    HasCountStatistic,
    HasLikelihood,
    NaturalParameters,
    conjugacy_of,
)
from riskstudy.posteriors.base import IMPROPER, LinearMean, reasons
from riskstudy.posteriors.unnormalised import FromDensity, UnnormalisedPosterior
from riskstudy.priors.joint import Independent


def prior_kernel(joint: Independent) -> NaturalParameters | None:
    """The prior on θ as a member of the likelihood's family, if it is one."""
    family, scalar_prior = conjugacy_of(joint.model), joint.scalar_priors.get("theta")
    return scalar_prior.kernels.get(family) if family and scalar_prior else None


def is_conjugate(joint: Independent) -> bool:
    """Whether θ alone is unknown, and its prior is conjugate."""
    return list(joint.scalar_priors) == ["theta"] and prior_kernel(joint) is not None


def _positive(values: Values) -> Values:
    """The values, with NaN for any that is not above 0."""
    return values if np.minimum.reduce(values, None, initial=1) > 0 else np.where(np.greater(values, 0), values, np.nan)


def conditional(joint: Independent, statistic: Any, given: Params) -> Distribution:
    """The posterior of θ given the other parameters, under a conjugate prior. It is NaN where improper."""
    model, prior = joint.model, prior_kernel(joint)
    assert prior is not None
    data = HasConjugatePrior.of(model).kernel(statistic, given)
    if conjugacy_of(model) == "normal" and np.ndim(data.downward) == 2:
        return _correlated(
            prior.upward + data.upward, prior.downward * np.eye(np.shape(data.downward)[0]) + data.downward
        )
    upward, downward = prior.upward + data.upward, prior.downward + data.downward
    match conjugacy_of(model):
        case "normal":
            return families.Normal(upward / downward, downward**-0.5)
        case "beta":
            return families.Beta(_positive(upward + 1), _positive(downward + 1))
        case "gamma":
            return families.Gamma(_positive(upward + 1), _positive(downward))
        case _:
            least = HasLikelihood.of(model).bounds(statistic, "theta")[0]
            return families.Pareto(_positive(-upward - 1), least, least)


def _correlated(pull: Any, precision: Array) -> MultiNormal:
    """The normal with this precision matrix and with precision·mean = pull, or NaN if the matrix is singular."""
    units = np.diag(precision) ** -0.5
    values, vectors = np.linalg.eigh(np.nan_to_num(precision * units * units[:, None], posinf=0))
    root = (
        units[:, None]
        * vectors
        / np.sqrt(np.where(values[0] > 4 * len(values) * np.spacing(values[-1]), values, np.nan))
    )
    return MultiNormal((root @ root.T @ pull.T).T, root)


class ConjugatePosterior(FromDensity):
    """θ alone is unknown, and its posterior is of the same family as its prior."""

    def __init__(self, density: UnnormalisedPosterior) -> None:
        super().__init__(density)
        self._law = conditional(density.joint, density.statistic, density.joint.fixed)

    def _free_marginal(self, name: str) -> Distribution:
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
            self.density.statistic, params
        ) + self.joint.log_density(params)
        logs -= self._law.joint_log_pdf(self._inside)
        return np.where(self._improper, np.inf, logs) if np.isnan(self._inside.min(initial=0)) else logs

    def failures(self) -> Array:
        return reasons({IMPROPER: self._improper})


def linear_form(joint: Independent) -> LinearMean | None:
    """The posterior mean as a linear function of the MLE, if it is one for all data."""
    model, prior = joint.model, prior_kernel(joint)
    if prior is None or len(model.parameters) > 1:
        return None
    if isinstance(model, HasCountStatistic):
        ends = np.array([0, min(model.largest_count, 2**20)], dtype=int)
        means, mles = conditional(joint, ends, {}).mean(), HasLikelihood.of(model).mle(ends)["theta"]
        return (
            LinearMean(float((means[1] - means[0]) / mles[1]), float(means[0]), False)
            if np.isfinite(means).all()
            else None
        )
    if isinstance(model, CountMeans):
        ends = np.array([0, 1])[:, None] * model.sizes
        means = conditional(joint, ends, {}).mean()
        return LinearMean(means[1] - means[0], means[0], False) if np.isfinite(means).all() else None
    if conjugacy_of(model) != "normal":
        return None
    precision = HasConjugatePrior.of(model).kernel(np.zeros((1, model.n_statistic_values)), {}).downward
    if np.ndim(precision) == 2:
        return None
    return LinearMean(
        precision / (precision + prior.downward), prior.upward / (precision + prior.downward), symmetric=True
    )
