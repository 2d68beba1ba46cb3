"""Adaptive quadrature of many integrands at once, each of which may jump, bend or blow up anywhere.

Panels carry a Clenshaw-Curtis rule, whose last Chebyshev coefficients estimate its error. Its nodes include both
ends, so no jump can hide between panels. A panel that misses the tolerance is halved. If its nodes show a corner it
is cut on both sides of that, and if they show a jump it is cut just there, which bisection finds at little cost.

Each integral has an *owner*, a number, and several channels, which run along axis 0. No owner's result depends on
any other's.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.rules import clenshaw_curtis

_ORDER = 17
_NARROWEST = 2.0**-40
"""A panel this narrow that still misses the tolerance holds a pole."""
_NARROW = 1e-7
"""An infinite value in a panel this narrow is the pole itself, which has probability zero."""
_AT_JUMP = 100
"""The depth of the sliver that holds a jump."""
_EITHER_END = np.arange(_ORDER) % 2
"""A sliver's nodes are its two ends by turns, for which the rule gives their mean, and half the step as its error."""
_ROUGH_DEPTH = 4

_PLACES, _ROWS = clenshaw_curtis(_ORDER)
RULE = _ROWS[[0, -4, -3, -2, -1]]
"""From the values at a panel's nodes to their mean over the panel, and to their last four Chebyshev coefficients."""


class Bounded(NamedTuple):
    """Values, with bounds on their numerical errors. A divergent integral is inf."""

    value: Array
    error: Array


@dataclass(frozen=True)
class Integrand:
    """A function of (owner, t) and the smooth density that weights it."""

    function: Callable[[Array, Array], Bounded]
    density: Callable[[Array, Array], Array]

    def weighted(self, owner: Array, t: Array) -> Array:
        return np.asarray(self.function(owner, t).value * self.density(owner, t))


@dataclass
class Budget:
    """How many more points may be evaluated before nested integrals settle for the error that they have."""

    left: float = np.inf


class Accuracy(NamedTuple):
    relative: float
    absolute: Array
    """For each channel, as a column."""
    most_panels: int
    budget: Budget
    sections: int
    """How many parts a bracket around a jump is cut into at a time. More take fewer calls, but more points."""


class Panels(NamedTuple):
    """Panels run along the last axis."""

    owner: Array
    low: Array
    high: Array
    depth: Array
    value: Array
    error: Array
    """The part of the error that splitting would reduce."""
    lasting: Array
    """The rest: that of inner integrals, and of slivers at jumps and poles."""
    samples: Array
    """The unweighted function at the nodes: (channels, nodes, panels)."""

    def take(self, which: Array) -> "Panels":
        return Panels(*(part.compress(which, axis=-1) for part in self))

    @staticmethod
    def join(*batches: "Panels") -> "Panels":
        return Panels(*(np.concatenate(parts, axis=-1) for parts in zip(*batches, strict=True)))

    def totals(self, count: int) -> Bounded:
        """The integrals of `count` owners."""
        return Bounded(*(by_owner(self.owner, part, count) for part in (self.value, self.error + self.lasting)))

    @property
    def nodes(self) -> Array:
        ends = np.array([self.low, self.high])
        return np.where(self.depth == _AT_JUMP, ends[_EITHER_END], _nodes(*ends))


def _nodes(low: Array, high: Array) -> Array:
    t = low + np.outer(_PLACES, high - low)
    t[-1] = high
    return np.asarray(t)


def by_owner(owner: Array, terms: Array, count: int) -> Array:
    """Each owner's sum in each channel, added in order."""
    return np.array([np.bincount(owner, channel, count) for channel in terms])


def integrate(integrand: Integrand, edges: Array, accuracy: Accuracy) -> Panels:
    """The panels that settle the integral over each row of `edges`, which rise, and may repeat."""
    count = len(edges)
    owner, column = np.nonzero(edges[:, 1:] > edges[:, :-1])
    panels = _evaluated(integrand, owner, edges[owner, column], edges[owner, column + 1], 0 * owner)
    finished: list[Panels] = []
    while True:
        owner = panels.owner
        size, error = (by_owner(owner, part, count) for part in (abs(panels.value), panels.error))
        number, allowed = np.bincount(owner, minlength=count), accuracy.relative * size + accuracy.absolute
        # The worst panels go first, so that rounding noise cannot use up the panels before a pole is reached.
        unsettled = (error > allowed) & (number < accuracy.most_panels) & (accuracy.budget.left > 0)
        share = np.where(unsettled, np.maximum(allowed, 1e-3 * error) / number, np.inf)
        wanted = panels.error > np.maximum(share.take(owner, axis=1), 2 * panels.lasting)
        split = wanted.any(axis=0)
        if not split.any():
            return Panels.join(*finished, panels) if finished else panels
        going_on = np.bincount(owner[split], minlength=count)[owner] > 0
        finished.append(panels.take(~going_on))
        panels = Panels.join(
            panels.take(going_on & ~split), *_split(integrand, panels.take(split), wanted[:, split], accuracy)
        )


