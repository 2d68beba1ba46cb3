"""Credible intervals."""

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution
from riskstudy.estimators.base import Decision, Problem, Rule
from riskstudy.estimators.bayesian import Bayesian
from riskstudy.estimators.confidence import Interval
from riskstudy.losses.search import least
from riskstudy.numerics.rules import leading


class CredibleInterval(Interval, Bayesian):
    """The equal-tailed posterior interval of the target. For a new observation it is a prediction interval."""

    aliases = ("equal_tailed_interval",)

    def rule(self, problem: Problem) -> Rule:
        level = self.level or problem.level

        def act(law: Distribution) -> Decision:
            return dict(zip(("lower", "upper"), law.interval(level), strict=True))

        return self._inference(problem).rule(act, ("lower", "upper"), simple=True)


class HpdInterval(Interval, Bayesian):
    """The shortest interval that holds the given posterior probability of the target.

    That is the highest-density region whenever the region is in one piece. The measure `hpd_pieces` is the mean
    number of pieces: above 1, some regions had gaps, which an interval has to span.
    """

    def rule(self, problem: Problem) -> Rule:
        level = self.level or problem.level

        def act(law: Distribution) -> Decision:
            region = law.hpd(level)
            pieces = (~np.isnan(region[..., 0])).sum(axis=-1)
            lower, upper = region[..., 0, 0].copy(), region[..., 0, 1].copy()
            if (broken := pieces > 1).any():
                rows = np.flatnonzero(broken.reshape(len(law), -1).any(axis=1))
                lower[rows], upper[rows] = np.where(
                    broken[rows], _shortest(law[rows], level), [lower[rows], upper[rows]]
                )
            return {"lower": lower, "upper": upper, "hpd_pieces": pieces.reshape(len(law), -1).mean(axis=1)}

        return self._inference(problem).rule(act, ("lower", "upper", "hpd_pieces"), numerical=True)


def _shortest(law: Distribution, level: float) -> Array:
    """The ends of the shortest interval that holds `level`, found by sliding the probability that lies below it."""
    spare = 1 - level

    def ends(below: Array) -> Array:
        below = np.clip(below, 1e-12 * spare, spare * (1 - 1e-12))
        return np.stack([law.quantile(below), law.upper_quantile(spare - below)])

    def length(below: Array) -> Array:
        return np.asarray(np.ptp(ends(below.reshape(law.shape)), axis=0)).ravel()

    starts = np.broadcast_to(leading(np.linspace(0, spare, 33), len(law.shape)), (33, *law.shape))
    if len(law.atoms()[0]):
        values, masses = law.atoms()
        starts = np.concatenate([starts, np.nan_to_num(law.cdf(values) - masses * (1 - 1e-9))])
    return ends(least(length, starts.reshape(len(starts), -1), (0, spare)).reshape(law.shape))
