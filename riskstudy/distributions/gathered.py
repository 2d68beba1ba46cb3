"""A batch whose rows come from several clouds of points, each with its own number of points."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Nodes, Values
from riskstudy.distributions.cloud import Cloud
from riskstudy.distributions.views import Proxy


def gathered_nodes(shape: tuple[int, ...], parts: Sequence[tuple[Array, Nodes]]) -> Nodes:
    """One rule from those of several sets of rows. Shorter rules repeat their last node, with no weight.

    A row that is in no part is NaN.
    """
    count = max((len(nodes.values) for _, nodes in parts), default=2)
    values, weights = np.full((count, *shape), np.nan), np.full((count, shape[0]), np.nan)
    for rows, (own, shares, _) in parts:
        values[: len(own), rows], values[len(own) :, rows] = own, own[-1]
        weights[: len(own), rows], weights[len(own) :, rows] = shares, 0
    return Nodes(values, weights)


class Gathered(Proxy):
    """Each part answers for its own rows where it can, since padding them all to one size is slow."""

    def __init__(self, shape: tuple[int, ...], parts: Sequence[tuple[Array, Distribution]]) -> None:
        self._shape, self._parts = shape, parts

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def discrete(self) -> bool:
        return False

    @cached_property
    def inner(self) -> Distribution:
        if len(self._parts) == 1 and self._parts[0][1].shape == self.shape:
            return self._parts[0][1]
        low, high, moments = np.full((3, *self.shape), np.inf)
        low *= -1
        for rows, part in self._parts:
            cloud = part.inner if isinstance(part, Proxy) else part
            assert isinstance(cloud, Cloud)
            low[rows], high[rows], moments[rows] = cloud.low, cloud.high, cloud.moments
        nodes = gathered_nodes(self.shape, [(rows, part.points()) for rows, part in self._parts])
        return Cloud(nodes, low, high, moments)

    def _ask(self, question: str, *x: Values) -> Array:
        answers = np.full(np.broadcast_shapes(self.shape, *map(np.shape, x)), np.nan)
        for rows, part in self._parts:
            own: tuple[Any, ...] = (..., rows, *[slice(None)] * (len(self.shape) - 1))
            answers[own] = getattr(part, question)(*(np.broadcast_to(each, answers.shape)[own] for each in x))
        return answers

    def hpd(self, level: float = 0.95) -> Array:
        found = [(rows, part.hpd(level)) for rows, part in self._parts]
        regions = np.full((*self.shape, max((region.shape[-2] for _, region in found), default=1), 2), np.nan)
        for rows, region in found:
            regions[rows, ..., : region.shape[-2], :] = region
        return regions
