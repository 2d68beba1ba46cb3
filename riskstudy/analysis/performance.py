"""Performance measures and their Monte Carlo errors, after Morris, White and Crowther (2019).

A mean has its usual error. Every other measure is a smooth function of means, and its error comes from how much each
independent group of replicates moves it. Unlike the paper's formulas, that does not assume normal estimates.
A median's error comes from the spacing of the order statistics around it (McKean and Schrader, 1984).
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.scoring import measures as channels
from riskstudy.engine.sums import medians
from riskstudy.engine.sums.means import LOST_DIGITS, means, scatter
from riskstudy.engine.sums.running_sums import Sums
from riskstudy.engine.sums.tails import is_heavy

_MEANS = {
    "coverage": channels.COVERED,
    "bias_eliminated_coverage": channels.CENTRE_COVERED,
    "interval_length": channels.LENGTH,
    "rejection_rate": channels.REJECT,
}
MEASURES = (
    *("bias", "variance", "empirical_se", "mse", "rmse", "relative_precision", "model_se", "model_se_error"),
    *_MEANS,
    *channels.EXTRAS,
)
"""The name of every measure but the means of an estimator's other numbers."""
_STATUSES = ("ok", "heavy_tail", "infinite", "conditional", "failed", "skipped")
_OK, _HEAVY, _INFINITE, _CONDITIONAL, _FAILED, _SKIPPED = range(6)


class Summed(NamedTuple):
    """One estimator's replicates at one point."""

    sums: Mapping[Any, Sums]
    sizes: Array
    """How many replicates each independent group holds."""
    failed: bool = False
    mse_status: str = "ok"
    """What is known from elsewhere: that its mean squared error is "infinite", or has a "heavy_tail"."""


Row = tuple[str, float, float, int, str]
"""A measure's name, estimate, Monte Carlo error, number of replicates and status."""


@dataclass(frozen=True)
class _Measure:
    """One measure in each of several cells."""

    present: Array
    estimate: Array
    error: Array
    count: Array
    status: Array
    partial: Array
    """Whether some replicates did not count toward it."""
    influence: Array
    """How far each independent part of the run moves it."""
    parts: Array

    def root(self) -> "_Measure":
        root = np.sqrt(self.estimate)
        slope = np.where(root > 0, 0.5 / root, 0)
        return replace(self, estimate=root, error=self.error * slope, influence=self.influence * slope[:, None])


@dataclass(frozen=True, slots=True)
class Performance:
    """One cell's measures, in little space."""

    names: tuple[str, ...]
    numbers: Array
    """For each measure: its estimate, error, count and status."""
    shares: Array | None
    """Each independent group's share of the variance's relative error. Those of two cells subtract, to pair them."""
    coordinates: tuple["Performance", ...] = ()
    """The measures of each coordinate of the target, if they have their own."""

    def rows(self, reference: "Performance | None" = None) -> list[Row]:
        """With a `reference` that saw the same data sets, these include the precision relative to it."""
        rows = dict(zip(self.names, self.numbers.tolist(), strict=True))
        names = list(rows)
        if reference and self.shares is not None and reference.shares is not None:
            top, bottom = reference.numbers[reference.names.index("variance")].tolist(), rows["variance"]
            ratio = top[0] / bottom[0] if bottom[0] else top[0] * math.inf
            gap = reference.shares - self.shares
            error = 100 * ratio * math.sqrt(gap @ gap) if math.isfinite(top[1] + bottom[1] + ratio) else math.nan
            status = max(top[3], bottom[3], _INFINITE * math.isinf(ratio))
            if top[3] == _FAILED != bottom[3]:  # The failure is the reference's, and is reported there.
                status = _SKIPPED
            rows["relative_precision"] = [100 * (ratio - 1), error, bottom[2], status]
            names.insert(names.index("rmse") + 1, "relative_precision")
        ordered = zip(names, map(rows.__getitem__, names), strict=True)
        return [(name, row[0], row[1], int(row[2]), _STATUSES[int(row[3])]) for name, row in ordered]


