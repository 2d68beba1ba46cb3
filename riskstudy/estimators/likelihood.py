"""The maximum likelihood estimate, its standard error, and predictions that take it for the truth."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.estimators.base import Decision, Estimator, Problem, Rule
from riskstudy.estimators.bayesian import loss_to_minimise, search_batch
from riskstudy.estimators.covariance_risks import with_known_risks
from riskstudy.estimators.explained import Explained
from riskstudy.estimators.linear import linear_rule
from riskstudy.losses.base import Loss
from riskstudy.losses.scores import LogScore
from riskstudy.models.base import Model
from riskstudy.models.covariance import Covariance
from riskstudy.models.protocols import HasInformation, HasLikelihood, HasNewObservation, mle_variance_of
from riskstudy.models.target import examples
from riskstudy.numerics.matrices import inverse_root

_STEP = 1e-4
"""The step of the delta method's central differences, in standard errors."""


def has_mle_variance(model: Model) -> bool:
    """Whether θ's MLE is unbiased with a known variance, which gives linear rules an exact risk."""
    theta = model.parameters.get("theta")
    return theta is not None and mle_variance_of(model, np.full((1, *theta.shape), 0.5)) is not None


def needing_mle(rule: Rule, problem: Problem) -> Rule:
    """`rule`, which is made from the MLE, with what the model knows of when there is none."""
    model, target = HasLikelihood.of(problem.model), problem.target
    model.require_mle()
    if model.why_no_mle is None:
        return rule
    otherwise = "" if target.selects or target.is_random else "; or else the target is not defined at the MLE"
    return replace(rule, failure=model.why_no_mle + otherwise, conditional=True)


def with_standard_error(
    problem: Problem, fit: Callable[[Any], Params] | None = None
) -> Callable[[Any], tuple[Array, Array]]:
    """Maps statistics to g(θ̂), and to its standard error from the Fisher information and the delta method.

    θ̂ is the MLE, unless `fit` gives another estimate of every parameter that is as precise in large samples.
    """
    model, target = HasLikelihood.of(problem.model), problem.target
    target.of(examples(model))
    if fit is None and target.selects and target.selects[0] == "theta" and has_mle_variance(model):
        coordinate = ... if target.selects[1] is None else (..., target.selects[1])

        def known(statistic: Any) -> tuple[Array, Array]:
            theta = model.mle(statistic)["theta"]
            return theta[coordinate], np.sqrt(np.asarray(mle_variance_of(model, theta))[coordinate])

        return known
    HasInformation.of(model).information({name: values[0] for name, values in examples(model).items()})
    ends = np.cumsum([parameter.size or 1 for parameter in model.parameters.values()]).tolist()
    spans = dict(zip(model.parameters, map(slice, [0, *ends], ends), strict=False))

    @np.errstate(all="ignore")
    def delta(statistic: Any) -> tuple[Array, Array]:
        fitted = (fit or model.mle)(statistic)
        estimate, variance = target.of(fitted), 0.0
        information = HasInformation.of(model).conditional_information(statistic, fitted)
        for j, column in enumerate(inverse_root(information.reshape(-1, ends[-1], ends[-1])).T):
            # The root is triangular, so its column j leaves the later parameters where they are.
            moves = {
                name: _STEP * column[spans[name]].T.reshape(-1, *fitted[name].shape[1:])
                for name in target.reads
                if spans[name].start <= j
            }
            if not moves:
                continue
            above, below = (
                target.of({**fitted, **{name: move(fitted[name], by) for name, by in moves.items()}})
                for move in (np.add, np.subtract)
            )
            variance = variance + np.square(above - below)
        se = np.sqrt(variance) * (0.5 / _STEP)
        se[np.isinf(estimate)] = np.inf
        return estimate, se

    return delta


class Mle(Estimator):
    """The maximum likelihood estimate θ̂, or g(θ̂) for a target g(θ).

    For a new observation it is the mean of the fitted distribution.
    """

    def rule(self, problem: Problem) -> Rule:
        return needing_mle(self._rule(problem), problem)

    def _rule(self, problem: Problem) -> Rule:
        model, target = HasLikelihood.of(problem.model), problem.target
        if target.is_theta and has_mle_variance(model):
            return linear_rule(problem, 1.0, 0.0)
        if target.is_random:
            return Rule(
                lambda statistic: HasNewObservation.of(model).observation(model.mle(statistic)).mean(),
                failure="the fitted distribution has no mean",
            )
        rule = Rule(
            lambda statistic: np.asarray(target.of(model.mle(statistic))),
            failure="the likelihood has no maximum, or the target is not defined there",
        )
        if isinstance(model, Covariance):
            return with_known_risks(rule, model, target, np.full(model.p, model.n), model.df >= model.p)
        return rule


class PlugIn(Estimator):
    """Predicts a new observation as if the MLE were the truth: the frequentist rival of the posterior predictive."""

    loss: Loss | None = None
    """It takes the best action for this loss under the fitted distribution. The default is the study's loss, or
    the log score, whose action is that distribution itself, if the study has several."""

    def rule(self, problem: Problem) -> Rule:
        if not problem.target.is_random:
            raise InputError('this rule predicts. Set target = "new_observation", or estimate with "mle".')
        model = HasLikelihood.of(problem.model)
        HasNewObservation.of(model).observation(examples(model))
        loss = loss_to_minimise(LogScore() if self.loss is None and len(problem.losses) != 1 else self.loss, problem)

        @np.errstate(all="ignore")
        def decide(statistic: Any) -> Decision:
            fitted = model.mle(statistic)
            decision = loss.bayes_decision(HasNewObservation.of(model).observation(fitted))
            if not model.why_no_mle:
                return decision
            missing = np.isnan(fitted["theta"]).reshape(len(statistic), -1).any(axis=1)
            return Explained(decision, np.where(missing, model.why_no_mle, "").astype(object))

        rule = Rule(
            decide,
            gives=loss.gives,
            batch=search_batch(loss, problem.target) or (4096 if loss.numerical else None),
            failure="no action has the least expected loss under the fitted distribution",
        )
        return needing_mle(rule, problem)
