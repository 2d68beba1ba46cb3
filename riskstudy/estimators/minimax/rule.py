"""The minimax rule as an estimator."""

from dataclasses import replace
from typing import Any

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.estimators.base import Estimator, Problem, Rule
from riskstudy.estimators.bayesian import Bayes, loss_to_minimise
from riskstudy.estimators.minimax.solve import solve
from riskstudy.losses.base import Loss


class Minimax(Estimator):
    """The rule with the least maximum risk for a scalar θ in [low, high] (Wald, 1950).

    It is the Bayes rule of a least favourable prior, which is found numerically. The model's sufficient statistic
    must be one number, and the loss smooth and strictly convex.
    """

    low: float | None = None
    """The least θ. By default, the end of the model's range."""
    high: float | None = None
    """The greatest θ."""
    loss: Loss | None = None
    """The loss whose risk it guards against. It may be left out when the study has just one."""

    def rule(self, problem: Problem) -> Rule:
        loss = loss_to_minimise(self.loss, problem)
        found, parameter = solve(problem.target, loss, self.low, self.high), problem.model.parameters["theta"]
        for end, given in ((parameter.low, self.low), (parameter.high, self.high)):
            if given in (None, end) and not _is_defined(loss, problem.target.of({"theta": end})):
                # Any mass there makes the rule answer with that end for the data that it gives, as a finite risk needs.
                values, probabilities = np.append(found.values, end), np.append(found.probabilities, 1e-12)
                found = replace(found, values=values, probabilities=probabilities)
        return Bayes(prior=found.prior, loss=loss).rule(problem)


def _is_defined(loss: Loss, value: Any) -> bool:
    try:
        loss.check_truth(value)
    except InputError:
        return False
    return True
