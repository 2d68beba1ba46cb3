"""Smooth posteriors of one or two numbers, whose evidence and means need only the trapezoid rule."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution
from riskstudy.distributions.views import Shortcut
from riskstudy.numerics.trapezoid import Trapezoid
from riskstudy.posteriors.base import Points
from riskstudy.posteriors.product import Product, Solved


class Gridded(Solved):
    """`adaptive` answers every other question, and these for the rows that the rule does not resolve."""

    def __init__(self, product: Product, adaptive: Callable[[Product], Solved]) -> None:
        super().__init__(product)
        self._adaptive, self._names = np.errstate(all="ignore")(adaptive), list(product.joint.beliefs)

    @cached_property
    def _whole(self) -> Solved:
        return self._adaptive(self.product)

    @cached_property
    @np.errstate(all="ignore")
    def _grid(self) -> Trapezoid:
        def log_density(values: list[Array], rows: Array) -> Array:
            return self.product.log(dict(zip(self._names, values, strict=True)), rows)

        return Trapezoid(log_density, list(self.product.coordinates.lines.values()), self.product.survey())

    @cached_property
    def _rest(self) -> Solved:
        return self._adaptive(self.product.take(np.flatnonzero(np.isnan(self._grid.error))))

    def _completed(self, values: Array, question: Callable[[Solved], Array]) -> Array:
        if (left := np.isnan(self._grid.error)).any():
            values[left] = question(self._rest)
        return values

    def _free(self, name: str) -> Distribution:
        def mean() -> Array:
            return self._completed(self._grid.means[self._names.index(name)], lambda rest: rest.marginal(name).mean())

        return Shortcut((self.size,), mean, lambda: self._whole.marginal(name))

    def _free_points(self) -> Points:
        return self._whole._free_points()

    def log_normaliser(self) -> Array:
        return self._completed(self._grid.log_integral, lambda rest: rest.log_normaliser())

    def failures(self) -> Array:
        if "_whole" in vars(self):
            return self._whole.failures()
        return self._completed(super().failures(), lambda rest: rest.failures())

    def diagnostics(self) -> dict[str, Array]:
        return {"error": self._completed(self._grid.error.copy(), lambda rest: rest.diagnostics()["error"])}
