"""Paired differences between risk curves, with bands that hold over the whole curve at once."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import stats

from riskstudy.core.types import Array
from riskstudy.engine.bands import ALPHA
from riskstudy.engine.risk import Risk

_ROUNDING = 1e-9
"""Relative differences this small are rounding, however steady they are."""


class Curve:
    """Risks under one loss, as arrays: usually one estimator's, at the points of a parameter space."""

    def __init__(self, risks: Sequence[Risk]) -> None:
        self.risks = risks
        self.estimate, self.lower, self.upper, self.exact, self.penalty, self.unseen, self.length = np.array(
            [(r.estimate, r.lower, r.upper, r.exact, r.penalty, r.unseen, max(r.checkpoints, default=0)) for r in risks]
        ).T

    def take(self, points: Iterable[int]) -> "Curve":
        return Curve([self.risks[point] for point in points])

    @cached_property
    def sound(self) -> Array:
        """Which points have a risk and an error that a verdict can rest on."""
        judged = ("ok", "heavy_tail", "infinite")
        return np.array([risk.status in judged and risk.upper == risk.upper for risk in self.risks])

    @property
    def groups(self) -> int:
        """How many independent groups the errors come from."""
        return next((len(point.influence) for risk in self.risks for point in risk.checkpoints.values()), 2)

    def after(self, lengths: Array) -> tuple[Array, Array]:
        """Means and influences after these numbers of replications; zeros where the number is 0."""
        if (lengths == self.length).all():
            return self._final
        return self._after(lengths)

    @cached_property
    def _final(self) -> tuple[Array, Array]:
        return self._after(self.length)

    def _after(self, lengths: Array) -> tuple[Array, Array]:
        points = [risk.checkpoints.get(int(length)) for risk, length in zip(self.risks, lengths, strict=True)]
        blank = 0 * next(point.influence for point in points if point)
        means = np.array([point.mean if point else 0.0 for point in points])
        return means, np.array([point.influence if point else blank for point in points])


class Difference(NamedTuple):
    """One curve minus another, point by point."""

    estimate: Array
    mcse: Array
    lower: Array
    upper: Array
    scale: Array
    """The smaller of the two risks, which tolerances are relative to."""

    def flipped(self) -> "Difference":
        return Difference(0 - self.estimate, self.mcse, 0 - self.upper, 0 - self.lower, self.scale)


def difference(first: Curve, second: Curve, family: int | None = None) -> Difference:
    """`first` minus `second`, with a 95% band that is simultaneous over the points, or over `family` (Bonferroni)."""
    with np.errstate(all="ignore"):
        # Unpaired bounds serve where a risk is exact, infinite or open above.
        estimate, mcse = first.estimate - second.estimate, np.full(len(first.risks), np.nan)
        lower, upper = first.lower - second.upper, first.upper - second.lower
        lengths = np.minimum(first.length, second.length)
        if (paired := (lengths > 0) & np.isfinite(first.upper) & np.isfinite(second.upper)).any():
            mean, error, reach = _paired(first, second, lengths, family or len(lengths))
            estimate, mcse = np.where(paired, mean, estimate), np.where(paired, error, mcse)
            # Rules that never differed have the same tail too.
            below, above = (
                np.maximum(reach, curve.unseen * (error > 1e-6 * curve.unseen)) for curve in (second, first)
            )
            lower, upper = np.where(paired, mean - below, lower), np.where(paired, mean + above, upper)
        scale = np.minimum(np.abs(first.estimate), np.abs(second.estimate))
        scale = np.where(np.isfinite(scale), scale, 0)
        # A band that leaves out the exact difference is known to have missed.
        exact = first.exact - second.exact
        lower = np.where(np.isnan(lower), -np.inf, np.fmin(lower, exact)) - _ROUNDING * scale
        upper = np.where(np.isnan(upper), np.inf, np.fmax(upper, exact)) + _ROUNDING * scale
        tied = (first.estimate == np.inf) & (second.estimate == np.inf)
        return Difference(estimate, mcse, np.where(tied, 0, lower), np.where(tied, 0, upper), scale)


def _paired(first: Curve, second: Curve, lengths: Array, family: int) -> tuple[Array, Array, Array]:
    """The difference, its error and the band's half-width, from the replicates that both curves have."""
    (mean, influence), (other_mean, other_influence) = first.after(lengths), second.after(lengths)
    gaps = influence - other_influence
    groups, each = gaps.shape[1], ALPHA / family
    error = np.sqrt(np.einsum("ij,ij->i", gaps, gaps) * groups / (groups - 1))
    reach = stats.t.isf(each / 2, groups - 1) * error
    # Two rules with a 0-1 loss may disagree on data too rare to have been drawn.
    unseen = np.where(np.isnan(first.exact - second.exact), np.maximum(first.penalty, second.penalty), 0)
    return mean - other_mean, error, np.maximum(reach, unseen * -np.log(each / 2) / lengths)