def _evaluated(integrand: Integrand, owner: Array, low: Array, high: Array, depth: Array) -> Panels:
    if len(owner) == 1:
        # NumPy would add up a single column in another order.
        return _evaluated(integrand, *(part.repeat(2) for part in (owner, low, high, depth))).take(np.arange(2) < 1)
    width, shape = high - low, (-1, _ORDER, len(owner))
    owners, t = np.tile(owner, _ORDER), _nodes(low, high).ravel()
    samples, inherited = (part.reshape(shape) for part in integrand.function(owners, t))
    density = integrand.density(owners, t).reshape(shape[1:]) * width
    diverges: Array | bool = False
    if not (finite := np.isfinite(samples)).all():
        diverges = (~finite & (density > 0)).any(axis=1) & (width > _NARROW)
        samples, inherited = np.where(finite, samples, 0), np.where(finite, inherited, 0)
    terms = samples * density
    sums = np.einsum("kn,cnp->kcp", RULE, terms)
    error = np.where(diverges, 0, abs(sums[1:]).sum(axis=0))
    lasting = np.einsum("np,cnp->cp", RULE[0, :, None] * density, inherited)
    # The nodes themselves are rounded, which shows where the function is steep.
    lasting += np.ptp(terms, axis=1) * (4e-16 * (1 + abs(low)) / np.maximum(width, _NARROWEST))
    lasting[np.isnan(lasting)] = np.inf
    return Panels(owner, low, high, depth, np.where(diverges, np.inf, sums[0]), error, lasting, samples)


def _split(integrand: Integrand, panels: Panels, wanted: Array, accuracy: Accuracy) -> list[Panels]:
    """What takes the place of `panels`, given the channels in which each misses the tolerance."""
    pieces = []
    if (narrow := panels.high - panels.low < _NARROWEST * np.maximum(abs(panels.low), 1)).any():
        pieces.append(_at_poles(integrand, panels.take(narrow)))
        panels, wanted = panels.take(~narrow), wanted[:, ~narrow]
    places, steps = _nodes(panels.low, panels.high), np.diff(panels.samples, axis=1) * wanted[:, None]
    slopes = steps / np.diff(_PLACES)[:, None]
    cuts = places[_around_corners(slopes), np.arange(len(panels.owner))]
    rows, slivers = _at_jumps(integrand, panels, places, abs(steps), abs(slopes), accuracy)
    cuts[:, rows] = slivers.low, slivers.high
    low, high = np.vstack([panels.low, cuts]), np.vstack([cuts, panels.high])
    kept = high > low
    kept[1, rows] = False
    if kept.any():
        part, panel = np.nonzero(kept)
        depth = panels.depth[panel] + 1 + (part == 1)
        pieces.append(_evaluated(integrand, panels.owner[panel], low[kept], high[kept], depth))
    return [*pieces, slivers]


