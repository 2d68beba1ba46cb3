"""Classical tests."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from scipy import special

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Probability
from riskstudy.estimators.base import Decision, Estimator, Problem, Rule
from riskstudy.estimators.confidence import require_known_variance, studentised
from riskstudy.estimators.likelihood import require_mle, with_standard_error
from riskstudy.losses.zero_one import Hypothesis, at_most
from riskstudy.models.binomial import Binomial
from riskstudy.models.poisson import Poisson
from riskstudy.posteriors.null import Null, ends

_PARTS = frozenset({"p_value", "reject"})


class NullTest(Estimator):
    """A rule that accepts or rejects a null hypothesis about the target."""

    null: Null | None = None
    """A point, or [low, high], where an infinite end makes the test one-sided. The default is the null of the
    study's hypothesis loss."""

    def _null(self, problem: Problem) -> float | tuple[float, float]:
        nulls = {loss.null for loss in problem.losses if isinstance(loss, Hypothesis)}
        if self.null is None and len(nulls) != 1:
            raise InputError(f"the study has {len(nulls) or 'no'} null hypotheses. Say which to test, with null = ….")
        null = nulls.pop() if self.null is None else self.null
        Hypothesis(null=null).check(problem.target)
        return null


class SignificanceTest(NullTest):
    """A test that gives a p-value, and rejects when that is at most alpha."""

    alpha: Probability | None = None
    """The significance level. The default is one minus the study's level."""

    def _verdict(self, problem: Problem) -> Callable[[Array], Decision]:
        alpha = self.alpha or 1 - problem.level
        return lambda p_value: {"p_value": p_value, "reject": at_most(p_value, alpha)}


@np.errstate(divide="ignore", invalid="ignore")
def _in_errors(distance: Array, se: Array) -> Array:
    """distance/se, where an estimate on the null is no evidence against it even if se is zero."""
    return np.where((distance == 0) | np.isinf(se), 0, distance / se)


def _doubled(above: Array, below: Array, null: tuple[float, float], limits: tuple[float, float]) -> Array:
    """One p-value from the one-sided ones, against values above the null and against values below it."""
    if null[0] <= limits[0] or null[1] >= limits[1]:
        return above if null[0] <= limits[0] else below
    return np.asarray(np.minimum(2 * np.minimum(above, below), 1))


class WaldTest(SignificanceTest):
    """Compares (g(θ̂) − null)/se with the standard normal, with se from the Fisher information at the MLE.

    For an interval null it rejects far from the middle, so that its size is alpha at each end.
    """

    def rule(self, problem: Problem) -> Rule:
        (low, high), verdict = ends(self._null(problem)), self._verdict(problem)
        fit, (least, most) = with_standard_error(problem), problem.target.limits

        def decide(statistic: Any) -> Decision:
            estimate, se = fit(statistic)
            if low == high:
                return verdict(special.erfc(abs(_in_errors(estimate - low, se)) / np.sqrt(2)))
            if low <= least or high >= most:
                return verdict(special.ndtr(_in_errors(high - estimate if low <= least else estimate - low, se)))
            distance, half = abs(estimate - (low + high) / 2), (high - low) / 2
            return verdict(
                special.ndtr(_in_errors(half - distance, se)) + special.ndtr(_in_errors(-half - distance, se))
            )

        return Rule(decide, gives=_PARTS)


class ZTest(WaldTest):
    """The z test, for a normal model with a known sd. It is the most powerful unbiased test of its null."""

    aliases = ("z_test",)

    def rule(self, problem: Problem) -> Rule:
        require_known_variance(problem, "test")
        return super().rule(problem)


class TTest(SignificanceTest):
    """Student's test about the mean of the observations.

    With two finite ends to the null, the p-value is twice the smaller one-sided one.
    """

    aliases = ("t_test",)

    def rule(self, problem: Problem) -> Rule:
        (low, high), verdict = ends(self._null(problem)), self._verdict(problem)

        def act(mean: Array, se: Array, df: int) -> Decision:
            nearer = special.stdtr(df, _in_errors(np.minimum(high - mean, mean - low), se))
            return verdict(_doubled(nearer, nearer, (low, high), problem.target.limits))

        return studentised(problem)(act, _PARTS)


class ExactTest(SignificanceTest):
    """The exact test for a binomial or Poisson count, whose size is never above alpha.

    A two-sided p-value is twice the smaller tail, so it rejects the points outside the Clopper-Pearson interval.
    """

    aliases: ClassVar[tuple[str, ...]] = ("binomial_test",)

    def rule(self, problem: Problem) -> Rule:
        model, null, verdict = problem.model, self._null(problem), self._verdict(problem)
        if not isinstance(model, Binomial | Poisson) or not problem.target.is_theta:
            raise InputError('this test is about θ in a binomial or Poisson model. Use "wald_test".')
        limits = problem.target.limits
        (low, high), n = np.clip(ends(null), *limits), model.n

        def decide(x: Array) -> Decision:
            if isinstance(model, Poisson):
                above, below = special.gammainc(x, n * high), special.gammaincc(x + 1, n * low)
            else:
                above, below = special.betainc(x, n - x + 1, high), special.betaincc(x + 1, n - x, low)
            above, below = np.where(x == 0, 1, above), np.where(x == model.largest_count, 1, below)
            return verdict(_doubled(above, below, (low, high), limits))

        return Rule(decide, gives=_PARTS)


class LikelihoodRatioTest(SignificanceTest):
    """Compares twice the log likelihood ratio with χ² on one degree of freedom, for a point null about θ."""

    def rule(self, problem: Problem) -> Rule:
        model, null, verdict = problem.model, self._null(problem), self._verdict(problem)
        require_mle(model)
        if isinstance(null, tuple) or not problem.target.is_theta or len(model.parameters) > 1:
            raise InputError('this test is for a point null about a model\'s only parameter. Use "wald_test".')
        model.parameters["theta"].check(null)

        @np.errstate(all="ignore")
        def decide(statistic: Any) -> Decision:
            best, at_null = (model.log_likelihood(statistic, at) for at in (model.mle(statistic), {"theta": null}))
            return verdict(special.erfc(np.sqrt(np.maximum(best - at_null, 0))))

        return Rule(decide, gives=_PARTS)
