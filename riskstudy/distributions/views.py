"""Distributions that have their questions answered by others: put off until needed, rearranged or stacked."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Nodes, Substitution, Values
from riskstudy.numerics.tables import occurrence

_FILLER = 0.5
"""Stands in for the arguments of elements that are not asked about. It is valid as a value and as a probability."""


class Relay(Distribution):
    """Passes each question about its elements, by the name of the method, to `_ask`."""

    @abstractmethod
    def _ask(self, question: str, *x: Values) -> Array:
        """The answer of the method named `question`, where any `x` broadcasts against the elements."""

    def cdf(self, x: Values) -> Array:
        return self._ask("cdf", x)

    def sf(self, x: Values) -> Array:
        return self._ask("sf", x)

    def quantile(self, q: Values) -> Array:
        return self._ask("quantile", q)

    def upper_quantile(self, q: Values) -> Array:
        return self._ask("upper_quantile", q)

    def log_pdf(self, x: Values) -> Array:
        return self._ask("log_pdf", x)

    def mass(self, x: Values) -> Array:
        return self._ask("mass", x)

    def mean(self) -> Array:
        return self._ask("mean")

    def variance(self) -> Array:
        return self._ask("variance")

    def median(self) -> Array:
        return self._ask("median")

    def mode(self) -> Array:
        return self._ask("mode")


class Proxy(Relay):
    """Answers every question with `inner`. A subclass may rearrange the batch by `_to_inner` and `_from_inner`."""

    @property
    @abstractmethod
    def inner(self) -> Distribution: ...

    def _to_inner(self, x: Values) -> Values:
        return x

    def _from_inner(self, values: Array) -> Array:
        """Rearranges the last axes, which have the shape of `inner`."""
        return values

    def _ask(self, question: str, *x: Values) -> Array:
        return self._from_inner(getattr(self.inner, question)(*map(self._to_inner, x)))

    def _broadcast(self, values: Values | bool, front: int = 0) -> Array:
        return self._from_inner(np.broadcast_to(values, np.shape(values)[:front] + self.inner.shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.inner.shape

    @property
    def discrete(self) -> bool:
        return self.inner.discrete

    @property
    def is_points(self) -> bool:
        return self.inner.is_points

    @property
    def has_true_tails(self) -> bool:
        return self.inner.has_true_tails

    def log_mgf(self, t: float) -> Array:
        return self._from_inner(self.inner.log_mgf(t))

    def hpd(self, level: float = 0.95) -> Array:
        pieces = np.moveaxis(self.inner.hpd(level), (-2, -1), (0, 1))
        return np.moveaxis(self._from_inner(pieces), (0, 1), (-2, -1))

    def nodes(self, breaks: Sequence[Values] = ()) -> Nodes:
        values, weights, remote = self.inner.nodes([self._to_inner(point) for point in breaks])
        return Nodes(
            self._broadcast(values, 1), self._broadcast(weights, 1), remote is not False and self._broadcast(remote, 1)
        )

    def substitution(self) -> Substitution:
        edges, place, at, (first, last) = self.inner.substitution()

        def own_at(places: Array) -> tuple[Array, Array]:
            values, density = at(np.asarray(self._to_inner(places)))
            return self._broadcast(values, 1), self._broadcast(density, 1)

        ends = self._broadcast(first), self._broadcast(last)
        return Substitution(
            self._broadcast(edges, 1), lambda x: self._broadcast(place(self._to_inner(x))), own_at, ends
        )

    def support(self) -> tuple[Values, Values]:
        low, high = self.inner.support()
        return self._broadcast(low), self._broadcast(high)

    def atoms(self) -> tuple[Array, Array]:
        values, probabilities = self.inner.atoms()
        return self._broadcast(values, 1), self._broadcast(probabilities, 1)

    def outline(self) -> Array:
        return self._from_inner(self.inner.outline())

    def points(self) -> Nodes:
        return self.inner.points()

    def map(self, function: Callable[[Array], Array]) -> Distribution:
        return self.inner.map(function)

    def joint_log_pdf(self, x: Values) -> Array:
        return self.inner.joint_log_pdf(x)

    def __getitem__(self, rows: Any) -> Distribution:
        return self.inner[rows]


class Deferred(Proxy):
    """A continuous distribution that is not worked out, by calling `whole`, until a question needs it.

    `mean` is a quicker way to its mean, if there is one.
    """

    def __init__(
        self, shape: tuple[int, ...], whole: Callable[[], Distribution], mean: Callable[[], Array] | None = None
    ) -> None:
        self._shape, self._whole, self._mean = shape, whole, mean

    @cached_property
    def inner(self) -> Distribution:
        return self._whole()

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def discrete(self) -> bool:
        return False

    def mean(self) -> Array:
        return self._mean() if self._mean else super().mean()

    def coarse_nodes(self) -> Nodes:
        return self.inner.coarse_nodes()


@dataclass(frozen=True, eq=False)
class Rearranged(Proxy):
    """Some elements of a batch, in any shape and order, and perhaps repeated.

    `take_rows`, `take_coordinate` and `reshape` make these.
    """

    source: Distribution
    positions: Array
    """Where each element is in the flattened source."""
    rows: Array | None = None
    """If the elements are whole vectors of the source, their rows: the coordinates then keep their dependence."""

    @property
    def inner(self) -> Distribution:
        return self.source

    @property
    def shape(self) -> tuple[int, ...]:
        return self.positions.shape

    @cached_property
    def _size(self) -> int:
        return int(np.prod(self.source.shape))

    @cached_property
    def _only_reshaped(self) -> bool:
        return self.positions.size == self._size and bool((np.diff(self.positions.ravel()) == 1).all())

    @cached_property
    def _layers(self) -> Array:
        """An element that is picked several times has each of its arguments in another layer of a new first axis."""
        return occurrence(self.positions.ravel()).reshape(self.shape)

    @cached_property
    def _repeats(self) -> bool:
        return not self._only_reshaped and bool(self._layers.any())

    def _to_inner(self, x: Values) -> Values:
        if not np.ndim(x):
            return x
        whole = np.broadcast_to(x, np.broadcast_shapes(np.shape(x), self.shape))
        front = whole.shape[: whole.ndim - len(self.shape)]
        if self._only_reshaped:
            return whole.reshape(front + self.source.shape)
        layers = self._layers.max(initial=0) + 1
        spread = np.full((*front, layers, self._size), _FILLER)
        spread[..., self._layers, self.positions] = whole
        return spread.reshape(front + (layers,) * self._repeats + self.source.shape)

    def _flattened(self, values: Array) -> Array:
        return np.reshape(values, (*np.shape(values)[: np.ndim(values) - len(self.source.shape)], self._size))

    def _from_inner(self, values: Array) -> Array:
        flat = self._flattened(values)
        return flat.reshape(flat.shape[:-1] + self.shape) if self._only_reshaped else flat.take(self.positions, axis=-1)

    def _ask(self, question: str, *x: Values) -> Array:
        if not (x and np.ndim(x[0]) and self._repeats):
            return super()._ask(question, *x)
        answers = self._flattened(getattr(self.source, question)(self._to_inner(x[0])))
        return np.asarray(answers[..., self._layers, self.positions])

    def nodes(self, breaks: Sequence[Values] = ()) -> Nodes:
        if not (len(breaks) and self._repeats):
            return super().nodes(breaks)
        return super().nodes() if self.discrete else Distribution.nodes(self, breaks)

    def substitution(self) -> Substitution:
        return Distribution.substitution(self) if self._repeats else super().substitution()

    def points(self) -> Nodes:
        if self.rows is None:
            return Distribution.points(self)
        values, weights, _ = self.source.points()
        return Nodes(values[:, self.rows], np.broadcast_to(weights, values.shape[:2])[:, self.rows])

    def joint_log_pdf(self, x: Values) -> Array:
        if self.rows is None:
            return Distribution.joint_log_pdf(self, x)
        logs = self.source.joint_log_pdf(self._to_inner(x + np.zeros(self.shape)))
        return np.asarray(logs[..., self._layers[:, 0], self.rows] if self._repeats else logs[..., self.rows])

    def map(self, function: Callable[[Array], Array]) -> Distribution:
        return replace(self, source=self.source.map(function))

    def __getitem__(self, rows: Any) -> Distribution:
        return Rearranged(self.source, self.positions[rows], None if self.rows is None else self.rows[rows])


def _positions(law: Distribution) -> Array:
    return np.arange(int(np.prod(law.shape))).reshape(law.shape)


def take_rows(law: Distribution, rows: Any) -> Distribution:
    """`law[rows]`, for a kind of distribution that has no arrays to take the rows of."""
    return Rearranged(law, _positions(law)[rows], np.arange(len(law))[rows] if len(law.shape) == 2 else None)


def take_coordinate(law: Distribution, index: int) -> Distribution:
    """One coordinate of a batch of vectors."""
    return Rearranged(law, _positions(law)[..., index])


def reshape(law: Distribution, shape: tuple[int, ...]) -> Distribution:
    """The same elements in another shape, in which one length may be −1. They are taken to be independent."""
    return Rearranged(law, _positions(law).reshape(shape))


@dataclass(frozen=True, eq=False)
class Stacked(Relay):
    """Batches of numbers as the coordinates of a batch of vectors."""

    parts: Sequence[Distribution]

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.parts[0]), len(self.parts))

    @property
    def is_points(self) -> bool:
        return all(part.is_points for part in self.parts)

    @property
    def has_true_tails(self) -> bool:
        return all(part.has_true_tails for part in self.parts)

    def _ask(self, question: str, *x: Values) -> Array:
        wholes = [np.broadcast_to(value, np.broadcast_shapes(np.shape(value), self.shape)) for value in x]
        # A part may have a quicker answer for one number than for an array.
        own = [[whole[..., j] for whole in wholes] if any(map(np.ndim, x)) else x for j in range(len(self.parts))]
        answers = [getattr(part, question)(*values) for part, values in zip(self.parts, own, strict=True)]
        return np.stack(answers, axis=-1)

    def log_mgf(self, t: float) -> Array:
        return np.stack([part.log_mgf(t) for part in self.parts], axis=-1)

    def hpd(self, level: float = 0.95) -> Array:
        return np.stack(_pad_to_longest([part.hpd(level) for part in self.parts], 1, constant_values=np.nan), axis=1)

    def nodes(self, breaks: Sequence[Values] = ()) -> Nodes:
        cuts = [np.broadcast_to(point, self.shape) for point in breaks]
        rules = [np.broadcast_arrays(*part.nodes([cut[:, j] for cut in cuts])) for j, part in enumerate(self.parts)]
        values, weights, remote = zip(*rules, strict=True)
        return Nodes(
            *(
                np.stack(parts, -1)
                for parts in (
                    _pad_to_longest(values, 0, mode="edge"),
                    _pad_to_longest(weights, 0),
                    _pad_to_longest(remote, 0),
                )
            )
        )

    def map(self, function: Callable[[Array], Array]) -> Distribution:
        return Stacked([part.map(function) for part in self.parts])

    def __getitem__(self, rows: Any) -> Distribution:
        return take_rows(self, rows)


def _pad_to_longest(arrays: Sequence[Array], axis: int, **how: Any) -> list[Array]:
    """`arrays`, padded along `axis` to one length."""
    length = max(array.shape[axis] for array in arrays)
    return [
        np.pad(array, [(0, length - size if at == axis else 0) for at, size in enumerate(array.shape)], **how)
        for array in arrays
    ]
