"""Smooth posteriors of one or two numbers, whose usual summaries need only the trapezoid rule."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Values
from riskstudy.distributions.views import Deferred
from riskstudy.numerics.far_peaks import with_far_peaks
from riskstudy.numerics.grid_density import GridDensity
from riskstudy.numerics.peaks import no_nan, refine
from riskstudy.numerics.trapezoid import Grids, Trapezoid
from riskstudy.numerics.unconstrain import UnconstrainedDensity
from riskstudy.posteriors.base import Points, Posterior
from riskstudy.posteriors.unnormalised import FromDensity, Solver, UnnormalisedPosterior

_LEAST_TAIL = 0.004
"""Quantiles further out than this would feel the rule's tolerance."""
_LARGEST_LOG = 500


def _grid_around_mode(density: UnnormalisedPosterior) -> Grids:
    found = density.mode_search(scan=False)
    found = with_far_peaks(density.on_line, found) if density.joint.opaque else found
    return Trapezoid(density.log_of, list(density.coordinates.lines.values()), found, density.tolerance)


class TrapezoidPosterior(FromDensity):
    """The questions that `grid` cannot answer go to `adaptive`, and the rows that it cannot resolve to `fallback`.

    The fallback is `adaptive` too by default.
    """

    def __init__(
        self,
        density: UnnormalisedPosterior,
        adaptive: Solver,
        grid: Callable[[UnnormalisedPosterior], Grids] = _grid_around_mode,
        fallback: Solver | None = None,
    ) -> None:
        super().__init__(density)
        self._adaptive, self._make_grid, self._fallback = adaptive, grid, fallback or adaptive
        self._left_over: dict[bytes, Posterior] = {}

    @cached_property
    @np.errstate(all="ignore")
    def whole(self) -> Posterior:
        """All the rows, by adaptive quadrature."""
        return self._adaptive(self.density)

    @property
    @np.errstate(all="ignore")
    def grid(self) -> Grids:
        if self._make_grid not in self.density.grids:
            self.density.grids[self._make_grid] = self._make_grid(self.density)
        return self.density.grids[self._make_grid]

    @np.errstate(all="ignore")
    def fallback_for(self, rows: Array) -> Posterior:
        if (key := rows.tobytes()) not in self._left_over:
            self._left_over[key] = self._fallback(self.density.take(rows))
        return self._left_over[key]

    def completed(self, values: Array, question: Callable[[Posterior], Array]) -> Array:
        """The grid's `values`, with the fallback's answer to `question` in the rows where they are NaN."""
        values = values.copy()
        if len(left := np.flatnonzero(np.isnan(values))):
            values[left] = question(self.fallback_for(left))
        return values

    def _free_marginal(self, name: str) -> Distribution:
        return _GridMarginal(self, name)

    def free_points(self) -> Points:
        return self.whole.parameter_points()

    def predictive(self) -> Distribution:
        return self.whole.predictive()

    def log_normaliser(self) -> Array:
        return self.completed(self.grid.log_integral(), lambda rest: rest.log_normaliser())

    def failures(self) -> Array:
        if "whole" in vars(self):
            return self.whole.failures()
        reasons = super().failures()
        if len(left := np.flatnonzero(np.isnan(self.grid.error))):
            reasons[left] = self.fallback_for(left).failures()
        return reasons

    def diagnostics(self) -> dict[str, Array]:
        return {"error": self.completed(self.grid.error, lambda rest: rest.diagnostics()["error"])}


class _FromGrid(Deferred):
    """What `law_in` takes from a posterior: one parameter, or a function of it."""

    def __init__(self, posterior: TrapezoidPosterior, name: str, law_in: Callable[[Posterior], Distribution]) -> None:
        super().__init__((posterior.size,), lambda: law_in(posterior.whole))
        self._of, self._name, self._law_in = posterior, name, law_in
        self._axis = list(posterior.joint.scalar_priors).index(name)

    def _answer(self, on_grid: Callable[[GridDensity], Array], question: Callable[[Distribution], Array]) -> Array:
        return self._of.completed(self._of.grid.ask(self._axis, on_grid), lambda rest: question(self._law_in(rest)))

    def _grid_quantile(self, density: GridDensity, q: float) -> Array:
        return density.quantile(q)

    def quantile(self, q: Values) -> Array:
        if np.ndim(q) or not _LEAST_TAIL <= q <= 1 - _LEAST_TAIL:
            return self.inner.quantile(q)
        return self._answer(lambda density: self._grid_quantile(density, float(q)), lambda law: law.quantile(q))

    def upper_quantile(self, q: Values) -> Array:
        return self.inner.upper_quantile(q) if np.ndim(q) or q < _LEAST_TAIL else self.quantile(1 - q)

    median = Distribution.median

    def __getitem__(self, rows: Any) -> Distribution:
        picked = np.arange(len(self))[rows]
        return self._law_in(self._of.fallback_for(picked)) if picked.ndim == 1 else self.inner[rows]


