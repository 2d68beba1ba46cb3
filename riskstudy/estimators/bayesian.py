"""Rules that act on the posterior of the target."""

from typing import ClassVar

import numpy as np

from riskstudy.core.errors import InputError, located
from riskstudy.core.types import Array
from riskstudy.estimators.base import Estimator, Problem, Rule
from riskstudy.estimators.inference import Inference
from riskstudy.estimators.linear import linear_rule
from riskstudy.losses.asymmetric import Entropy, Linex, Quantile
from riskstudy.losses.base import Loss
from riskstudy.losses.custom import CustomLoss
from riskstudy.losses.zero_one import Hypothesis
from riskstudy.models.target import Target, examples
from riskstudy.posteriors.choose import Method, updater
from riskstudy.posteriors.null import widened
from riskstudy.priors.base import Prior
from riskstudy.priors.joint import Independent, Joint


class Bayesian(Estimator):
    """A rule with a prior."""

    prior: Prior
    """The prior, or a table with one for each parameter. It may be improper."""
    method: Method = "auto"
    """How to compute the posterior: "closed_form", "quadrature", "importance", "gibbs", "metropolis", "laplace"
    or "large_sample". By default it is the most exact one that applies."""

    def _inference(self, problem: Problem) -> Inference:
        return Inference(problem, updater(problem.model, self.prior, self.method, problem.simulated), self.method)


class PosteriorMean(Bayesian):
    """The posterior mean E[g(θ) | x] of the target: the Bayes rule under squared error."""

    def rule(self, problem: Problem) -> Rule:
        return self._inference(problem).summary("mean")


class PosteriorMedian(Bayesian):
    """The posterior median of the target, coordinate by coordinate: the Bayes rule under absolute error."""

    def rule(self, problem: Problem) -> Rule:
        return self._inference(problem).summary("median")


class PosteriorMode(Bayesian):
    """The highest point of the target's marginal posterior density, or its heaviest atom if it has any."""

    def rule(self, problem: Problem) -> Rule:
        return self._inference(problem).summary("mode")


class Bayes(Bayesian):
    """The action with the least posterior expected loss: an estimate, a test, an interval or a prediction.

    Under an improper prior this is the generalized Bayes rule.
    """

    aliases: ClassVar[tuple[str, ...]] = ("generalized_bayes",)

    loss: Loss | None = None
    """The loss to minimise. It may be left out when the study has just one."""

    def rule(self, problem: Problem) -> Rule:
        loss, target, inference = loss_to_minimise(self.loss, problem), problem.target, self._inference(problem)
        if loss.summary:
            return inference.summary(loss.summary)
        if loss.squared_error_weight(target.size or 1) is not None:
            return inference.summary("mean")
        if isinstance(loss, Hypothesis) and not isinstance(loss.null, tuple):
            _require_mass(inference.update.joint, target, loss.null)
        linear = inference.update.linear
        if isinstance(loss, Linex | Quantile) and linear and linear.symmetric and target.is_theta:
            # The posterior only moves with the data, so the action stays a fixed distance from its mean.
            posterior = inference.update(problem.model.statistic(np.zeros((1, *(problem.model.data_shape or ())))))
            offset = (loss.bayes_action(posterior) - posterior.mean())[0]
            return linear_rule(problem, linear.slope, linear.intercept + offset)
        return inference.rule(
            loss.bayes_decision,
            loss.gives,
            loss.is_numerical(target),
            lacking="no action has the least posterior expected loss",
            searched=search_batch(loss, target),
            simple=isinstance(loss, Entropy | Quantile),
        )


class PosteriorPredictive(Bayesian):
    """The distribution ∫ f(y | θ)·π(θ | x) dθ of a new observation y: the Bayes rule under the log score."""

    def rule(self, problem: Problem) -> Rule:
        if not problem.target.is_random:
            raise InputError('this rule predicts. Set target = "new_observation", or estimate with "posterior_mean".')
        return self._inference(problem).rule(lambda law: {"predictive": law}, ["predictive"])


def loss_to_minimise(loss: Loss | None, problem: Problem) -> Loss:
    """An estimator's own loss, or else the study's only one."""
    if loss is not None:
        with located("loss"):
            loss.check(problem.target)
    elif len(problem.losses) != 1:
        raise InputError(f'the study has {len(problem.losses)} losses. Say which to minimise, with loss = "…".')
    loss = loss.at_level(problem.level) if loss else problem.losses[0]
    if seen := loss.sees(problem.model):
        raise InputError(
            f"the loss {loss.name} reads {seen[0]}, but a Bayes action is found from the target and the action alone. "
            'Name another loss to minimise, with loss = "…".'
        )
    return loss


def search_batch(loss: Loss, target: Target) -> int | None:
    """For a user's loss, how many data sets' actions can be searched for in about a second."""
    if not loss.is_searched:
        return None
    loss.check_searchable()
    return (64 if isinstance(loss, CustomLoss) and not loss.vectorized else 1024) >> (0 if target.size is None else 6)


def _require_mass(joint: Joint, target: Target, null: float) -> None:
    """Refuse a point null that the prior rules out, since the test would then reject whatever the data."""
    if target.is_random or not isinstance(joint, Independent):
        return
    if target.through and target.through.name in joint.fixed:
        return
    values, (low, high) = _typical_values(joint, target), widened(null)
    if not ((low <= values) & (values <= high)).any():
        raise InputError(
            f"the prior gives the null {null:g} no probability, so this test would always reject it. "
            'Give the prior a point mass there, use "bayes_factor_test", or make the null an interval.'
        )


@np.errstate(all="ignore")
def _typical_values(joint: Independent, target: Target) -> Array:
    """Values of the target that include its point masses. A function that is flat somewhere makes one of its own."""
    levels = np.linspace(0.001, 0.999, 98)
    if target.through:
        name, _, function = target.through
        if (law := joint.scalar_priors[name].law) is None:
            return np.empty(0)
        atoms = law.atoms()[0]
        return atoms if function is None else function(np.concatenate([atoms, law.quantile(levels)]))
    rng, params, rows = np.random.default_rng(0), {}, 256
    for name, example in examples(joint.model).items():
        shape = (rows, *example.shape[1:])
        if name in joint.fixed:
            params[name] = np.broadcast_to(joint.fixed[name], shape)
        elif (law := joint.scalar_priors[name].law) is None:
            params[name] = rng.uniform(example.min(), example.max(), shape)
        else:
            params[name] = law.quantile(rng.random(shape))
            # Every coordinate at one point mass, which chance would seldom give.
            atoms = law.atoms()[0].ravel()[: rows // 2]
            params[name].T[..., : len(atoms)] = atoms
    return np.asarray(target.of(params))
