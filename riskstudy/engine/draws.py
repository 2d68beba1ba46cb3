"""One window of data sets, in whichever forms the rules ask for."""

import threading
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from riskstudy.core.types import Params
from riskstudy.engine.job import Scenario
from riskstudy.engine.sobol import SobolStreams, variates_of
from riskstudy.engine.streams import Streams
from riskstudy.models.noise import Noise
from riskstudy.models.parameter import params_at
from riskstudy.models.sphere import Radial


class Draws:
    """Each form is worked out on first use, and all describe the same data sets."""

    def __init__(self, scenario: Scenario, truth: Params, noise: Noise) -> None:
        self.scenario, self.noise = scenario, noise
        self.per_row = scenario.prior is not None
        """Whether each data set has its own parameters."""
        self.truth = truth
        self.memo: dict[Any, Any] = {}

    @cached_property
    def params(self) -> Params:
        if sphere := self.scenario.prior_sphere:
            return {"theta": sphere.draw(self.noise.independent("prior"), np.zeros(sphere.p))}
        return self.scenario.prior.draw(self.noise.independent("prior")) if self.scenario.prior else self.truth

    @property
    def target_per_row(self) -> bool:
        return self.per_row or self.scenario.target.is_random

    @cached_property
    def target(self) -> Any:
        return self.scenario.target.value(self.params, self.noise)

    @cached_property
    def statistic(self) -> Any:
        return self.scenario.model.draw_statistic(self.noise, self.params)

    @cached_property
    def observations(self) -> Any:
        return self.scenario.model.complete(self.statistic, self.noise, self.params)

    @cached_property
    def radial(self) -> Radial:
        assert self.scenario.sphere
        if sphere := self.scenario.prior_sphere:
            return self.scenario.sphere.radial_at(
                self.noise, sphere.radial_at(self.noise.independent("prior"), 0).length
            )
        return self.scenario.sphere.radial(self.noise, self.params["theta"])


class Slice(Draws):
    """Some rows of a window, with their own `noise` for randomised rules."""

    def __init__(self, whole: Draws, rows: slice, noise: Noise) -> None:
        self.scenario, self.noise, self.per_row, self.memo = whole.scenario, noise, whole.per_row, {}
        self.whole, self.rows = whole, rows

    @cached_property
    def params(self) -> Params:
        return params_at(self.whole.params, self.rows) if self.per_row else self.whole.params

    @cached_property
    def target(self) -> Any:
        return self.whole.target[self.rows] if self.target_per_row else self.whole.target

    @cached_property
    def statistic(self) -> Any:
        return self.whole.statistic[self.rows]

    @cached_property
    def observations(self) -> Any:
        return self.whole.observations[self.rows]

    @cached_property
    def radial(self) -> Radial:
        return Radial(*(part[self.rows] for part in self.whole.radial))


def streams_for(scenario: Scenario, truth: Params) -> Streams:
    """The scenario's random streams. `truth` is any of its true values."""
    if scenario.method != "sobol":
        return Streams(scenario.stream_key)

    def draw_everything(noise: Noise) -> object:
        draws = Draws(scenario, truth, noise)
        return scenario.sphere and draws.radial, draws.statistic, draws.target, draws.observations

    if not (held := _held_for(scenario, threading.get_ident())):
        held.append(SobolStreams(scenario.stream_key, variates_of(draw_everything)))
    return held[0]


@lru_cache(maxsize=2)
def _held_for(scenario: Scenario, thread: int) -> list[Streams]:
    """Scrambling is slow, and so is skipping ahead, so each task goes on with the streams of the one before."""
    return []
