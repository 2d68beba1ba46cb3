"""Two ways for a risk to be infinite that the paths of `probes` do not reach.

An exponential loss may outrun a light tail only far beyond where both have left the range of a float, as exp(x³/10)
does for a normal x with a small sd. So its exponent is followed in its place. And toward an end of a prior's range, a
count may grow rare more slowly than its loss grows, though no path meets it.
"""

from contextlib import suppress

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.engine.job import BoundRule
from riskstudy.engine.reductions.base import Reduced
from riskstudy.engine.samplers.data_sets import DataSets, Given
from riskstudy.engine.samplers.paths import Effort, Paths, along, paths_for
from riskstudy.engine.samplers.streams import any_noise
from riskstudy.engine.scoring.probes import can_be_probed, guarded, is_iterative, probing_decisions
from riskstudy.engine.scoring.scorer import losses_of
from riskstudy.models.parameter import params_at
from riskstudy.models.protocols import HasCountStatistic, largest_count_of
from riskstudy.numerics.finiteness import growth
from riskstudy.priors.joint import Independent

_COUNTS_AT_EACH_END = 3
_TOWARD_END = 2.0 ** -np.arange(4, 41, 3)
_AXES = Effort(deep=True, iterative=False, normal_axes=True, most_for_rays=0)


def infinite_far_out(bound_rule: BoundRule, cell: DataSets) -> set[int]:
    """The positions of the losses whose mean is infinite in one of these ways, in the cell of these data sets."""
    scenario, found = cell.scenario, set[int]()
    if not (scenario.probes and can_be_probed(bound_rule, cell)):
        return found
    if any(loss.exponential_rate for loss in scenario.losses):
        found |= guarded(bound_rule, lambda: _by_exponent(bound_rule, cell)) or set()
    if scenario.prior and _is_one_count(cell):
        found |= guarded(bound_rule, lambda: _at_rare_counts(bound_rule, cell)) or set()
    return found


def _is_one_count(cell: DataSets) -> bool:
    scenario = cell.scenario
    return largest_count_of(scenario.model) is not None and not (scenario.target.is_random or scenario.sees)


def _by_exponent(bound_rule: BoundRule, cell: DataSets) -> set[int]:
    scenario, rule = cell.scenario, bound_rule.rule
    if is_iterative(bound_rule, cell):
        return set()
    effort = _AXES._replace(deep=not rule.function, light_tails_only=True)
    if _is_one_count(cell) and not scenario.prior:
        model = HasCountStatistic.of(scenario.model)
        law = model.count_law(cell.params["theta"])
        if model.largest_count < np.inf or not 0 < law.mean() < effort.farthest / 1e4:
            return set()
        counts = np.geomspace(10 * (law.mean() + 10), effort.farthest, 12).astype(int)
        far: DataSets = Given(scenario, len(counts), params=cell.params, statistic=counts, target=cell.target)
        paths = Paths(far.noise, law.log_pdf(counts)[:, None], np.zeros((0, 0), dtype=bool))
    else:
        paths = paths_for(scenario, cell.truth, effort)
        if not paths.noise.size:
            return set()
        far = along(scenario, cell.truth, paths.noise)
    errors = _errors(probing_decisions(bound_rule, far))
    return {
        position
        for position, loss in enumerate(scenario.losses)
        if loss.exponential_rate and _diverges(paths, (loss.exponential_rate * errors).max(axis=1).clip(0))
    }


def _errors(reduced: Reduced) -> Array:
    """A row for each data set, which is NaN if the rule gave no estimate."""
    decisions = reduced.decisions
    if "estimate" not in decisions.parts:
        return np.full((decisions.count, 1), np.nan)
    return np.reshape(decisions.parts["estimate"] - reduced.target, (decisions.count, -1))


def _at_rare_counts(bound_rule: BoundRule, cell: DataSets) -> set[int]:
    scenario, found = cell.scenario, set[int]()
    paths = paths_for(scenario, cell.truth, _AXES)
    if paths.noise.size:
        found |= _on_paths(bound_rule, cell, paths, along(scenario, cell.truth, paths.noise).params)
    prior = scenario.prior.scalar_priors.get("theta") if isinstance(scenario.prior, Independent) else None
    if prior and not prior.discrete and any(loss.exponential_rate for loss in scenario.losses):
        # A density that falls like a high power has no quantile near enough to its end.
        for end, inward in ((prior.low, 1), (prior.high, -1)):
            if np.isfinite(end):
                gaps = min(prior.high - prior.low, 1) * _TOWARD_END
                theta = end + inward * gaps
                log_probability = (prior.log_density(theta) + np.log(gaps))[:, None]
                paths = Paths(any_noise(len(gaps)), log_probability, np.zeros((0, 0), dtype=bool))
                found |= _on_paths(bound_rule, cell, paths, {"theta": theta})
    return found


def _on_paths(bound_rule: BoundRule, cell: DataSets, paths: Paths, on_paths: Params) -> set[int]:
    """The losses that diverge at some count near an end, where the parameters take the values `on_paths`."""
    scenario, model, size = cell.scenario, HasCountStatistic.of(cell.scenario.model), paths.noise.size
    near = np.arange(_COUNTS_AT_EACH_END)
    ends = np.unique([*near, *(model.largest_count - near)])
    ends = ends[np.isfinite(ends) & (ends >= 0) & (ends <= model.largest_count)].astype(int)
    rows, counts = np.tile(np.arange(size), len(ends)), ends.repeat(size)
    params = params_at(on_paths, rows)
    chosen = Given(scenario, len(rows), True, params=params, statistic=counts, target=scenario.target.of(params))
    reduced, log_chance = probing_decisions(bound_rule, chosen), model.count_law(params["theta"]).log_pdf(counts)
    found = set()
    for position in range(len(scenario.losses)):
        with suppress(InputError):  # A user's loss may refuse values so extreme.
            for losses in losses_of(scenario, reduced, [position]).values():
                rate = scenario.losses[position].exponential_rate
                overflowed = (rate * _errors(reduced)).max(axis=1) if rate else np.nan
                sizes = np.where(losses < np.inf, np.log(losses), overflowed) + log_chance
                if any(_diverges(paths, of_count) for of_count in sizes.reshape(len(ends), size)):
                    found.add(position)
    return found


def _diverges(paths: Paths, log_sizes: Array) -> bool:
    return bool(growth(paths.on_axes(log_sizes), paths.log_probability, jumps=False).infinite.any())
