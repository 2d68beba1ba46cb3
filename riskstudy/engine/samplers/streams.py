"""Random streams keyed by content, so that replicate i of a model is the same in every study.

Each variate has its own stream, cut into pieces that are seeded apart. Any window of replicates can then be drawn
without those before it, and asking for one more variate disturbs no other.
"""

import hashlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from riskstudy.core.randomness import reseedable
from riskstudy.core.types import Array
from riskstudy.models.noise import Noise, Variate
from riskstudy.numerics.chunks import power_of_two

BLOCK = 2**15
"""How many replicates are summed at once, as a rule, and the most in a piece of a stream."""
LONG_BLOCK = 2**17
"""The most replicates that are ever handled at once."""
LONG_RUN = 4 * LONG_BLOCK
"""Up to this many replications no block is long, since a run that is lengthened repeats its last part of a block."""
GROUPS = 128
"""Replicate i is summed in group i mod GROUPS."""
_NUMBERS_A_PIECE = 2**18


def piece_rows(width: int) -> int:
    """How many data sets of this width to handle at once, so that they stay in the processor's cache."""
    return min(BLOCK, power_of_two(_NUMBERS_A_PIECE / max(width, 1)))


class Streams:
    """Independent pseudo-random draws."""

    def __init__(self, key: str) -> None:
        self._key = key
        self._latest: dict[Variate, tuple[int, Array]] = {}

    def generator(self, *path: object) -> np.random.Generator:
        digest = hashlib.sha256(repr((self._key, *path)).encode()).digest()
        return np.random.Generator(np.random.SFC64(np.frombuffer(digest, dtype="<u4")))

    def window(self, start: int, stop: int) -> Noise:
        return _Window(self, start, stop, "")

    def values(self, variate: Variate, start: int, stop: int) -> Array:
        rows = piece_rows(variate.width or 1)
        pieces = [self._piece(variate, index, rows, stop) for index in range(start // rows, (stop - 1) // rows + 1)]
        joined = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        joined.flags.writeable = False
        return joined[start % rows :][: stop - start]

    def _piece(self, variate: Variate, index: int, rows: int, stop: int) -> Array:
        """Piece `index`, or at least its part before replicate `stop`."""
        wanted = min(rows, stop - index * rows)
        held, values = self._latest.get(variate, (-1, np.empty(0)))
        if held != index or len(values) < wanted:
            # The first request is often the only one, as in a small study. A second gets the whole piece.
            values = self._draw(variate, index, rows, wanted if variate.in_order and held != index else rows)
            # NumPy is fastest along the longer axis.
            values = np.asfortranarray(values) if rows >= (variate.width or 1) else values
            values.flags.writeable = False
            self._latest[variate] = index, values
        return values

    def _draw(self, variate: Variate, index: int, rows: int, count: int) -> Array:
        """The first `count` of the piece's `rows`."""
        shape = (count,) if variate.width is None else (count, variate.width)
        return variate.draw(self.generator(variate.name, variate.width, index), shape)


def any_noise(count: int) -> Noise:
    """Fixed noise, for a call whose result does not depend on it, or that needs only an example."""
    return Streams("").window(0, count)


class _Window(Noise):
    """The noise of replicates `start` to `stop`."""

    def __init__(self, streams: Streams, start: int, stop: int, prefix: str) -> None:
        super().__init__(stop - start)
        self._streams, self._start, self._stop, self._prefix = streams, start, stop, prefix

    def _values(self, variate: Variate) -> Array:
        named = replace(variate, name=self._prefix + variate.name) if self._prefix else variate
        return self._streams.values(named, self._start, self._stop)

    def rng(self, name: str) -> np.random.Generator:
        return self._streams.generator("rng", self._prefix + name, self._start)

    def each_rng(self, name: str) -> Callable[[int], np.random.Generator]:
        seeds = self.of(Variate(f"seeds {name}", 4, lambda rng, size: rng.integers(2**64, size=size, dtype=np.uint64)))
        rng = reseedable()
        bits = rng.bit_generator
        words: dict[str, Array] = {}
        state = {**bits.state, "state": words}

        # Setting the state of one generator is ten times as fast as making another.
        def of_row(row: int) -> np.random.Generator:
            words["state"] = seeds[row]
            bits.state = state
            return rng

        return of_row

    def independent(self, name: str) -> Noise:
        prefix = f"{self._prefix}{name}/"
        return self.shared(prefix, lambda: _Window(self._streams, self._start, self._stop, prefix))
