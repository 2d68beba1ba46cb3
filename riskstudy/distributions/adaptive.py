"""Expectations of functions whose jumps, corners and poles are not known in advance."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Values
from riskstudy.distributions.cloud import Cloud
from riskstudy.distributions.mapped import Mapped
from riskstudy.distributions.mixture import Blend
from riskstudy.distributions.views import Stacked, View
from riskstudy.numerics.panels import Factors, apply_rule, by_owner, nodes_between
from riskstudy.numerics.quadrature import Accuracy, refine
from riskstudy.numerics.rules import leading
from riskstudy.numerics.tables import occurrence

Elementwise: TypeAlias = Callable[[Array], Array]
Integrator: TypeAlias = Callable[[Elementwise, Values, float], Array]
"""Maps a function, a value at which it may have a corner (or NaN) and a tolerance to E function(X). That is NaN
where it does not settle."""

_TOLERANCE = 1e-9
_MOST_PANELS = 200
_WORST_ERROR = 1e-4
"""The relative error above which a result is NaN."""


def integrator(law: Distribution) -> Integrator:
    """What takes the expectations of many functions under one batch of distributions."""
    if _is_points(law):
        nodes = law.nodes()
        return lambda function, *_: nodes.average(np.asarray(function(nodes.values)) + 0 * np.sign(nodes.values))
    if isinstance(law, Mapped):
        source, mapping = integrator(law.source), law.function
        return lambda function, corner, tolerance: source(lambda x: function(mapping(x)), np.nan, tolerance)
    if isinstance(law, Blend):
        parts, weights = [integrator(part) for part in law.parts], law.weights
        return lambda *question: _weighted(weights, [part(*question) for part in parts])
    return _Quadrature(law)


def _is_points(law: Distribution) -> bool:
    """Whether it is no more than its own nodes, as counts and a sampler's draws are."""
    if isinstance(law, Stacked):
        return all(map(_is_points, law.parts))
    return _is_points(law.inner) if isinstance(law, View) else law.discrete or isinstance(law, Cloud)


@np.errstate(invalid="ignore")
def _weighted(weights: Array, answers: list[Array]) -> Array:
    return np.asarray(sum(np.where(w == 0, 0, w * answer) for w, answer in zip(weights, answers, strict=True)))


class _Quadrature:
    """Adaptive quadrature with one integral for each element. The first nodes serve every function."""

    @np.errstate(all="ignore")
    def __init__(self, law: Distribution) -> None:
        self._shape, self._size, self._substitution = law.shape, int(np.prod(law.shape)), law.substitution()
        edges = self._substitution.edges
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

    @np.errstate(all="ignore")
    def __call__(self, function: Elementwise, corner: Values, tolerance: float) -> Array:
        first, count = self._factors(function, *self._first), self._size
        corners = np.broadcast_to(self._substitution.place(corner), self._shape).ravel()
        accuracy = Accuracy(tolerance, 0.0, _MOST_PANELS, coefficients=2)
        panels = apply_rule(first, *self._panels, accuracy.coefficients)
        panels = refine(partial(self._on_panels, function), panels, count, accuracy, corners)
        (value,), (error,) = panels.totals(count)
        (size,) = by_owner(panels.owner, abs(panels.value), count)
        ends = abs(np.array([first.rough[0, 0, :count], first.rough[0, -1, -count:]]))
        remote = (ends * self._open_widths).sum(axis=0)
        doubtful = (error > max(_WORST_ERROR, tolerance) * size) | (remote > 1e-7 * size) | np.isinf(size)
        return np.where(doubtful, np.nan, value).reshape(self._shape)


@np.errstate(all="ignore")
def expectation(law: Distribution, function: Elementwise) -> Array:
    """E function(X) for an elementwise function. It is ±inf where it diverges at a finite end of the range, and
    NaN where it fails to exist in any other way."""
    if isinstance(law, Mapped):
        return expectation(law.source, lambda x: function(law.function(x)))
    if isinstance(law, Blend):
        return _weighted(law.weights, [expectation(part, function) for part in law.parts])
    limits: list[Values] = [-np.inf, np.inf]
    beyond: Values = 0.0
    for side, end in enumerate(() if _is_points(law) else law.support()):
        at_end = np.broadcast_to(end, (1, *law.shape)).astype(float)
        if np.isfinite(end).all() and (singular := ~np.isfinite(value := (function(at_end) + 0 * at_end)[0])).any():
            limit, excess = _near_end(law, function, at_end[0], inward=1 - 2 * side)
            limits[side] = np.where(singular, limit, limits[side])
            beyond = beyond + np.where(singular, np.where(law.mass(end) > 0, value, excess), 0)
    inside = integrator(law)(lambda x: function(np.clip(x, limits[0], limits[1])), np.nan, _TOLERANCE)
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
