"""The sources of randomness that an expectation runs over, each as a sum or an integral. They nest."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.distributions.counts import Count
from riskstudy.engine.exact.integrand import Integrand, rough_places
from riskstudy.models.counting import span
from riskstudy.models.noise import normal_quantile
from riskstudy.numerics.panels import Bounded, Panels, by_owner
from riskstudy.numerics.quadrature import Accuracy, integrate

Points: TypeAlias = dict[Hashable, Array]
"""Columns of equal length: "cell", and a value for each axis that has been fixed."""
Inner: TypeAlias = Callable[[Points], Bounded]

LAST_TAIL = 2.0**-43
"""Beyond this probability, a tail is extrapolated."""
_PROBE = np.log(16)
_END = np.log(1 / LAST_TAIL - 1)
OFFSET = 0.0137042
"""Keeps nodes off round numbers, where a rule may divide zero by zero."""
_UNDERFLOWING = 1e-280
_MOST_TERMS = 2**15


def rows_of(points: Points, rows: Array | slice) -> Points:
    return {key: column[rows] for key, column in points.items()}


def in_parts(inner: Inner, points: Points, most: int) -> Bounded:
    """`inner(points)`, at most `most` rows at a time."""
    count = len(points["cell"])
    if count <= most:
        return inner(points)
    parts = [inner(rows_of(points, slice(start, start + most))) for start in range(0, count, most)]
    return Bounded(*(np.concatenate(part, axis=1) for part in zip(*parts, strict=True)))


class Axis(ABC):
    @abstractmethod
    def average(self, inner: Inner, points: Points, accuracy: Accuracy) -> Bounded:
        """The expectation of `inner` over this axis, at each of `points`."""


class Continuous(Axis):
    """An integral over a coordinate t, in which tails that fall like a power fall exponentially."""

    can_go_farther = False
    may_level_off = False
    """Whether growth in the lower tail is followed farther before it is believed. Given a tiny rate, a Bayes estimate
    grows like the MLE as the waiting time shrinks, and levels off only beyond `LAST_TAIL`."""
    hints: "Hints | None" = None
    key: Hashable
    """The column that it sets, which rises with t."""

    @abstractmethod
    def _edges(self, points: Points, far: bool) -> Array: ...

    @abstractmethod
    def _integrand(self, inner: Inner, points: Points) -> Integrand: ...

    def average(self, inner: Inner, points: Points, accuracy: Accuracy) -> Bounded:
        return in_parts(partial(self._average, inner, accuracy), points, 2**19 // accuracy.most_panels)

    def _panels(self, integrand: Integrand, edges: Array, points: Points, accuracy: Accuracy) -> Panels:
        panels = integrate(integrand, self.hints.added_to(edges, points) if self.hints else edges, accuracy)
        if self.hints:
            self.hints.learn(points, *rough_places(panels))
        return panels

    def _average(self, inner: Inner, accuracy: Accuracy, points: Points, far: bool = False) -> Bounded:
        integrand, edges = self._integrand(inner, points), self._edges(points, far)
        panels = self._panels(integrand, edges, points, accuracy)
        size = by_owner(panels.owner, abs(panels.value), len(edges))
        tails = _tails(integrand, edges[:, [0, -1]], size)
        result = Bounded(*map(np.add, panels.totals(len(edges)), tails))
        short = np.isinf(tails.value) | (tails.error > accuracy.relative * size + accuracy.absolute)
        go_on = (short & self.can_go_farther) | (np.isinf(tails.value + tails.error) & self.may_level_off)
        if not far and len(rows := np.flatnonzero(go_on.any(axis=0))):
            result.value[:, rows], result.error[:, rows] = self._average(inner, accuracy, rows_of(points, rows), True)
        return result


def _tails(integrand: Integrand, ends: Array, size: Array) -> Bounded:
    """The integrals beyond both ends, from how fast the integrand falls at each: infinite if it does not fall.

    `numerics.finiteness` cannot say that here, since it needs a tail probability, which an improper prior lacks.
    """
    t = ends[..., None] + np.outer([1, -1], _PROBE * np.arange(3))
    probes = integrand.weighted(np.repeat(np.arange(len(ends)), 6), t.ravel()).reshape(-1, *t.shape)
    last = np.where(abs(probes[..., 0]) < _UNDERFLOWING, 0, probes[..., 0])
    outer, inner = np.moveaxis(np.diff(np.log(abs(probes)), axis=-1), -1, 0) / _PROBE
    change = abs(outer - inner)
    # Rates that disagree by much have a jump or a zero between their probes.
    rate = np.where(change < 0.1, outer, np.nan_to_num(np.fmax(outer, inner), nan=1, neginf=1).clip(None, 1))
    diverges = ((np.maximum(outer, inner) < 1e-3) & (outer < inner + 1e-3)) | np.isinf(last)
    value = np.where(rate > 1e-3, last / rate, 0)
    unknown = np.where(abs(last) < 1e-10 * size[..., None], 1e3 * abs(last), np.inf)
    error = np.where(rate > 1e-3, abs(value) * (np.fmin(2 * change, 1) / rate**2 + 1e-4), unknown)
    return Bounded(
        np.where(diverges & (last != 0), np.inf, value).sum(axis=-1), np.where(last == 0, 0, error).sum(axis=-1)
    )


def _logits(scores: Sequence[float]) -> Array:
    """Edges at these normal scores and at their mirror images."""
    half = np.log([2 / math.erfc(score / math.sqrt(2)) - 1 for score in scores])
    return np.concatenate([[-_END], OFFSET - half[::-1], [OFFSET], OFFSET + half, [_END]])


_COARSE, _FINE = _logits([0.9, 2, 3.2, 4.4, 5.8]), _logits([*np.arange(0.25, 4.1, 0.25), 4.5, 5, 5.7, 6.5])
_FAR = np.array([40, 55, 75, 100, 140, 200, 280, 400, 540, 690])


class Quantiles(Continuous):
    """One number, given by its quantile function at u = 1/(1 + e^−t)."""

    def __init__(self, key: Hashable, quantile: Callable[[Array], Array]) -> None:
        self.key, self._quantile = key, quantile
        self.can_go_farther = quantile is normal_quantile
        self.fine = False
        """Whether to start from close nodes, which see narrower features."""

    def _edges(self, points: Points, far: bool) -> Array:
        edges = _FINE if self.fine else _COARSE
        more = _FAR if far else _FAR[: 2 * (self.fine and self.can_go_farther)]
        edges = np.concatenate([-more[::-1], edges, more if self.can_go_farther else []])
        return np.broadcast_to(edges, (len(points["cell"]), len(edges)))

    def _integrand(self, inner: Inner, points: Points) -> Integrand:
        def function(owner: Array, t: Array) -> Bounded:
            tail, upper = special.expit(-abs(t)), t > 0
            if self.can_go_farther:
                return inner(rows_of(points, owner) | {self.key: np.copysign(special.ndtri(tail), t)})
            # Most nodes are the same for every owner, and a quantile function is slow.
            levels, which = np.unique(np.where(upper, 1 - tail, tail), return_inverse=True)
            values = self._quantile(levels)[which]
            found = inner(rows_of(points, owner) | {self.key: values})
            # Near 1, floating point holds few digits of 1 − u.
            return Bounded(found.value, found.error + abs(found.value) * (upper * 2.0**-53 / tail))

        def density(owner: Array, t: Array) -> Array:
            return np.asarray(0.5 / (1 + np.cosh(t)))

        return Integrand(function, density)


class Hints:
    """Where an inner integral should look, from what it found at nearby values of the outer coordinate.

    A line that grazes a region, such as the disc where a pretest accepts, crosses it between two nodes. An edge
    at the middle of the nearest crossings that were found keeps it in sight.
    """

    _CLOSE = 1.5

    def __init__(self, outer: Hashable) -> None:
        self._outer, self._known = outer, np.empty((2, 0))

    @property
    def any(self) -> bool:
        return bool(self._known.size)

    def learn(self, points: Points, owner: Array, place: Array) -> None:
        pairs = np.flatnonzero((owner[1:] == owner[:-1]) & (np.diff(place) < self._CLOSE))
        found = [points[self._outer][owner[pairs]], (place[pairs] + place[pairs + 1]) / 2]
        known = np.concatenate([self._known, found], axis=1)
        self._known = known[:, np.argsort(known[0], kind="stable")]

    def added_to(self, edges: Array, points: Points) -> Array:
        if not self.any:
            return edges
        nearest = np.searchsorted(self._known[0], points[self._outer])[:, None] + np.arange(-2, 2)
        hints = self._known[1].take(nearest, mode="clip").clip(edges[:, :1], edges[:, -1:])
        return np.sort(np.hstack([edges, hints]), axis=1)


@dataclass(eq=False)
class Atoms(Axis):
    """One number that takes the same few values at every point."""

    key: Hashable
    values: Array
    probabilities: Array

    def average(self, inner: Inner, points: Points, accuracy: Accuracy) -> Bounded:
        count = len(points["cell"])
        owner, atom = np.divmod(np.arange(count * len(self.values)), len(self.values))
        found = inner(rows_of(points, owner) | {self.key: self.values[atom]})
        return Bounded(*(by_owner(owner, part * self.probabilities[atom], count) for part in found))


def _masses(law: Count, values: Array, high: Array) -> Array:
    """The probabilities of rows of consecutive binomial or Poisson counts, from the second column up to `high`.

    P(k)/P(k − 1) = (mean²/variance)·(1 − (k − 1)/largest)/k.
    """
    ratios = (law.mean() * (law.mean() / law.variance()))[:, None] / values
    if law.largest < np.inf:
        ratios *= (law.largest + 1.0 - values) / law.largest
    inside = values <= high[:, None]
    ratios[~inside] = ratios[:, :2] = 1
    logs = np.log(ratios, out=ratios).cumsum(axis=1)
    logs -= logs.max(axis=1, keepdims=True)
    mass = np.exp(logs, out=logs) * inside
    mass[:, 0] = 0
    # A running sum, unlike a plain one, has digits that do not depend on how far the row is padded.
    return np.asarray(mass / mass.cumsum(axis=1)[:, -1:])


@dataclass(eq=False)
class Counts(Axis):
    """A count, whose distribution depends on the point."""

    key: Hashable
    law: Callable[[Points], Count]

    def average(self, inner: Inner, points: Points, accuracy: Accuracy, reach: float = 11) -> Bounded:
        law = self.law(points)
        low, high = span(law, reach)
        count, width = len(low), int((high - low).max()) + 1
        if count > (most := max(_MOST_TERMS // width, 1)):
            return in_parts(partial(self.average, inner, accuracy=accuracy, reach=reach), points, most)
        values = low[:, None] + np.arange(-1, width + 1)
        mass = _masses(law, values, high)
        # The extreme counts always take part, however unlikely: an infinite loss there makes the risk infinite.
        ends = np.array([[0], [law.largest if law.largest < np.inf else 0]])
        cut, varies = np.array([low > 0, high < law.largest]), law.sd() > 0
        taken = varies & [[True], [law.largest < np.inf]]
        values[:, [0, -1]], mass[:, [0, -1]] = ends.T, (np.maximum(law.mass(ends) * cut, 1e-300) * taken).T
        kept = mass > 0
        lengths, mass = np.count_nonzero(kept, axis=1), mass[kept]
        starts = np.cumsum(lengths) - lengths
        found = inner({key: column.repeat(lengths) for key, column in points.items()} | {self.key: values[kept]})
        terms = found.value * mass
        value, size, error = (np.add.reduceat(part, starts, axis=1) for part in (terms, abs(terms), found.error * mass))
        at_cut = abs(terms[:, [starts + taken[0], starts + lengths - 1 - taken[1]]])
        short = np.where(cut & varies, at_cut, 0).sum(axis=1) > 1e-15 * size + 1e-280
        error = np.where(short, np.inf, error + 1e-15 * (lengths + reach**2) * size)
        if reach < 100 and len(rows := np.flatnonzero(short.any(axis=0))):
            value[:, rows], error[:, rows] = self.average(inner, rows_of(points, rows), accuracy, 4 * reach)
        return Bounded(value, error)
