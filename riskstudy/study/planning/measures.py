"""What a scenario is to measure beside its losses."""

from dataclasses import replace

from riskstudy.core.errors import InputError
from riskstudy.engine.scenario import Scenario
from riskstudy.models.estimated_sd import NormalMeansEstimatedSd
from riskstudy.models.protocols import HasIndependentCoordinates
from riskstudy.study.config import SQUARED_BIAS, Config

_USUAL_COORDINATES, _MOST_COORDINATES = 100, 256
"""How many coordinates get measures of their own: unasked, and at most. Each costs what a whole estimator does."""
_MANY_MEANS = (HasIndependentCoordinates, NormalMeansEstimatedSd)


def with_measures(scenario: Scenario, config: Config) -> Scenario:
    """`scenario`, with what the config asks of the measures."""
    size, by_coordinate = scenario.target.size or 0, config.by_coordinate
    if by_coordinate is None:
        by_coordinate = size <= _USUAL_COORDINATES and not isinstance(scenario.model, _MANY_MEANS)
    elif by_coordinate and size > _MOST_COORDINATES:
        raise InputError(
            f"by_coordinate: the target has {size:,} coordinates, and the limit is {_MOST_COORDINATES}. "
            'Remove the key, or choose some of them as the target, as in target = "theta[0]".'
        )
    extras = [name for name in config.extra_measures if name != SQUARED_BIAS]
    if extras and size and not by_coordinate:
        raise InputError(
            f"extra_measures: {extras[0]} is a measure of one number, and the target has {size:,}. "
            "Add by_coordinate = true."
        )
    return replace(
        scenario,
        records_successes=config.complete_cases,
        extra_measures=tuple(sorted(set(extras))),
        coordinates=size if by_coordinate else 0,
    )
