"""The minimax rule as an estimator."""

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
        return Bayes(prior=solve(problem.target, loss, self.low, self.high).prior, loss=loss).rule(problem)
