"""Smooth posteriors of one or two numbers, whose evidence, means and central quantiles need only the trapezoid rule."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Values
from riskstudy.distributions.views import Deferred
from riskstudy.numerics.trapezoid import Trapezoid
from riskstudy.posteriors.base import Points, Posterior
from riskstudy.posteriors.unnormalised import FromDensity, Solver, UnnormalisedPosterior

_LEAST_TAIL = 0.004
"""Quantiles further out than this would feel the rule's tolerance."""


def _grid_around_mode(density: UnnormalisedPosterior) -> Trapezoid:
    return Trapezoid(density.log_of, list(density.coordinates.lines.values()), density.mode_search())


class TrapezoidPosterior(FromDensity):
    """The questions that `grid` cannot answer go to `adaptive`, and the rows that it cannot resolve to `fallback`.

    The fallback is `adaptive` too by default.
    """

    def __init__(
        self,
        density: UnnormalisedPosterior,
        adaptive: Solver,
        grid: Callable[[UnnormalisedPosterior], Trapezoid] = _grid_around_mode,
        fallback: Solver | None = None,
    ) -> None:
        super().__init__(density)
        self._adaptive, self._make_grid, self._fallback = adaptive, grid, fallback or adaptive

    @cached_property
    @np.errstate(all="ignore")
    def whole(self) -> Posterior:
        """All the rows, by adaptive quadrature."""
        return self._adaptive(self.density)

    @cached_property
    @np.errstate(all="ignore")
    def grid(self) -> Trapezoid:
        return self._make_grid(self.density)

    @cached_property
    @np.errstate(all="ignore")
    def _unresolved(self) -> Posterior:
        return self._fallback(self.density.take(np.flatnonzero(np.isnan(self.grid.error))))

    def completed(self, values: Array, question: Callable[[Posterior], Array]) -> Array:
        """The grid's `values`, with the fallback's answer to `question` in the rows that it did not resolve."""
        values = values.copy()
        if (left := np.isnan(self.grid.error)).any():
            values[left] = question(self._unresolved)
        return values

    def _free_marginal(self, name: str) -> Distribution:
        return _GridMarginal(self, name)

    def free_points(self) -> Points:
        return self.whole.parameter_points()

    def predictive(self) -> Distribution:
        return self.whole.predictive()

    def log_normaliser(self) -> Array:
        return self.completed(self.grid.log_integral, lambda rest: rest.log_normaliser())

    def failures(self) -> Array:
        if "whole" in vars(self):
            return self.whole.failures()
        return self.completed(super().failures(), lambda rest: rest.failures())

    def diagnostics(self) -> dict[str, Array]:
        return {"error": self.completed(self.grid.error, lambda rest: rest.diagnostics()["error"])}


class _GridMarginal(Deferred):
    def __init__(self, posterior: TrapezoidPosterior, name: str) -> None:
        super().__init__((posterior.size,), lambda: posterior.whole.marginal(name))
        self._of, self._name, self._axis = posterior, name, list(posterior.joint.scalar_priors).index(name)

    def mean(self) -> Array:
        return self._of.completed(self._of.grid.means[self._axis], lambda rest: rest.marginal(self._name).mean())

    def quantile(self, q: Values) -> Array:
        if np.ndim(q) or not _LEAST_TAIL <= q <= 1 - _LEAST_TAIL:
            return self.inner.quantile(q)
        found = self._of.grid.quantile(self._axis, float(q))
        return self._of.completed(found, lambda rest: rest.marginal(self._name).quantile(q))

    upper_quantile, median = Distribution.upper_quantile, Distribution.median
