"""Frequentist random-effects meta-analysis."""

from typing import Literal

import numpy as np
from scipy import special

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.estimators.base import Decision, Problem, Rule
from riskstudy.estimators.confidence import INTERVAL, Interval
from riskstudy.models.meta_analysis import MetaAnalysis
from riskstudy.models.target import Target
from riskstudy.numerics.chunks import in_chunks

_NUMBERS_A_CHUNK = 2**16


class RandomEffects(Interval):
    """The weighted mean of a meta-analysis, with weights 1/(sd² + τ²) at an estimate of τ², and its interval.

    For the target τ², or a monotone function of τ, the interval is the Q-profile (Viechtbauer, 2007). For a new
    observation it is the prediction interval, whose variance is τ² more than that of the mean.
    """

    method: Literal["reml", "dersimonian_laird", "paule_mandel", "ml"] = "reml"
    """How τ² is estimated. "reml" and "ml" take the highest of the likelihood's maxima."""
    interval: Literal["wald", "hartung_knapp"] = "wald"
    """"wald" takes the weights as known. "hartung_knapp" estimates the standard error from the weighted
    residuals, and uses Student's t on one less than the number of studies."""

    def rule(self, problem: Problem) -> Rule:
        model = MetaAnalysis.needed_by(self.config_name(), problem.model)
        target, tail = problem.target, self._tail(problem)
        if model.k < 2:
            raise InputError("one study says nothing of τ². Use two or more, or a Bayes rule with a prior on tau.")
        df, has_interval = model.k - 1, target.is_random or _is_monotone(target)
        multiple = -special.ndtri(tail) if self.interval == "wald" else -special.stdtrit(df, tail)

        def decide(statistic: Array) -> Decision:
            mean, data = model.variance_component(statistic)
            tau_squared = data.estimate("likelihood" if self.method == "ml" else self.method)
            w = data.precisions(tau_squared)
            variance = 1 / w.sum(axis=0)
            shift = (w * data.offsets).sum(axis=0) * variance
            if self.interval == "hartung_knapp":
                variance = variance * (w * np.square(data.offsets - shift)).sum(axis=0) / df
            if target.is_random:
                variance = variance + tau_squared + model.new_sd**2
            theta, se = mean + shift, np.sqrt(variance)
            ends = theta - multiple * se, theta + multiple * se
            if target.is_theta or target.is_random:
                return {"estimate": theta, "se": se, "lower": ends[0], "upper": ends[1], "tau_squared": tau_squared}
            decision = {"estimate": target.of({"theta": theta, "tau": np.sqrt(tau_squared)})}
            if not has_interval:
                return decision
            if target.reads == ("tau",):
                low, high = (np.sqrt(data.where_q_equals(special.chdtri(df, share))) for share in (tail, 1 - tail))
                ends = low, high
            first, second = (target.of({target.reads[0]: end}) for end in ends)
            return decision | {"lower": np.minimum(first, second), "upper": np.maximum(first, second)}

        gives = INTERVAL if has_interval else frozenset({"estimate"})
        return Rule(
            lambda statistic: in_chunks(decide, max(_NUMBERS_A_CHUNK // model.k, 32), statistic),
            gives=gives | {"se", "tau_squared"} if target.is_theta or target.is_random else gives,
            failure="the target is not defined at the estimates",
        )


@np.errstate(all="ignore")
def _is_monotone(target: Target) -> bool:
    """Whether the target is one number that only rises or only falls with one parameter."""
    if len(target.reads) != 1 or target.shape:
        return False
    (name,), grid = target.reads, np.geomspace(1e-6, 1e6, 501)
    values = np.clip(target.of({name: grid if name == "tau" else np.append(-grid[::-1], grid)}), -1e300, 1e300)
    return bool((np.diff(values) >= 0).all() or (np.diff(values) <= 0).all())
