"""Soft and hard thresholding."""

from functools import partial
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat
from scipy import special

from riskstudy.core.types import Array
from riskstudy.estimators.base import Estimator, Problem, Rule
from riskstudy.estimators.plug_in import for_any_target
from riskstudy.estimators.shrinkage.common import in_pieces, known_sds
from riskstudy.losses.base import Loss

_NUMBERS = 150_000
"""In one piece of a batch. A power of two would make it slow to transpose."""
_RUNNING = np.triu(np.ones((8, 8)))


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
            rows, unit = _NUMBERS // len(sd), _unit(sd)
            return Rule(lambda y: _soft(y, in_pieces(partial(sure_threshold, sd=sd), rows, y)[:, None] * unit))
        level = _level(self.threshold, sd)
        cut = level * _unit(sd)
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
        cut = level * _unit(sd)

        def decide(y: Array) -> Array:
            kept: Array = np.abs(y, dtype=float)
            np.multiply(y, kept > cut, out=kept)
            kept += 0.0  # Turns −0 into 0.
            return kept

        return Rule(decide, risk=lambda loss, theta: _risk(loss, theta, sd, level, 0.0))


def _level(threshold: float | str, sd: Array) -> float:
    return float(np.sqrt(2 * np.log(len(sd))) if threshold == "universal" else threshold)


def _unit(sd: Array) -> Array:
    return sd if np.ptp(sd) else sd[0]


def _soft(y: Array, cut: Array) -> Array:
    removed: Array = y.clip(-cut, cut, dtype=float)
    return np.subtract(y, removed, out=removed)


def sure_threshold(y: Array, sd: Array) -> Array:
    """The λ that minimises Σ sd²·(min(z², λ²) − 2·[|z| ≤ λ]), which is 0 or one of the |z|.

    From one z² to the next, that sum rises by the gap times the sd² not yet passed, and then falls by 2·sd².
    """
    p, limit = len(sd), _level("universal", sd) ** 2
    if np.ptp(sd):
        unit, squares = 1.0, np.square(y / sd, order="C")
        order = squares.argsort(axis=1)
        squares, weights = np.take_along_axis(squares, order, axis=1), (sd**2)[order]
        ahead = weights[:, ::-1].cumsum(axis=1)[:, ::-1]
    else:
        unit = weights = sd[0] ** 2
        squares, ahead = np.ascontiguousarray(np.square(y, dtype=float)), np.arange(p, 0.0, -1)
        squares.view(np.int64).sort(axis=1)  # Squares are in the order of their bits, which sort faster.
    steps = np.empty((len(y), p + -p % len(_RUNNING)))
    steps[:, 0], steps[:, p:] = squares[:, 0], 0
    np.subtract(squares[:, 1:], squares[:, :-1], out=steps[:, 1:p])
    steps[:, :p] *= ahead
    steps[:, :p] -= 2 * weights
    change = _running_sums(steps)[:, :p]
    rows, best = np.arange(len(y)), change.argmin(axis=1)
    if (over := squares[rows, best] > unit * limit).any():
        change[over] = np.where(squares[over] > unit * limit, np.inf, change[over])
        best[over] = change[over].argmin(axis=1)
    return np.where(change[rows, best] < 0, np.sqrt(squares[rows, best] / unit), 0)


def _running_sums(steps: Array) -> Array:
    """Along rows of whole blocks, which are changed. Matrix products take a third of the time of `cumsum`."""
    blocks = steps.reshape(-1, len(_RUNNING))
    steps[:, len(_RUNNING) :: len(_RUNNING)] += (blocks @ _RUNNING[0]).reshape(len(steps), -1)[:, :-1].cumsum(axis=1)
    return np.asarray(blocks @ _RUNNING).reshape(steps.shape)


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
