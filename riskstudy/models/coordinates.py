"""Several parameters as one list of numbers, each on the whole line."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.numerics.unconstrain import UnconstrainingTransform

_TINY = 1e-100


@dataclass(frozen=True)
class Coordinates:
    """A point is an array (d, ..., batch)."""

    sizes: Mapping[str, int | None]
    lines: Mapping[str, UnconstrainingTransform]

    @property
    def dimension(self) -> int:
        return sum(size or 1 for size in self.sizes.values())

    @property
    def bounded(self) -> bool:
        """Whether any parameter's range has a finite end. If none has, a point is the values themselves."""
        return any(any(line.finite) for line in self.lines.values())

    @cached_property
    def slices(self) -> dict[str, slice]:
        ends = np.cumsum([size or 1 for size in self.sizes.values()])
        return {name: slice(end - (size or 1), end) for (name, size), end in zip(self.sizes.items(), ends, strict=True)}

    def split(self, values: Array) -> dict[str, Array]:
        """The coordinates of each parameter, with those of a vector on the last axis."""
        return {
            name: np.moveaxis(values[part], 0, -1) if self.sizes[name] else values[part.start]
            for name, part in self.slices.items()
        }

    def unfold(self, point: Array, rows: Array) -> tuple[Array, Array]:
        """The values at `point`, strictly inside their ranges, and the log of each one's slope."""
        values, log_slopes = point.copy(), np.zeros(point.shape)
        for name, part in self.slices.items():
            if any((line := self.lines[name][rows]).finite):
                x, log_slopes[part], _ = line.unfold(point[part])
                low, high = np.nextafter(line.low, line.high), np.nextafter(line.high, line.low)
                values[part] = np.clip(x, low + _TINY * np.equal(line.low, 0), np.minimum(high, 1 / _TINY))
                # Past the limit the value stands still, so a slope that went on growing would trap a Markov chain.
                log_slopes[part][x > 1 / _TINY] = -np.inf
        return values, log_slopes

    def point(self, params: Params) -> Array:
        """The point of `params`, (guesses, batch) each. A value outside its range gives way to the middle."""
        rows = [
            self.lines[name].to_line(coordinate)
            for name, size in self.sizes.items()
            for coordinate in (np.moveaxis(params[name], -1, 0) if size else [params[name]])
        ]
        return np.asarray(np.nan_to_num(np.stack(np.broadcast_arrays(*rows)), posinf=0, neginf=0))
