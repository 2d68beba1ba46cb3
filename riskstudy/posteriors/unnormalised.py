"""Prior × likelihood for a batch of data sets: what every method starts from."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self, TypeAlias

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.distributions.atoms import point_mass
from riskstudy.distributions.base import Distribution
from riskstudy.models.coordinates import Coordinates
from riskstudy.models.protocols import HasLikelihood
from riskstudy.numerics.density import TOLERANCE
from riskstudy.numerics.mode import along, find_mode
from riskstudy.numerics.mode_search import ModeSearch, mode_search
from riskstudy.numerics.peaks import climb, no_nan
from riskstudy.numerics.trapezoid import Grids
from riskstudy.numerics.unconstrain import UnconstrainingTransform
from riskstudy.posteriors.base import Points, Posterior
from riskstudy.priors.joint import Independent
from riskstudy.priors.scalar import ScalarPrior

REACH, NESTED_REACH = 1e100, 1e30
"""How far out, and how close to zero, quadrature looks: at one number, and at one with another integrated out."""
SIMULATION_TOLERANCE = 3e-4
"""What the trapezoid rules check to, where Monte Carlo error will swamp it. Their errors are mostly far smaller."""


@dataclass(frozen=True, eq=False)
class UnnormalisedPosterior:
    """The log density of the parameters that `joint` does not fix. Fixed values may differ from row to row.

    A *point* has every coordinate of those parameters moved to the whole line, by a log or a logit where need be.
    """

    joint: Independent
    statistic: Any
    reach: float = REACH
    simulated: bool = False
    """Whether the data sets are the random draws of a study, so that their posteriors need fewer digits."""

    @property
    def tolerance(self) -> float:
        return SIMULATION_TOLERANCE if self.simulated else TOLERANCE

    @property
    def model(self) -> HasLikelihood:
        return HasLikelihood.of(self.joint.model)

    @property
    def size(self) -> int:
        return len(self.statistic)

    @cached_property
    def grids(self) -> dict[Any, Grids]:
        """What each trapezoid rule has found, kept here since rules with the same prior share a density."""
        return {}

    @cached_property
    def _columns(self) -> Array:
        return np.ascontiguousarray(self.statistic.T)

    def statistic_of(self, rows: Array) -> Array:
        return self._columns.take(rows, axis=-1).T

    def fixed_in(self, rows: Array) -> dict[str, Any]:
        return {
            name: value[rows] if np.ndim(value) > len(self.model.parameters[name].shape) else value
            for name, value in self.joint.fixed.items()
        }

    def log_likelihood(self, params: Params, rows: Array) -> Array:
        """At `params`, each (m, r) or (m, r, k), for the data sets numbered `rows`."""
        return self.model.log_likelihood(self.statistic_of(rows), {**self.fixed_in(rows), **params})

    def log(self, params: Params, rows: Array) -> Array:
        """The log of prior × likelihood, with arguments as for `log_likelihood`."""
        return np.asarray(self.log_likelihood(params, rows) + self.joint.log_density({**self.fixed_in(rows), **params}))

    def log_of(self, values: list[Array], rows: Array) -> Array:
        """`log`, at values for each parameter that is not fixed, in their order."""
        return self.log(dict(zip(self.joint.scalar_priors, values, strict=True)), rows)

    def rough_log(self, params: Params, rows: Array) -> Array:
        """`log` to within about 0.001, which some models find sooner."""
        params = {**self.fixed_in(rows), **params}
        logs = self.model.rough_log_likelihood(self.statistic_of(rows), params)
        return np.asarray(logs + self.joint.log_density(params))

    def take(self, rows: Array) -> Self:
        """The densities of some data sets."""
        return replace(self, joint=replace(self.joint, fixed=self.fixed_in(rows)), statistic=self.statistic_of(rows))

    def with_prior(self, name: str, prior: ScalarPrior) -> Self:
        """The same likelihood, with another prior on one parameter."""
        return replace(self, joint=replace(self.joint, scalar_priors={**self.joint.scalar_priors, name: prior}))

    def given(self, name: str, values: Array, rows: Array | None = None) -> Self:
        """The density of the other parameters, without this one's prior, with a row for each of `values` (m, r)."""
        rows = np.arange(self.size) if rows is None else rows
        tiled = self.take(np.tile(rows, len(values)))
        others = {other: prior for other, prior in self.joint.scalar_priors.items() if other != name}
        fixed = {**tiled.joint.fixed, name: np.broadcast_to(values, (len(values), len(rows))).ravel()}
        return replace(tiled, joint=replace(self.joint, scalar_priors=others, fixed=fixed))

    def line(self, name: str) -> UnconstrainingTransform:
        """The range that both the prior and the data allow. Where there is none, its ends are NaN."""
        scalar_prior, (low, high) = self.joint.scalar_priors[name], self.model.bounds(self.statistic, name)
        low, high = np.maximum(low, scalar_prior.low), np.minimum(high, scalar_prior.high)
        if np.all(low < high):
            return UnconstrainingTransform(low, high)
        return UnconstrainingTransform(np.where(low < high, low, np.nan), np.where(low < high, high, np.nan))

    def guesses(self, name: str) -> Array:
        """(guesses, size) values of a scalar parameter, near each peak of the likelihood and of the prior."""
        landmarks = self.joint.scalar_priors[name].landmarks[:, None]
        return np.vstack([self.model.guesses(self.statistic)[name], np.repeat(landmarks, self.size, axis=1)])

    @cached_property
    def coordinates(self) -> Coordinates:
        names = self.joint.scalar_priors
        return Coordinates(
            {name: self.model.parameters[name].size for name in names}, {name: self.line(name) for name in names}
        )

    def guessed_points(self) -> Array:
        """(d, guesses, size): the model's guesses; the first, with each parameter at its prior's middle; all there."""
        guessed = self.coordinates.point(self.model.guesses(self.statistic))
        prior = {
            name: np.full(
                (1, self.size, size) if size else (1, self.size), np.median(self.joint.scalar_priors[name].landmarks)
            )
            for name, size in self.coordinates.sizes.items()
        }
        middle, mixed = self.coordinates.point(prior), []
        for part in self.coordinates.slices.values():
            mixed.append(guessed[:, :1].copy())
            mixed[-1][part] = middle[part]
        return np.concatenate([guessed, *mixed, *[middle] * (len(mixed) > 1)], axis=1)

    def on_line(self, point: Array, rows: Array, as_density: bool = True, rough: bool = False) -> Array:
        """At `point`, (d, m, r): the density of the point itself, or else that of the parameters."""
        log = self.rough_log if rough else self.log
        if not self.coordinates.bounded:
            return log(self.coordinates.split(point), rows)
        values, log_slopes = self.coordinates.unfold(point, rows)
        logs = log(self.coordinates.split(values), rows)
        return np.asarray(logs + log_slopes.sum(axis=0)) if as_density else logs

    def mode_search(self, as_density: bool = True, scan: bool = True) -> ModeSearch:
        """The highest peak of each density as a point. In one dimension, `scan` a user's function for others."""
        height = partial(self.on_line, as_density=as_density)
        if self.coordinates.dimension == 1:
            ((name, size),) = self.coordinates.sizes.items()
            probes = self.guessed_points()[0] if size else self.line(name).to_line(self.guesses(name))
            found = mode_search(lambda u, rows: height(u[None], rows), probes, scan and self.joint.opaque)
            return ModeSearch(
                found.center[None], found.height, found.width[None], found.probes[None], found.probe_heights
            )
        probes, heights = self.probes(as_density)
        top = find_mode(height, probes)
        return ModeSearch(top.point, top.height, np.linalg.norm(top.root, axis=2).T, probes, heights)

    def probes(self, as_density: bool = True) -> tuple[Array, Array]:
        """`guessed_points` and their log densities.

        Of two numbers, each climbs to its best value while the other is at its prior's middle. Where that prior is
        at odds with the data, a second peak lies there.
        """
        points, rows, height = self.guessed_points(), np.arange(self.size), partial(self.on_line, as_density=as_density)
        heights = no_nan(height(points, rows))
        for axis, at in ((1, -3), (0, -2)) if list(self.coordinates.sizes.values()) == [None, None] else ():
            section = along(height, points[:, at], axis)
            points[axis, at], heights[at], _ = climb(section, points[axis, at], heights[at], rows)
        return points, heights


