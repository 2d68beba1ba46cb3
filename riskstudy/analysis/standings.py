"""Which estimator has the least risk at each point, and which the least maximum risk.

Both follow one rule. An entrant is `beaten` if it is shown to be worse than any other. Of the rest, the one with the
least value is `best`. Another is `tied` if it is shown to be close to that one, and else `undecided`.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from riskstudy.analysis.cells import CELLS_AT_ONCE, arrays_of, batches, ranges
from riskstudy.analysis.comparison import Comparison, Evidence
from riskstudy.core.types import Array
from riskstudy.engine.risk import WORST_FIRST
from riskstudy.engine.sums.bands import ALPHA

STANDINGS = ("best", "tied", "undecided", "beaten")
_ROUNDING = 1e-12
"""Values within this share of the least are equal, and the first of them leads."""


def _standings(entrants: Array, group: Array, value: Array, compare: Callable[[Array, Array], Evidence]) -> Array:
    """The standing of each entrant in its group. `compare` takes two arrays of entrants."""
    order = np.argsort(group, kind="stable")
    entrants, value = entrants[order], value[order]
    _, starts, group, sizes = np.unique(group[order], return_index=True, return_inverse=True, return_counts=True)
    everyone = np.arange(len(entrants))

    def verdicts(own: Array, rivals: Array) -> Array:
        found = np.full(len(own), "tied", dtype=object)
        apart = np.flatnonzero(own != rivals)
        for start in range(0, len(apart), CELLS_AT_ONCE):
            part = apart[start : start + CELLS_AT_ONCE]
            found[part] = compare(entrants[own[part]], entrants[rivals[part]]).verdict
        return found

    def leaders(values: Array) -> Array:
        least = np.minimum.reduceat(values, starts)[group]
        equal = values <= least + _ROUNDING * abs(least)
        return np.asarray(np.minimum.reduceat(np.where(equal, everyone, len(everyone)), starts)[group])

    # Most entrants are beaten by the least value, and so need no other comparison.
    least = leaders(value)
    verdict = verdicts(everyone, least)
    beaten = verdict == "worse"
    left = np.flatnonzero(~beaten & (np.bincount(group, ~beaten) > 1)[group])
    for part in batches(sizes[group[left]], CELLS_AT_ONCE):
        counts = sizes[group[left[part]]]
        own, rivals = np.repeat(left[part], counts), ranges(starts[group[left[part]]], counts)
        beaten[own[verdicts(own, rivals) == "worse"]] = True
    # A band that missed could leave no one unbeaten, and then the least value still leads.
    leader = np.where(np.bincount(group, ~beaten)[group] > 0, leaders(np.where(beaten, np.inf, value)), least)
    moved = np.flatnonzero(leader != least)
    verdict[moved] = verdicts(moved, leader[moved])
    standing = np.empty(len(entrants), dtype=object)
    standing[order] = np.select(
        [leader == everyone, beaten, verdict == "tied"], ["best", "beaten", "tied"], "undecided"
    )
    return standing


def best(comparison: Comparison) -> pd.DataFrame:
    """The `standing` of each competing cell with a finite risk that is not beaten at its point."""
    cells = comparison.cells
    rows = np.flatnonzero(cells.competes.to_numpy() & cells.sound.to_numpy() & (comparison.value < np.inf))
    point = cells.point.to_numpy()
    group = (cells.contest.to_numpy() * (point.max() + 1) + point)[rows]
    standing = _standings(rows, group, comparison.value[rows], lambda *pairs: comparison.difference(*pairs).evidence)
    unbeaten = standing != "beaten"
    return pd.DataFrame({"cell": cells.index.to_numpy()[rows[unbeaten]], "standing": standing[unbeaten]})


@np.errstate(invalid="ignore")
def maximum_risk(comparison: Comparison) -> pd.DataFrame:
    """Each curve's greatest risk with a 95% band, and its standing as `minimax`.

    `cell` is the curve's first and `top_cell` that of its greatest estimate. `judged` says whether it gets verdicts.
    The numbers are NaN for a curve with a gap in it.

    The greatest of many estimates is too high, so the lower ends are widened to hold at all points at once
    (Bonferroni). The upper ends need no widening: the greatest of them is at least that at the true maximum.
    """
    cells, curves, curve = comparison.cells, comparison.curves, comparison.curve
    estimate, lower, upper, exact = arrays_of(cells, "estimate", "lower", "upper", "exact").values()
    sizes = np.bincount(curve)
    starts, (kinds, which) = np.cumsum(sizes) - sizes, np.unique(sizes, return_inverse=True)
    quantiles = special.stdtrit(comparison.groups - 1, ALPHA / (2 * np.append(kinds, 1)))
    widening = np.where(comparison.length > 0, (quantiles[:-1] / quantiles[-1])[which][curve], 1)
    widened = np.where(widening > 1, estimate - widening * (estimate - lower), lower)
    widened = np.maximum(widened, np.where(lower >= 0, 0, -np.inf))
    order = np.lexsort((-estimate, curve))
    greatest = np.maximum.reduceat(np.array([estimate, widened, upper, exact])[:, order], starts, axis=1)
    status = np.minimum.reduceat(np.array([WORST_FIRST.index(each) for each in cells.status.tolist()])[order], starts)
    judged, names = curves.competes & curves.sound, cells.index.to_numpy()
    top = np.lexsort((-comparison.value, curve))[starts]
    # A maximum over part of the parameter space is no rival to one over all of it.
    whole, minimax = judged & curves.whole, np.full(len(top), None, dtype=object)
    minimax[whole] = "beaten"
    finite = np.flatnonzero(whole & (comparison.value[top] < np.inf))
    minimax[finite] = _standings(
        finite, curves.contest[finite], comparison.value[top[finite]], partial(_of_maxima, comparison, top)
    )
    return pd.DataFrame(
        {
            "cell": names[curves.row],
            "top_cell": names[order[starts]],
            **dict(zip(("estimate", "lower", "upper", "exact"), greatest, strict=True)),
            "minimax": minimax,
            "judged": judged,
            "status": np.array(WORST_FIRST)[status],
        }
    )


def _of_maxima(comparison: Comparison, top: Array, curves: Array, rivals: Array) -> Evidence:
    """What is known of each curve's maximum less its rival's. `top` is the row at which each seems to have it.

    For any point t, max f − max g is at least the least over x of f(t) − g(x). It is also at least the least of
    f(x) − g(x), which pairs far better. The upper bounds mirror these.
    """
    tops = comparison.difference(top[curves], top[rivals]).evidence
    if comparison.curves.points.max() == 1:
        return tops
    lower, upper = np.empty((2, len(curves)))
    for pair, own, other in comparison.along(curves, rivals):
        pairs, starts = np.unique(pair, return_index=True)
        level = comparison.difference(own, other).evidence
        from_top = comparison.difference(top[curves[pair]], other).evidence
        to_top = comparison.difference(own, top[rivals[pair]]).evidence
        lower[pairs] = np.minimum.reduceat([from_top.lower, level.lower], starts, axis=1).max(axis=0)
        upper[pairs] = np.maximum.reduceat([to_top.upper, level.upper], starts, axis=1).min(axis=0)
    return tops._replace(lower=lower, upper=upper)
