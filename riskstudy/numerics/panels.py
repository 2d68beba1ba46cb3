"""Panels: the intervals that adaptive quadrature cuts an integral into, and the rule that is applied on each.

A panel carries a 17-point Clenshaw-Curtis rule, whose last few Chebyshev coefficients estimate its error. Its nodes
include both ends, so no jump can hide between two panels.

Many integrals are taken at once. Each is known by a number, the *owner* of its panels, and has one or more *channels*:
functions that are integrated over the same panels. Channels run along the first axis, and panels along the last.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.rules import clenshaw_curtis

ORDER = 17
PLACES, _ROWS = clenshaw_curtis(ORDER)
RULE = _ROWS[[0, -4, -3, -2, -1]]
"""From the values at a panel's nodes to their mean over the panel, and to their last four Chebyshev coefficients."""

NARROW = 1e-7
"""An infinite value in a panel this narrow is the pole itself, which has probability zero."""
NARROWEST = 2.0**-40
"""A panel this narrow that still misses the tolerance holds a pole."""
_NEAR_POLE = 16
"""A panel this deep is at a pole, where the coefficients fall so slowly that the last few understate the error."""
AT_JUMP = 100
"""The `depth` that marks the sliver around a jump."""
EITHER_END = np.arange(ORDER) % 2
"""A sliver's nodes are its two ends by turns, for which the rule gives their mean, and half the step as its error."""


class Bounded(NamedTuple):
    """Values, with bounds on their numerical errors. A divergent integral is inf."""

    value: Array
    error: Array


class Factors(NamedTuple):
    """An integrand at some nodes, as a product of two factors. Each is (channels or 1, nodes, panels)."""

    rough: Array
    """The factor that may jump, bend or blow up."""
    smooth: Array = np.ones((1, 1, 1))
    inherited: Array | None = None
    """Bounds on the errors in `rough`, as when it is an integral itself."""


PanelFunction: TypeAlias = Callable[[Array, Array], Factors]
"""Maps places (nodes, panels), and the owners (panels,) of their panels, to the integrand there."""


class Panels(NamedTuple):
    """Some panels of a batch of integrals, and what the rule found on each."""

    owner: Array
    low: Array
    high: Array
    depth: Array
    """How many splits led to the panel."""
    value: Array
    error: Array
    """The part of the error that splitting would reduce."""
    lasting: Array
    """The rest: that of rounding, of inner integrals, and of slivers at jumps and poles."""
    samples: Array
    """The rough factor at the nodes."""

    def take(self, which: Array) -> "Panels":
        """The panels picked by a mask, or by their positions."""
        positions = np.flatnonzero(which) if which.dtype == bool else which
        return Panels(*(part.take(positions, axis=-1) for part in self))

    @staticmethod
    def join(*batches: "Panels") -> "Panels":
        if len(batches) == 1:
            return batches[0]
        return Panels(*(np.concatenate(parts, axis=-1) for parts in zip(*batches, strict=True)))

    def totals(self, count: int) -> Bounded:
        """The integrals of `count` owners."""
        return Bounded(*(by_owner(self.owner, part, count) for part in (self.value, self.error + self.lasting)))

    @property
    def nodes(self) -> Array:
        ends = np.array([self.low, self.high])
        return np.where(self.depth == AT_JUMP, ends[EITHER_END], nodes_between(*ends))


def nodes_between(low: Array, high: Array) -> Array:
    """The rule's nodes on each interval, along a new first axis."""
    nodes = np.multiply.outer(PLACES, high - low)
    nodes += low
    nodes[-1] = high
    return np.asarray(nodes)


def by_owner(owner: Array, terms: Array, count: int) -> Array:
    """Each owner's sum in each channel, added in order."""
    return np.array([np.bincount(owner, channel, count) for channel in terms])


def apply_rule(factors: Factors, owner: Array, low: Array, high: Array, depth: Array, coefficients: int) -> Panels:
    """The panels from `low` to `high`, given the integrand at their nodes. The last `coefficients` give the error."""
    (rough, smooth, inherited), width = factors, high - low
    diverges = None
    if not (finite := np.isfinite(rough)).all():
        diverges = (~finite & (smooth > 0)).any(axis=1) & (width > NARROW)
        rough, inherited = np.where(finite, rough, 0), None if inherited is None else np.where(finite, inherited, 0)
    terms = rough * smooth
    sums = np.einsum("kn,cnp->kcp", _ROWS[[0, *range(-coefficients, 0)]], terms)
    value, error = sums[0] * width, abs(sums[1:]).sum(axis=0) * width
    error *= np.where(depth < _NEAR_POLE, 1, 4)
    # The nodes themselves are rounded, which shows where the function is steep.
    lasting = np.ptp(terms, axis=1) * (4e-16 * (1 + abs(low)) * np.minimum(width / NARROWEST, 1))
    if inherited is not None:
        lasting += np.einsum("cnp,cnp->cp", RULE[0, :, None] * smooth, inherited) * width
    lasting[np.isnan(lasting)] = np.inf
    if diverges is not None:
        value, error = np.where(diverges, np.inf, value), np.where(diverges, 0, error)
    return Panels(owner, low, high, depth, value, error, lasting, rough)
