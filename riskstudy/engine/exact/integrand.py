"""Adaptive quadrature as exact risk uses it: on flat lists of points, noting where the integrand was rough."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.panels import Bounded, Factors, Panels

_ROUGH_DEPTH = 4


@dataclass(frozen=True)
class Integrand:
    """A function of (owner, t) and the smooth density that weights it."""

    function: Callable[[Array, Array], Bounded]
    density: Callable[[Array, Array], Array]

    def __call__(self, places: Array, owner: Array) -> Factors:
        owners, t = np.tile(owner, len(places)), places.ravel()
        values, errors = (part.reshape(-1, *places.shape) for part in self.function(owners, t))
        return Factors(values, self.density(owners, t).reshape(1, *places.shape), errors)

    def weighted(self, owner: Array, t: Array) -> Array:
        return np.asarray(self.function(owner, t).value * self.density(owner, t))


def rough_places(panels: Panels) -> tuple[Array, Array]:
    """The owners and places of jumps and corners, in order: of panels that were split more than their neighbours."""
    owner, place, depth = panels.owner, (panels.low + panels.high) / 2, panels.depth
    deep = np.isin(owner, owner[depth >= _ROUGH_DEPTH])
    order = np.flatnonzero(deep)[np.lexsort((place[deep], owner[deep]))]
    depth = np.pad(depth[order], 1)
    peaks = order[(depth[1:-1] >= _ROUGH_DEPTH) & (depth[1:-1] > depth[:-2]) & (depth[1:-1] >= depth[2:])]
    return owner[peaks], place[peaks]
