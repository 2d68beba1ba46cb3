"""The maximum likelihood estimate, its standard error, and predictions that take it for the truth."""

from collections.abc import Callable
from typing import Any

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.estimators.base import Decision, Estimator, Problem, Rule
from riskstudy.estimators.bayesian import loss_to_minimise, search_batch
from riskstudy.estimators.linear import linear_rule
from riskstudy.losses.base import Loss
from riskstudy.losses.scores import LogScore
from riskstudy.models.base import Model
from riskstudy.models.target import examples

_STEP = 1e-4
"""The step of the delta method's central differences, in standard errors."""


def has_mle_variance(model: Model) -> bool:
    """Whether θ's MLE is unbiased with a known variance, which gives linear rules an exact risk."""
    theta = model.parameters.get("theta")
    return theta is not None and model.mle_variance(np.full((1, theta.size) if theta.size else 1, 0.5)) is not None


def require_mle(model: Model) -> None:
    if type(model).mle is Model.mle or not model.has_likelihood:
        raise InputError('this model has no likelihood, so it has no MLE. Give it log_likelihood = "file.py:name".')


def with_standard_error(problem: Problem) -> Callable[[Any], tuple[Array, Array]]:
    """Maps statistics to g(θ̂), and to its standard error from the Fisher information and the delta method."""
    model, target = problem.model, problem.target
    require_mle(model)
    target.of(examples(model))
    if target.selects and target.selects[0] == "theta" and has_mle_variance(model):
        coordinate = ... if target.selects[1] is None else (..., target.selects[1])

        def known(statistic: Any) -> tuple[Array, Array]:
            theta = model.mle(statistic)["theta"]
            return theta[coordinate], np.sqrt(np.asarray(model.mle_variance(theta))[coordinate])

        return known
    model.information({name: values[0] for name, values in examples(model).items()})
    sizes = [parameter.size or 1 for parameter in model.parameters.values()]

    @np.errstate(all="ignore")
    def delta(statistic: Any) -> tuple[Array, Array]:
        fitted = model.mle(statistic)
        steps = _STEP * _covariance_root(model.information(fitted), len(statistic), sum(sizes))
        estimate, variance = target.of(fitted), 0.0
        for column in np.moveaxis(steps, -1, 0):
            moves = dict(zip(model.parameters, np.split(column, np.cumsum(sizes)[:-1], axis=1), strict=True))
            above, below = (
                target.of({name: value + sign * moves[name].reshape(value.shape) for name, value in fitted.items()})
                for sign in (1, -1)
            )
            variance = variance + np.square((above - below) / (2 * _STEP))
        return estimate, np.where(np.isinf(estimate), np.inf, np.sqrt(variance))

    return delta


def _covariance_root(information: Array, rows: int, size: int) -> Array:
    """A matrix R for each row, such that R·Rᵀ is the inverse of the information."""
    if size == 1:
        return np.broadcast_to(np.reshape(information, (-1, 1, 1)) ** -0.5, (rows, 1, 1))
    sound = np.isfinite(information).all(axis=(-2, -1), keepdims=True)
    root = np.linalg.inv(np.linalg.cholesky(np.where(sound, information, np.eye(size)))).swapaxes(-2, -1)
    return np.broadcast_to(np.where(sound, root, np.nan), (rows, size, size))


class Mle(Estimator):
    """The maximum likelihood estimate θ̂, or g(θ̂) for a target g(θ).

    For a new observation it is the mean of the fitted distribution.
    """

    def rule(self, problem: Problem) -> Rule:
        model, target = problem.model, problem.target
        if target.is_theta and has_mle_variance(model):
            return linear_rule(problem, 1.0, 0.0)
        require_mle(model)
        if target.is_random:
            return Rule(
                lambda statistic: model.observation(model.mle(statistic)).mean(),
                failure="the fitted distribution has no mean",
            )
        return Rule(
            lambda statistic: np.asarray(target.of(model.mle(statistic))),
            failure="the likelihood has no maximum, or the target is not defined there",
        )


class PlugIn(Estimator):
    """Predicts a new observation as if the MLE were the truth: the frequentist rival of the posterior predictive."""

    loss: Loss | None = None
    """It takes the best action for this loss under the fitted distribution. The default is the study's loss, or
    the log score, whose action is that distribution itself, if the study has several."""

    def rule(self, problem: Problem) -> Rule:
        model = problem.model
        if not problem.target.is_random:
            raise InputError('this rule predicts. Set target = "new_observation", or estimate with "mle".')
        require_mle(model)
        model.observation(examples(model))
        loss = loss_to_minimise(LogScore() if self.loss is None and len(problem.losses) != 1 else self.loss, problem)

        @np.errstate(all="ignore")
        def decide(statistic: Any) -> Decision:
            return loss.bayes_decision(model.observation(model.mle(statistic)))

        return Rule(
            decide,
            gives=loss.gives,
            batch=search_batch(loss, problem.target) or (4096 if loss.numerical else None),
            failure="no action has the least expected loss under the fitted distribution",
        )
