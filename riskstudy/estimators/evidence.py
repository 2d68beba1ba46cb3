"""Tests by the Bayes factor, and by its lower bound."""

from typing import Any

import numpy as np
from pydantic import PositiveFloat

from riskstudy.core.errors import InputError
from riskstudy.core.types import Probability
from riskstudy.estimators.base import Decision, Problem, Rule
from riskstudy.estimators.significance import NullTest
from riskstudy.losses.zero_one import at_most
from riskstudy.posteriors.bayes_factor_bounds import PriorClass, log_bound
from riskstudy.posteriors.bayes_factors import LogFactor, log_factor
from riskstudy.priors.base import Prior


class _FactorTest(NullTest):
    prior_probability: Probability = 0.5
    """The null's probability beforehand, which turns the factor into the measure `null_probability`."""

    def _parameter(self, problem: Problem) -> str:
        name, coordinate = problem.target.selects or ("", 0)
        if coordinate is not None:
            raise InputError('this test is about a whole parameter. Use "bayes" with the hypothesis loss.')
        return name

    def _rule(self, factor: LogFactor, threshold: float) -> Rule:
        odds_against = (1 - self.prior_probability) / self.prior_probability

        @np.errstate(over="ignore")
        def decide(statistic: Any) -> Decision:
            logs = factor.of(statistic)
            return {
                "reject": at_most(logs, np.log(threshold) + 1e-12),
                "log_bayes_factor": logs,
                "null_probability": 1 / (1 + odds_against * np.exp(-logs)),
            }

        return Rule(decide, gives=frozenset({"reject", "log_bayes_factor", "null_probability"}), batch=factor.batch)


class BayesFactorTest(_FactorTest):
    """Rejects the null when the Bayes factor p(x | null) / p(x | alternative) is at most `threshold`.

    With threshold = (a₁/a₀)·(1 − ρ)/ρ it is the Bayes rule for the hypothesis loss, where ρ = P(null).
    """

    alternative: Prior
    """The prior under the alternative. For an interval null it covers the whole range, and is cut in two."""
    threshold: PositiveFloat = 1.0
    """The largest factor at which it rejects."""

    def rule(self, problem: Problem) -> Rule:
        factor = log_factor(problem.model, self._null(problem), self.alternative, self._parameter(problem))
        return self._rule(factor, self.threshold)


class BayesFactorBoundTest(_FactorTest):
    """Rejects a point null when some prior in a class would give a Bayes factor of at most `threshold`.

    Its measures `log_bayes_factor` and `null_probability` are the least that the class allows.
    """

    over: PriorClass = "all"
    """The class: "all", "symmetric", "unimodal_symmetric" or "normal", each centred on the null."""
    threshold: PositiveFloat = 1 / 19
    """The largest bound at which it rejects. At even prior odds, 1/19 is P(null | x) = 0.05."""

    def rule(self, problem: Problem) -> Rule:
        self._parameter(problem)
        return self._rule(log_bound(problem.model, self._null(problem), self.over), self.threshold)
