"""Adaptive quadrature of many integrands at once, each of which may jump, bend or blow up anywhere.

Posteriors, expectations and exact risks all come here. In each round the panels that miss the tolerance are split,
in all integrals together, and no integral's digits depend on any other's.

It is written by hand because SciPy's batched integrators do not serve: on Cauchy posteriors `tanhsinh` is twelve times
slower and can miss its tolerance while reporting success, and `cubature` is ten times slower.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.panels import NARROWEST, PanelFunction, Panels, apply_rule, by_owner, nodes_between
from riskstudy.numerics.singularities import around_corners, at_jumps, at_poles


@dataclass
class Budget:
    """How many more points may be evaluated before nested integrals settle for the error that they have."""

    left: float = np.inf


class Accuracy(NamedTuple):
    """What to aim for, and how much effort to spend on it."""

    relative: Array | float
    """A share of the integral of the absolute value: one for all owners, or one for each."""
    absolute: Array | float
    """One for all channels, or a column with one for each."""
    most_panels: int
    budget: Budget | None = None
    sections: int = 2
    """How many parts a bracket around a jump is cut into at a time. More take fewer calls, but more points."""
    chunk: int | None = None
    """The most panels to evaluate in one call."""
    coefficients: int = 4
    """How many of a panel's last Chebyshev coefficients add up to its error. Two are enough to steer by, and take
    about half the panels. Four are safer, for a bound that will be reported."""


def integrate(function: PanelFunction, edges: Array, accuracy: Accuracy) -> Panels:
    """The panels that settle the integral over each row of `edges`, which rise, and may repeat."""
    return refine(function, first_panels(function, edges, accuracy), len(edges), accuracy)


def first_panels(function: PanelFunction, edges: Array, accuracy: Accuracy) -> Panels:
    """A panel between each pair of neighbours in each row of `edges`, in order."""
    owner, column = np.nonzero(edges[:, 1:] > edges[:, :-1])
    return Panels.join(*_evaluate(function, owner, edges[owner, column], edges[owner, column + 1], 0 * owner, accuracy))


@np.errstate(all="ignore")
def refine(
    function: PanelFunction, panels: Panels, count: int, accuracy: Accuracy, corners: Array | None = None
) -> Panels:
    """Split the `panels` of `count` owners until each integral is accurate enough, or no more effort is allowed.

    `corners` has a place for each owner, or NaN, at which its function is likely to bend or jump.
    """
    finished: list[Panels] = []
    precision = np.broadcast_to(accuracy.relative / 100, count)
    while accuracy.budget is None or accuracy.budget.left > 0:
        owner = panels.owner
        size, error = (by_owner(owner, part, count) for part in (abs(panels.value), panels.error))
        number, allowed = np.bincount(owner, minlength=count), accuracy.relative * size + accuracy.absolute
        # The worst panels go first, so that rounding noise cannot use up the panels before a pole is reached.
        unsettled = (error > allowed) & (number < accuracy.most_panels)
        share = np.where(unsettled, np.maximum(allowed, 1e-3 * error) / number, np.inf)
        wanted = panels.error > np.maximum(share.take(owner, axis=1), 2 * panels.lasting)
        split = wanted.any(axis=0)
        if not split.any():
            break
        going_on = np.bincount(owner[split], minlength=count)[owner] > 0
        finished.append(panels.take(~going_on))
        pieces = _split(function, panels.take(split), wanted[:, split], corners, precision, accuracy)
        panels = Panels.join(panels.take(going_on & ~split), *pieces)
    return Panels.join(*finished, panels)


def _evaluate(
    function: PanelFunction, owner: Array, low: Array, high: Array, depth: Array, accuracy: Accuracy
) -> list[Panels]:
    if len(owner) == 1:
        # NumPy would add up a single column in another order.
        (twice,) = _evaluate(function, owner.repeat(2), low.repeat(2), high.repeat(2), depth.repeat(2), accuracy)
        return [twice.take(np.arange(1))]
    calls = 1 if accuracy.chunk is None else len(owner) // accuracy.chunk + 1
    chunks = zip(*(np.array_split(part, calls) for part in (owner, low, high, depth)), strict=True)
    return [
        apply_rule(function(nodes_between(start, stop), owners), owners, start, stop, depths, accuracy.coefficients)
        for owners, start, stop, depths in chunks
    ]


def _split(
    function: PanelFunction, panels: Panels, wanted: Array, corners: Array | None, precision: Array, accuracy: Accuracy
) -> list[Panels]:
    """What takes the place of `panels`, given the channels in which each misses the tolerance.

    A panel is cut at two places, which coincide unless they fence in a corner or a jump.
    """
    poles = []
    if (narrow := panels.high - panels.low < NARROWEST * np.maximum(abs(panels.low), 1)).any():
        poles.append(at_poles(function, panels.take(narrow)))
        panels, wanted = panels.take(~narrow), wanted[:, ~narrow]
    places, steps = nodes_between(panels.low, panels.high), np.diff(panels.samples, axis=1)
    if len(steps) > 1:
        steps *= wanted[:, None]
    cuts = places[around_corners(steps), np.arange(len(panels.owner))]
    if corners is not None:
        corner = corners[panels.owner]
        known = (panels.low < corner) & (corner < panels.high)
        cuts, steps = np.where(known, corner, cuts), steps * ~known
    jumps, slivers = at_jumps(function, panels, places, steps, precision, accuracy.sections)
    for sliver in slivers:
        cuts[:, jumps] = sliver.low, sliver.high
    low, high = np.vstack([panels.low, cuts]), np.vstack([cuts, panels.high])
    kept = high > low
    kept[1, jumps] = False
    if not kept.any():
        return poles + slivers
    part, panel = np.nonzero(kept)
    depth = panels.depth[panel] + 1 + (part == 1)
    return poles + _evaluate(function, panels.owner[panel], low[kept], high[kept], depth, accuracy) + slivers
