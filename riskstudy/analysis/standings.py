"""Which of several risks is least, and which curve has the least maximum, with ties found by paired tests.

Everything works on all of a study's cells at once. A group is the set of cells that share a number in an array.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

from riskstudy.analysis.differences import Curve, difference
from riskstudy.core.types import Array
from riskstudy.engine.bands import ALPHA

_AT_ONCE = 4096
"""The most pairs that are compared at a time, which bounds memory."""


def _beaten(cells: Curve, own: Array, rivals: Array, family: int, tolerance: float) -> Array:
    """Whether each of the cells `own` is shown to be above its rival, allowing for `family` such tests at once."""
    shown = np.zeros(len(own), dtype=bool)
    for start in range(0, len(own), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        gap = difference(cells.take(own[part].tolist()), cells.take(rivals[part].tolist()), family)
        shown[part] = (gap.lower > 0) & (gap.upper > tolerance * gap.scale)
    return shown


def _least(values: Array, group: Array, among: Array, count: int) -> Array:
    """For each of `count` groups, the first of `among` with its least value, or −1 if it has none."""
    order = among[np.lexsort((values[among], group[among]))][::-1]
    least = np.full(count, -1)
    least[group[order]] = order
    return least


def best_cells(cells: Curve, point: Array, competing: Array, rivals: int, tolerance: float) -> tuple[Array, Array]:
    """The cells with the least finite risk at their point, and the others that are not shown to be worse.

    The tests allow for each of `rivals` estimators being compared with the best.
    """
    among = np.flatnonzero(competing & cells.sound & (cells.estimate < np.inf))
    leader = _least(cells.estimate, point, among, point.max() + 1)[point[among]]
    others, against = among[among != leader], leader[among != leader]
    return among[among == leader], others[~_beaten(cells, others, against, max(rivals - 1, 1), tolerance)]


class Maxima(NamedTuple):
    """The greatest risk on each curve. All are NaN for a curve with a gap in it."""

    cell: Array
    estimate: Array
    lower: Array
    upper: Array
    exact: Array
    sound: Array
    """Whether every point of the curve is."""


@np.errstate(invalid="ignore")
def maxima(cells: Curve, curve: Array) -> Maxima:
    """Each curve's maximum with a 95% band.

    The greatest of many estimates is too high, so the lower ends are widened to hold at all points at once
    (Bonferroni). The upper ends need no widening: the greatest of them is at least that at the true maximum.
    """
    sizes = np.bincount(curve)
    kinds, which = np.unique(sizes, return_inverse=True)
    quantiles = stats.t.isf(ALPHA / (2 * np.append(kinds, 1)), cells.groups - 1)
    widening = np.where(cells.length > 0, (quantiles[:-1] / quantiles[-1])[which][curve], 1)
    lower = np.where(widening > 1, cells.estimate - widening * (cells.estimate - cells.lower), cells.lower)
    lower = np.maximum(lower, np.where(cells.lower >= 0, 0, -np.inf))
    columns = np.array([cells.estimate, lower, cells.upper, cells.exact, ~cells.sound])
    order = np.argsort(curve, kind="stable")
    estimate, lower, upper, exact, unsound = np.maximum.reduceat(columns[:, order], np.cumsum(sizes) - sizes, axis=1)
    return Maxima(_least(-cells.estimate, curve, order, len(sizes)), estimate, lower, upper, exact, unsound == 0)


def minimax_curves(
    cells: Curve, curve: Array, top: Maxima, setting: Array, competing: Array, rivals: int, tolerance: float
) -> Array:
    """For each curve "best" if its maximum is the least of its setting, "tied", "beaten", or None for no verdict.

    A curve is beaten when its worst point is shown to be above every point of the best curve.
    """
    standing = np.full(len(setting), None, dtype=object)
    among = np.flatnonzero(competing & top.sound)
    standing[among] = "beaten"
    among = among[top.estimate[among] < np.inf]
    leader = _least(top.estimate, setting, among, setting.max() + 1)[setting[among]]
    standing[leader] = "best"
    close = (among != leader) & ~(top.lower[among] > top.upper[leader] + 2 * tolerance * abs(top.upper[leader]))
    others, against = among[close], leader[close]
    sizes = np.bincount(curve)
    lengths = sizes[against]
    within = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    points = np.argsort(curve, kind="stable")[np.repeat((np.cumsum(sizes) - sizes)[against], lengths) + within]
    challenger = np.repeat(others, lengths)
    shown = _beaten(cells, top.cell[challenger], points, int(sizes.max()) * max(rivals - 1, 1), tolerance)
    standing[challenger[~shown]] = "tied"
    return standing
