"""Running sums in constant storage.

Replicate i is summed in group i mod GROUPS. The groups are independent, so differences of group sums give paired
errors between cells that were run apart, and a Sobol scramble is a set of groups.
"""

import math
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.decisions.incidents import Log, bounded, merged
from riskstudy.engine.samplers.streams import GROUPS, LONG_BLOCK
from riskstudy.engine.scoring.measures import Channel
from riskstudy.engine.scoring.moments import Known
from riskstudy.engine.sums import medians
from riskstudy.engine.sums.successes import extended

K = TypeVar("K")

TAIL = 256
"""How many of the largest losses are kept, to judge the tail by."""
_STANDS_OUT = 0.02
"""The share of the variance from which one value is worth a look at the tail."""
_ONES = np.ones(LONG_BLOCK // GROUPS)
_EACH_GROUP = _ONES[:GROUPS]


def group_sizes(count: int) -> Array:
    return np.asarray((count + GROUPS - 1 - np.arange(GROUPS)) // GROUPS)


def group_sums(values: Array) -> Array:
    rows, extra = divmod(len(values), GROUPS)
    if not extra:
        return np.asarray(_ONES[:rows].dot(values.reshape(rows, GROUPS)))
    sums = group_sums(values[:-extra])
    sums[:extra] += values[-extra:]
    return sums


@dataclass(slots=True)
class Sums:
    """The sums of one channel, with NaNs left out."""

    groups: Array
    squares: float
    missing: Array | None = None
    """The number of NaNs in each group, if there were any."""
    largest: Array | None = None
    """The largest values, in no order, of the blocks in which one stood out."""
    middle: Array | None = None
    """For a median, a summary of the values (see `medians`). The sums then count those up to their block's median."""

    @classmethod
    def of(cls, values: Array, tail: bool = False) -> "Sums":
        """The sums of consecutive replicates, the first of which is in group 0."""
        squares, missing, present = float(values.dot(values)), None, values
        if squares != squares:
            nans = np.isnan(values)
            missing, present, values = group_sums(nans), values[~nans], np.where(nans, 0, values)
            squares = float(values.dot(values))
        groups = group_sums(values)
        largest = _tail_of(present, float(groups.dot(_EACH_GROUP)), squares) if tail else None
        return cls(groups, squares, missing, largest)

    @classmethod
    def of_counts(cls, values: Array, counts: Array, totals: Array) -> "Sums":
        """The sums where values[j] came up counts[g, j] times in group g, and totals[j] times in all."""
        if math.isfinite(squares := float(totals.dot(values * values))):
            return cls(counts.dot(values), squares)
        nans = np.isnan(values)
        # An infinite value must reach only the groups that drew it.
        terms = np.where(nans | (counts == 0), 0, values)
        missing = counts[:, nans].sum(axis=1) if nans.any() else None
        return cls(np.vecdot(counts, terms), float(np.vdot(counts, terms * terms)), missing)

    @classmethod
    def for_median(cls, values: Array) -> "Sums":
        """What the median of consecutive replicates needs. The groups' counts give its error under Sobol points."""
        nans = np.isnan(values)
        if (middle := medians.summary_of(values[~nans])) is None:
            return cls.of(values)
        below = values <= medians.quantiles(middle, np.array(0.5))
        return replace(cls.of(np.where(nans, np.nan, below)), middle=middle)

    @classmethod
    def absent(cls, count: int) -> "Sums":
        return cls(np.zeros(GROUPS), 0.0, group_sizes(count).astype(float))

    def __add__(self, other: "Sums") -> "Sums":
        total = Sums(self.groups + other.groups, self.squares + other.squares, self.missing, self.largest)
        if other.missing is not None:
            total.missing = other.missing if self.missing is None else self.missing + other.missing
        if other.largest is not None:
            both = other.largest if self.largest is None else np.concatenate([self.largest, other.largest])
            total.largest = _largest(both)
        total.middle = medians.merged(self.middle, other.middle)
        return total

    def tail(self, count: int) -> Array | None:
        """The largest of all `count` values, if one stands out from them all and not just from its own block."""
        if self.largest is None or not _stands_out(self.largest.max(), self.groups.sum(), self.squares, count):
            return None
        return self.largest


def most_unremarkable(total: float, squares: float, count: int) -> float:
    """The largest that one of `count` values can be without standing out."""
    return total / count + math.sqrt(max(_STANDS_OUT * (squares - total * total / count), 0))


def _stands_out(largest: float, total: float, squares: float, count: int) -> bool:
    """Whether the largest value holds a notable share of the variance. If not, no tail is heavy."""
    excess = largest - total / count
    return squares == np.inf or bool(excess * excess > _STANDS_OUT * (squares - total * total / count))


def _tail_of(values: Array, total: float, squares: float) -> Array | None:
    """The largest values, if the very largest stands out."""
    if not values.size or not _stands_out(values.item(values.argmax()), total, squares, len(values)):
        return None
    if len(values) >= 64 * TAIL:
        # A sixteenth of the values shows where to cut, which is quicker than ranking them all.
        sample = values[: len(values) // 16]
        above = values.compress(values >= np.partition(sample, -TAIL // 8)[-TAIL // 8])
        values = above if len(above) >= TAIL else values
    return _largest(values)


def _largest(values: Array) -> Array:
    return np.partition(values, -TAIL)[-TAIL:].copy() if len(values) > TAIL else values.copy()


@dataclass(slots=True)
class RunningSums:
    """All that is kept of `count` consecutive replicates of one cell."""

    count: int
    sums: dict[Channel, Sums]
    log: Log = field(default_factory=dict)
    known: Known = field(default_factory=dict)
    kept: dict[str, Array] = field(default_factory=dict)
    """Each replicate's decision, if the study keeps them."""
    successes: Array | None = None
    """A bit for each replicate that the rule succeeded on, if the study records them."""

    def __add__(self, later: "RunningSums") -> "RunningSums":
        sums = {
            channel: (self.sums.get(channel) or Sums.absent(self.count))
            + (later.sums.get(channel) or Sums.absent(later.count))
            for channel in self.sums | later.sums
        }
        log = bounded(merged(self.log, later.log)) if later.log else self.log
        kept = end_to_end([self.kept, later.kept], [self.count, later.count]) if self.kept or later.kept else {}
        successes = extended(self.successes, self.count, later.successes)
        return RunningSums(self.count + later.count, sums, log, self.known or later.known, kept, successes)


def end_to_end(tables: list[dict[K, Array]], counts: list[int]) -> dict[K, Array]:
    """Columns of values joined in order, with NaN where a table lacks a column."""
    shapes = {name: values.shape[1:] for table in tables for name, values in table.items()}
    return {
        name: np.concatenate(
            [
                table[name] if name in table else np.full((count, *shape), np.nan)
                for table, count in zip(tables, counts, strict=True)
            ]
        )
        for name, shape in shapes.items()
    }
