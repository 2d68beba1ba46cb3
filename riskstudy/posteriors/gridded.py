"""Smooth posteriors of one or two numbers, whose evidence, means and central quantiles need only the trapezoid rule."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Values
from riskstudy.distributions.views import Deferred
from riskstudy.numerics.trapezoid import Trapezoid
from riskstudy.posteriors.base import Points
from riskstudy.posteriors.product import Product, Solved

_LEAST_TAIL = 0.004


class Gridded(Solved):
    """`adaptive` answers every other question, and these for the rows that the rule does not resolve."""

    def __init__(self, product: Product, adaptive: Callable[[Product], Solved]) -> None:
        super().__init__(product)
        self._adaptive, self._names = np.errstate(all="ignore")(adaptive), list(product.joint.beliefs)

    @cached_property
    def whole(self) -> Solved:
        return self._adaptive(self.product)

    @cached_property
    @np.errstate(all="ignore")
    def grid(self) -> Trapezoid:
        def log_density(values: list[Array], rows: Array) -> Array:
            return self.product.log(dict(zip(self._names, values, strict=True)), rows)

        return Trapezoid(log_density, list(self.product.coordinates.lines.values()), self.product.survey())

    @cached_property
    def _rest(self) -> Solved:
        return self._adaptive(self.product.take(np.flatnonzero(np.isnan(self.grid.error))))

    def completed(self, values: Array, question: Callable[[Solved], Array]) -> Array:
        if (left := np.isnan(self.grid.error)).any():
            values[left] = question(self._rest)
        return values

    def _free(self, name: str) -> Distribution:
        return _Marginal(self, name)

    def _free_points(self) -> Points:
        return self.whole._free_points()

    def log_normaliser(self) -> Array:
        return self.completed(self.grid.log_integral, lambda rest: rest.log_normaliser())

    def failures(self) -> Array:
        if "whole" in vars(self):
            return self.whole.failures()
        return self.completed(super().failures(), lambda rest: rest.failures())

    def diagnostics(self) -> dict[str, Array]:
        return {"error": self.completed(self.grid.error.copy(), lambda rest: rest.diagnostics()["error"])}


class _Marginal(Deferred):
    def __init__(self, posterior: Gridded, name: str) -> None:
        super().__init__((posterior.size,), lambda: posterior.whole.marginal(name))
        self._of, self._name, self._axis = posterior, name, list(posterior.joint.beliefs).index(name)

    def mean(self) -> Array:
        return self._of.completed(self._of.grid.means[self._axis], lambda rest: rest.marginal(self._name).mean())

    def quantile(self, q: Values) -> Array:
        if np.ndim(q) or not _LEAST_TAIL <= q <= 1 - _LEAST_TAIL:
            return self.inner.quantile(q)
        found = self._of.grid.quantile(self._axis, float(q))
        return self._of.completed(found, lambda rest: rest.marginal(self._name).quantile(q))

    upper_quantile, median = Distribution.upper_quantile, Distribution.median