def performance(cells: Sequence[Summed], exact: bool = False, scrambles: int = 0) -> list[Performance]:
    """The measures of each cell. All have the same number of groups, which fall into any `scrambles` in turn."""
    with np.errstate(all="ignore"):
        found = _Calculation(cells, exact, scrambles).measures()
        shares: Any = [None] * len(cells)
        if variance := found.get("variance"):
            scale = np.sqrt(variance.parts / np.maximum(variance.parts - 1, 1)) / variance.estimate
            relative = (variance.influence * scale[:, None]).astype(np.float32)
            shares = [row if present else None for row, present in zip(relative, variance.present, strict=True)]
    failed = np.array([cell.failed for cell in cells])
    numbers, present = np.zeros((len(cells), len(found), 4)), np.zeros((len(cells), len(found)), dtype=bool)
    for position, measure in enumerate(found.values()):
        status = np.where(failed, _FAILED, np.maximum(measure.status, _CONDITIONAL * measure.partial))
        estimate = np.where(failed, np.nan, measure.estimate)
        trusted = (measure.status == _OK) & np.isfinite(estimate)
        if exact:
            error, count = np.where(trusted, 0, np.nan), np.zeros(len(cells))
        else:
            error, count = np.where(trusted & (measure.count > 1), measure.error, np.nan), measure.count
        numbers[:, position], present[:, position] = np.transpose([estimate, error, count, status]), measure.present
    names = cache(lambda which: tuple(compress(found, which)))
    return [
        Performance(names(which.tobytes()), own[which], each)
        for which, own, each in zip(present, numbers, shares, strict=True)
    ]


