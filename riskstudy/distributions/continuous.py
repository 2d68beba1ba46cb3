"""Expectations under a density, by adaptive quadrature, with care at the ends of its range."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Values
from riskstudy.distributions.on_line import OnLine
from riskstudy.numerics.panels import RULE, Factors, apply_rule, by_owner, nodes_between
from riskstudy.numerics.quadrature import Accuracy, refine
from riskstudy.numerics.rules import leading
from riskstudy.numerics.tables import occurrence

Elementwise: TypeAlias = Callable[[Array], Array]

_TOLERANCE = 1e-9
_MOST_PANELS = 200
_WORST_ERROR = 1e-4
"""The relative error above which a result is NaN."""


class AdaptiveRule:
    """Adaptive quadrature with one integral for each element. The first nodes serve every function."""

    @np.errstate(all="ignore")
    def __init__(self, law: Distribution) -> None:
        self._shape, self._size, self._substitution = law.shape, int(np.prod(law.shape)), law.substitution()
        edges = self._substitution.edges
        if (at_zero := edges[1:-1] == self._substitution.place(0.0)).any():  # A node there might be on a pole.
            edges = np.array(np.broadcast_to(edges, (len(edges), *at_zero.shape[1:])))
            edges[1:-1] += at_zero * 0.0137 * np.diff(edges[1:], axis=0)
        self._first = self._at(nodes_between(edges[:-1], edges[1:]))
        edges = np.broadcast_to(edges, (len(edges), *law.shape)).reshape(len(edges), -1)
        self._middle, owner = edges[len(edges) // 2], np.tile(np.arange(self._size), len(edges) - 1)
        self._panels = owner, edges[:-1].ravel(), edges[1:].ravel(), 0 * owner
        is_open = [np.broadcast_to(end, law.shape).ravel() for end in self._substitution.open]
        self._open_widths = is_open * np.diff(edges, axis=0)[[0, -1]]

    def _at(self, places: Array) -> tuple[Array, Array]:
        """From places (nodes, layers, *shape) to values (nodes × layers, *shape) and densities (1, nodes, panels)."""
        found = self._substitution.at(places.reshape(-1, *places.shape[2:]))
        values, density = (np.broadcast_to(part, (len(part), *self._shape)) for part in found)
        return values, density.reshape(1, len(places), -1)

    def _factors(self, function: Elementwise, values: Array, density: Array) -> Factors:
        terms = np.broadcast_to(function(values), values.shape).reshape(density.shape) * density
        return Factors(np.where(density == 0, 0, terms) if np.isnan(terms.min(initial=0)) else terms)

    def _on_panels(self, function: Elementwise, t: Array, owner: Array) -> Factors:
        """`function` takes all the elements at once, so each element's panels go in layers, which are filled out."""
        layer = occurrence(owner)
        places, column = np.tile(self._middle, (len(t), layer.max() + 1)), layer * self._size + owner
        places[:, column] = t
        factors = self._factors(function, *self._at(places.reshape(len(t), -1, *self._shape)))
        return Factors(factors.rough.take(column, axis=-1))

    def _refined(self, function: Elementwise, first: Factors, corner: Values, tolerance: float) -> Array:
        """Each element's integral, its error and the integral of its absolute value."""
        corners = np.broadcast_to(self._substitution.place(corner), self._shape).ravel()
        accuracy = Accuracy(tolerance, 0.0, _MOST_PANELS, coefficients=2)
        panels = apply_rule(first, *self._panels, accuracy.coefficients)
        panels = refine(partial(self._on_panels, function), panels, self._size, accuracy, corners)
        return np.vstack([*panels.totals(self._size), by_owner(panels.owner, abs(panels.value), self._size)])

    @np.errstate(all="ignore")
    def __call__(self, function: Elementwise, corner: Values, tolerance: float) -> Array:
        first, count = self._factors(function, *self._first), self._size
        # Most elements, and often all, are settled by the first nodes.
        sums = np.einsum("kn,np->kp", RULE[[0, -2, -1]], first.rough[0]) * (self._panels[2] - self._panels[1])
        terms = np.array([sums[0], abs(sums[1:]).sum(axis=0), abs(sums[0])])
        value, error, size = found = by_owner(self._panels[0], terms, count)
        if not (settled := (error <= tolerance * size) & np.isfinite(size)).all():
            value, error, size = np.where(settled, found, self._refined(function, first, corner, tolerance))
        ends = abs(np.array([first.rough[0, 0, :count], first.rough[0, -1, -count:]]))
        remote = (ends * self._open_widths).sum(axis=0)
        doubtful = (error > max(_WORST_ERROR, tolerance) * size) | (remote > 1e-7 * size) | np.isinf(size)
        return np.where(doubtful, np.nan, value).reshape(self._shape)


@np.errstate(all="ignore")
def continuous_expectation(law: Distribution, function: Elementwise) -> Array:
    """E function(X) under a density: ±inf where it diverges at a finite end, and NaN if it fails in any other way."""
    if isinstance(law, OnLine):
        found = AdaptiveRule(law)(function, np.nan, _TOLERANCE)
        if not np.isnan(found).any():
            return found
        # A power of the distance from an end can grow too fast for the line, and yet have an expectation.
        return np.where(
            np.isnan(found), continuous_expectation(law.original, lambda x: function(law.to_line(x))), found
        )
    limits: list[Values] = [-np.inf, np.inf]
    beyond: Values = 0.0
    for side, end in enumerate(law.support()):
        at_end = np.broadcast_to(end, (1, *law.shape)).astype(float)
        if np.isfinite(end).all() and (singular := ~np.isfinite(value := (function(at_end) + 0 * at_end)[0])).any():
            limit, excess = _near_end(law, function, at_end[0], inward=1 - 2 * side)
            limits[side] = np.where(singular, limit, limits[side])
            beyond = beyond + np.where(singular, np.where(law.mass(end) > 0, value, excess), 0)
    inside = AdaptiveRule(law)(lambda x: function(np.clip(x, limits[0], limits[1])), np.nan, _TOLERANCE)
    return np.where(np.isinf(beyond), beyond, inside + beyond)


def _near_end(law: Distribution, function: Elementwise, end: Array, inward: int) -> tuple[Array, Array]:
    """A limit as near a singular end as floating point resolves, and what holding X at that limit leaves out.

    At a distance t from the end, the density is taken to be a multiple of t^(α − 1), and the function to be
    A + B·t^−β, which is a logarithm at β = 0.
    """
    span = abs((law.upper_quantile(1e-6) if inward > 0 else law.quantile(1e-6)) - end)
    gap, step = np.exp2(np.floor(np.log2(np.maximum(abs(end) * 2**-40, span * 2**-100)))), np.log(16)
    points = end + inward * gap * leading(np.array([1, 16, 256]), end.ndim)
    (first, second, third), log_density = function(points), law.log_pdf(points[:2])
    alpha, beta = 1 + (log_density[1] - log_density[0]) / step, np.log((first - second) / (second - third)) / step
    slope = (first - second) * np.where(abs(beta) < 1e-12, 1 / step, beta / -np.expm1(-beta * step))
    excess = np.where(
        alpha - beta > 1e-7, np.exp(log_density[0]) * gap / alpha * slope / (alpha - beta), slope * np.inf
    )
    return points[0], np.where(np.isfinite(alpha + beta), excess, 0)
