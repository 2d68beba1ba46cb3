"""Soft and hard thresholding."""

from functools import partial
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat
from scipy import special

from riskstudy.core.types import Array
from riskstudy.estimators.base import Estimator, Problem, Rule
from riskstudy.estimators.plug_in import for_any_target
from riskstudy.estimators.shrinkage.common import known_sds
from riskstudy.losses.base import Loss
from riskstudy.numerics.chunks import in_chunks

_NUMBERS_A_CHUNK = 2**15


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
            choose, rows = partial(sure_threshold, sd=sd), _NUMBERS_A_CHUNK // len(sd)
            unit = sd if np.ptp(sd) else sd[0]
            return Rule(lambda y: _soft(y, in_chunks(choose, rows, y)[:, None] * unit))
        level = _level(self.threshold, sd)
        cut = level * sd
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
        level = _level(self.threshold, sd)
        cut = level * sd

        def decide(y: Array) -> Array:
            kept: Array = np.abs(y, dtype=float)
            np.multiply(y, kept > cut, out=kept)
            kept += 0.0  # Turns −0 into 0.
            return kept

        return Rule(decide, risk=lambda loss, theta: _risk(loss, theta, sd, level, 0.0))


def _level(threshold: float | str, sd: Array) -> float:
    """λ, in sds."""
    return float(np.sqrt(2 * np.log(len(sd))) if threshold == "universal" else threshold)


def _soft(y: Array, cut: Array) -> Array:
    removed: Array = np.maximum(y, -cut)  # `clip` takes twice as long between arrays.
    np.minimum(removed, cut, out=removed)
    return np.subtract(y, removed, out=removed)


def sure_threshold(y: Array, sd: Array) -> Array:
    """The λ that minimises Σ sd²·(min(z², λ²) − 2·[|z| ≤ λ]), which is 0 or one of the |z|.

    With the z² in rising order, the sum at the j-th is that of sd²·z² up to it, less twice those sd², plus z² times
    the other sd².
    """
    squares, weights = np.square(y * (1 / sd), order="C"), np.square(sd / sd.max())
    if unequal := np.ptp(sd):
        weights = weights[squares.argsort(axis=1)]
    squares.sort(axis=1)
    passed = weights.cumsum(axis=-1)
    risks = squares * (passed[..., -1:] - passed)
    risks -= 2 * passed
    risks += (weights * squares if unequal else squares).cumsum(axis=1)
    rows, best, limit = np.arange(len(y)), risks.argmin(axis=1), _level("universal", sd) ** 2
    over = np.flatnonzero(squares[rows, best] > limit)
    best[over] = np.where(squares[over] > limit, np.inf, risks[over]).argmin(axis=1)
    return np.where((risks[rows, best] < 0) & (squares[rows, best] <= limit), np.sqrt(squares[rows, best]), 0)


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
