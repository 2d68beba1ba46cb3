"""Empirical Bayes for sparse means."""

from typing import Literal

from pydantic import PositiveFloat

from riskstudy.core.types import Array
from riskstudy.estimators.base import Decision, Problem, Rule
from riskstudy.estimators.plug_in import for_any_target
from riskstudy.estimators.shrinkage.common import POSTERIOR_PARTS, _FitsPrior, known_sds
from riskstudy.estimators.shrinkage.laplace_slab import SlabPosterior, fit_slab
from riskstudy.estimators.shrinkage.slab_intervals import averaged_interval
from riskstudy.numerics.chunks import in_chunks, power_of_two


class SpikeAndSlab(_FitsPrior):
    """Empirical Bayes for sparse means: each θ is 0, or with probability w is drawn from a Laplace slab.

    The weight w and the slab's scale maximise the marginal likelihood (Johnstone and Silverman, 2004), with no
    bound on either. `se` takes the fitted prior as known. The intervals average over its weight and scale.
    """

    summary: Literal["mean", "median"] = "mean"
    """The posterior median is a thresholding rule: it sets small observations to exactly 0."""
    scale: PositiveFloat | None = None
    """The slab's mean absolute value, in the units of θ. Leave it out, and it is fitted."""

    @for_any_target
    def rule(self, problem: Problem) -> Rule:
        sd = known_sds(problem, self)

        def decide(y: Array) -> Decision:
            prior = fit_slab(y, sd, None if self.scale is None else 1 / self.scale)
            posterior = SlabPosterior(y, sd, prior)
            decision = {"estimate": posterior.mean() if self.summary == "mean" else posterior.median()}
            if self.details:
                decision["lower"], decision["upper"] = averaged_interval(
                    y, sd, prior, self.scale is None, problem.level
                )
                decision |= {"se": posterior.sd(), "slab_weight": prior.weight, "slab_scale": 1 / prior.rate}
            return decision

        numbers_a_chunk = 2**13 if self.details else 2**15
        return Rule(
            lambda y: in_chunks(decide, numbers_a_chunk // len(sd), y),
            gives=POSTERIOR_PARTS | {"slab_weight", "slab_scale"} if self.details else frozenset({"estimate"}),
            batch=power_of_two(16 * numbers_a_chunk / (len(sd) + 5)),
        )
