"""Finding where a rule for normal means blows up, as James-Stein does at its centre, and how fast.

If the loss grows like ρ^(−k) at distance ρ from a pole that d directions lead off, the risk is infinite for k ≥ d,
and the variance of the loss for 2k ≥ d. `importance.py` mends the second case.
"""

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.engine.decisions.apply import apply
from riskstudy.engine.job import Singularity
from riskstudy.engine.samplers.data_sets import DataSets
from riskstudy.engine.samplers.streams import any_noise
from riskstudy.engine.scenario import Scenario
from riskstudy.estimators.base import Decision, Pole, Rule
from riskstudy.models.protocols import has_normal_mle, noise_sds_of
from riskstudy.models.sphere import squared_length

_DISTANCES = np.array([1e-2, 1e-4, 1e-6, 1e-9])
"""The first two measure the growth that draws can meet. The last two show whether it goes on, or is capped."""
_MOST_DIMENSIONS = 8


def find_singularity(rule: Rule, scenario: Scenario) -> Singularity | None:
    """Probe the rule near its pole. For a user's rule, try the origin and the line of equal means."""
    sds = noise_sds_of(scenario.model)
    if sds is None or not scenario.target.is_theta or not rule.deterministic:
        return None
    origin = np.zeros(len(sds))
    guesses = [Pole(origin, np.full((len(sds), 1), len(sds) ** -0.5)), Pole(origin)] if rule.function else []
    for given in [rule.pole] if rule.pole else guesses:
        if not 0 < (d := given.codimension) <= _MOST_DIMENSIONS:
            continue
        pole = Pole(given.center / sds, None if given.basis is None else np.linalg.qr(given.basis / sds[:, None])[0])
        outer, inner = _growth(rule, scenario, pole, sds)
        infinite = inner >= d
        stretch = np.where((outer < d) & (3 * outer >= d), d / (d - outer), 1)
        if infinite.any() or (stretch > 1).any():
            return Singularity(pole, sds, tuple(infinite.tolist()), tuple(stretch.tolist()))
    return None


def find_pole_at_zero(rule: Rule, scenario: Scenario, truth: Params) -> Singularity | None:
    """Probe a rule for one normal mean where that mean is estimated near zero, as its reciprocal blows up there."""
    model, target = scenario.model, scenario.target
    suspect = rule.function or not target.is_theta
    if not (suspect and has_normal_mle(model) and model.n_statistic_values == 1 and rule.deterministic):
        return None
    noise = any_noise(len(_DISTANCES))
    draws = DataSets(scenario, truth, noise)
    sd = draws.statistic.std()
    statistic = (sd * _DISTANCES).reshape(draws.statistic.shape)
    data = model.complete(statistic, noise, draws.params) if rule.reads == "observations" else statistic
    value = draws.target[0] if draws.target_per_row else draws.target
    infinite = _powers(scenario, value, apply(rule, data, noise, target.shape).parts)[1] >= 1
    unmoved = (1.0,) * len(infinite)
    return Singularity(Pole(np.zeros(1)), np.array([sd]), tuple(infinite.tolist()), unmoved) if infinite.any() else None


def _growth(rule: Rule, scenario: Scenario, pole: Pole, sds: Array) -> tuple[Array, Array]:
    """The power k of each loss, over the outer pair of distances and over the inner pair."""
    anywhere = pole.center + np.cos(1.0 + np.arange(len(sds)) ** 2)
    direction = pole.offset(anywhere)
    foot = sds * (anywhere - direction)
    y = foot + np.outer(_DISTANCES, sds * direction / np.sqrt(squared_length(direction)))
    return _powers(scenario, foot, apply(rule, y, any_noise(len(y)), scenario.target.shape).parts)


def _powers(scenario: Scenario, target: Array, parts: Decision) -> tuple[Array, Array]:
    losses = np.array([loss.score(target, parts) if loss.fits(parts) else 0 * _DISTANCES for loss in scenario.losses])
    powers = np.log(losses[:, 1::2] / losses[:, ::2]) / np.log(_DISTANCES[::2] / _DISTANCES[1::2])
    powers = np.where(np.isposinf(losses[:, 1::2]), np.inf, np.nan_to_num(powers)).round(1)
    return powers[:, 0], powers[:, 1]
