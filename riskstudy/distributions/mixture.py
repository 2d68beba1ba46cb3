"""Mixtures, with weights for each row. They are written by hand as `scipy.stats.Mixture` refuses batches."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.distributions.atoms import Atoms
from riskstudy.distributions.base import Distribution, Nodes, Substitution, Values
from riskstudy.distributions.mapped import mapped
from riskstudy.distributions.views import take_rows
from riskstudy.numerics.roots import find_root
from riskstudy.numerics.rules import leading, shares_of, total
from riskstudy.numerics.tables import pick

_MOST_TERMS = 2**21


class _Mixed(Distribution):
    """What the two kinds of mixture share."""

    weights: Array
    """(components, *shape), or broadcasting to it."""

    @abstractmethod
    def _each(self, question: str, *arguments: Values) -> Array:
        """Each component's answer, along axis 0."""

    def map(self, function: Callable[[Array], Array]) -> Distribution:
        return mapped(self, function)

    def __getitem__(self, rows: Any) -> Distribution:
        return take_rows(self, rows)

    def _weights(self, ndim: int) -> Array:
        return np.expand_dims(self.weights, tuple(range(1, 1 + ndim - self.weights.ndim)))

    @np.errstate(invalid="ignore")
    def _average(self, answers: Array) -> Array:
        weights = self._weights(answers.ndim)
        return total(np.where(weights == 0, 0, weights * answers))

    @np.errstate(all="ignore")
    def _log_average(self, logs: Array) -> Array:
        weights = self._weights(logs.ndim)
        return shares_of(np.where(weights == 0, -np.inf, logs + np.log(weights)))[0]

    def _at(self, x: Values, answer: Callable[[Array], Array]) -> Array:
        """`answer(x)`, in slices if the components would together take too much memory."""
        whole = np.broadcast_to(x, np.broadcast_shapes(np.shape(x), self.shape))
        if whole.ndim == len(self.shape) or whole.size * len(self.weights) <= _MOST_TERMS:
            return answer(whole)
        flat = whole.reshape(-1, *self.shape)
        slices = np.array_split(flat, min(len(flat), whole.size * len(self.weights) // _MOST_TERMS + 1))
        return np.concatenate([answer(part) for part in slices]).reshape(whole.shape)

    def cdf(self, x: Values) -> Array:
        return np.asarray(np.minimum(self._at(x, lambda x: self._average(self._each("cdf", x))), 1))

    def sf(self, x: Values) -> Array:
        return np.asarray(np.minimum(self._at(x, lambda x: self._average(self._each("sf", x))), 1))

    def mass(self, x: Values) -> Array:
        return self._at(x, lambda x: self._average(self._each("mass", x)))

    def log_pdf(self, x: Values) -> Array:
        return self._at(x, lambda x: self._log_average(self._each("log_pdf", x)))

    def mean(self) -> Array:
        return self._moment(self._each("mean"))

    def _moment(self, terms: Array) -> Array:
        return self._average(terms)

    @np.errstate(invalid="ignore")
    def variance(self) -> Array:
        within = self._each("variance")
        return np.where(
            self._average(within) == np.inf, np.inf, self._moment(within + np.square(self._each("mean") - self.mean()))
        )

    @np.errstate(all="ignore")
    def log_mgf(self, t: float) -> Array:
        logs = self._each("log_mgf", t)
        whole = self._log_average(logs)
        return np.where(np.isfinite(whole), whole + 0 * self._moment(np.exp(np.minimum(logs - whole, 700))), whole)

    @cached_property
    @np.errstate(all="ignore")
    def _center_and_spread(self) -> tuple[Array, Array]:
        """A centre and a spread, from the heaviest component that has a spread."""
        lower, upper = self._each("quantile", 0.16), self._each("quantile", 0.84)
        best = np.nan_to_num(self.weights + (upper > lower) * (self.weights > 0)).argmax(axis=0)
        lower, upper = pick(lower, best), pick(upper, best)
        return (lower + upper) / 2, np.where(upper > lower, (upper - lower) / 2, 1)

    @np.errstate(all="ignore")
    def _invert(self, excess: Callable[[Array], Array]) -> Array:
        """The root of a rising function, sought in a coordinate that spans all magnitudes."""
        center, spread = self._center_and_spread
        low, high = self.support()

        def place(step: Array) -> Array:
            return np.asarray(np.clip(center + spread * np.sinh(np.sinh(step)), low, high))

        if not self.discrete:
            return place(find_root(lambda step: excess(place(step)), -6.0, 6.0, 1e-13))
        # The values are whole numbers: double until past the root, and then halve.
        below = np.asarray(low - 1.0)
        above = np.minimum(high, 2.0**53) + 0 * excess(center)
        while (unsettled := above - below > 1).any():
            middle = np.floor(np.minimum((below + above) / 2, 2 * np.maximum(below, center + spread) + 1))
            enough = excess(middle) >= 0
            below, above = np.where(unsettled & ~enough, middle, below), np.where(unsettled & enough, middle, above)
        return np.asarray(above)

    def quantile(self, q: Values) -> Array:
        score = special.ndtri(np.clip(q, 1e-300, 1 - 2**-52))
        return self._invert(lambda x: np.clip(special.ndtri(self.cdf(x)), -40, 9) - score)

    def upper_quantile(self, q: Values) -> Array:
        score = special.ndtri(np.clip(q, 1e-300, 1 - 2**-52))
        return self._invert(lambda x: score - np.clip(special.ndtri(self.sf(x)), -40, 9))


@dataclass(frozen=True, eq=False)
class Mixture(_Mixed):
    """Components of one kind, held as one distribution of shape (components, *shape): densities, or counts."""

    components: Distribution
    weights: Array
    moments: Values = np.inf
    """If the components are the nodes of a rule: the order from which the moments of the whole are infinite."""

    def mean(self) -> Array:
        return np.where(np.greater(self.moments, 1), super().mean(), np.nan)

    def variance(self) -> Array:
        return np.where(np.greater(self.moments, 2), super().variance(), np.inf + 0 * self.weights[0])

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(self.components.shape, self.weights.shape)[1:]

    @property
    def discrete(self) -> bool:
        return self.components.discrete

    @property
    def has_true_tails(self) -> bool:
        """A mixture over the nodes of a rule cuts heavy ones short."""
        return not np.isfinite(self.moments).any()

    def _each(self, question: str, *arguments: Values) -> Array:
        axis = -len(self.shape) - 1
        spread = [np.expand_dims(x, axis) if np.ndim(x) else x for x in arguments]
        return np.asarray(np.moveaxis(getattr(self.components, question)(*spread), axis, 0))

    def support(self) -> tuple[Values, Values]:
        low, high = (np.broadcast_to(end, self.components.shape) for end in self.components.support())
        return low.min(axis=0), high.max(axis=0)

    def joint_log_pdf(self, x: Values) -> Array:
        if len(self.shape) < 2:
            return self.log_pdf(x)
        logs = self._each("log_pdf", np.broadcast_to(x, np.broadcast_shapes(np.shape(x), self.shape)))
        return self._log_average(logs.sum(axis=-1, keepdims=True))[..., 0]

    def atoms(self) -> tuple[Array, Array]:
        if not self.discrete:
            return super().atoms()
        first = self.quantile(1e-15)
        values = first + leading(np.arange(np.nanmax(self.quantile(1 - 1e-12) - first, initial=0) + 1), len(self.shape))
        return values, self.mass(values)

    def substitution(self) -> Substitution:
        """An arcsinh of the value, since the density is far cheaper than the quantiles."""
        return self._substitution(np.array([-8, -6, -4, -2, -1, 0, 1, 2, 4, 6, 8.0]))

    def _substitution(self, scores: Array) -> Substitution:
        (center, spread), (low, high) = self._center_and_spread, self.support()

        def place(x: Values) -> Array:
            return np.asarray(np.arcsinh((x - center) / spread))

        def at(places: Array) -> tuple[Array, Array]:
            values = self.inside(center + spread * np.sinh(places))
            return values, np.exp(self.log_pdf(values)) * spread * np.cosh(places)

        edges = place(self.at_score(leading(scores, len(self.shape))))
        return Substitution(edges, place, at, (np.isinf(low), np.isinf(high)))

    def nodes(self, breaks: Sequence[Values] = ()) -> Nodes:
        if self.discrete:
            return Nodes(*self.atoms())
        # Quantiles follow the probability, and the outline crosses any gaps between components.
        substitution = self._substitution(np.array([-12, -9, -7.5, -5, -3, -1.5, 0, 1.5, 3, 5, 7.5, 9, 12]))
        edges = np.sort(np.concatenate([substitution.edges, substitution.place(self.outline()[::8])]), axis=0)
        places, values, weights = substitution.rule(edges, breaks, 10)
        remote = ((places < substitution.edges[1]) & substitution.open[0]) | (
            (places > substitution.edges[-2]) & substitution.open[1]
        )
        return Nodes(values, weights / total(weights), remote)

    def outline(self) -> Array:
        ends = self.quantile(1e-10), self.upper_quantile(1e-10)
        center, spread = self._center_and_spread
        first, last = (np.arcsinh((end - center) / spread) for end in ends)
        return np.asarray(
            center + spread * np.sinh(first + (last - first) * leading(np.linspace(0, 1, 129), len(self.shape)))
        )


@dataclass(frozen=True, eq=False)
class Blend(_Mixed):
    """A few components of any kinds and of one shape, such as a point mass and a slab."""

    parts: Sequence[Distribution]
    weights: Array

    @staticmethod
    def of(parts: Sequence[Distribution], weights: Array) -> Distribution:
        """The mixture, as plain atoms if that is all there is."""
        mixed = Blend(parts, weights)
        return Atoms(*mixed.nodes()[:2]) if all(isinstance(part, Atoms) for part in parts) else mixed

    @property
    def shape(self) -> tuple[int, ...]:
        return self.parts[0].shape

    @property
    def discrete(self) -> bool:
        return all(part.discrete for part in self.parts)

    @property
    def has_true_tails(self) -> bool:
        return all(part.has_true_tails for part in self.parts)

    def _each(self, question: str, *arguments: Values) -> Array:
        answers = [getattr(part, question)(*arguments) for part in self.parts]
        if question == "log_pdf" and not self.discrete:
            answers = [-np.inf if part.discrete else answer for part, answer in zip(self.parts, answers, strict=True)]
        return np.stack(np.broadcast_arrays(*answers))

    def support(self) -> tuple[Values, Values]:
        lows, highs = zip(*(part.support() for part in self.parts), strict=True)
        return np.fmin.reduce(np.broadcast_arrays(*lows)), np.fmax.reduce(np.broadcast_arrays(*highs))

    def _joined(self, rules: Sequence[Nodes]) -> Nodes:
        """One rule for the mixture, from one for each part."""
        spread = [np.broadcast_arrays(*rule) for rule in rules]
        values, _, remote = (np.concatenate(parts) for parts in zip(*spread, strict=True))
        weights = [
            np.where(weight == 0, 0, weight * rule[1]) for weight, rule in zip(self.weights, spread, strict=True)
        ]
        return Nodes(values, np.concatenate(weights), remote)

    def nodes(self, breaks: Sequence[Values] = ()) -> Nodes:
        return self._joined([part.nodes(breaks) for part in self.parts])

    def coarse_nodes(self) -> Nodes:
        return self._joined([part.coarse_nodes() for part in self.parts])

    def atoms(self) -> tuple[Array, Array]:
        values, masses, _ = self._joined([Nodes(*part.atoms()) for part in self.parts])
        return Atoms(np.nan_to_num(values), masses).atoms() if len(values) else (values, masses)

    def quantile(self, q: Values) -> Array:
        if self.discrete:
            return super().quantile(q)
        values, masses = self.atoms()
        reached = [self.cdf(value) for value in values]
        (slab, share), *others = (pair for pair in zip(self.parts, self.weights, strict=True) if not pair[0].discrete)
        if others:
            result = super().quantile(q)
        else:
            passed = sum(mass * (below < q) for mass, below in zip(masses, reached, strict=True))
            result = slab.quantile(np.clip((q - passed) / np.maximum(share, 1e-300), 0, 1))
        for value, mass, below in zip(values, masses, reached, strict=True):
            result = np.where((mass > 0) & (below - mass <= q) & (q <= below), value, result)
        return result

    def upper_quantile(self, q: Values) -> Array:
        return Distribution.upper_quantile(self, q)

    def map(self, function: Callable[[Array], Array]) -> Distribution:
        return Blend.of([part.map(function) for part in self.parts], self.weights)

    def outline(self) -> Array:
        grids = [
            (part.outline(), part.quantile(leading(np.linspace(0.02, 0.98, 25), len(self.shape))))
            for part in self.parts
            if not part.discrete
        ]
        grid = np.sort(np.concatenate([points for pair in grids for points in pair]), axis=0)
        grid = np.fmax.accumulate(grid, axis=0)
        return np.sort(np.concatenate([grid, (grid[:-1] + grid[1:]) / 2]), axis=0)
