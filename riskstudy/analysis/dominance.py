"""Verdicts on pairs of risk curves."""

from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from riskstudy.analysis.differences import Difference
from riskstudy.core.types import Array

Verdict: TypeAlias = Literal["dominates", "dominated", "better", "worse", "cross", "equivalent", "undecided"]


class Judgement(NamedTuple):
    """A verdict on an estimator against a rival, and the evidence."""

    verdict: Verdict
    points: int
    better_at: int
    """At how many points the band shows a lower risk than the rival's."""
    worse_at: int
    largest_gain: float
    """The most by which the estimated risk is below the rival's, or 0."""
    largest_loss: float
    more: float
    """For `undecided`, about how many times as many replications would settle it."""


def judge(gap: Difference, tolerance: float) -> Judgement:
    """The verdict on the estimator's risk minus the rival's.

    Risks within a share `tolerance` of each other are tied. That excuses a point whose sign is unsettled, but never
    one where the estimator is shown to be worse.
    """
    margin = tolerance * gap.scale
    better, worse = int(np.count_nonzero(gap.upper < 0)), int(np.count_nonzero(gap.lower > 0))
    never_worse, never_better = (gap.upper <= margin).all(), (gap.lower >= -margin).all()
    single = len(margin) == 1
    verdict: Verdict
    if never_worse and never_better:
        verdict = "equivalent"
    elif better and worse:
        verdict = "cross"
    elif better and never_worse:
        verdict = "better" if single else "dominates"
    elif worse and never_better:
        verdict = "worse" if single else "dominated"
    else:
        verdict = "undecided"
    gain, loss = (float(np.fmax.reduce(side, initial=0)) for side in (0 - gap.estimate, gap.estimate))
    more = _more_needed(gap, margin) if verdict == "undecided" else np.nan
    return Judgement(verdict, len(margin), better, worse, gain, loss, more)


def _more_needed(gap: Difference, margin: Array) -> float:
    """The least growth in replications that would give some verdict, if the estimates stayed as they are."""
    reach, estimate = (gap.upper - gap.lower) / 2, gap.estimate

    def growth(room: Array) -> Array:
        """For each point, what it takes for the band to fit in `room`."""
        return np.where(reach == 0, np.where(room >= 0, 0, np.inf), np.where(room > 0, (reach / room) ** 2, np.inf))

    with np.errstate(all="ignore"):
        better, worse = growth(-estimate)[estimate != 0], growth(estimate)[estimate != 0]
        some_better, some_worse = better.min(initial=np.inf), worse.min(initial=np.inf)
        never_worse, never_better = growth(margin - estimate).max(), growth(margin + estimate).max()
    ways = (
        (some_better, never_worse),
        (some_worse, never_better),
        (some_better, some_worse),
        (never_worse, never_better),
    )
    least = min(map(max, ways))
    return float(least) if np.isfinite(least) else np.nan


def crossings(x: Array, gap: Array, lower: Array, upper: Array) -> list[float]:
    """Where a difference changes sign, by linear interpolation between points whose signs the band settles."""
    order = np.argsort(x)
    x, gap = x[order], gap[order]
    signs = (lower[order] > 0).astype(int) - (upper[order] < 0)
    settled = np.flatnonzero(signs)
    found = []
    for left, right in pairwise(settled):
        if signs[left] != signs[right]:
            after = left + int(np.argmax(signs[left] * gap[left : right + 1] <= 0))
            ends = gap[after - 1], gap[after]
            share = ends[0] / (ends[0] - ends[1]) if np.isfinite(ends).all() else 0.5
            found.append(float(x[after - 1] + share * (x[after] - x[after - 1])))
    return found
