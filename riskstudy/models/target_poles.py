"""Finding where a target blows up inside the parameter space, as 1/(θ₀ − θ₁) does where the two are equal.

Each coordinate that ranges over the whole line is moved in turn, with the others held at values of no note. Such a
line meets only those poles that are surfaces, so the probability within ρ of one goes as ρ.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.models.target import Target

_LINE = np.sinh(np.linspace(-14, 14, 225) + 0.0137)
_MOST_COORDINATES = 8
_MOST_PEAKS = 2
_ZOOMS = 18
"""Each narrows the search eightfold, so these reach the resolution of a float."""


class Line(NamedTuple):
    """The parameter values that differ from `point` in one coordinate of the parameter `name`."""

    point: Params
    name: str
    coordinate: int
    origin: float = 0.0

    def at(self, offsets: Array) -> Params:
        """A batch, with the coordinate at these offsets from the origin."""
        batch = {name: np.repeat(np.asarray(value)[None], len(offsets), axis=0) for name, value in self.point.items()}
        batch[self.name].reshape(len(offsets), -1)[:, self.coordinate] = self.origin + offsets
        return batch


@lru_cache(maxsize=64)
@np.errstate(all="ignore")
def poles_of(target: Target) -> tuple[Line, ...]:
    """Lines through the poles that were found, each with its origin at the pole."""
    if target.varies or target.selects:
        return ()
    parameters, found = target.model.parameters, list[Line]()
    point = {name: np.asarray(parameter.examples()[0], dtype=float) for name, parameter in parameters.items()}
    for name in target.reads:
        if np.isinf([parameters[name].low, parameters[name].high]).all():
            for coordinate in range(min(point[name].size, _MOST_COORDINATES)):
                with suppress(InputError):  # A user's function need not work at such points.
                    found.extend(_poles_along(target, Line(point, name, coordinate)))
    return tuple(found)


def _poles_along(target: Target, line: Line) -> Iterator[Line]:
    def size(places: Array) -> Array:
        return np.asarray(np.fmax.reduce(abs(np.reshape(target.of(line.at(places)), (len(places), -1))), axis=1))

    sizes = size(_LINE)
    peaks = 1 + np.flatnonzero((sizes[1:-1] > 1.001 * sizes[:-2]) & (sizes[1:-1] >= sizes[2:]) & (sizes[2:] < np.inf))
    for peak in peaks[np.argsort(-sizes[peaks])[:_MOST_PEAKS]]:
        place, reach = _LINE[peak], np.ptp(_LINE[peak - 1 : peak + 2])
        for _ in range(_ZOOMS):
            grid = place + reach * np.linspace(-1, 1, 17)
            heights = np.nan_to_num(size(grid))
            place, reach = grid[heights.argmax()], reach / 8
        if heights.max() > 100 * sizes[peak]:
            yield line._replace(origin=float(place))
