"""Summaries of the observations."""

import numpy as np

from riskstudy.core.types import Array
from riskstudy.estimators.base import Estimator, Problem, Rule
from riskstudy.estimators.likelihood import mle_is_linear
from riskstudy.estimators.linear import linear_rule


class SampleMean(Estimator):
    """The mean of the observations."""

    def rule(self, problem: Problem) -> Rule:
        if mle_is_linear(problem):
            return linear_rule(problem, 1.0, 0.0)
        return Rule(lambda data: data.mean(axis=1), reads="observations")


class SampleMedian(Estimator):
    """The median of the observations."""

    def rule(self, problem: Problem) -> Rule:
        def decide(data: Array) -> Array:
            return np.asarray(np.median(data, axis=1))

        return Rule(decide, reads="observations")
