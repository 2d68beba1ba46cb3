"""Where does a noisy curve first reach a level? The search, and an interval for the answer.

The interval inverts the tests at the points that were tried. It runs from the last point before which the curve is
shown to fall short, to the first from which it is shown to have arrived. That assumes no shape for the curve, and holds
whether or not the points share their random numbers. SciPy's root finders take exact functions, one at a time.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.engine.sums.bands import ALPHA

_FIRST_POINTS = 7
_MOST_FIRST_POINTS = 17
_FINEST = 1e-6
"""The share of the range within which a search of exact values stops."""
_SLACK = 0.15
"""The ends of the interval are located to within this share of its width."""
_NEIGHBOURS, _NEIGHBOURS_IF_RAGGED, _NEIGHBOURS_FOR_COUNTS = 2, 32, 128
"""How many whole numbers are tried on each side of the answer."""
_FALSE_ALARM = 0.005
"""The chance that noise makes a monotone curve seem not to be."""
_ROUNDING = 1e-7
Z = -float(special.ndtri(ALPHA / 2))


class Reading(NamedTuple):
    """The curve at one point, with a 95% band."""

    value: float
    lower: float
    upper: float


class Answer(NamedTuple):
    """Where the level is first reached. An end of the interval that lies beyond the range is infinite."""

    estimate: float
    lower: float
    upper: float
    monotone: bool
    short_again: float = math.nan
    """The last point beyond the answer at which the curve is shown to fall short again, if there is one."""


def first_points(levels: Iterable[float], whole: bool) -> list[float]:
    """Where a search starts: at a factor's own levels, thinned if they are many and filled in if they are few."""
    points = sorted(levels)
    if len(points) > _MOST_FIRST_POINTS:
        return [points[at] for at in np.linspace(0, len(points) - 1, _MOST_FIRST_POINTS).round().astype(int)]
    while len(points) < _FIRST_POINTS:
        gaps = np.diff(np.log(points) if points[0] > 0 else points) * (np.diff(points) > whole)
        if not gaps.any():
            break
        widest = int(gaps.argmax())
        points.insert(widest + 1, _between(points[widest], points[widest + 1], whole))
    return points


def _between(low: float, high: float, whole: bool) -> float:
    """The middle, by ratio where that makes sense, as most curves flatten with a sample size."""
    middle = math.sqrt(low) * math.sqrt(high) if low > 0 else (low + high) / 2
    return min(max(round(middle), low + 1), high - 1) if whole else middle


class Search:
    """The search along one curve. Give it `readings` at the `next_points` until there are none.

    The curve is taken to start on the near side of `level`, so it may reach it by rising or by falling. With `whole`,
    only whole numbers are tried. `on_counts` says that the data are counts, whose curves are often saw-toothed.
    """

    def __init__(self, level: float, whole: bool, on_counts: bool = False) -> None:
        self.level, self._whole, self._on_counts = level, whole, on_counts
        self.readings: dict[float, Reading] = {}
        """NaN where the curve has no value."""

    def next_points(self) -> set[float]:
        curve = self._curve()
        if curve is None or curve.first is None:
            return set()
        x, doubtful = curve.x, curve.x[curve.first_possible : curve.first_sure]
        width = np.ptp(doubtful) if len(doubtful) else 0
        finest = max(_SLACK * width, 1 if self._whole else _FINEST * (x[-1] - x[0]))
        ends = {at for at in (curve.first_possible, curve.first, curve.first_sure) if 0 < at < len(x)}
        brackets = [(x.item(at - 1), x.item(at)) for at in ends if x[at] - x[at - 1] > finest]
        wanted = {_between(low, high, self._whole) for low, high in brackets} - self.readings.keys()
        if wanted or not self._whole:
            return wanted
        # Bisection finds some crossing of a saw-toothed curve. Only its neighbours can show an earlier one.
        reach = _NEIGHBOURS_FOR_COUNTS if self._on_counts else _NEIGHBOURS if curve.monotone else _NEIGHBOURS_IF_RAGGED
        centre = x.item(curve.first)
        neighbours = range(max(centre - reach, x[0]), min(centre + reach, x[-1]) + 1)
        return {each for each in neighbours if each not in self.readings}

    def answer(self) -> Answer | None:
        """None if the curve has fewer than two values."""
        if (curve := self._curve()) is None:
            return None
        if curve.first is None:
            return Answer(math.nan, math.nan, math.nan, curve.monotone)
        x = curve.x
        lower = x[curve.first_possible - 1] + self._whole if curve.first_possible else -math.inf
        upper = x[curve.first_sure] if curve.first_sure < len(x) else math.inf
        estimate = math.ceil(curve.crossing() - _ROUNDING) if self._whole else curve.crossing()
        again = x[curve.first :][curve.short[curve.first :]]
        last = again[-1] if len(again) and not curve.monotone else math.nan
        return Answer(float(np.clip(estimate, lower, upper)), float(lower), float(upper), curve.monotone, float(last))

    def _curve(self) -> "_Curve | None":
        known = {at: reading for at, reading in sorted(self.readings.items()) if not math.isnan(reading.value)}
        return _Curve(np.array(list(known)), np.array(list(known.values())), self.level) if len(known) > 1 else None


