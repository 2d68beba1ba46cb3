"""What each replicate of a cell yielded, before it is summed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.decisions.incidents import Log, bounded, merged
from riskstudy.engine.samplers.data_sets import Repeats
from riskstudy.engine.scoring.measures import MEDIANS, SUCCEEDED, Channel, ingredient_of, ingredients, may_be_heavy
from riskstudy.engine.scoring.moments import Known
from riskstudy.engine.sums.running_sums import RunningSums, Sums, end_to_end
from riskstudy.engine.sums.successes import packed

_FEW_VALUES = 256


@dataclass(slots=True)
class Scores:
    """Values for `count` consecutive replicates, with NaN where one failed."""

    count: int
    values: dict[Channel, Array]
    """Each loss by its position, and the raw material of the measures by name."""
    log: Log = field(default_factory=dict)
    known: Known = field(default_factory=dict)
    kept: dict[str, Array] = field(default_factory=dict)
    repeats: Repeats | None = None
    """If given, `values` has an entry for each distinct data set, not for each replicate."""
    light_tailed: tuple[int, ...] = ()
    """The losses that are known to have no heavy tail, which then need not be tracked."""

    def each(self) -> dict[Channel, Array]:
        """`values`, with an entry for each replicate."""
        if self.repeats is None:
            return self.values
        distinct = {id(values): values for values in self.values.values()}
        spread = {key: values.take(self.repeats.index, mode="clip") for key, values in distinct.items()}
        return {channel: spread[id(values)] for channel, values in self.values.items()}

    def only(self, wanted: Array) -> "Scores":
        """These scores as if the rule had failed on the replicates that are not `wanted`."""
        values = {channel: np.where(wanted, each, np.nan) for channel, each in self.each().items()}
        return replace(self, values=values, known={}, kept={}, repeats=None)

    @staticmethod
    def join(pieces: Sequence["Scores"]) -> "Scores":
        if len(pieces) == 1:
            return pieces[0]
        counts = [piece.count for piece in pieces]
        log: Log = {}
        for piece in pieces:
            log = merged(log, piece.log) if piece.log else log
        values = end_to_end([piece.each() for piece in pieces], counts)
        kept = end_to_end([piece.kept for piece in pieces], counts)
        return Scores(sum(counts), values, log, pieces[0].known, kept, light_tailed=pieces[0].light_tailed)

    def running_sums(self) -> RunningSums:
        """The sums of one block, which starts in group 0."""
        few = self.repeats if self.repeats and self.repeats.distinct <= _FEW_VALUES else None
        values = ingredients(self.values, few.totals) if few else ingredients(self.each())
        successes = None if values.pop(SUCCEEDED, None) is None else packed(self.each()[SUCCEEDED])
        sums: dict[Channel, Sums] = {}
        summed: dict[int, Sums] = {}  # Two channels may be one array, as the squared loss and the squared error are.
        for channel, each in values.items():
            if isinstance(channel, str) and ingredient_of(channel) in MEDIANS:
                sums[channel] = Sums.for_median(each[few.index] if few else each)
                continue
            if id(each) not in summed:
                tail = may_be_heavy(channel) and channel not in self.light_tailed
                summed[id(each)] = Sums.of_counts(each, few.counts, few.totals) if few else Sums.of(each, tail)
            sums[channel] = summed[id(each)]
        return RunningSums(self.count, sums, bounded(self.log), self.known, self.kept, successes)
