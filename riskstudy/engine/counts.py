"""Count data repeat, so a deterministic rule is run once for each count.

It is run on fixed runs of consecutive counts, so that no result depends on which other counts were wanted.
"""

import math

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.engine.apply import apply
from riskstudy.engine.decisions import Decisions
from riskstudy.engine.draws import Draws
from riskstudy.engine.job import BoundRule, Scenario
from riskstudy.engine.losses import losses_of
from riskstudy.engine.running_sums import Moments
from riskstudy.engine.scores import Repeats
from riskstudy.engine.streams import any_noise
from riskstudy.estimators.base import Rule
from riskstudy.models.protocols import HasCountStatistic, largest_count_of

_WIDEST = 2**16
"""Counts that spread wider than this repeat too little to gain from."""
MOST_REMEMBERED = 2**12


def decisions_on_drawn(bound_rule: BoundRule, draws: Draws) -> tuple[Decisions, Repeats] | None:
    """The decisions on the range of counts that was drawn, and which of them each replicate takes."""
    if "repeats" not in draws.memo:
        low, high = int(draws.statistic.min()), int(draws.statistic.max())
        draws.memo["repeats"] = low, high, Repeats(draws.statistic - low, high - low + 1)
    low, high, repeats = draws.memo["repeats"]
    if high - low >= _WIDEST:
        return None
    decisions = decisions_on(bound_rule, draws.scenario, low, high)
    return (decisions, repeats) if bound_rule.rule.deterministic else None


def decisions_on_pairs(bound_rule: BoundRule, draws: Draws) -> tuple[Decisions, Array, Repeats] | None:
    """Where the target is a count too: a decision and a target for each pair of counts in the range drawn."""
    if "pairs" not in draws.memo:
        seen, new = draws.statistic, draws.target
        least = seen.min(), new.min()
        shape = int(seen.max() - least[0]) + 1, int(new.max() - least[1]) + 1
        draws.memo["pairs"] = None
        if 4 * math.prod(shape) < len(seen):
            repeats = Repeats((seen - least[0]) * shape[1] + (new - least[1]), math.prod(shape))
            draws.memo["pairs"] = *(np.indices(shape).reshape(2, -1) + np.array(least)[:, None]), repeats
    if draws.memo["pairs"] is None:
        return None
    seen, new, repeats = draws.memo["pairs"]
    return _decide(bound_rule, draws.scenario, seen), new, repeats


def _decisions_on_all(bound_rule: BoundRule, draws: Draws) -> tuple[Decisions, Array] | None:
    """The decisions on every count that is not negligible, and the counts' probabilities."""
    if "outcomes" not in draws.memo:
        draws.memo["outcomes"] = HasCountStatistic.of(draws.scenario.model).outcomes(draws.params)
    values, probabilities = draws.memo["outcomes"]
    if len(values) > _WIDEST:
        return None
    return decisions_on(bound_rule, draws.scenario, int(values[0]), int(values[-1])), probabilities


def _can_vary(scenario: Scenario, truth: Params) -> bool:
    """Whether every count is possible, as it is unless θ is at an end of its range."""
    return all(each.low < truth[name] < each.high for name, each in scenario.model.parameters.items())


def _decisions_on_ends(bound_rule: BoundRule, scenario: Scenario) -> Decisions:
    """The decisions on the smallest count and on the largest, if there is one."""
    if "ends" not in bound_rule.tables:
        ends = np.array([end for end in (0, largest_count_of(scenario.model)) if end != np.inf], dtype=int)
        bound_rule.tables["ends"] = _decide(bound_rule, scenario, ends)
    decisions: Decisions = bound_rule.tables["ends"]
    return decisions


def decisions_on(bound_rule: BoundRule, scenario: Scenario, low: int, high: int) -> Decisions:
    """The decisions on the counts from `low` to `high`."""
    run, tables = run_length(bound_rule.rule), bound_rule.tables
    if len(tables) > MOST_REMEMBERED:
        tables.clear()
    starts = range(low - low % run, high + 1, run)
    for start in starts:
        if start not in tables:
            tables[start] = decisions_from(bound_rule, scenario, start)
    return Decisions.join([tables[start] for start in starts]).take(slice(low - starts[0], high + 1 - starts[0]))


def run_length(rule: Rule) -> int:
    return 8 if rule.looped else min(256, rule.batch or 256)


def decisions_from(bound_rule: BoundRule, scenario: Scenario, start: int) -> Decisions:
    """The decisions on the run of counts that begins at `start`."""
    stop = min(start + run_length(bound_rule.rule), (largest_count_of(scenario.model) or 0) + 1)
    return _decide(bound_rule, scenario, np.arange(start, int(stop)))


def _decide(bound_rule: BoundRule, scenario: Scenario, counts: Array) -> Decisions:
    noise = any_noise(len(counts))
    data = scenario.model.complete(counts, noise, {}) if bound_rule.rule.reads == "observations" else counts
    return apply(bound_rule.rule, data, noise, scenario.target.shape)


def known_moments(bound_rule: BoundRule, draws: Draws) -> dict[int, Moments]:
    """The true moments of each loss on count data, including counts too rare to be drawn."""
    scenario = draws.scenario
    if bound_rule.fallback or not bound_rule.rule.deterministic:
        return {}
    known = {}
    listable = bound_rule.route == "table" and not draws.target_per_row
    if listable and (listed := _decisions_on_all(bound_rule, draws)):
        decisions, probabilities = listed
        for position, losses in losses_of(scenario, decisions, draws.target).items():
            losses = np.where(probabilities, losses, 0)
            mean, last = float(probabilities.dot(losses)), probabilities.item(-1)
            if not math.isnan(mean):
                # A loss may grow so fast that the counts beyond those listed still matter.
                beyond = last < 1e-20 and last * abs(losses.item(-1)) > 1e-12 * abs(mean)
                variance = float(probabilities.dot(np.square(losses - mean)))
                known[int(position)] = Moments(np.nan if beyond else mean, variance)
    if draws.per_row or _can_vary(scenario, draws.params):
        target = draws.target[0] if draws.target_per_row else draws.target
        for position, losses in losses_of(scenario, _decisions_on_ends(bound_rule, scenario), target).items():
            if np.inf in losses.tolist():
                known[int(position)] = Moments(np.inf, np.inf)
    return known