class _Curve:
    """The readings as distances past the level, so that the curve starts below zero and reaches the level at zero."""

    @np.errstate(invalid="ignore")
    def __init__(self, x: Array, readings: Array, level: float) -> None:
        start = readings[0, 0] if readings[0, 0] != level else 2 * level - readings[-1, 0]
        self.x = x
        self.gap, *band = (readings.T - level) * (1 if start < level else -1)
        low, high = np.minimum(*band), np.maximum(*band)
        self.monotone = _is_monotone(self.gap, np.nan_to_num(high - low, posinf=np.inf) / (2 * Z), level)
        self.short, arrived = high < 0, low >= 0
        self.first = int(np.argmax(self.gap >= 0)) if (self.gap >= 0).any() else None
        """The index of the first point whose estimate has reached the level."""
        self.first_possible = int(np.argmin(self.short))
        """That of the first that is not shown to fall short."""
        self.first_sure = int(np.flatnonzero(~arrived).max(initial=-1)) + 1
        """That of the first by which the level is shown to have been reached, or their number if there is none."""
        if not self.monotone:
            # Any one point settles it, so the bands must hold for all the doubtful ones at once (Bonferroni).
            doubtful = max(int(np.count_nonzero(~self.short & ~arrived)), 1)
            widened = self.gap + (low - self.gap) * -special.ndtri(ALPHA / 2 / doubtful) / Z
            self.first_sure = int(np.argmax([*((widened >= 0) | (low == np.inf)), True]))

    def crossing(self) -> float:
        """Where a line through the points around the first crossing is zero."""
        assert self.first is not None
        start, stop = (self.first_possible, self.first_sure) if self.monotone else (self.first, self.first)
        near = slice(max(start - 1, 0), stop + 1)
        x, gap = self.x[near], self.gap[near]
        if len(x) > 1 and np.isfinite(gap).all():
            offset = x - x.mean()
            if (slope := offset @ gap / (offset @ offset)) > 0:
                return float(np.clip(x.mean() - gap.mean() / slope, x[0], x[-1]))
        return float(self.x[self.first])


def _is_monotone(values: Array, errors: Array, level: float) -> bool:
    """Whether the values are not shown both to rise and to fall, with the points taken as independent."""
    earlier, later = np.triu_indices(len(values), 1)
    noise = -special.ndtri(_FALSE_ALARM / len(earlier)) * np.hypot(errors[earlier], errors[later])
    rounding = _ROUNDING * np.abs(values[np.isfinite(values)] + level).max(initial=0)
    change = values[later] - values[earlier]
    return not ((change > noise + rounding).any() and (change < -noise - rounding).any())
