"""Distinct counts: count data repeat, so a deterministic rule is run once for each count.

It is run on fixed runs of consecutive counts, so that no result depends on which other counts were wanted.
"""

import math

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.decisions.apply import apply
from riskstudy.engine.decisions.batch import Decisions
from riskstudy.engine.reductions.base import Reduced, SufficientStatistic, Tables
from riskstudy.engine.samplers.data_sets import DataSets, Repeats
from riskstudy.engine.samplers.streams import any_noise
from riskstudy.engine.scenario import Scenario
from riskstudy.estimators.base import Rule
from riskstudy.models.protocols import largest_count_of

MOST_REMEMBERED = 2**12
"""How many runs of counts a rule's tables may hold."""
WIDEST = 2**16
"""Counts that are scattered over a wider range than this repeat too little to gain from."""


class DistinctCounts(SufficientStatistic):
    """The decisions are looked up in the rule's tables, and each distinct count is scored once."""

    tabulates = True

    def decide(self, rule: Rule, data_sets: DataSets, tables: Tables) -> Reduced:
        if distinct := data_sets.shared(_distinct_counts):
            decisions = decisions_on(rule, data_sets.scenario, tables, distinct[0])
            # Only running a user's function shows whether it draws random numbers.
            if rule.deterministic:
                reduced = Reduced(decisions, data_sets.target, distinct[1])
                return reduced.by_replicate(data_sets) if data_sets.target_per_row else reduced
        return super().decide(rule, data_sets, tables)


class DistinctPairs(SufficientStatistic):
    """For a prediction of a new count: each pair of an observed and a new count is scored once."""

    def decide(self, rule: Rule, data_sets: DataSets, tables: Tables) -> Reduced:
        if data_sets.per_row or not (pairs := data_sets.shared(_distinct_pairs)):
            return super().decide(rule, data_sets, tables)
        seen, new, repeats = pairs
        return Reduced(_decide(rule, data_sets.scenario, seen), new, repeats)


def run_length(rule: Rule) -> int:
    """How many consecutive counts the rule is given at once."""
    return 8 if rule.looped else min(256, rule.batch or 256)


def decisions_from(rule: Rule, scenario: Scenario, start: int) -> Decisions:
    """The decisions on the run of counts that begins at `start`."""
    stop = min(start + run_length(rule), (largest_count_of(scenario.model) or 0) + 1)
    return _decide(rule, scenario, np.arange(start, int(stop)))


def _distinct_counts(data_sets: DataSets) -> tuple[Array | range, Repeats] | None:
    """Counts, in order, that include all those of the batch; and which of them each data set has."""
    counts = data_sets.statistic
    low, high = int(counts.min()), int(counts.max())
    if high - low < max(len(counts), 256):
        return range(low, high + 1), Repeats(counts - low, high - low + 1)
    distinct, index = np.unique(counts, return_inverse=True)
    scattered = high - low >= WIDEST and np.count_nonzero(np.diff(distinct) > 1) > len(distinct) / 4
    return None if scattered else (distinct, Repeats(index, len(distinct)))


def _distinct_pairs(data_sets: DataSets) -> tuple[Array, Array, Repeats] | None:
    """Each pair of an observed and a new count in the ranges of the batch, if they are far fewer than its rows."""
    seen, new = data_sets.statistic, data_sets.target
    shape = int(np.ptp(seen)) + 1, int(np.ptp(new)) + 1
    if 4 * math.prod(shape) >= len(seen):
        return None
    rows, columns = np.indices(shape).reshape(2, -1)
    index = (seen - seen.min()) * shape[1] + (new - new.min())
    return seen.min() + rows, new.min() + columns, Repeats(index, len(rows))


def decisions_on(rule: Rule, scenario: Scenario, tables: Tables, counts: Array | range) -> Decisions:
    """The decisions on these counts, from the rule's tables, which are filled as need be."""
    if len(tables) > MOST_REMEMBERED:
        tables.clear()
    length = run_length(rule)
    rows: Array | slice
    if isinstance(counts, range):
        first = counts.start - counts.start % length
        starts, rows = list(range(first, counts.stop, length)), slice(counts.start - first, counts.stop - first)
    else:
        runs, within = np.divmod(counts, length)
        wanted, place = np.unique(runs, return_inverse=True)
        starts, rows = (length * wanted).tolist(), length * place + within
    for start in starts:
        if start not in tables:
            tables[start] = decisions_from(rule, scenario, start)
    return Decisions.join([tables[start] for start in starts]).take(rows)


def _decide(rule: Rule, scenario: Scenario, counts: Array) -> Decisions:
    noise = any_noise(len(counts))
    data = scenario.model.complete(counts, noise, {}) if rule.reads == "observations" else counts
    return apply(rule, data, noise, scenario.target.shape)
