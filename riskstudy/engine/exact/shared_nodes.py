"""Bias and squared error at many θ from one set of nodes, where the statistic is θ plus normal noise.

Every θ belongs to the nearest *anchor* of a fixed lattice. The nodes are fitted to the rule around that anchor, under
a density wide enough for all of its θ. Each θ then weights them by its own density, and estimates its own error. So
its digits depend on no other θ.
"""

from collections.abc import Hashable
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.exact.axes import OFFSET, Continuous, Inner, Points, rows_of
from riskstudy.engine.exact.domains import IntegrationDomain
from riskstudy.engine.exact.integrand import Integrand
from riskstudy.engine.exact.nested import Seen, expectation, tolerances
from riskstudy.engine.exact.noise_domain import NoiseDomain
from riskstudy.numerics.panels import RULE, Bounded, Panels, by_owner
from riskstudy.numerics.quadrature import Accuracy

_SPACING = 8.0
"""Between anchors, in sds."""
_WIDE = 3.0
"""The sd of the density that the nodes are fitted under."""
_NUMBERS = 2**15


class _Lattice(NamedTuple):
    edges: Array
    """Of the first panels, in sds above an anchor."""
    outside: float
    """More than the probability beyond them, at any of its θ."""
    share: float
    """Of the tolerance: what an anchor aims for, so that nearly all of its θ meet the whole."""
    together: int
    """How many anchors are fitted at a time."""


_LATTICES = {
    1: _Lattice(np.append(np.arange(0.125, 8.2, 0.25), [9, 10, 11, 12, 13, 14.3]), 1e-23, 0.03, 128),
    2: _Lattice(np.append(np.arange(0.75, 8.3, 1.5), 11.4), 1e-12, 0.1, 1),
}


@dataclass(eq=False)
class _Around(Continuous):
    """One coordinate of the statistic, in sds from the anchor."""

    key: Hashable
    edges: Array
    calls: list[tuple[Points, Panels]]
    """The latest outermost integral, after those within it."""

    def _edges(self, points: Points, far: bool) -> Array:
        return np.broadcast_to(self.edges, (len(points["cell"]), len(self.edges)))

    def _integrand(self, inner: Inner, points: Points) -> Integrand:
        return Integrand(
            lambda owner, t: inner(rows_of(points, owner) | {self.key: t}),
            lambda owner, t: np.exp(t * t * (-0.5 / _WIDE**2)),
        )

    def _average(self, inner: Inner, accuracy: Accuracy, points: Points, far: bool = False) -> Bounded:
        if points.keys() == {"cell"}:
            self.calls.clear()
        panels = self._panels(self._integrand(inner, points), self._edges(points, far), points, accuracy)
        self.calls.append((points, panels))
        return panels.totals(len(points["cell"]))


def shared_moments(domain: IntegrationDomain, seen: Seen) -> Array | None:
    """Means and their errors, (2, moments, cells): of the error if θ is one number, and of the squared error.

    They are NaN where the shared nodes do not meet the tolerance, or the rule fails at one of them.
    """
    if not (isinstance(domain, NoiseDomain) and domain.scenario.target.is_theta and domain.bound_rule.deterministic):
        return None
    if (sd := domain.error_sds) is None:
        return None
    thetas, lattice, tolerance = domain.truths["theta"], _LATTICES[len(sd)], tolerances(domain)[0][0]
    places = thetas.reshape(-1, len(sd))
    nearest = np.round(places / (_SPACING * sd)) * (_SPACING * sd) + 0.0
    anchors, anchor_of = np.unique(nearest, axis=0, return_inverse=True)
    offsets, edges = (places - nearest) / sd, OFFSET + np.append(-lattice.edges[::-1], lattice.edges)
    calls: list[tuple[Points, Panels]] = []
    around, own = copy(domain), Seen(samples=seen.samples)
    around.truths = {"theta": anchors.reshape(-1, *thetas.shape[1:])}
    around.axes = [_Around(axis.key, edges, calls) for axis in domain.integrals]
    found, floors = np.full((2, 3 - len(sd), len(places)), np.nan), np.full(len(sd) + 1, 1e-300)
    for some in np.split(np.arange(len(anchors)), range(lattice.together, len(anchors), lattice.together)):
        totals = expectation(around, partial(_errors, around, own), some, floors, lattice.share)
        # The anchor's own error is the only one that shows whether the passes of a double integral agreed.
        for owner in np.flatnonzero((totals.error.T * [*sd, 1]).sum(axis=1) <= tolerance * totals.value[-1]):
            anchor, panels = int(some[owner]), calls[-1][1].take(calls[-1][1].owner == owner)
            cells, notes = np.flatnonzero(anchor_of == anchor), own.notes[anchor]
            if totals.value[-1, owner] == np.inf or any(kind != "warning" for kind, _ in notes):
                continue
            if len(sd) == 1:
                found[..., cells] = _on_line(panels, offsets[cells], sd)
            else:
                found[..., cells] = _on_plane(panels, calls[:-1], around.integrals[0].key, offsets[cells], sd)
            for cell in cells.tolist() if notes else ():
                seen.notes[cell] |= notes
    return np.where(found[1, -1] <= tolerance * found[0, -1], found, np.nan)


