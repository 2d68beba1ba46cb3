"""Expectations of functions whose jumps, corners and poles are not known in advance."""

from collections.abc import Callable
from functools import cache
from typing import Any, Protocol, TypeAlias

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Values
from riskstudy.distributions.cloud import Cloud
from riskstudy.distributions.families import LOG_ROOT_2PI
from riskstudy.distributions.mapped import Mapped
from riskstudy.distributions.mixture import Blend, Mixture
from riskstudy.distributions.views import Stacked, View
from riskstudy.numerics.rules import leading, total

Elementwise: TypeAlias = Callable[[Array], Array]

_EDGES = np.array([-19, -11, -6, -3, 0, 3, 6, 11, 19.0])
_ORDER = 17
_TOLERANCE = 1e-9
_MOST_SPLITS = 160
_WORST_ERROR = 1e-4
"""The relative error above which a result is NaN."""


@cache
def _rule() -> tuple[Array, Array]:
    """Chebyshev points of [0, 1], and columns that give the integral and the last two Chebyshev coefficients.

    The points include both ends, so that no jump can hide between two panels.
    """
    points = -np.cos(np.linspace(0, np.pi, _ORDER))
    coefficients = np.linalg.inv(np.polynomial.chebyshev.chebvander(points, _ORDER - 1))
    integral = 1 / (1 - np.arange(0, _ORDER, 2) ** 2) @ coefficients[::2]
    return (points + 1) / 2, np.stack([integral, coefficients[-1], coefficients[-2]], axis=1)


class Integrator(Protocol):
    def __call__(self, function: Elementwise, corner: Values | None = None, tolerance: float = _TOLERANCE) -> Array:
        """E function(X), or NaN where it does not settle. `corner` is a value at which it may not be smooth."""


def integrator(law: Distribution) -> Integrator:
    """What takes the expectations of many functions under one batch of distributions."""
    if _is_points(law):
        nodes = law.nodes()

        def over_points(function: Elementwise, corner: Values | None = None, tolerance: float = _TOLERANCE) -> Array:
            return nodes.average(np.asarray(function(nodes.values)) + 0 * np.sign(nodes.values))

        return over_points
    if isinstance(law, Mapped):
        source, mapping = integrator(law.source), law.function

        def through_source(function: Elementwise, corner: Values | None = None, tolerance: float = _TOLERANCE) -> Array:
            return source(lambda x: function(mapping(x)), None, tolerance)

        return through_source
    if isinstance(law, Blend):
        parts, weights = [integrator(part) for part in law.parts], law.weights

        def by_part(function: Elementwise, corner: Values | None = None, tolerance: float = _TOLERANCE) -> Array:
            return _weighted(weights, [part(function, corner, tolerance) for part in parts])

        return by_part
    return _OverDensity(law) if isinstance(law, Mixture) else _OverScores(law)


def _is_points(law: Distribution) -> bool:
    """Whether it is no more than its own nodes, as counts and a sampler's draws are."""
    if isinstance(law, Stacked):
        return all(map(_is_points, law.parts))
    return _is_points(law.inner) if isinstance(law, View) else law.discrete or isinstance(law, Cloud)


@np.errstate(invalid="ignore")
def _weighted(weights: Array, answers: list[Array]) -> Array:
    return np.asarray(sum(np.where(w == 0, 0, w * answer) for w, answer in zip(weights, answers, strict=True)))


class _OverScores:
    """Integrates over the normal scores of a batch of distributions, halving each element's worst panel in turn.

    An element stops once it has converged, so its result does not depend on the others.
    """

    _open: tuple[Any, Any] = True, True
    """Whether the integrand has to die away at each end."""

    def __init__(self, law: Distribution) -> None:
        self._law, self._edges = law, self._first_edges(law)
        self._first = self._nodes(self._edges[:-1], self._edges[1:])

    def _first_edges(self, law: Distribution) -> Array:
        return leading(_EDGES, len(law.shape))

    def _coordinate(self, value: Values) -> Array:
        return self._law.score(value)

    def _at(self, scores: Array) -> tuple[Array, Array]:
        """The values at these coordinates, and the density of the coordinate there."""
        values, (low, high) = self._law.at_score(scores), self._law.support()
        if np.isfinite(low).any() or np.isfinite(high).any():
            values = np.clip(values, np.nextafter(low, high), np.nextafter(high, low))
        return values, np.exp(-0.5 * np.square(scores) - LOG_ROOT_2PI)

    @np.errstate(all="ignore")
    def _nodes(self, starts: Array, stops: Array) -> tuple[Array, Array]:
        """Values as (points × panels, *shape), and their densities times the panel's width."""
        places = starts + leading(_rule()[0], starts.ndim) * (stops - starts)
        values, density = self._at(places.reshape(-1, *places.shape[2:]))
        return values, density.reshape(places.shape) * (stops - starts)

    def _panels(self, function: Elementwise, values: Array, density: Array) -> tuple[Array, Array, Array]:
        """Each panel's integral and error, and the integrand."""
        terms = np.broadcast_to(function(values), values.shape).reshape(_ORDER, -1, *values.shape[1:]) * density
        integral, last, second_last = np.einsum("ij,i...->j...", _rule()[1], terms)
        return integral, abs(last) + abs(second_last), terms

    @np.errstate(all="ignore")
    def __call__(self, function: Elementwise, corner: Values | None = None, tolerance: float = _TOLERANCE) -> Array:
        integrals, errors, terms = self._panels(function, *self._first)
        size, remote = total(abs(integrals)), self._open[0] * abs(terms[0, 0]) + self._open[1] * abs(terms[-1, -1])
        if (total(errors) > tolerance * size).any():
            cut = np.nan if corner is None else self._coordinate(corner)
            integrals, errors = self._refine(function, integrals, errors, cut, tolerance)
            size = total(abs(integrals))
        doubtful = (total(errors) > max(_WORST_ERROR, tolerance) * size) | (remote > 1e-7 * size) | np.isinf(size)
        return np.where(doubtful, np.nan, total(integrals))

    def _refine(
        self, function: Elementwise, integrals: Array, errors: Array, cut: Values, tolerance: float
    ) -> tuple[Array, Array]:
        count = len(integrals)
        table = np.zeros((4, count + _MOST_SPLITS, *integrals.shape[1:]))
        table[:, :count] = np.broadcast_arrays(self._edges[:-1], self._edges[1:], integrals, errors)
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


class _OverDensity(_OverScores):
    """For a mixture, whose density is far cheaper than its quantiles: the coordinate is an arcsinh of the value."""

    @np.errstate(all="ignore")
    def _first_edges(self, law: Distribution) -> Array:
        marks = law.at_score(leading(np.array([-8, -6, -4, -2, -1, 0, 1, 2, 4, 6, 8.0]), len(law.shape)))
        self._center, self._spread = marks[5], (marks[6] - marks[4]) / 2
        self._open = np.isinf(law.support()[0]), np.isinf(law.support()[1])
        return self._coordinate(marks)

    def _coordinate(self, value: Values) -> Array:
        return np.asarray(np.arcsinh((value - self._center) / self._spread))

    def _at(self, scores: Array) -> tuple[Array, Array]:
        low, high = self._law.support()
        values = np.clip(
            self._center + self._spread * np.sinh(scores), np.nextafter(low, high), np.nextafter(high, low)
        )
        return values, np.exp(self._law.log_pdf(values)) * self._spread * np.cosh(scores)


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
    inside = integrator(law)(lambda x: function(np.clip(x, limits[0], limits[1])))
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
