"""Finding the Bayes rule that regret is measured against: among the study's estimators, or else made for it."""

from collections.abc import Iterable

from riskstudy.core.errors import InputError
from riskstudy.engine.job import BoundRule, Scenario
from riskstudy.engine.prepare import prepare
from riskstudy.estimators.bayesian import Bayes, PosteriorMean, PosteriorMedian, PosteriorMode
from riskstudy.losses.base import Loss
from riskstudy.priors.base import Prior

_SUMMARIES = {"mean": PosteriorMean, "median": PosteriorMedian, "mode": PosteriorMode}


def bayes_rule(
    scenario: Scenario, prior: Prior, loss: Loss, listed: Iterable[BoundRule], even_if_slow: bool
) -> BoundRule | None:
    """The Bayes rule under `prior` and `loss`, or None if there is none or it would slow the study."""
    for bound_rule in listed:
        if _is_bayes(bound_rule, scenario, prior, loss):
            return bound_rule
    try:
        bound_rule = prepare(Bayes(prior=prior, loss=loss), scenario, [{}])
        if scenario.method == "exact":
            from riskstudy.engine.exact import require_exact

            require_exact(scenario, bound_rule, [{}])
    except InputError:
        return None
    slow = bound_rule.rule.batch is not None and bound_rule.route != "table"
    return bound_rule if even_if_slow or not slow else None


def _is_bayes(bound_rule: BoundRule, scenario: Scenario, prior: Prior, loss: Loss) -> bool:
    estimator, assumed = bound_rule.estimator, bound_rule.assumed
    if not isinstance(estimator, Bayes | PosteriorMean | PosteriorMedian | PosteriorMode):
        return False
    if assumed not in (None, scenario.model) or estimator.method == "laplace" or estimator.prior != prior:
        return False
    if isinstance(estimator, Bayes):
        return (estimator.loss.at_level(scenario.level) if estimator.loss else scenario.losses[0]) == loss
    return type(estimator) is _SUMMARIES.get(loss.summary or "")
