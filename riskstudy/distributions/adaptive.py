"""Expectations of functions whose jumps, corners and poles are not known in advance."""

from collections.abc import Callable
from functools import cache

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Values
from riskstudy.numerics.rules import leading, total

_EDGES = np.array([-19, -11, -6, -3, 0, 3, 6, 11, 19.0])
_ORDER = 17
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


class Integrator:
    """Integrates over the normal scores of a batch of distributions, halving each element's worst panel in turn.

    An element stops once it has converged, so its result does not depend on the others.
    """

    def __init__(self, law: Distribution) -> None:
        self._law, self._ndim = law, len(law.shape)
        if law.discrete:
            self._atoms = law.nodes()
        else:
            self._edges = leading(_EDGES, self._ndim)
            self._first = self._nodes(self._edges[:-1], self._edges[1:])

    def _nodes(self, starts: Array, stops: Array) -> tuple[Array, Array]:
        """Values as (points × panels, *shape), and the density of their scores times the panel's width."""
        scores = starts + leading(_rule()[0], starts.ndim) * (stops - starts)
        values = self._law.at_score(scores.reshape(-1, *scores.shape[2:]))
        low, high = self._law.support()
        density = np.exp(-np.square(scores) / 2) * ((stops - starts) / np.sqrt(2 * np.pi))
        return np.clip(values, np.nextafter(low, high), np.nextafter(high, low)), density

    def _panels(self, function: Callable[[Array], Array], values: Array, density: Array) -> tuple[Array, Array, Array]:
        """Each panel's integral and error, and the integrand."""
        terms = np.broadcast_to(function(values), values.shape).reshape(_ORDER, -1, *values.shape[1:]) * density
        integral, last, second_last = np.einsum("ij,i...->j...", _rule()[1], terms)
        return integral, abs(last) + abs(second_last), terms

    @np.errstate(all="ignore")
    def __call__(
        self, function: Callable[[Array], Array], corner: Array | None = None, tolerance: float = 1e-9
    ) -> Array:
        """E function(X), or NaN where it does not settle. `corner` is a value at which it may not be smooth."""
        if self._law.discrete:
            return self._atoms.average(np.asarray(function(self._atoms.values)) + 0 * self._atoms.values)
        integrals, errors, terms = self._panels(function, *self._first)
        size, remote = total(abs(integrals)), abs(terms[0, 0]) + abs(terms[-1, -1])
        if (total(errors) > tolerance * size).any():
            cut = np.nan if corner is None else self._law.score(corner)
            integrals, errors = self._refine(function, integrals, errors, cut, tolerance)
            size = total(abs(integrals))
        doubtful = (total(errors) > max(_WORST_ERROR, tolerance) * size) | (remote > 1e-7 * size) | np.isinf(size)
        return np.where(doubtful, np.nan, total(integrals))

    def _refine(
        self, function: Callable[[Array], Array], integrals: Array, errors: Array, cut: Values, tolerance: float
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


@np.errstate(all="ignore")
def expectation(law: Distribution, function: Callable[[Array], Array]) -> Array:
    """E function(X) for an elementwise function. It is ±inf where it diverges at a finite end of the range, and
    NaN where it fails to exist in any other way."""
    limits: list[Values] = [-np.inf, np.inf]
    beyond: Values = 0.0
    for side, end in enumerate(() if law.discrete else law.support()):
        at_end = np.broadcast_to(end, (1, *law.shape)).astype(float)
        if np.isfinite(end).all() and (singular := ~np.isfinite(value := (function(at_end) + 0 * at_end)[0])).any():
            limit, excess = _near_end(law, function, at_end[0], inward=1 - 2 * side)
            limits[side] = np.where(singular, limit, limits[side])
            beyond = beyond + np.where(singular, np.where(law.mass(end) > 0, value, excess), 0)
    inside = Integrator(law)(lambda x: function(np.clip(x, limits[0], limits[1])))
    return np.where(np.isinf(beyond), beyond, inside + beyond)


def _near_end(law: Distribution, function: Callable[[Array], Array], end: Array, inward: int) -> tuple[Array, Array]:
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
