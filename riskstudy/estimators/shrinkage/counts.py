"""Two classical rules for many Poisson means."""

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.estimators.base import Estimator, Problem, Rule
from riskstudy.estimators.plug_in import for_any_target
from riskstudy.models.count_means import PoissonMeans
from riskstudy.numerics.condense import tallied


class ClevensonZidek(Estimator):
    """The MLE times Z/(Z + p − 1), where Z is the total of p Poisson counts (Clevenson and Zidek, 1975).

    For p ≥ 2 it dominates the MLE under the loss Σ exposure_i·(a_i − θ_i)²/θ_i.
    """

    @for_any_target
    def rule(self, problem: Problem) -> Rule:
        model = PoissonMeans.needed_by(self.config_name(), problem.model)

        def decide(x: Array) -> Array:
            total = x.sum(axis=1, keepdims=True)
            return np.asarray(x / model.sizes * (total / np.maximum(total + model.p - 1, 1)))

        return Rule(decide)


class Robbins(Estimator):
    """(x + 1)·N(x + 1)/N(x), where N(x) of the Poisson counts equal x, over their common exposure (Robbins, 1956).

    It tends to the Bayes rule under any prior as p grows. But it is noisy, and takes the largest count to 0.
    """

    @for_any_target
    def rule(self, problem: Problem) -> Rule:
        model = PoissonMeans.needed_by(self.config_name(), problem.model)
        if np.ptp(model.sizes):
            raise InputError('robbins needs the same exposure for every count. Use "npmle" or "empirical_bayes".')

        def decide(x: Array) -> Array:
            values, times, places = tallied(x)
            above = np.zeros(times.shape)
            above[:, :-1] = np.where(np.diff(values) == 1, times[:, 1:], 0)
            return np.take_along_axis((values + 1) * above / (np.maximum(times, 1) * model.sizes[0]), places, axis=1)

        return Rule(decide)
