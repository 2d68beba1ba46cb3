"""Proper scoring rules, for intervals and for predictive distributions (Gneiting and Raftery, 2007)."""

from typing import Any, ClassVar, Self

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Probability
from riskstudy.distributions.base import Distribution
from riskstudy.losses.base import Loss, check_shapes, error_of, over_coordinates


class IntervalScore(Loss):
    """An interval's length, plus 2/α times the distance by which it misses θ, where α = 1 − level.

    It is summed over coordinates. The Bayes action is the equal-tailed credible interval.
    """

    reads: ClassVar[tuple[str, ...]] = ("lower", "upper")

    level: Probability | None = None
    """The coverage that it rewards. The default is the study's level, or 0.95 outside a study."""
    average: bool = False
    """Average over coordinates instead."""

    def at_level(self, level: float) -> Self:
        return self if self.level else self.model_copy(update={"level": level, "label": self.name})

    @np.errstate(invalid="ignore")
    def _terms(self, lower: Array, upper: Array) -> Array:
        """The score, from how far each end lies above θ. As a sum of two check losses, it allows infinite ends."""
        steep = 2 / (1 - (self.level or 0.95)) - 1
        terms: Array = np.maximum(steep * lower, -lower)
        terms += np.maximum(-steep * upper, upper)
        return terms

    def __call__(self, theta: Array, action: tuple[Array, Array]) -> Array:
        lower, upper = action
        return over_coordinates(self._terms(error_of(theta, lower), error_of(theta, upper)), self.average)

    def bayes_action(self, posterior: Distribution) -> tuple[Array, Array]:
        return posterior.interval(self.level or 0.95)

    def expected(self, posterior: Distribution, action: tuple[Array, Array]) -> Array:
        lower, upper = action
        return over_coordinates(posterior.expect(lambda x: self._terms(lower - x, upper - x), action), self.average)


class LogScore(Loss):
    """−log q(y), where q is the rule's predictive density or probability and y is the target.

    Use it with target = "new_observation". The Bayes action is the posterior predictive distribution.
    """

    reads: ClassVar[tuple[str, ...]] = ("predictive",)
    nonnegative: ClassVar[bool] = False

    @np.errstate(all="ignore")
    def __call__(self, theta: Array, action: Any) -> Array:
        """`action` is a batch of distributions: a `Distribution`, a frozen one of scipy.stats, or a list of those."""
        if isinstance(action, Distribution):
            check_shapes(theta, np.empty(action.shape))
            return -action.joint_log_pdf(theta)
        if not isinstance(action, list | np.ndarray):
            return -over_coordinates(np.atleast_1d(_log_density(action, theta)), average=False)
        values = theta if np.shape(theta)[:1] == (len(action),) else [theta] * len(action)
        return -np.array([_log_density(law, value).sum() for law, value in zip(action, values, strict=True)])

    def bayes_action(self, posterior: Distribution) -> Distribution:
        return posterior

    def expected(self, posterior: Distribution, action: Distribution) -> Array:
        nodes = posterior.points() if len(posterior.shape) > 1 else posterior.nodes()
        return nodes.average(-action.joint_log_pdf(nodes.values))


def _log_density(law: Any, value: Any) -> Array:
    if law is None:
        return np.array(np.nan)
    if not hasattr(law, "logpmf") and not hasattr(law, "logpdf"):
        raise InputError(
            f"a predictive must be a distribution, not {type(law).__name__}. "
            "Return one with logpdf or logpmf, such as scipy.stats.norm(mean, sd)."
        )
    return np.asarray(law.logpmf(value) if hasattr(law, "logpmf") else law.logpdf(value), dtype=float)