def _errors(domain: NoiseDomain, seen: Seen, points: Points) -> Bounded:
    """The estimate less the anchor in each coordinate, and its squared length. Where there is none they are inf."""
    sample = seen.sample(domain, points)
    decisions, target = sample.decisions, sample.target
    table = np.full((len(domain.axes) + 1, decisions.count), np.inf)
    if "estimate" in decisions.parts:
        np.subtract(decisions.parts["estimate"].T, target.T, out=table[:-1])
        np.einsum("ij,ij->j", table[:-1], table[:-1], out=table[-1])
        table[-1, decisions.failed] = np.inf
    return Bounded(table, np.broadcast_to(0.0, table.shape))


def _density(nodes: Array, offset: Array) -> Array:
    """That of N(offset, 1), times √(2π)."""
    density: Array = nodes - offset
    density *= density
    density *= -0.5
    return np.exp(density, out=density)


def _by_panel(terms: Array, width: Array) -> Array:
    """Each panel's integral of terms that are weighted by `_density`, and then its error."""
    sums = RULE @ terms
    return np.asarray([sums[..., 0, :], abs(sums[..., 1:, :]).sum(axis=-2)] * (width / np.sqrt(2 * np.pi)))


def _beyond(panels: Panels, sd: Array) -> float:
    """What the squared error adds past the last edges, unless it is far larger there than at every node."""
    return float(_LATTICES[len(sd)].outside * (panels.samples[-1].max() + _SPACING**2 * sd @ sd))


def _on_line(panels: Panels, offsets: Array, sd: Array) -> Array:
    nodes, width, found = panels.nodes, panels.high - panels.low, []
    for some in np.array_split(offsets[:, :, None], 1 + len(offsets) * nodes.size // _NUMBERS):
        values = np.empty((2, len(some), *nodes.shape))
        np.square(np.subtract(panels.samples[0], sd * some, out=values[0]), out=values[1])
        values *= _density(nodes, some)
        found.append(_by_panel(values, width).sum(axis=-1))
    return np.asarray(np.concatenate(found, axis=-1) + np.array([[[0]], [[_beyond(panels, sd)]]]))


def _on_plane(outer: Panels, calls: list[tuple[Points, Panels]], key: Hashable, offsets: Array, sd: Array) -> Array:
    """Each outer node takes the latest line that was integrated there."""
    places, nodes = np.concatenate([points[key] for points, _ in calls]), outer.nodes
    order, firsts = np.argsort(places, kind="stable"), np.cumsum([0] + [len(points[key]) for points, _ in calls])
    lines = order[np.searchsorted(places[order], nodes, side="right") - 1]
    numbered = (each._replace(owner=each.owner + first) for (_, each), first in zip(calls, firsts, strict=False))
    inner = Panels.join(*(each.take(np.isin(each.owner, lines)) for each in numbered))
    # Most lines have the same panels, and so the same densities.
    _, distinct, which = np.unique(inner.low + 1j * inner.high, return_index=True, return_inverse=True)
    along, width, beyond, found = inner.nodes[:, distinct], inner.high - inner.low, _beyond(inner, sd), []
    for offset in offsets:
        errors = inner.samples[:-1] - (sd * offset)[:, None, None]
        terms = np.einsum("cnp,cnp->np", errors, errors)
        terms *= _density(along, offset[1]).take(which, axis=1, mode="clip")
        by_panel = _by_panel(terms, width)
        by_node = by_owner(inner.owner, by_panel, len(places))[:, lines]
        by_node *= _density(nodes, offset[0])
        (value, inherited), (error, _) = _by_panel(by_node, outer.high - outer.low).sum(axis=-1)
        found.append([value, error + inherited + beyond])
    return np.array(found).T[:, None]
