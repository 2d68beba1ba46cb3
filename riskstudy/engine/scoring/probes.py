"""What a rule's losses do beyond the data sets that will be drawn: whether their mean is finite, and what it hides."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple, TypeVar, cast

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.engine.job import BoundRule
from riskstudy.engine.reductions.base import Reduced
from riskstudy.engine.samplers.data_sets import DataSets
from riskstudy.engine.samplers.paths import SHALLOW, SHELLS, Effort, Paths, along, paths_for
from riskstudy.engine.scoring.scorer import decisions_of, losses_of
from riskstudy.engine.watch import Lost, Watch, watched, watching
from riskstudy.models.protocols import largest_count_of
from riskstudy.numerics.finiteness import growth

T = TypeVar("T")

_WIDEST = 2**14
"""Data sets of more numbers than this are not probed, since a hundred of them are held at once."""
_LIGHT = 0.3
"""Up to this tail index, a loss has a finite third moment."""
_NEAR = 2.0**-24.5
_BETWEEN_SHELLS = -np.diff(SHELLS, prepend=1)


class Probed(NamedTuple):
    """What the paths of `samplers.paths` show of one loss."""

    tail_index: float
    """The largest on any axis. From 1 up, the draws cannot settle the risk."""
    infinite: bool
    peak: float
    """The largest finite loss on any path."""
    shells: Array | None
    """(3, shells): the mean, the largest and the least loss of the rays at each distance, if there were rays."""
    near_peak: float
    """The largest loss on the axes, out to a probability of `_NEAR`."""

    def beyond(self, largest: float) -> float:
        """A generous value of E(loss − `largest`)₊: what losses above the largest one drawn add to the risk."""
        if self.shells is None:
            return 0.0
        means, peaks, _ = self.shells
        over = peaks > max(largest, 0)
        return float(_BETWEEN_SHELLS[over] @ (means[over] * (1 - max(largest, 0) / peaks[over])))

    def short_of(self, mean: float, count: int) -> float:
        """A generous value of what losses below the `mean` take from the risk, where `count` draws may not reach."""
        if self.shells is None:
            return 0.0
        rare = 3 / count > SHELLS
        return float(_BETWEEN_SHELLS[rare] @ np.maximum(mean - self.shells[2, rare], 0))

    def explains(self, largest: float, count: int) -> bool:
        """Whether the rays meet losses like the `largest` of `count` draws, which is then no sign of a heavy tail."""
        if self.shells is None or self.tail_index > _LIGHT:
            return False
        return bool(largest <= 1.5 * self.shells[1, 1e-3 / count < SHELLS].max())

    def vouches_for(self, largest: float) -> bool:
        """Whether a light tail soon gives losses like the `largest` drawn, which is then no sign of a hidden pole."""
        return self.tail_index <= _LIGHT and largest <= self.near_peak


def probe(bound_rule: BoundRule, cell: DataSets, positions: Iterable[int], rays: bool = True) -> dict[int, Probed]:
    """By position, what the paths show of these losses, at the true values of `cell` or under its prior.

    Without `rays`, the tails of normal noise are left out too, as quadrature sees those for itself.
    """
    scenario, rule = cell.scenario, bound_rule.rule
    positions = [position for position in positions if position not in bound_rule.light_tailed]
    if not (positions and can_be_probed(bound_rule, cell)):
        return {}
    model, width = scenario.model, _width(bound_rule, cell)
    slow = bool(rule.batch) or (rule.looped and width > 2)
    closed_form = not (bound_rule.is_users or rule.batch or bound_rule.tabulated)
    effort = Effort(closed_form, is_iterative(bound_rule, cell), rays, (1 if slow else 3) * rays)

    def run() -> dict[int, Probed]:
        # Paths serve every point and target of a job, and so does a function's result for all its targets.
        kind = effort, scenario.target.is_random
        paths = cell.noise.shared(kind, lambda: paths_for(scenario, cell.truth, effort))
        if not paths.noise.size:
            return {}
        data_sets = along(scenario, cell.truth, paths.noise)
        data_sets.calls = cell.noise.shared((kind, id(cell.truth)), dict)
        reduced = probing_decisions(bound_rule, data_sets)
        found, estimate = {}, reduced.decisions.parts.get("estimate")
        if rule.function and estimate is not None and largest_count_of(model) is None:
            # On continuous data an infinite estimate is an overflow within the function, as in log(mean(exp(x))).
            reduced.decisions.parts["estimate"] = np.where(np.isinf(estimate), np.nan, estimate)
        for position in positions:
            # A user's loss may refuse values so extreme, and then there is only the evidence of the draws.
            with suppress(InputError):
                for losses in losses_of(scenario, reduced, [position]).values():
                    found[position] = _judged(losses, paths, bound_rule, data_sets, position)
        return found

    return guarded(bound_rule, run) or {}


def can_be_probed(bound_rule: BoundRule, cell: DataSets) -> bool:
    """Whether the rule can be given chosen data sets, and what it does with them bears on its risk."""
    scenario = cell.scenario
    too_wide = max(_width(bound_rule, cell), scenario.n_drawn_values) > _WIDEST
    # A conditional risk is defined only on the data sets where the rule exists, whose edge a path would run into.
    conditional = bound_rule.rule.conditional
    return not (bound_rule.randomised or too_wide or scenario.model.opaque or bound_rule.timeout or conditional)


def is_iterative(bound_rule: BoundRule, cell: DataSets) -> bool:
    """Whether it is a built-in rule that searches or integrates over data of several numbers."""
    return bool(bound_rule.rule.batch and not bound_rule.rule.function and _width(bound_rule, cell) > 1)


def _width(bound_rule: BoundRule, cell: DataSets) -> int:
    """How many numbers the rule reads."""
    model = cell.scenario.model
    return model.n_values if bound_rule.reads_observations else model.n_statistic_values


def guarded(bound_rule: BoundRule, run: Callable[[], T]) -> T | None:
    """What `run` finds, or None if a user's code refuses its extreme data, or crashes on it."""
    # To the watch this is one call, so that a function that crashes does so only once.
    with suppress(InputError, Lost):
        return cast(T, watched(lambda _: run())(None)) if bound_rule.rule.function else run()
    return None


