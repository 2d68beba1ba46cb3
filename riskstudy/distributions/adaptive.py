"""Expectations of functions whose jumps, corners and poles are not known in advance."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Values
from riskstudy.distributions.cloud import Cloud
from riskstudy.distributions.mapped import Mapped
from riskstudy.distributions.mixture import Blend
from riskstudy.distributions.views import Stacked, View
from riskstudy.numerics.rules import clenshaw_curtis, leading, total

Elementwise: TypeAlias = Callable[[Array], Array]
Integrator: TypeAlias = Callable[[Elementwise, Values, float], Array]
"""Maps a function, a value at which it may have a corner (or NaN) and a tolerance to E function(X). That is NaN
where it does not settle."""

_ORDER = 17
_TOLERANCE = 1e-9
_MOST_SPLITS = 160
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
    return _OverChart(law)


def _is_points(law: Distribution) -> bool:
    """Whether it is no more than its own nodes, as counts and a sampler's draws are."""
    if isinstance(law, Stacked):
        return all(map(_is_points, law.parts))
    return _is_points(law.inner) if isinstance(law, View) else law.discrete or isinstance(law, Cloud)


@np.errstate(invalid="ignore")
def _weighted(weights: Array, answers: list[Array]) -> Array:
    return np.asarray(sum(np.where(w == 0, 0, w * answer) for w, answer in zip(weights, answers, strict=True)))


class _OverChart:
    """Halves each element's worst panel in turn. Panels include their ends, so that no jump can hide between two.

    An element stops once it has converged, so its result does not depend on the others.
    """

    @np.errstate(all="ignore")
    def __init__(self, law: Distribution) -> None:
        self._chart = law.chart()
        self._first = self._nodes(self._chart.edges[:-1], self._chart.edges[1:])

    def _nodes(self, starts: Array, stops: Array) -> tuple[Array, Array]:
        """Values as (points × panels, *shape), and their densities times the panel's width."""
        places = starts + leading(clenshaw_curtis(_ORDER)[0], starts.ndim) * (stops - starts)
        values, density = self._chart.at(places.reshape(-1, *places.shape[2:]))
        return values, density.reshape(*places.shape[:2], *density.shape[1:]) * (stops - starts)

    def _panels(self, function: Elementwise, values: Array, density: Array) -> tuple[Array, Array, Array]:
        """Each panel's integral and error, and the integrand."""
        terms = np.broadcast_to(function(values), values.shape).reshape(_ORDER, -1, *values.shape[1:]) * density
        if np.isnan(terms.min(initial=0)):
            terms = np.where(density == 0, 0, terms)
        integral, last, second_last = np.einsum("ji,i...->j...", clenshaw_curtis(_ORDER)[1][[0, -1, -2]], terms)
        return integral, abs(last) + abs(second_last), terms

    @np.errstate(all="ignore")
    def __call__(self, function: Elementwise, corner: Values, tolerance: float) -> Array:
        integrals, errors, terms = self._panels(function, *self._first)
        remote = self._chart.open[0] * abs(terms[0, 0]) + self._chart.open[1] * abs(terms[-1, -1])
        if (total(errors) > tolerance * total(abs(integrals))).any():
            integrals, errors = self._refine(function, integrals, errors, self._chart.place(corner), tolerance)
        size = total(abs(integrals))
        doubtful = (total(errors) > max(_WORST_ERROR, tolerance) * size) | (remote > 1e-7 * size) | np.isinf(size)
        return np.where(doubtful, np.nan, total(integrals))

    def _refine(
        self, function: Elementwise, integrals: Array, errors: Array, cut: Values, tolerance: float
    ) -> tuple[Array, Array]:
        count = len(integrals)
        table = np.zeros((4, count + _MOST_SPLITS, *integrals.shape[1:]))
        table[:, :count] = np.broadcast_arrays(self._chart.edges[:-1], self._chart.edges[1:], integrals, errors)
        while count < table.shape[1]:
            active = total(table[3, :count]) > tolerance * total(abs(table[2, :count]))
            if not active.any():
                break
            worst = table[3, :count].argmax(axis=0)[None, None]
            parent = np.take_along_axis(table, worst, axis=1)
            start, stop = parent[:2, 0]
            middle = np.where((start < cut) & (cut < stop), cut, (start + stop) / 2)
            starts, stops = np.stack([start, middle]), np.stack([middle, stop])
            halves = np.stack([starts, stops, *self._panels(function, *self._nodes(starts, stops))[:2]])
            np.put_along_axis(table, worst, np.where(active, halves[:, :1], parent), axis=1)
            table[:, count] = np.where(active, halves[:, 1], 0)
            count += 1
        return table[2, :count], table[3, :count]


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
