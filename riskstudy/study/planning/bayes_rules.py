"""Finding the Bayes rule that regret is measured against: among the study's estimators, or else made for it."""

from collections.abc import Iterable

from riskstudy.core.errors import InputError
from riskstudy.engine.exact import require_exact
from riskstudy.engine.job import BoundRule
from riskstudy.engine.prepare import prepare
from riskstudy.engine.scenario import Scenario, Unscored
from riskstudy.estimators.bayesian import Bayes, Bayesian, PosteriorMean, PosteriorMedian
from riskstudy.losses.base import Loss
from riskstudy.priors.base import Prior

_SUMMARIES = {"mean": PosteriorMean, "median": PosteriorMedian}
_AS_EXACT_AS_ANY = ("auto", "closed_form", "quadrature")
_CHAINS = ("gibbs", "metropolis")
"""A method that is in neither list, such as a normal approximation, gives some other rule."""


def bayes_rule(
    scenario: Scenario, prior: Prior, loss: Loss, listed: Iterable[BoundRule], even_if_slow: bool
) -> BoundRule | None:
    """The Bayes rule under `prior` and `loss`, or None if there is none or it would slow the study."""
    if isinstance(loss, Unscored):
        return None
    aiming = [bound_rule for bound_rule in listed if _minimises(bound_rule, scenario, prior, loss)]
    if exact := _first(aiming, _AS_EXACT_AS_ANY):
        return exact
    # Markov chains converge to the Bayes rule, so listed ones serve where nothing better is to be run.
    return _unlisted(scenario, prior, loss, even_if_slow) or _first(aiming, _CHAINS)


def _first(bound_rules: list[BoundRule], methods: tuple[str, ...]) -> BoundRule | None:
    return next((each for each in bound_rules if getattr(each.estimator, "method", None) in methods), None)


def _unlisted(scenario: Scenario, prior: Prior, loss: Loss, even_if_slow: bool) -> BoundRule | None:
    try:
        bound_rule = prepare(Bayes(prior=prior, loss=loss), scenario, [{}])
        if scenario.method == "exact":
            require_exact(scenario, bound_rule, [{}])
    except InputError:
        return None
    slow = bound_rule.rule.batch is not None and not bound_rule.tabulated
    return bound_rule if even_if_slow or not slow else None


def _minimises(bound_rule: BoundRule, scenario: Scenario, prior: Prior, loss: Loss) -> bool:
    """Whether it minimises the posterior expected loss under this model and prior. A subclass may do anything."""
    estimator, assumed = bound_rule.estimator, bound_rule.assumed
    if not isinstance(estimator, Bayesian) or type(estimator) not in (Bayes, _SUMMARIES.get(loss.summary or "")):
        return False
    if assumed not in (None, scenario.model) or estimator.prior != prior:
        return False
    if isinstance(estimator, Bayes):
        only = next(each for each in scenario.losses if not isinstance(each, Unscored))
        return (estimator.loss.at_level(scenario.level) if estimator.loss else only) == loss
    return True
