"""Is one risk lower than another? Every table of conclusions asks here, so that no two of them can disagree.

Estimators see the same data sets, so the error of a difference is paired. Where both exact risks are known, they
settle it. Pairs of cells are given as two arrays of rows, since a study may have millions of them.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from riskstudy.analysis.cells import CELLS_AT_ONCE, arrays_of, batches, ranges
from riskstudy.core.types import Array
from riskstudy.engine.sums.bands import ALPHA

_ROUNDING = 1e-9
"""Relative differences this small are rounding, however steady they are."""
_EXACT_ERROR = 3e-9
"""The relative error of a difference of exact risks: that of each, and rounding."""
_LEAST_TOLERANCE = 1e-8
"""Risks that differ only by rounding are tied, whatever the study's tolerance."""
_FEW_CURVES = 8
_PAIRS_AT_ONCE = 2**10
"""How many pairs of influences are subtracted at a time, so that they stay in the processor's cache."""


class Evidence(NamedTuple):
    """What is known of some differences: from exact risks if there are any, and else from the simulation."""

    value: Array
    lower: Array
    upper: Array
    margin: Array
    """A difference within this of zero is a tie."""

    @property
    def verdict(self) -> Array:
        """For each, "tied" if it is shown to be small, else "better" or "worse" if its sign is, else "undecided"."""
        tied = (self.lower >= -self.margin) & (self.upper <= self.margin)
        names = np.array(["tied", "better", "worse", "undecided"], dtype=object)
        return np.asarray(names[np.select([tied, self.upper < 0, self.lower > 0], [0, 1, 2], 3)])


class Difference(NamedTuple):
    """Some risks less their rivals': the estimate with its 95% band, the exact value, and what follows from them."""

    estimate: Array
    mcse: Array
    lower: Array
    upper: Array
    exact: Array
    scale: Array
    """The smaller of the two risks, which tolerances are relative to."""
    evidence: Evidence

    def columns(self) -> dict[str, Array]:
        """What a table shows of it."""
        return {name: getattr(self, name) for name in ("estimate", "mcse", "lower", "upper", "exact")}


class Curves(NamedTuple):
    """Each field has a value for each estimator in each contest, in that order."""

    contest: Array
    """Numbered from 0."""
    competes: Array
    reference: Array
    row: Array
    """The curve's first cell."""
    points: Array
    """How many its contest has."""
    whole: Array
    """Whether it has all of those points."""
    sound: Array
    length: Array
    """The most replications behind any of its cells' influences."""


