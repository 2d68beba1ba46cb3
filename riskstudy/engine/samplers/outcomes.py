"""Every outcome of a model whose statistic is one count, in place of draws."""

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.engine.samplers.data_sets import DataSets, Given
from riskstudy.engine.samplers.paths import ChosenNoise
from riskstudy.engine.samplers.streams import any_noise
from riskstudy.models.noise import Variate
from riskstudy.models.parameter import params_at
from riskstudy.models.protocols import HasCountStatistic


def every_count(like: DataSets) -> tuple[DataSets, Array]:
    """All the counts that are not negligible under the one true value of `like`, and their probabilities."""
    counts, probabilities = HasCountStatistic.of(like.scenario.model).outcomes(like.params)
    return Given(like.scenario, len(counts), params=like.params, statistic=counts, target=like.target), probabilities


def extreme_counts(like: DataSets) -> DataSets | None:
    """The smallest count and any largest, each with targets that do not depend on the draws; or None if θ is at an
    end of its range, where they are not possible."""
    scenario, params = like.scenario, like.params
    if scenario.prior:
        try:
            params = params_at(scenario.prior.draw(ChosenNoise(1, _median)), 0)
        except InputError:
            params = params_at(scenario.prior.draw(any_noise(1)), 0)
    if not all(each.low < params[name] < each.high for name, each in scenario.model.parameters.items()):
        return None
    ends = [int(end) for end in (0, HasCountStatistic.of(scenario.model).largest_count) if end != np.inf]
    # A prediction that rules out some new count, after an extreme one, rules out 0 or 1.
    targets = np.array([0, 1] if scenario.target.is_random else [scenario.target.of(params)])
    counts = np.tile(ends, len(targets))
    return Given(scenario, len(counts), True, statistic=counts, target=targets.repeat(len(ends), axis=0))


def _median(variate: Variate) -> Array:
    assert variate.quantile
    return variate.quantile(np.full((1, variate.width) if variate.width else 1, 0.5))
