"""Conjugate updating: in an exponential family, the natural parameters of prior and likelihood add."""

from typing import Any

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution, Values
from riskstudy.models.base import Kernel
from riskstudy.posteriors.base import IMPROPER, Linear, Posterior, Updater
from riskstudy.priors.joint import Independent


def prior_kernel(joint: Independent) -> Kernel | None:
    """The prior on θ as a member of the likelihood's family, if it is one."""
    family, belief = joint.model.conjugacy, joint.beliefs.get("theta")
    return belief.kernels.get(family) if family and belief else None


def _positive(values: Values) -> Values:
    return np.where(np.greater(values, 0), values, np.nan)


def conditional(joint: Independent, statistic: Any, given: Params) -> Distribution:
    """The posterior of θ given the other parameters, under a conjugate prior. It is NaN where improper."""
    model, prior = joint.model, prior_kernel(joint)
    assert prior is not None
    first, second = (ours + theirs for ours, theirs in zip(prior, model.kernel(statistic, given), strict=True))
    match model.conjugacy:
        case "normal":
            return families.Normal(first / second, second**-0.5)
        case "beta":
            return families.Beta(_positive(first + 1), _positive(second + 1))
        case "gamma":
            return families.Gamma(_positive(first + 1), _positive(second))
        case _:
            least = model.bounds(statistic, "theta")[0]
            return families.Pareto(_positive(-first - 1), least, least)


def log_normaliser(joint: Independent, statistic: Any, given: Params, law: Distribution) -> Array:
    """log ∫ prior × likelihood dθ, which is prior × likelihood / posterior at any one θ."""
    point = law.median() if isinstance(law, families.Pareto) else law.mean()
    prior = joint.beliefs["theta"].log_density(point)
    if joint.model.parameters["theta"].size:
        ratio = prior.sum(axis=-1) - law.joint_log_pdf(point)
    else:
        ratio = prior - law.log_pdf(point)
    return np.asarray(joint.model.log_likelihood(statistic, {**given, "theta": point}) + ratio)


class Conjugate(Posterior):
    joint: Independent

    def __init__(self, joint: Independent, statistic: Any) -> None:
        super().__init__(joint, len(statistic))
        self._statistic, self._law = statistic, conditional(joint, statistic, joint.fixed)

    def _marginal(self, name: str) -> Distribution:
        return self._law

    def log_normaliser(self) -> Array:
        return log_normaliser(self.joint, self._statistic, self.joint.fixed, self._law)

    def failures(self) -> Array:
        return np.where(np.isnan(self._law.mean()).reshape(self.size, -1).any(axis=1), IMPROPER, "").astype(object)


def conjugate_updater(joint: Independent) -> Updater:
    model, prior = joint.model, prior_kernel(joint)
    assert prior is not None
    linear = None
    if model.largest_count is not None:
        # The mean is linear in the count, so two counts give it, unless one of them has no posterior.
        counts = np.array([0, min(model.largest_count, 1)], dtype=int)
        ends = np.array([0, min(model.largest_count, 2**20)], dtype=int)
        if np.isnan(conditional(joint, np.concatenate([counts, ends]), {}).mean()).all():
            raise InputError(f"{IMPROPER}, whatever the data. Use a proper prior, or a larger sample.")
        means, mles = conditional(joint, ends, {}).mean(), model.mle(ends)["theta"]
        if np.isfinite(means).all():
            linear = Linear(float((means[1] - means[0]) / mles[1]), float(means[0]), symmetric=False)
    elif model.conjugacy == "normal" and not joint.fixed:
        precision = model.kernel(np.zeros(1), {}).second
        linear = Linear(precision / (precision + prior.second), prior.first / (precision + prior.second), True)
    return Updater(joint, "closed_form", lambda statistic, rng: Conjugate(joint, statistic), linear=linear)
