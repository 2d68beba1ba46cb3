"""Finding where a rule for normal means blows up, as James-Stein does at its centre, and how fast.

If the loss grows like ρ^(−k) at distance ρ from a pole that d directions lead off, the risk is infinite for k ≥ d,
and the variance of the loss for 2k ≥ d. `scoring/importance.py` mends the second case.
"""

from dataclasses import replace

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.engine.decisions.apply import decide
from riskstudy.engine.job import Singularity
from riskstudy.engine.samplers.data_sets import DataSets, Given
from riskstudy.engine.samplers.paths import ChosenNoise, along
from riskstudy.engine.samplers.streams import any_noise
from riskstudy.engine.scenario import Scenario
from riskstudy.estimators.base import Pole, Rule
from riskstudy.models.estimated_sd import NormalMeansEstimatedSd
from riskstudy.models.noise import Variate, normal_quantile
from riskstudy.models.protocols import has_normal_mle, noise_sds_of, normal_sample_size_of
from riskstudy.models.sphere import squared_length
from riskstudy.models.target_poles import poles_of
from riskstudy.numerics.finiteness import growth

_DISTANCES = np.array([1e-2, 1e-4, 1e-6, 1e-8, 1e-9])
"""The first two measure the growth that draws can meet. The last three show whether it goes on, or is capped."""
_BOTH_SIDES = np.concatenate([_DISTANCES, -_DISTANCES])
_MOST_STRETCHED = 8
"""With more directions than this off a pole, hardly a draw comes within one sd of it."""


def find_singularity(rule: Rule, scenario: Scenario, truth: Params) -> Singularity | None:
    """Probe the rule near its pole. For a user's rule, try the origin and the line of equal means."""
    model, target = scenario.model, scenario.target
    sds, estimated = noise_sds_of(model), isinstance(model, NormalMeansEstimatedSd)
    sds = np.ones(model.n_values - 1) if estimated else sds
    if sds is None or target.is_random or not rule.deterministic:
        return None
    origin = np.zeros(len(sds))
    guesses = [Pole(origin, np.full((len(sds), 1), len(sds) ** -0.5)), Pole(origin)] if rule.function else []
    for given in [rule.pole] if rule.pole else guesses:
        if not (d := given.codimension):
            continue
        pole = Pole(given.center / sds, None if given.basis is None else np.linalg.qr(given.basis / sds[:, None])[0])
        anywhere = pole.center + np.cos(1.0 + np.arange(len(sds)) ** 2)
        direction = pole.offset(anywhere)
        foot = sds * (anywhere - direction)
        y = foot + np.outer(_BOTH_SIDES, sds * direction / np.sqrt(squared_length(direction)))
        data = np.column_stack([y, np.ones(len(y))]) if estimated else y
        value = foot if target.is_theta else _a_target(scenario, truth)
        power, infinite = _growth(rule, Given(scenario, len(y), statistic=data, observations=data, target=value), d)
        stretched = (power < d) & (3 * power >= d) & (target.is_theta and d <= _MOST_STRETCHED)
        if infinite.any() or stretched.any():
            stretch = np.where(stretched, d / (d - power), 1)
            return Singularity(
                pole, sds, tuple(infinite.tolist()), tuple(stretch.tolist()), "sd" if estimated else None
            )
    return None


def find_pole_at_zero(rule: Rule, scenario: Scenario, truth: Params, fallback: Rule | None) -> Singularity | None:
    """Probe a rule for one normal mean where that mean is estimated near zero, as its reciprocal blows up there."""
    model = scenario.model
    if scenario.target.sees or not (has_normal_mle(model) and model.n_statistic_values == 1 and rule.deterministic):
        return None
    drawn = DataSets(scenario, truth, any_noise(len(_BOTH_SIDES)))
    statistic = (drawn.statistic.std() * _BOTH_SIDES).reshape(drawn.statistic.shape)
    near = Given(scenario, len(statistic), params=drawn.params, statistic=statistic, target=_a_target(scenario, truth))
    return _if_infinite(_growth(rule, near, 1, fallback)[1])


def find_pole_of_target(rule: Rule, scenario: Scenario, truth: Params) -> Singularity | None:
    """Probe a rule for normal data where they point to a pole of the target, which its MLE inherits."""
    model = scenario.model
    if not (has_normal_mle(model) or normal_sample_size_of(model)) or rule.batch or not rule.deterministic:
        return None
    size, infinite = len(_BOTH_SIDES), np.zeros(len(scenario.losses), dtype=bool)
    drawn = DataSets(scenario, truth, any_noise(size))

    def no_error(variate: Variate) -> Array:
        held = np.repeat(any_noise(1).of(variate), size, axis=0)
        return np.zeros_like(held) if variate.quantile is normal_quantile else held

    for line in poles_of(scenario.target):
        statistic = along(replace(scenario, prior=None), line.at(_BOTH_SIDES), ChosenNoise(size, no_error)).statistic
        near = Given(scenario, size, params=drawn.params, statistic=statistic, target=_a_target(scenario, truth))
        infinite |= _growth(rule, near, 1)[1]
    return _if_infinite(infinite)


def _if_infinite(infinite: Array) -> Singularity | None:
    """A pole that makes some risks infinite, and near which no draw is moved; or None if it makes none so."""
    unmoved = (1.0,) * len(infinite)
    return Singularity(Pole(np.zeros(1)), np.ones(1), tuple(infinite.tolist()), unmoved) if infinite.any() else None


def _a_target(scenario: Scenario, truth: Params) -> Array:
    drawn = DataSets(scenario, truth, any_noise(1))
    return np.asarray(drawn.target[0] if drawn.target_per_row else drawn.target)


def _growth(rule: Rule, near: DataSets, codimension: int, fallback: Rule | None = None) -> tuple[Array, Array]:
    """For each loss, its power k where draws can reach, and whether its mean is infinite on either side of the pole."""
    decisions, nothing = decide(rule, near), np.zeros(len(_BOTH_SIDES))
    parts = (decisions.patched(decide(fallback, near)) if fallback and decisions.notes else decisions).parts
    losses = [
        loss.score(near.target, parts)
        if parts.keys() >= set(loss.reads) and position not in near.scenario.seen_by
        else nothing
        for position, loss in enumerate(near.scenario.losses)
    ]
    logs = np.log(losses).reshape(len(losses), 2, -1).T
    power = np.nan_to_num((logs[1, 0] - logs[0, 0]) / np.log(_DISTANCES[0] / _DISTANCES[1])).round(1)
    return power, np.asarray(growth(logs, codimension * np.log(_DISTANCES)[:, None, None]).infinite.any(axis=0))
