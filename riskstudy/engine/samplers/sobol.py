"""Scrambled Sobol points in place of independent draws. Replicate i belongs to scramble i mod SCRAMBLES."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from riskstudy.core.types import Array
from riskstudy.engine.samplers.streams import BLOCK, Streams
from riskstudy.engine.scenario import SCRAMBLES
from riskstudy.models.noise import Noise, Variate

_MOST_DIMENSIONS = 32
_BITS = 32


def sobol_count(replications: int) -> int:
    """`replications` rounded up so that each scramble has a power of two points, and at least 32."""
    return max(32 * SCRAMBLES, 1 << (replications - 1).bit_length())


class _Recorder(Streams):
    def __init__(self) -> None:
        super().__init__("")
        self.variates: dict[Variate, None] = {}

    def values(self, variate: Variate, start: int, stop: int) -> Array:
        self.variates[variate] = None
        return super().values(variate, start, stop)


def variates_of(draw: Callable[[Noise], object]) -> list[Variate]:
    """The variates that `draw` asks of its noise, in order."""
    recorder = _Recorder()
    draw(recorder.window(0, 1))
    return list(recorder.variates)


class SobolStreams(Streams):
    """Gives Sobol dimensions to `variates` in order while they last. The rest are drawn at random."""

    def __init__(self, key: str, variates: list[Variate]) -> None:
        super().__init__(key)
        self._columns: dict[Variate, int] = {}
        self._dimension = 0
        for variate in variates:
            if variate.quantile and self._dimension + (variate.width or 1) <= _MOST_DIMENSIONS:
                self._columns[variate] = self._dimension
                self._dimension += variate.width or 1
        self._engines: list[Any] = []
        self._block, self._points = -1, np.empty(0)

    def _draw(self, variate: Variate, index: int, rows: int, count: int) -> Array:
        if variate not in self._columns or variate.quantile is None:
            return super()._draw(variate, index, rows, count)
        block, first = divmod(index * rows, BLOCK)
        column = self._columns[variate]
        points = self._uniforms(block)[..., column : column + (variate.width or 1)].swapaxes(0, 1).reshape(BLOCK, -1)
        # The middle of each cell, so that no point is 0 and no quantile infinite.
        uniforms = points[first : first + count] + 2.0 ** -(_BITS + 1)
        return variate.quantile(uniforms if variate.width else uniforms[:, 0])

    def _uniforms(self, block: int) -> Array:
        """The block's points, as (scrambles, points of each, dimensions)."""
        if block != self._block:
            each = BLOCK // SCRAMBLES
            if not self._engines:
                self._engines = [
                    scipy.stats.qmc.Sobol(self._dimension, bits=_BITS, rng=self.generator("scramble", scramble))
                    for scramble in range(SCRAMBLES)
                ]
            for engine in self._engines:
                if engine.num_generated > block * each:
                    engine.reset()
                if skipped := block * each - engine.num_generated:
                    engine.fast_forward(skipped)
            self._block, self._points = block, np.array([engine.random(each) for engine in self._engines])
        return self._points