def _around_corners(slopes: Array) -> Array:
    """For each panel, the nodes on both sides of where it does most of its bending, or else its middle node twice."""
    bends = abs(np.diff(slopes, axis=1))
    shares = (bends / (bends.sum(axis=1, keepdims=True) + 1e-300)).max(axis=0)
    node = shares.argmax(axis=0)
    return np.where(shares.max(axis=0) > 0.35, [node, node + 2], _ORDER // 2)


def _at_jumps(
    integrand: Integrand, panels: Panels, places: Array, steps: Array, slopes: Array, accuracy: Accuracy
) -> tuple[Array, Panels]:
    """The panels in which a jump is found, and the slivers that hold those jumps."""
    beside = np.zeros(slopes.shape)
    beside[:, 1:] = slopes[:, :-1]
    np.maximum(beside[:, :-1], slopes[:, 1:], out=beside[:, :-1])
    sudden = (slopes > 4 * beside) & (steps > 0.01 * steps.max(axis=1, keepdims=True))
    # In a narrow panel, too few steps are left to tell a jump from a pole.
    rows = np.flatnonzero(sudden.any(axis=(0, 1)) & (panels.high - panels.low > _NARROW))
    channel = sudden.any(axis=1).argmax(axis=0)[rows]
    node = (steps * sudden)[channel, :, rows].argmax(axis=1)
    sides = [node, node + 1]
    ends, values = places[sides, rows], panels.samples[:, sides, rows].swapaxes(0, 1)
    real = _close_in(integrand, panels.owner[rows], channel, ends, values, accuracy)
    rows, (low, high), values = rows[real], ends[:, real], values[..., real]
    owner, depth = panels.owner[rows], np.full(len(rows), _AT_JUMP)
    halves = values * (integrand.density(owner, low) * (high - low) / 2)
    value, lasting = halves.sum(axis=0), abs(halves[1] - halves[0])
    step = values[_EITHER_END].swapaxes(0, 1)
    return rows, Panels(owner, low, high, depth, value, 0 * value, lasting, step)


def _close_in(
    integrand: Integrand, owner: Array, channel: Array, ends: Array, values: Array, accuracy: Accuracy
) -> Array:
    """Narrow the brackets in place. Those whose step neither fades (a steep slope) nor grows (a pole) are jumps."""
    rows, shares = np.arange(len(owner)), np.linspace(0, 1, accuracy.sections + 1)[:, None]
    first, sizes = abs(values[1] - values[0])[channel, rows], abs(values).max(axis=0)
    real, enough = np.ones(len(owner), dtype=bool), accuracy.relative / 100 * (1 + abs(ends[0]))
    while len(rows := np.flatnonzero(real & (ends[1] - ends[0] > enough))):
        own, t = np.arange(len(rows)), ends[0, rows] + shares * (ends[1, rows] - ends[0, rows])
        t[-1] = ends[1, rows]
        inside = integrand.function(np.tile(owner[rows], len(t) - 2), t[1:-1].ravel()).value
        inside = inside.reshape(-1, len(t) - 2, len(rows)).swapaxes(0, 1)
        found = np.concatenate([values[:1, :, rows], inside, values[1:, :, rows]])
        steps = abs(np.diff(found[:, channel[rows], own], axis=0))
        sides = steps.argmax(axis=0) + np.arange(2)[:, None]
        ends[:, rows], values[..., rows] = t[sides, own], found[sides, :, own].swapaxes(1, 2)
        growth = steps.max(axis=0) / first[rows]
        real[rows] = (growth > 0.3) & (growth < 3) & np.isfinite(inside).all(axis=(0, 1))
    # One channel may jump where another has a pole.
    return np.asarray(real & ~((abs(values).max(axis=0) > 30 * sizes) & (sizes > 0)).any(axis=0))


def _at_poles(integrand: Integrand, panels: Panels) -> Panels:
    """The integrals over slivers, taking the integrand to be a power of the distance from their middles."""
    middle, width = (panels.low + panels.high) / 2, panels.high - panels.low
    t = middle + np.outer([-16, 16, -4096, 4096], width)
    probes = integrand.weighted(np.tile(panels.owner, 4), t.ravel()).reshape(-1, 2, 2, len(width))
    near, far = abs(probes).sum(axis=2).swapaxes(0, 1)
    power = np.where(far > 0, np.log(near / far) / np.log(256), 0).clip(0, None)
    mass = np.where(power < 0.99, width * near / 2 * 32**power / (1 - power), np.inf)
    value = np.where(np.isinf(mass), np.inf, np.sign(probes[:, 0].sum(axis=1)) * mass)
    return panels._replace(value=value, error=np.zeros(mass.shape), lasting=2 * mass)


def rough_places(panels: Panels) -> tuple[Array, Array]:
    """The owners and places of jumps and corners, in order: of panels that were split more than their neighbours."""
    owner, place, depth = panels.owner, (panels.low + panels.high) / 2, panels.depth
    deep = np.isin(owner, owner[depth >= _ROUGH_DEPTH])
    order = np.flatnonzero(deep)[np.lexsort((place[deep], owner[deep]))]
    depth = np.pad(depth[order], 1)
    peaks = order[(depth[1:-1] >= _ROUGH_DEPTH) & (depth[1:-1] > depth[:-2]) & (depth[1:-1] >= depth[2:])]
    return owner[peaks], place[peaks]
