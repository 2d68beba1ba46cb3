"""Losses that are either zero or a fixed penalty."""

from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveFloat

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution
from riskstudy.losses.base import Loss, check_shapes, error_of
from riskstudy.models.target import Target
from riskstudy.numerics.roots import find_root
from riskstudy.posteriors.null import ROUNDING, Null, widened


class Window(Loss):
    """Zero if |a − θ| ≤ half_width, and else one: the risk is the chance that the window a ± half_width misses.

    The Bayes action centres the window that holds the most posterior probability.
    """

    numerical: ClassVar[bool] = True

    half_width: PositiveFloat
    """The largest error that costs nothing."""

    @property
    def penalty(self) -> float:
        return 1.0

    def check(self, target: Target) -> None:
        self._require_number(target)

    def _reach(self, near: Any) -> Any:
        """The half width, with room for rounding, so that 0.4 is within 0.1 of 0.3."""
        return self.half_width + ROUNDING * (abs(near) + self.half_width)

    def __call__(self, theta: Array, action: Array) -> Array:
        error = error_of(theta, action)
        np.abs(error, out=error)
        error -= self._reach(theta)
        return np.asarray(np.ceil(np.clip(error, 0, 1, out=error), out=error))

    def breaks(self, action: Array) -> list[Any]:
        return [action - self.half_width, action + self.half_width]

    def expected(self, posterior: Distribution, action: Array) -> Array:
        reach = (self.half_width + self._reach(action)) / 2
        return np.asarray(posterior.cdf(action - reach) + posterior.sf(action + reach))

    @np.errstate(all="ignore")
    def bayes_action(self, posterior: Distribution) -> Array:
        median, width = posterior.median(), self.half_width
        if isinstance(posterior, families.Normal | families.StudentT):
            return median
        # Try the windows that start, end or are centred at a landmark, and then slide the best one until the
        # density is the same at both its ends.
        atoms = posterior.atoms()[0] + np.zeros(median.shape)
        marks = atoms if posterior.discrete else np.concatenate([atoms, posterior.outline()])
        centers = np.concatenate([median[None], marks, marks - width, marks + width])
        misses = np.nan_to_num(self.expected(posterior, centers), nan=np.inf)
        best = np.take_along_axis(centers, misses.argmin(axis=0)[None], axis=0)[0]
        if posterior.discrete:
            return np.asarray(best)

        def slope(center: Array) -> Array:
            return np.asarray(np.exp(posterior.log_pdf(center + width)) - np.exp(posterior.log_pdf(center - width)))

        before = np.where(centers < best, centers, best - 2 * width).max(axis=0)
        after = np.where(centers > best, centers, best + 2 * width).min(axis=0)
        rising = slope(best) > 0
        slid = find_root(slope, np.where(rising, best, before), np.where(rising, after, best), 1e-12 * (after - before))
        return np.where(self.expected(posterior, slid) < misses.min(axis=0), slid, best)

    @property
    def gives(self) -> frozenset[str]:
        return frozenset({"estimate", "lower", "upper"})

    def bayes_decision(self, posterior: Distribution) -> dict[str, Any]:
        center = self.bayes_action(posterior)
        reach = (self.half_width + self._reach(center)) / 2
        return {"estimate": center, "lower": center - reach, "upper": center + reach}


class Hypothesis(Loss):
    """The weighted 0-1 loss of a test: a₀ for rejecting a true null, and a₁ for accepting a false one.

    With both weights one, the risk is the size under the null and one minus the power outside it. The Bayes
    action accepts the null if P(null | x) > a₁ / (a₀ + a₁).
    """

    reads: ClassVar[tuple[str, ...]] = ("reject",)

    null: Null
    """A point, or [low, high] with both ends included. An end may be inf or -inf."""
    false_rejection: PositiveFloat = 1.0
    """a₀."""
    false_acceptance: PositiveFloat = 1.0
    """a₁."""

    @property
    def penalty(self) -> float:
        return max(self.false_rejection, self.false_acceptance)

    def fits(self, parts: Collection[str]) -> bool:
        """A test that gives only a p-value rejects where that is at most 1 − `level`, as the scorer sees to."""
        return "reject" in parts or "p_value" in parts

    def check(self, target: Target) -> None:
        self._require_number(target)
        (least, most), (low, high) = target.limits, widened(self.null)
        if high < least or low > most or (low <= least and high >= most):
            raise InputError(
                f"the null must be a part of the target's range, {least:g} to {most:g}, and not all of it."
            )

    def __call__(self, theta: Array, action: Array) -> Array:
        check_shapes(theta, action)
        low, high = widened(self.null)
        true = (low <= theta) & (theta <= high)
        # A fraction is the chance that a randomised test rejects.
        loss: Array = np.where(true, self.false_rejection, -self.false_acceptance) * action
        loss += np.where(true, 0, self.false_acceptance)
        return loss

    def breaks(self, action: Array) -> list[Any]:
        return list(widened(self.null))

    def expected(self, posterior: Distribution, action: Array) -> Array:
        null = posterior.probability(*widened(self.null))
        return np.asarray(self.false_rejection * null * action + self.false_acceptance * (1 - null) * (1.0 - action))

    def bayes_action(self, posterior: Distribution) -> Array:
        return np.asarray(self.bayes_decision(posterior)["reject"])

    @property
    def gives(self) -> frozenset[str]:
        return frozenset({"reject", "null_probability"})

    def bayes_decision(self, posterior: Distribution) -> dict[str, Any]:
        null = posterior.probability(*widened(self.null))
        return {"reject": at_most(null, self.threshold), "null_probability": null}

    @property
    def threshold(self) -> float:
        """The largest posterior probability of the null at which the Bayes rule rejects it."""
        return self.false_acceptance / (self.false_rejection + self.false_acceptance)


def at_most(values: Array, limit: float) -> Array:
    """1 where a value is at most `limit`, give or take rounding; 0 where it is above; NaN where it is NaN."""
    flags: Array = (values <= limit + 1e-12 * abs(limit)).astype(float)
    flags[np.isnan(values)] = np.nan
    return flags
