"""Every outcome of a model whose statistic is one count, in place of draws."""

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.samplers.data_sets import DataSets, Given
from riskstudy.models.protocols import HasCountStatistic


def every_count(like: DataSets) -> tuple[DataSets, Array]:
    """All the counts that are not negligible under the one true value of `like`, and their probabilities."""
    counts, probabilities = HasCountStatistic.of(like.scenario.model).outcomes(like.params)
    return Given(like.scenario, len(counts), params=like.params, statistic=counts, target=like.target), probabilities


def extreme_counts(like: DataSets) -> DataSets:
    """The smallest count, and the largest if there is one, with the first target of `like`."""
    largest = HasCountStatistic.of(like.scenario.model).largest_count
    counts = np.array([end for end in (0, largest) if end != np.inf], dtype=int)
    target = like.target[0] if like.target_per_row else like.target
    return Given(like.scenario, len(counts), params={}, statistic=counts, target=target)
