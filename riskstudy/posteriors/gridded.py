"""Smooth posteriors of one or two numbers, whose evidence, means and central quantiles need only the trapezoid rule."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Values
from riskstudy.distributions.views import Deferred
from riskstudy.numerics.peaks import no_nan
from riskstudy.numerics.trapezoid import Trapezoid
from riskstudy.posteriors.base import Points
from riskstudy.posteriors.conjugate import prior_kernel
from riskstudy.posteriors.sample_grid import SampleGrid
from riskstudy.posteriors.unnormalised import Solved, UnnormalisedPosterior

_LEAST_TAIL = 0.004


class Gridded(Solved):
    """`adaptive` answers every other question, and these for the rows that the rule does not resolve."""

    def __init__(
        self, product: UnnormalisedPosterior, adaptive: Callable[[UnnormalisedPosterior], Solved], shared: bool = True
    ) -> None:
        super().__init__(product)
        self.adaptive, self._shared = np.errstate(all="ignore")(adaptive), shared and SampleGrid.suits(product)

    @cached_property
    def whole(self) -> Solved:
        return self.adaptive(self.product)

    @cached_property
    @np.errstate(all="ignore")
    def grid(self) -> Trapezoid:
        if self._shared:
            return SampleGrid(self.product)
        return Trapezoid(self.product.log_of, list(self.product.coordinates.lines.values()), self.product.mode_search())

    @cached_property
    def _rest(self) -> Solved:
        product = self.product.take(np.flatnonzero(np.isnan(self.grid.error)))
        if self._shared and not prior_kernel(self.joint):
            return Gridded(product, self.adaptive, shared=False)
        return self.adaptive(product)

    def completed(self, values: Array, question: Callable[[Solved], Array]) -> Array:
        values = values.copy()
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
        return {"error": self.completed(self.grid.error, lambda rest: rest.diagnostics()["error"])}


class _Marginal(Deferred):
    def __init__(self, posterior: Gridded, name: str) -> None:
        super().__init__((posterior.size,), lambda: posterior.whole.marginal(name))
        self._of, self._name, self._axis = posterior, name, list(posterior.joint.scalar_priors).index(name)

    def mean(self) -> Array:
        return self._of.completed(self._of.grid.means[self._axis], lambda rest: rest.marginal(self._name).mean())

    def quantile(self, q: Values) -> Array:
        if np.ndim(q) or not _LEAST_TAIL <= q <= 1 - _LEAST_TAIL:
            return self.inner.quantile(q)
        found = self._of.grid.quantile(self._axis, float(q))
        return self._of.completed(found, lambda rest: rest.marginal(self._name).quantile(q))

    @np.errstate(all="ignore")
    def mode(self) -> Array:
        if len(self._of.joint.scalar_priors) > 1:
            return self.inner.mode()
        (mode, height), product = self._of.grid.mode(), self._of.product
        # The density may rise again at an end of the range, where there is too little probability for a grid.
        ends = np.multiply.outer([[-1e3, 1e3]], np.ones(product.size))
        rest = np.flatnonzero(~(height > no_nan(product.on_line(ends, np.arange(product.size), False)).max(axis=0)))
        if len(rest):
            mode[rest] = self._of.adaptive(product.take(rest)).marginal(self._name).mode()
        return mode

    upper_quantile, median = Distribution.upper_quantile, Distribution.median