def probing_decisions(bound_rule: BoundRule, data_sets: DataSets) -> Reduced:
    """The rule's decisions within a `guarded` call, whose rows the watch does not count."""
    with watching(Watch([0, 0])):
        return decisions_of(bound_rule, bound_rule.reduction, data_sets).by_replicate(data_sets)


def _judged(losses: Array, paths: Paths, bound_rule: BoundRule, data_sets: DataSets, position: int) -> Probed:
    loss, sizes = data_sets.scenario.losses[position], np.log(paths.on_axes(losses))
    count = np.count_nonzero(~np.isnan(paths.log_probability))
    # Rounding too can make a loss infinite: where a drawn parameter meets an end of its range, or very far out.
    users_own = loss.is_users or bound_rule.is_users
    believed = (sizes == np.inf) & (paths.log_probability >= np.log(SHALLOW / 2 if users_own else 1e-100))
    grows = growth(sizes, paths.log_probability, jumps=believed.any(axis=0) & (not data_sets.per_row))
    finite = np.where(np.isfinite(losses), np.maximum(losses, 0), 0)
    shells = None
    # The draws near a pole are reweighted, so their losses cannot be compared with these.
    if paths.on_rays.size and not (bound_rule.singularity and bound_rule.singularity.stretch[position] != 1):
        on_rays = np.zeros(paths.on_rays.shape)
        on_rays[paths.on_rays] = finite[count:]
        least = np.full(paths.on_rays.shape, np.inf)
        least[paths.on_rays] = np.nan_to_num(losses[count:], nan=np.inf)
        # Among several directions, the edge of a region may fall between two rays.
        allowance = 1 if len(on_rays.T) == 2 else 2
        shells = np.array([allowance * on_rays.mean(axis=1), on_rays.max(axis=1), least.min(axis=1)])
    near_peak = float(paths.on_axes(finite)[paths.log_probability > np.log(_NEAR)].max(initial=0))
    tail_index, infinite = float(grows.tail_index.max(initial=0)), bool(grows.infinite.any())
    return Probed(tail_index, infinite, float(finite.max()), shells, near_peak)
