"""What a scenario is to measure beside its losses."""

from dataclasses import replace

from riskstudy.engine.scenario import Scenario
from riskstudy.study.config import Config


def with_measures(scenario: Scenario, config: Config) -> Scenario:
    """`scenario`, with what the config asks of the measures."""
    return replace(scenario, records_successes=config.complete_cases)
