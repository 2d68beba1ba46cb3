"""Soft and hard thresholding."""

from functools import partial
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat

from riskstudy.core.types import Array
from riskstudy.estimators.aimed import for_any_target
from riskstudy.estimators.base import Estimator, Problem, Rule
from riskstudy.estimators.shrinkage.common import in_pieces, known_sds
from riskstudy.losses.base import Loss
from riskstudy.numerics import special


class SoftThreshold(Estimator):
    """Moves each observation toward 0 by λ sds, and stops at 0 (Donoho and Johnstone, 1994)."""

    threshold: NonNegativeFloat | Literal["universal", "sure"] = "universal"
    """λ: a number, "universal" for √(2 log p), or "sure" for the value up to that with the least unbiased risk
    estimate (Donoho and Johnstone, 1995)."""

    @property
    def continuous(self) -> bool:
        return self.threshold != "sure"

    @for_any_target
    def rule(self, problem: Problem) -> Rule:
        sd = known_sds(problem, self)
        if self.threshold == "sure":
            unit = sd if np.ptp(sd) else sd[0]

            def decide(y: Array) -> Array:
                return _soft(y, in_pieces(partial(sure_threshold, sd=sd), 2**15 // len(sd), y)[:, None] * unit)

            return Rule(decide)
        level = _universal(sd) if self.threshold == "universal" else self.threshold
        cut = level * (sd if np.ptp(sd) else sd[0])
        return Rule(lambda y: _soft(y, cut), risk=lambda loss, theta: _risk(loss, theta, sd, level, level))


class HardThreshold(Estimator):
    """Keeps each observation that is more than λ sds from 0, and sets the rest to 0.

    The rule jumps, so Stein's unbiased risk estimate does not hold for it and cannot choose λ.
    """

    threshold: NonNegativeFloat | Literal["universal"] = "universal"
    """λ: a number, or "universal" for √(2 log p)."""

    @for_any_target
    def rule(self, problem: Problem) -> Rule:
        sd = known_sds(problem, self)
        level = _universal(sd) if self.threshold == "universal" else self.threshold
        cut = level * (sd if np.ptp(sd) else sd[0])

        def decide(y: Array) -> Array:
            kept: Array = np.abs(y, dtype=float)
            np.multiply(y, kept > cut, out=kept)
            kept += 0.0  # Turns −0 into 0.
            return kept

        return Rule(decide, risk=lambda loss, theta: _risk(loss, theta, sd, level, 0.0))


def _universal(sd: Array) -> float:
    return float(np.sqrt(2 * np.log(len(sd))))


def _soft(y: Array, cut: Array) -> Array:
    removed: Array = np.maximum(y, -cut)
    np.minimum(removed, cut, out=removed)
    return np.subtract(y, removed, out=removed)


def sure_threshold(y: Array, sd: Array) -> Array:
    """The λ that minimises Σ sd²·(min(z², λ²) − 2·[|z| ≤ λ]), which is 0 or one of the |z|."""
    if np.ptp(sd):
        unit, squares = 1.0, np.square(y / sd, order="C")
        order = squares.argsort(axis=1)
        squares, weights = np.take_along_axis(squares, order, axis=1), (sd**2)[order]
        passed, change = weights.cumsum(axis=1), (weights * squares).cumsum(axis=1)
    else:
        unit, squares = sd[0], np.square(y, order="C")
        squares.sort(axis=1)
        passed, change = np.arange(1.0, len(sd) + 1), squares.cumsum(axis=1)
    change += squares * (passed[..., -1:] - passed)
    change -= 2 * unit**2 * passed
    rows, best, limit = np.arange(len(y)), change.argmin(axis=1), (unit * _universal(sd)) ** 2
    over = squares[rows, best] > limit
    change[over] = np.where(squares[over] > limit, np.inf, change[over])
    best[over] = change[over].argmin(axis=1)
    return np.where(change[rows, best] < 0, np.sqrt(squares[rows, best]) / unit, 0)


def _risk(loss: Loss, theta: Array, sd: Array, level: float, pull: float) -> Array | None:
    """The squared error of the rule that gives 0 within `level` sds, and beyond that moves `pull` sds toward 0."""
    if (weight := loss.squared_error_weight(len(sd))) is None:
        return None
    mean = np.abs(theta) / sd
    total = mean**2 * (special.ndtr(level - mean) - special.ndtr(-level - mean))
    for edge in (level - mean, level + mean):
        density = np.exp(-(edge**2) / 2) / np.sqrt(2 * np.pi)
        total += (1 + pull**2) * special.ndtr(-edge) + (edge - 2 * pull) * density
    return np.asarray(weight * (total * sd**2).sum(axis=1))