class FromDensity(Posterior):
    """A posterior that comes from an `UnnormalisedPosterior`, and so may have fixed parameters."""

    joint: Independent

    def __init__(self, density: UnnormalisedPosterior) -> None:
        super().__init__(density.joint, density.size)
        self.density = density

    @abstractmethod
    def _free_marginal(self, name: str) -> Distribution:
        """The marginal of a parameter that is not fixed."""

    def free_points(self) -> Points:
        """Weighted points for the parameters that are not fixed. This default serves where there is at most one."""
        return (
            self._points_of(*self.joint.scalar_priors)
            if self.joint.scalar_priors
            else Points({}, np.ones((1, self.size)))
        )

    def _shape(self, name: str) -> tuple[int, ...]:
        size = self.joint.model.parameters[name].size
        return (self.size, size) if size else (self.size,)

    def _marginal(self, name: str) -> Distribution:
        return (
            point_mass(self.joint.fixed[name], self._shape(name))
            if name in self.joint.fixed
            else self._free_marginal(name)
        )

    def parameter_points(self) -> Points:
        points = self.free_points()
        values = {**self.joint.fixed, **points.params}
        params = {
            name: np.broadcast_to(values[name], (len(points.weights), *self._shape(name)))
            for name in self.joint.model.parameters
        }
        return points._replace(params=params)

    @property
    def only_number(self) -> tuple[str, Params] | None:
        name, *others = self.joint.scalar_priors or [""]
        return (name, self.joint.fixed) if name and not others and len(self._shape(name)) == 1 else None


Solver: TypeAlias = Callable[[UnnormalisedPosterior], Posterior]


class Derived(FromDensity):
    """A posterior made from another, `source`, with which it shares its evidence, failures and diagnostics."""

    def __init__(self, density: UnnormalisedPosterior, source: Posterior) -> None:
        super().__init__(density)
        self.source = source

    def log_normaliser(self) -> Array:
        return self.source.log_normaliser()

    def failures(self) -> Array:
        return self.source.failures()

    def diagnostics(self) -> dict[str, Array]:
        return self.source.diagnostics()