class _GridMarginal(_FromGrid):
    """Only a simulation's tolerance lets the nodes give a mode, a region or a function's posterior."""

    def __init__(self, posterior: TrapezoidPosterior, name: str) -> None:
        super().__init__(posterior, name, lambda rest: rest.marginal(name))
        self._simulated = posterior.density.simulated

    @property
    def has_true_tails(self) -> bool:
        return not self._simulated and self.inner.has_true_tails

    def mean(self) -> Array:
        return self._of.completed(self._of.grid.means[self._axis], lambda rest: rest.marginal(self._name).mean())

    @property
    def _nodes_show_peaks(self) -> bool:
        """A pole of the prior is the posterior's highest point, however far it lies beyond the nodes.

        At an end of the parameter's range, a built-in likelihood either falls to 0 faster, or keeps the nodes near.
        """
        model, poles = self._of.joint.model, self._of.joint.scalar_priors[self._name].poles
        parameter = model.parameters[self._name]
        return self._simulated and not any(model.opaque or parameter.low < pole < parameter.high for pole in poles)

    @np.errstate(all="ignore")
    def mode(self) -> Array:
        if not self._nodes_show_peaks:
            return self.inner.mode()
        density, modes = self._of.density, np.full(len(self), np.nan)
        if density.model.kinks(density.statistic) is None:
            # For one number, a climb is a quick second way. For two, there is only the adaptive rule.
            modes = self._of.grid.ask(self._axis, lambda grid: grid.mode(leniency=1 if self._of.only_number else 10))
        if self._of.only_number and len(rough := np.flatnonzero(np.isnan(modes))):
            modes[rough] = self._climbed(rough)
        return self._of.completed(modes, lambda rest: self._law_in(rest).mode())

    def _climbed(self, rows: Array) -> Array:
        """The mode from the density itself, where the nodes show one peak but are too far apart for its shape."""

        def log(values: Array) -> Array:
            return self._of.density.log({self._name: values}, rows)

        bracket = self._of.grid.ask(self._axis, lambda density: density.around_peak().T, (3,))[rows].T
        known = np.flatnonzero(~np.isnan(bracket[1]))
        modes, rows, bracket = np.full(len(rows), np.nan), rows[known], bracket[:, known]
        if len(known):
            heights = no_nan(log(bracket))
            peaks, _ = refine(lambda values: log(values[None])[0], bracket, heights)
            modes[known] = np.where(heights.argmax(axis=0) == 1, peaks, np.nan)
        return modes

    def hpd(self, level: float = 0.95) -> Array:
        if not (self._nodes_show_peaks and level <= 1 - 2 * _LEAST_TAIL):
            return self.inner.hpd(level)
        regions = self._of.grid.ask(self._axis, lambda density: density.hpd(level).T, (2,))[:, None]
        if len(left := np.flatnonzero(np.isnan(regions).any(axis=(1, 2)))):
            rest = self._law_in(self._of.fallback_for(left)).hpd(level)
            regions = np.pad(regions, ((0, 0), (0, rest.shape[1] - 1), (0, 0)), constant_values=np.nan)
            regions[left] = rest
        return regions

    @np.errstate(all="ignore")
    def log_mgf(self, t: float) -> Array:
        if not (self._simulated and self._of.only_number):
            return self.inner.log_mgf(t)
        density = self._of.density
        tilted = UnconstrainedDensity(
            lambda x, rows: density.log({self._name: x}, rows) + t * x, density.line(self._name), len(self)
        )
        logs = np.log(self._of.grid.ask(self._axis, lambda grid: grid.mean(lambda x: np.exp(t * x))))
        logs[tilted.improper | ~(abs(logs) < _LARGEST_LOG)] = np.nan
        return self._of.completed(logs, lambda rest: self._law_in(rest).log_mgf(t))

    def map(self, function: Callable[[Array], Array]) -> Distribution:
        return _GridTarget(self._of, self._name, function) if self._simulated else self.inner.map(function)


class _GridTarget(_FromGrid):
    """A function of one parameter."""

    def __init__(self, posterior: TrapezoidPosterior, name: str, function: Callable[[Array], Array]) -> None:
        super().__init__(posterior, name, lambda rest: rest.marginal(name).map(function))
        self._function = function

    def mean(self) -> Array:
        return self._answer(lambda density: density.mean(self._function), lambda law: law.mean())

    def _grid_quantile(self, density: GridDensity, q: float) -> Array:
        direction, values = density.direction(self._function), np.full(len(density.which), np.nan)
        for sign, level in ((1, q), (-1, 1 - q)):
            if (own := direction == sign).any():
                found = density.quantile(level)
                own &= ~np.isnan(found)
                values[own] = self._function(found[own])
        return values