class Comparison:
    """Paired comparisons among `cells`, a frame of whole contests as `analysis.cells` describes it.

    Risks within a share `tolerance` of each other are tied. A band allows for `family` such bands at once
    (Bonferroni). By default that is the contest's number of points or of rivals, whichever is greater, so that one band
    serves both a verdict on two curves and the choice of the best at a point.
    """

    def __init__(self, cells: pd.DataFrame, tolerance: float, family: int | None = None) -> None:
        self.cells, self._tolerance = cells, max(tolerance, _LEAST_TOLERANCE)
        numbers = arrays_of(cells, "estimate", "lower", "upper", "exact", "penalty", "unseen")
        self._numbers = np.array(list(numbers.values()))
        self.value: Array = np.where(np.isnan(numbers["exact"]), numbers["estimate"], numbers["exact"])
        """Each cell's exact risk, or else its estimate."""
        self._checkpoints = cells.checkpoints.tolist()
        self.length = np.array([max(own, default=0) for own in self._checkpoints], dtype=np.int64)
        """The replications behind each cell's influences, or 0 if it has none."""
        self.groups = next((len(point.influence) for own in self._checkpoints for point in own.values()), 2)
        """How many independent groups of replicates the errors come from."""
        # A copy in one array is quicker to read, which in a large contest repays its memory only among many rivals.
        stack = len(cells) <= 2 * CELLS_AT_ONCE or (family is None and len(self.curves.row) > _FEW_CURVES)
        self._stacked = self._looked_up(np.arange(len(cells)), self.length) if stack else None
        families = np.full(len(cells), family) if family else self._families()
        sizes, which = np.unique(families, return_inverse=True)
        self._tail, self._t = ALPHA / 2 / families, -special.stdtrit(self.groups - 1, ALPHA / sizes / 2)[which]

    @cached_property
    def curve(self) -> Array:
        """Each cell's place in `curves`."""
        estimator = self.cells.estimator.to_numpy()
        codes = self.cells.contest.to_numpy() * (estimator.max() + 1) + estimator
        return np.asarray(np.unique(codes, return_inverse=True)[1])

    @cached_property
    def curves(self) -> Curves:
        _, first, sizes = np.unique(self.curve, return_index=True, return_counts=True)
        contest, competes, reference, point = arrays_of(
            self.cells, "contest", "competes", "reference", "point"
        ).values()
        contest = np.unique(contest[first], return_inverse=True)[1]
        points, longest = np.zeros(contest[-1] + 1, dtype=np.int64), np.zeros(len(first), dtype=np.int64)
        np.maximum.at(points, contest[self.curve], point + 1)
        np.maximum.at(longest, self.curve, self.length)
        whole, sound = sizes == points[contest], np.bincount(self.curve, self.cells.sound) == sizes
        return Curves(contest, competes[first], reference[first], first, points[contest], whole, sound, longest)

    def _families(self) -> Array:
        contest = self.curves.contest
        rivals = np.bincount(contest, self.curves.competes)[contest] - 1
        return np.asarray(np.maximum(self.curves.points, rivals)[self.curve])

    @cached_property
    def _slots(self) -> tuple[Array, Array, Array]:
        """Every curve's rows by point, end to end, with −1 for a point that it lacks; and their starts and sizes."""
        sizes = self.curves.points
        starts, rows = np.cumsum(sizes) - sizes, np.full(sizes.sum(), -1)
        rows[starts[self.curve] + self.cells.point.to_numpy()] = np.arange(len(self.cells))
        return rows, starts, sizes

    def along(self, curves: Array, rivals: Array) -> Iterator[tuple[Array, Array, Array]]:
        """For each point that a curve shares with its rival: which pair that is, and their two rows. In batches."""
        rows, starts, sizes = self._slots
        for part in batches(sizes[curves], CELLS_AT_ONCE):
            counts = sizes[curves[part]]
            own, other = (rows[ranges(starts[side[part]], counts)] for side in (curves, rivals))
            if (shared := (own >= 0) & (other >= 0)).any():
                yield np.repeat(np.arange(part.start, part.stop), counts)[shared], own[shared], other[shared]

    @np.errstate(all="ignore")
    def difference(self, rows: Array, rivals: Array) -> Difference:
        """The risk of each cell in `rows` less that of the cell in `rivals`."""
        risk, low, high, known, penalty, unseen = self._numbers[:, rows]
        rival_risk, rival_low, rival_high, rival_known, rival_penalty, rival_unseen = self._numbers[:, rivals]
        exact, lengths = known - rival_known, np.minimum(self.length[rows], self.length[rivals])
        mean, error = self._paired(rows, rivals, lengths)
        # Two rules with a 0-1 loss may disagree on data too rare to have been drawn.
        rare = np.where(np.isnan(exact), np.maximum(penalty, rival_penalty), 0) * -np.log(self._tail[rows]) / lengths
        reach = np.maximum(self._t[rows] * error, rare)
        # Rules that never differed have the same tail too.
        below, above = (np.maximum(reach, tail * (error > 1e-6 * tail)) for tail in (rival_unseen, unseen))
        # Unpaired bounds serve where a risk was integrated, or is infinite or open above.
        paired = ~np.isnan(mean) & np.isfinite(high) & np.isfinite(rival_high)
        estimate, mcse = np.where(paired, mean, risk - rival_risk), np.where(paired, error, np.nan)
        lower, upper = (
            np.where(paired, mean - below, low - rival_high),
            np.where(paired, mean + above, high - rival_low),
        )
        settled = ~np.isnan(exact)
        scale = np.where(settled, np.minimum(abs(known), abs(rival_known)), np.minimum(abs(risk), abs(rival_risk)))
        scale = np.where(np.isfinite(scale), scale, 0)
        # A band that leaves out the exact difference is known to have missed.
        lower = np.where(np.isnan(lower), -np.inf, np.fmin(lower, exact)) - _ROUNDING * scale
        upper = np.where(np.isnan(upper), np.inf, np.fmax(upper, exact)) + _ROUNDING * scale
        both_infinite = (risk == np.inf) & (rival_risk == np.inf)
        lower[both_infinite] = upper[both_infinite] = 0
        evidence = Evidence(
            np.where(settled, exact, estimate),
            np.where(settled, exact - _EXACT_ERROR * scale, lower),
            np.where(settled, exact + _EXACT_ERROR * scale, upper),
            self._tolerance * scale,
        )
        return Difference(estimate, mcse, lower, upper, exact, scale, evidence)

    def _paired(self, rows: Array, rivals: Array, lengths: Array) -> tuple[Array, Array]:
        """The difference and its standard error, from the replicates that both cells have. NaN if they have none."""
        mean, squares = np.full((2, len(rows)), np.nan)
        for start in range(0, len(rows) if lengths.any() else 0, _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            own, gaps = self._after(rows[part], lengths[part])
            other, influences = self._after(rivals[part], lengths[part])
            gaps -= influences
            mean[part], squares[part] = own - other, np.einsum("ij,ij->i", gaps, gaps)
        return mean, np.sqrt(squares * self.groups / (self.groups - 1))

    def _after(self, rows: Array, lengths: Array) -> tuple[Array, Array]:
        """The means and influences of these cells after these numbers of replications."""
        if self._stacked is None:
            return self._looked_up(rows, lengths)
        means, influences = (column[rows] for column in self._stacked)
        if (earlier := (lengths < self.length[rows]) & (lengths > 0)).any():
            means[earlier], influences[earlier] = self._looked_up(rows[earlier], lengths[earlier])
        return means, influences

    def _looked_up(self, rows: Array, lengths: Array) -> tuple[Array, Array]:
        pairs, blank = zip(rows.tolist(), lengths.tolist(), strict=True), (np.nan, np.zeros(self.groups))
        means, influences = zip(*(self._checkpoints[row].get(length, blank) for row, length in pairs), strict=True)
        return np.array(means), np.array(influences)


def comparisons(cells: pd.DataFrame, tolerance: float) -> Iterator[Comparison]:
    """The comparisons among `cells`, a few contests at a time and in their order."""
    contest = cells.contest.to_numpy()
    order, sizes = np.argsort(contest, kind="stable"), np.unique(contest, return_counts=True)[1]
    ends = np.r_[0, np.cumsum(sizes)]
    for part in batches(sizes, CELLS_AT_ONCE):
        yield Comparison(cells.take(order[ends[part.start] : ends[part.stop]]), tolerance)
