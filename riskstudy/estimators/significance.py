"""Classical tests."""

from typing import Any, ClassVar

import numpy as np
from scipy import special

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Probability
from riskstudy.estimators.base import Decision, Estimator, Problem, Rule
from riskstudy.estimators.confidence import require_known_variance, studentised
from riskstudy.estimators.likelihood import needing_mle, with_standard_error
from riskstudy.losses.zero_one import Hypothesis, at_most
from riskstudy.models.binomial import Binomial
from riskstudy.models.poisson import Poisson
from riskstudy.models.protocols import HasLikelihood, largest_count_of
from riskstudy.posteriors.null import Null, ends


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
    """A test that rejects when its p-value is at most alpha."""

    alpha: Probability | None = None
    """The significance level. The default is one minus the study's level."""
    p_value: bool = False
    """Give each p-value too, to keep or to score. Comparing with a critical value is several times faster."""

    @property
    def _gives(self) -> frozenset[str]:
        return frozenset({"reject", "p_value"} if self.p_value else {"reject"})

    def _alpha(self, problem: Problem) -> float:
        return self.alpha or 1 - problem.level

    def _verdict(self, problem: Problem, p_value: Array) -> Decision:
        return {"reject": at_most(p_value, self._alpha(problem))} | ({"p_value": p_value} if self.p_value else {})

    def _by_pivot(self, problem: Problem, estimate: Array, se: Array, df: int | None) -> Decision:
        """The verdict from how many standard errors the estimate lies inside the null, which is negative outside.

        That is compared with Student's t on `df` degrees of freedom, or with the normal if `df` is None.
        """
        (low, high), (least, most) = ends(self._null(problem)), problem.target.limits
        if low == high or least < low < high < most:
            sides, inside = 2, np.minimum(high - estimate, estimate - low)
        else:
            sides, inside = 1, high - estimate if low <= least else estimate - low
        pivot, tail = _in_errors(inside, se), self._alpha(problem) / sides
        if self.p_value:
            below = special.ndtr(pivot) if df is None else special.stdtr(df, pivot)
            return self._verdict(problem, np.minimum(sides * below, 1))
        critical = special.ndtri(tail) if df is None else special.stdtrit(df, tail)
        return {"reject": at_most(pivot, critical)}


@np.errstate(divide="ignore", invalid="ignore")
def _in_errors(distance: Array, se: Array) -> Array:
    """distance/se. An estimate on the null, or one whose error is infinite, is no evidence against it."""
    ratio: Array = distance / se
    return np.where((distance == 0) | np.isinf(se), 0, ratio) if np.isnan(ratio).any() else ratio


class WaldTest(SignificanceTest):
    """Compares (g(θ̂) − null)/se with the standard normal, with se from the Fisher information at the MLE.

    For a null with two finite ends it rejects far from the middle, so that its size is alpha at each end.
    """

    def rule(self, problem: Problem) -> Rule:
        (low, high), (least, most) = ends(self._null(problem)), problem.target.limits
        fit = with_standard_error(problem)

        def decide(statistic: Any) -> Decision:
            estimate, se = fit(statistic)
            if not least < low < high < most:
                return self._by_pivot(problem, estimate, se, None)
            distance, half = abs(estimate - (low + high) / 2), (high - low) / 2
            near, far = (special.ndtr(_in_errors(end - distance, se)) for end in (half, -half))
            return self._verdict(problem, near + far)

        return needing_mle(Rule(decide, gives=self._gives), problem)


class ZTest(WaldTest):
    """The z test, for a normal model with a known sd. It is the most powerful unbiased test of its null."""

    def rule(self, problem: Problem) -> Rule:
        require_known_variance(problem, "test")
        return super().rule(problem)


class TTest(SignificanceTest):
    """Student's test about the mean of the observations.

    With two finite ends to the null, the p-value is twice the smaller one-sided one.
    """

    def rule(self, problem: Problem) -> Rule:
        self._null(problem)

        def act(mean: Array, se: Array, df: int) -> Decision:
            return self._by_pivot(problem, mean, se, df)

        return studentised(problem)(act, self._gives)


class ExactTest(SignificanceTest):
    """The exact test for a binomial or Poisson count, whose size is never above alpha.

    A two-sided p-value is twice the smaller tail, so it rejects the points outside the Clopper-Pearson interval.
    """

    aliases: ClassVar[tuple[str, ...]] = ("binomial_test",)

    def rule(self, problem: Problem) -> Rule:
        model, null = problem.model, self._null(problem)
        if not isinstance(model, Binomial | Poisson) or not problem.target.is_theta:
            raise InputError('this test is about θ in a binomial or Poisson model. Use "wald_test".')
        least, most = problem.target.limits
        (low, high), n = np.clip(ends(null), least, most), model.n

        def decide(x: Array) -> Decision:
            if isinstance(model, Poisson):
                above, below = special.gammainc(x, n * high), special.gammaincc(x + 1, n * low)
            else:
                above, below = special.betainc(x, n - x + 1, high), special.betaincc(x + 1, n - x, low)
            above, below = np.where(x == 0, 1, above), np.where(x == largest_count_of(model), 1, below)
            if low <= least or high >= most:
                return self._verdict(problem, above if low <= least else below)
            return self._verdict(problem, np.minimum(2 * np.minimum(above, below), 1))

        return Rule(decide, gives=self._gives)


class LikelihoodRatioTest(SignificanceTest):
    """Compares twice the log likelihood ratio with χ² on one degree of freedom, for a point null about θ."""

    def rule(self, problem: Problem) -> Rule:
        model, null = problem.model, self._null(problem)
        model = HasLikelihood.of(model)
        if isinstance(null, tuple) or not problem.target.is_theta or len(model.parameters) > 1:
            raise InputError('this test is for a point null about a model\'s only parameter. Use "wald_test".')
        model.parameters["theta"].check(null)

        @np.errstate(all="ignore")
        def decide(statistic: Any) -> Decision:
            best, at_null = (model.log_likelihood(statistic, at) for at in (model.mle(statistic), {"theta": null}))
            if self.p_value:
                return self._verdict(problem, special.erfc(np.sqrt(np.maximum(best - at_null, 0))))
            return {"reject": at_most(at_null - best, -(special.ndtri(self._alpha(problem) / 2) ** 2) / 2)}

        return needing_mle(Rule(decide, gives=self._gives), problem)
