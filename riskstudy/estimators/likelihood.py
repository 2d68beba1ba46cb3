"""The maximum likelihood estimate."""

import numpy as np

from riskstudy.core.types import Array
from riskstudy.estimators.base import Estimator, Problem, Rule
from riskstudy.estimators.linear import linear_rule
from riskstudy.models.base import Model


def mle_is_linear(problem: Problem) -> bool:
    """Whether the target is θ and its MLE has a known mean and variance, which gives an exact risk."""
    model: Model = problem.model
    return problem.target.is_theta and model.mle_variance(np.ones(model.parameters["theta"].size or 1)) is not None


class Mle(Estimator):
    """The maximum likelihood estimate θ̂, or g(θ̂) for a target g(θ)."""

    def rule(self, problem: Problem) -> Rule:
        if mle_is_linear(problem):
            return linear_rule(problem, 1.0, 0.0)

        def decide(statistic: Array) -> Array:
            return np.asarray(problem.target.of(problem.model.mle(statistic)))

        return Rule(decide)
