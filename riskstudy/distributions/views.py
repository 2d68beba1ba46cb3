"""Distributions that pass every question on to another."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Chart, Distribution, Nodes, Values


class Relay(Distribution):
    """Has every question about its elements answered by `_ask`."""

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


class View(Relay):
    """Answers with `inner`, after rearranging the batch by `_to_inner` and `_from_inner`."""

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

    def _spread(self, values: Values | bool, front: int = 0) -> Array:
        return self._from_inner(np.broadcast_to(values, np.shape(values)[:front] + self.inner.shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return self._spread(0.0).shape

    @property
    def discrete(self) -> bool:
        return self.inner.discrete

    def log_mgf(self, t: float) -> Array:
        return self._from_inner(self.inner.log_mgf(t))

    def hpd(self, level: float = 0.95) -> Array:
        pieces = np.moveaxis(self.inner.hpd(level), (-2, -1), (0, 1))
        return np.moveaxis(self._from_inner(pieces), (0, 1), (-2, -1))

    def nodes(self, breaks: Sequence[Values] = ()) -> Nodes:
        values, weights, remote = self.inner.nodes([self._to_inner(point) for point in breaks])
        return Nodes(self._spread(values, 1), self._spread(weights, 1), remote is not False and self._spread(remote, 1))

    def chart(self) -> Chart:
        edges, place, at, (first, last) = self.inner.chart()

        def own_at(places: Array) -> tuple[Array, Array]:
            values, density = at(np.asarray(self._to_inner(places)))
            return self._spread(values, 1), self._spread(density, 1)

        ends = self._spread(first), self._spread(last)
        return Chart(self._spread(edges, 1), lambda x: self._spread(place(self._to_inner(x))), own_at, ends)

    def support(self) -> tuple[Values, Values]:
        low, high = self.inner.support()
        return self._spread(low), self._spread(high)

    def atoms(self) -> tuple[Array, Array]:
        values, probabilities = self.inner.atoms()
        return self._spread(values, 1), self._spread(probabilities, 1)

    def outline(self) -> Array:
        return self._from_inner(self.inner.outline())


class Same(View):
    """A view that rearranges nothing, and so passes on questions about whole vectors too."""

    def points(self) -> Nodes:
        return self.inner.points()

    def map(self, function: Callable[[Array], Array]) -> Distribution:
        return self.inner.map(function)

    def joint_log_pdf(self, x: Values) -> Array:
        return self.inner.joint_log_pdf(x)

    def __getitem__(self, rows: Any) -> Distribution:
        return self.inner[rows]


class Deferred(Same):
    """A continuous distribution that is not worked out until a subclass has no quicker answer."""

    def __init__(self, shape: tuple[int, ...], whole: Callable[[], Distribution]) -> None:
        self._shape, self._whole = shape, whole

    @cached_property
    def inner(self) -> Distribution:
        return self._whole()

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def discrete(self) -> bool:
        return False


@dataclass(frozen=True, eq=False)
class _Of(View):
    source: Distribution

    @property
    def inner(self) -> Distribution:
        return self.source

    def map(self, function: Callable[[Array], Array]) -> Distribution:
        return replace(self, source=self.source.map(function))

    def _whole(self, x: Values) -> tuple[Array, tuple[int, ...]]:
        """`x` with every axis of this view, and the axes in front of those."""
        whole = np.broadcast_to(x, np.broadcast_shapes(np.shape(x), self.shape))
        return whole, whole.shape[: whole.ndim - len(self.shape)]


@dataclass(frozen=True, eq=False)
class Folded(_Of):
    """A batch of numbers folded to the shape (rows, `size`), as when each row is a vector."""

    size: int

    def _to_inner(self, x: Values) -> Values:
        whole, front = self._whole(x)
        return whole.reshape(*front, len(self.source)) if np.ndim(x) else x

    def _from_inner(self, values: Array) -> Array:
        return values.reshape(*values.shape[:-1], len(self.source) // self.size, self.size)


@dataclass(frozen=True, eq=False)
class Coordinate(_Of):
    """One coordinate of a batch of vectors."""

    index: int

    def _to_inner(self, x: Values) -> Values:
        return np.asarray(x)[..., None]

    def _from_inner(self, values: Array) -> Array:
        return values[..., self.index]


@dataclass(frozen=True, eq=False)
class Only(Coordinate):
    """The one distribution in a batch of one, which then has the shape ()."""

    index: int = 0


@dataclass(frozen=True, eq=False)
class Batch(_Of):
    """A distribution of shape () as a batch of one."""

    def _to_inner(self, x: Values) -> Values:
        return self._whole(x)[0][..., 0]

    def _from_inner(self, values: Array) -> Array:
        return np.asarray(values)[..., None]


@dataclass(frozen=True, eq=False)
class Rows(_Of):
    """Some rows of a batch, in any order and perhaps repeated."""

    rows: Array

    def _to_inner(self, x: Values) -> Values:
        """A row that is picked several times gets each of its arguments in another layer of a new axis."""
        whole, front = self._whole(x)
        layers = self._layers()
        spread = np.full((*front, layers.max(initial=0) + 1, *self.source.shape), 0.5)
        spread[self._place(layers, self.rows)] = whole
        return spread

    def _layers(self) -> Array:
        order = np.argsort(self.rows, kind="stable")
        layers = np.empty_like(order)
        layers[order] = np.arange(len(order)) - np.searchsorted(self.rows[order], self.rows[order])
        return layers

    def _place(self, *indices: Array) -> Any:
        return (..., *indices, *[slice(None)] * (len(self.source.shape) - 1))

    def _from_inner(self, values: Array) -> Array:
        return np.asarray(values[self._place(self.rows)])

    def _ask(self, question: str, *x: Values) -> Array:
        answer = getattr(self.source, question)
        if not x or np.ndim(x[0]) == 0:
            return self._from_inner(answer(*x))
        return np.asarray(answer(self._to_inner(x[0]))[self._place(self._layers(), self.rows)])

    def chart(self) -> Chart:
        return Distribution.chart(self)

    def joint_log_pdf(self, x: Values) -> Array:
        return np.asarray(self.source.joint_log_pdf(self._to_inner(x))[..., self._layers(), self.rows])

    def nodes(self, breaks: Sequence[Values] = ()) -> Nodes:
        return Distribution.nodes(self, breaks) if len(breaks) and not self.discrete else super().nodes()

    def points(self) -> Nodes:
        values, weights, _ = self.source.points()
        return Nodes(values[:, self.rows], np.broadcast_to(weights, values.shape[:2])[:, self.rows])


@dataclass(frozen=True, eq=False)
class Stacked(Relay):
    """Batches of numbers as the coordinates of a batch of vectors."""

    parts: Sequence[Distribution]

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.parts[0]), len(self.parts))

    def _ask(self, question: str, *x: Values) -> Array:
        wholes = [np.broadcast_to(value, np.broadcast_shapes(np.shape(value), self.shape)) for value in x]
        answers = [getattr(part, question)(*(whole[..., j] for whole in wholes)) for j, part in enumerate(self.parts)]
        return np.stack(answers, axis=-1)

    def log_mgf(self, t: float) -> Array:
        return np.stack([part.log_mgf(t) for part in self.parts], axis=-1)

    def hpd(self, level: float = 0.95) -> Array:
        return np.stack(_level([part.hpd(level) for part in self.parts], 1, constant_values=np.nan), axis=1)

    def nodes(self, breaks: Sequence[Values] = ()) -> Nodes:
        cuts = [np.broadcast_to(point, self.shape) for point in breaks]
        rules = [np.broadcast_arrays(*part.nodes([cut[:, j] for cut in cuts])) for j, part in enumerate(self.parts)]
        values, weights, remote = zip(*rules, strict=True)
        return Nodes(
            *(np.stack(parts, -1) for parts in (_level(values, 0, mode="edge"), _level(weights, 0), _level(remote, 0)))
        )


def _level(arrays: Sequence[Array], axis: int, **how: Any) -> list[Array]:
    """`arrays`, padded along `axis` to one length."""
    length = max(array.shape[axis] for array in arrays)
    return [
        np.pad(array, [(0, length - size if at == axis else 0) for at, size in enumerate(array.shape)], **how)
        for array in arrays
    ]
