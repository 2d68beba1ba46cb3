"""Posteriors of a vector θ, from those of its coordinates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution, Nodes, Values
from riskstudy.distributions.views import Proxy, Rearranged, Stacked, reshape
from riskstudy.models.count_means import CountMeans
from riskstudy.models.noise import Noise
from riskstudy.models.parameter import Parameter
from riskstudy.models.protocols import HasIndependentCoordinates, HasLikelihood, noise_sds_of
from riskstudy.numerics.condense import distinct_counts
from riskstudy.posteriors.base import Points
from riskstudy.posteriors.predictive import around, compound
from riskstudy.posteriors.unnormalised import Derived, FromDensity, Solver, UnnormalisedPosterior
from riskstudy.priors.joint import Independent


def coordinates_as_rows(density: UnnormalisedPosterior) -> UnnormalisedPosterior:
    """The densities of the coordinates of the first data set, then those of the next."""
    model, statistic = HasIndependentCoordinates.of(density.model).by_coordinate(density.statistic)
    return replace(density, joint=replace(density.joint, model=model), statistic=statistic)


@dataclass(frozen=True, eq=False)
class _Repeating(Proxy):
    """Distributions of which many are the same. Summaries are found once for each `distinct` one.

    A question that differs between the copies, as an expected loss does, is far quicker on a batch of them all.
    """

    distinct: Rearranged
    every: Callable[[], Distribution]

    @cached_property
    def inner(self) -> Distribution:
        return self.every()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.distinct.shape

    def _ask(self, question: str, *x: Values) -> Array:
        return np.asarray(getattr(self.inner if any(map(np.ndim, x)) else self.distinct, question)(*x))


class ByCoordinate(FromDensity):
    """Each coordinate has its own data and an independent prior, and so is a row of a longer batch."""

    def __init__(self, density: UnnormalisedPosterior, solve: Solver, random: bool = False) -> None:
        """Equal counts of one size share a posterior, unless `solve` is `random` and they would share its error."""
        super().__init__(density)
        rows = coordinates_as_rows(density)
        self._solve_every = partial(solve, rows)
        self._which: Array = np.arange(rows.size)
        if isinstance(density.model, CountMeans) and not random:
            first, which = distinct_counts(density.statistic, np.unique(density.model.sizes, return_inverse=True)[1])
            self._which = which.ravel()
            rows = rows.take(first)
        self.coordinates = solve(rows)

    def _folded(self, values: Array) -> Array:
        return np.asarray(values[self._which]).reshape(self._shape("theta"))

    def _free_marginal(self, name: str) -> Distribution:
        shape = self._shape(name)
        distinct = Rearranged(self.coordinates.marginal(), self._which.reshape(shape))
        if self.coordinates.size == len(self._which):
            return distinct
        return _Repeating(distinct, lambda: reshape(self._solve_every().marginal(), shape))

    def predictive(self) -> Distribution:
        """Under normal noise the coordinates stay independent, so each is a mixture of its own."""
        if (sds := noise_sds_of(self.joint.model)) is None:
            return super().predictive()
        noise = np.resize(sds, self.coordinates.size)
        each = compound(
            self.coordinates.marginal(),
            lambda theta: families.Normal(theta, noise),
            lambda observation: around(observation, noise),
        )
        return reshape(each, self._shape("theta"))

    def log_normaliser(self) -> Array:
        return np.asarray(self._folded(self.coordinates.log_normaliser()).sum(axis=1))

    def failures(self) -> Array:
        return np.asarray(self._folded(self.coordinates.failures()).max(axis=1))

    def diagnostics(self) -> dict[str, Array]:
        found = {name: self._folded(values) for name, values in self.coordinates.diagnostics().items()}
        return {
            name: values.min(axis=1) if name == "effective_size" else values.max(axis=1)
            for name, values in found.items()
        }


class _Unpacked(HasLikelihood):
    """A model with each coordinate of one vector parameter as a parameter of its own."""

    whole: HasLikelihood
    name: str

    @property
    def names(self) -> list[str]:
        return [f"{self.name}[{index}]" for index in range(self.whole.parameters[self.name].size or 0)]

    def packed(self, params: Params) -> dict[str, Any]:
        vector = np.stack(np.broadcast_arrays(*(params[name] for name in self.names)), axis=-1)
        return {name: value for name, value in params.items() if name not in self.names} | {self.name: vector}

    @property
    def parameters(self) -> dict[str, Parameter]:
        others = dict(self.whole.parameters)
        return dict.fromkeys(self.names, replace(others.pop(self.name), shape=(), example=None)) | others

    @property
    def n_values(self) -> int:
        return self.whole.n_statistic_values

    @property
    def opaque(self) -> bool:
        return self.whole.opaque

    def draw_statistic(self, noise: Noise, params: Params) -> Any:
        return self.whole.draw_statistic(noise, self.packed(params))

    def log_likelihood(self, statistic: Any, params: Params) -> Array:
        return self.whole.log_likelihood(statistic, self.packed(params))

    def bounds(self, statistic: Any, name: str) -> tuple[Values, Values]:
        return self.whole.bounds(statistic, self.name if name in self.names else name)

    def guesses(self, statistic: Any) -> dict[str, Array]:
        guesses = self.whole.guesses(statistic)
        return guesses | dict(zip(self.names, np.moveaxis(guesses[self.name], -1, 0), strict=True))


@dataclass(frozen=True, eq=False, kw_only=True)
class _Repacking(Independent):
    """A user's joint density of a vector, over its coordinates."""

    whole: Independent

    def log_density(self, params: Params) -> Array:
        assert isinstance(self.model, _Unpacked)
        return self.whole.log_density(self.model.packed(params))


def unpacked(density: UnnormalisedPosterior) -> UnnormalisedPosterior:
    """`density` with scalar parameters only, given that at most one that is not fixed is a vector."""
    joint = density.joint
    for name, size in density.coordinates.sizes.items():
        if size:
            model = _Unpacked(whole=density.model, name=name)
            scalar_priors = dict.fromkeys(model.names, joint.scalar_priors[name]) | {
                k: v for k, v in joint.scalar_priors.items() if k != name
            }
            if joint.normalised:
                return replace(density, joint=Independent(model, scalar_priors, joint.fixed))
            return replace(density, joint=_Repacking(model, scalar_priors, joint.fixed, whole=joint))
    return density


@dataclass(frozen=True, eq=False)
class _Dependent(Stacked):
    """Marginals of the coordinates, with a rule that knows their dependence."""

    rule: Callable[[], Nodes]

    def points(self) -> Nodes:
        return self.rule()


class Repacked(Derived):
    """A short vector, solved as several numbers."""

    def __init__(self, density: UnnormalisedPosterior, solve: Solver) -> None:
        super().__init__(density, solve(unpacked(density)))
        model = self.source.joint.model
        assert isinstance(model, _Unpacked)
        self._model = model

    def _free_marginal(self, name: str) -> Distribution:
        if name != self._model.name:
            return self.source.marginal(name)

        def rule() -> Nodes:
            params, weights, remote = self.free_points()
            return Nodes(params[name], weights, remote)

        return _Dependent([self.source.marginal(part) for part in self._model.names], rule)

    def free_points(self) -> Points:
        points = self.source.parameter_points()
        return points._replace(params=self._model.packed(points.params))