class _Calculation:
    def __init__(self, cells: Sequence[Summed], exact: bool, scrambles: int) -> None:
        self.cells, self.exact, self.scrambles = cells, exact, scrambles
        self.sizes = np.array([cell.sizes for cell in cells], dtype=float)
        self.channels = dict.fromkeys(channel for cell in cells for channel in cell.sums)

    def measures(self) -> dict[str, _Measure]:
        found = self._of_estimates(channels.ERROR, channels.SQUARED_ERROR) if channels.ERROR in self.channels else {}
        if channels.RELATIVE_ERROR in self.channels:
            relative = self._of_estimates(channels.RELATIVE_ERROR, channels.SQUARED_RELATIVE_ERROR)["bias"]
            # Nothing is relative to a true value of zero.
            undefined = np.isnan(relative.estimate) & (relative.count < 1e-9)
            found["relative_bias"] = replace(relative, status=np.where(undefined, _SKIPPED, relative.status))
        found |= {name: self._median(name) for name in channels.MEDIANS if name in self.channels}
        if channels.SQUARED_SE in self.channels:
            found["model_se"] = self._mean(channels.SQUARED_SE).root()
            if channels.ERROR_WITH_SE in self.channels:
                with_se = self._of_estimates(channels.ERROR_WITH_SE, channels.SQUARED_ERROR_WITH_SE)
                found["model_se_error"] = self._percent_above(found["model_se"], with_se["empirical_se"])
        others = {name: name for name in sorted(map(str, self.channels)) if name.startswith(channels.OTHER)}
        return found | {name: self._mean(each) for name, each in (_MEANS | others).items() if each in self.channels}

    def _of_estimates(self, error: str, squared_error: str) -> dict[str, _Measure]:
        bias, mse = self._mean(error), self._mean(squared_error)
        known = np.array([_STATUSES.index(cell.mse_status) for cell in self.cells])
        status = np.maximum(mse.status, known)
        mse = replace(mse, status=status, estimate=np.where(status == _INFINITE, np.inf, mse.estimate))
        for cell in np.flatnonzero((status != _OK) & (bias.status == _OK) & bias.present).tolist():
            largest = self.cells[cell].sums[squared_error].largest
            if status[cell] == _INFINITE or largest is None or is_heavy(np.sqrt(largest), int(bias.count[cell])):
                bias.status[cell] = _HEAVY
        variance = self._variance(bias, mse)
        return {"bias": bias, "variance": variance, "empirical_se": variance.root(), "mse": mse, "rmse": mse.root()}

    def _mean(self, channel: str) -> _Measure:
        blank = Sums(np.zeros(self.sizes.shape[1]), 0.0)
        all_sums = [cell.sums.get(channel, blank) for cell in self.cells]
        found = means(all_sums, self.sizes, self.scrambles)
        count, mean, error, status = found.count, found.mean, found.error, np.zeros(len(all_sums), dtype=int)
        for cell, sums in enumerate(all_sums):
            if sums.squares == np.inf:
                status[cell] = _HEAVY if np.isfinite(mean[cell]) else _INFINITE
            elif sums.largest is not None and (tail := sums.tail(own := int(count[cell]))) is not None:
                status[cell] = _HEAVY if is_heavy(tail, own) else _OK
        error[error < 1e-15 * np.abs(mean)] = 0
        if channel in channels.RATES:
            mean = np.clip(mean, 0, 1)
            # No event in n replicates does not show that the rate is zero, so it gets the error of one event.
            error = np.where(np.minimum(mean, 1 - mean) * count < 1e-6, np.maximum(error, 1 / count), error)
        present = np.array([sums is not blank for sums in all_sums])
        partial = np.array([sums.missing is not None and sums.missing.any() for sums in all_sums])
        return _Measure(present, mean, error, count, status, partial, found.influence, found.parts)

    def _median(self, channel: str) -> _Measure:
        """Its error is that of the share of values below the true median, times the quantile function's slope there."""
        below = self._mean(channel)
        estimate, error = np.full((2, len(self.cells)), np.nan)
        for position, cell in enumerate(self.cells):
            if channel in cell.sums and (middle := cell.sums[channel].middle) is not None:
                count = below.count[position]
                share_error = max(below.error[position], 1 / count) if self.scrambles else 0.5 / np.sqrt(count)
                reach = min(1 / np.sqrt(count), 0.5)
                low, estimate[position], high = medians.quantiles(middle, 0.5 + reach * np.array([-1, 0, 1]))
                error[position] = share_error * (high - low) / (2 * reach)
        status = np.select([np.isinf(estimate), np.isinf(error)], [_INFINITE, _HEAVY], _OK)
        return replace(below, estimate=estimate, error=error, status=status)

    def _variance(self, bias: _Measure, mse: _Measure) -> _Measure:
        count, exact = bias.count, self.exact
        spread = mse.estimate - bias.estimate**2
        # Adding the squared error of the mean is Bessel's correction, in a form that holds for Sobol points too.
        variance = spread if exact else np.where(count > 1, spread + bias.error**2, np.nan)
        influence = mse.influence - 2 * bias.estimate[:, None] * bias.influence
        influence *= np.where(spread > 0, variance / spread, 0)[:, None]
        error = np.hypot(scatter(influence, bias.parts), np.sqrt(2) * bias.error**2)
        # Where the bias dwarfs the spread, only the scatter of the groups' means still shows it.
        lost = (spread < LOST_DIGITS * bias.estimate**2) & (exact | (count > 1))
        variance = np.where(lost, 0 if exact else count * bias.error**2, variance)
        error = np.where(lost, variance * np.sqrt(2 / (np.count_nonzero(self.sizes, axis=1) - 1)), error)
        influence[lost] = np.nan
        variance[mse.status == _INFINITE] = np.inf
        return replace(mse, estimate=variance, error=error, influence=influence)

    def _percent_above(self, top: _Measure, bottom: _Measure) -> _Measure:
        ratio = top.estimate / bottom.estimate
        influence = 100 * (top.influence - ratio[:, None] * bottom.influence) / bottom.estimate[:, None]
        return _Measure(
            top.present & bottom.present,
            100 * (ratio - 1),
            scatter(influence, top.parts),
            np.minimum(top.count, bottom.count),
            np.maximum(np.maximum(top.status, bottom.status), _INFINITE * np.isinf(ratio)),
            top.partial | bottom.partial,
            influence,
            top.parts,
        )
