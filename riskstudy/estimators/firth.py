"""Firth's bias-reduced estimate in a generalized linear model."""

from typing import Any

from scipy import special

from riskstudy.core.errors import InputError
from riskstudy.estimators.base import Decision, Problem, Rule
from riskstudy.estimators.confidence import INTERVAL, Interval, around
from riskstudy.estimators.likelihood import with_standard_error
from riskstudy.models.glm.model import Glm
from riskstudy.models.protocols import HasNewObservation


class Firth(Interval):
    """Firth's (1993) estimate for `glm`, with its standard error and Wald interval. It is finite under separation.

    It maximises the log-likelihood plus half the log determinant of the Fisher information, which removes the first
    term of the MLE's bias. A target g(θ) is estimated by g at that maximum.

    Examples
    --------
    >>> import riskstudy as rs
    >>> model = rs.models.Glm(family="logistic", x=[1, 1, 1, 1])
    >>> round(rs.estimate(model, "firth", [1, 1, 1, 1], target="exp(theta)")["estimate"], 6)  # 4.5 / 0.5
    9.0
    """

    def rule(self, problem: Problem) -> Rule:
        model, failure = problem.model, "Firth's fit did not converge, or the target is not defined there"
        if not isinstance(model, Glm):
            raise InputError('this rule is for the "glm" model. Use that, or let it assume one with model = { … }.')
        model.require_mle()
        if problem.target.is_random:
            predicting = HasNewObservation.of(model)
            return Rule(lambda statistic: predicting.observation(model.firth(statistic)).mean(), failure=failure)
        fit, z = with_standard_error(problem, model.firth), -special.ndtri(self._tail(problem))

        def decide(statistic: Any) -> Decision:
            return around(*fit(statistic), z)

        return Rule(decide, gives=INTERVAL | {"se"}, failure=failure)
