"""Posteriors of one or two numbers by adaptive quadrature."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution
from riskstudy.distributions.tabulated import WORST_ERROR, Tabulated
from riskstudy.distributions.views import reshape
from riskstudy.numerics.rules import normal_lattice
from riskstudy.numerics.unconstrain import UnconstrainedDensity
from riskstudy.posteriors.base import Points, reasons_from_normaliser
from riskstudy.posteriors.unnormalised import NESTED_REACH, FromDensity, Solver, UnnormalisedPosterior

_MOST_INNER_ROWS = 2**14
"""The most posteriors of the inner number that are found at once, if the statistic is no longer than this next."""
_SHORT_STATISTIC = 16


def marginal_density(density: UnnormalisedPosterior, name: str, solve: Solver) -> UnconstrainedDensity:
    """The density of one scalar parameter up to a constant, with any other integrated out by `solve`."""

    def alone(x: Array, rows: Array) -> Array:
        return density.log({name: x}, rows)

    def integrated(x: Array, rows: Array) -> Array:
        cost = len(rows) * max(density.model.n_statistic_values // _SHORT_STATISTIC, 1)
        step = max(_MOST_INNER_ROWS // cost, 1)
        layers = [solve(density.given(name, x[at : at + step], rows)).log_normaliser() for at in range(0, len(x), step)]
        return np.asarray(np.concatenate(layers).reshape(x.shape) + density.joint.scalar_priors[name].log_density(x))

    if len(density.joint.scalar_priors) == 1:
        return UnconstrainedDensity(alone, density.line(name), density.size, density.reach)
    return UnconstrainedDensity(integrated, density.line(name), density.size, NESTED_REACH)


def points_of_pair(posterior: FromDensity, first_given: Callable[[Array], Distribution]) -> Points:
    """A lattice rule for two numbers: the marginal of the last, and the first given (m, size) values of the last."""
    (first, last), (scores, weights) = posterior.joint.scalar_priors, normal_lattice()
    outer = posterior.marginal(last).at_score(scores[:, :1])
    step = max(_MOST_INNER_ROWS // posterior.size, 1)
    with np.errstate(all="ignore"):
        inner = [
            first_given(outer[at : at + step]).at_score(scores[at : at + step, 1:]) for at in range(0, len(outer), step)
        ]
    return Points({first: np.concatenate(inner), last: outer}, weights[:, None])


class QuadraturePosterior(FromDensity):
    """Each marginal is integrated when first asked for. At each node, `solve` integrates out any other parameter."""

    def __init__(self, density: UnnormalisedPosterior, solve: Solver) -> None:
        super().__init__(replace(density, simulated=False))
        self._solve = solve
        self._laws: dict[str, Tabulated] = {}

    @np.errstate(all="ignore")
    def _free_marginal(self, name: str) -> Tabulated:
        if name not in self._laws:
            density = self.density
            kinks = density.model.kinks(density.statistic) if name == "theta" else None
            law = Tabulated(
                marginal_density(density, name, self._solve), density.guesses(name), kinks, self.joint.opaque
            )
            if len(self.joint.scalar_priors) > 1:
                inner = self._solve(density.given(name, law.quantile(np.array([[0.01], [0.5], [0.99]]))))
                law.add_error(inner.diagnostics().get("error", np.zeros(inner.size)).reshape(3, -1).max(axis=0))
            self._laws[name] = law
        return self._laws[name]

    @property
    def _any_law(self) -> Tabulated:
        return self._free_marginal(next(iter(self._laws or self.joint.scalar_priors)))

    def free_points(self) -> Points:
        if self.only_number:
            return super().free_points()
        first, last = self.joint.scalar_priors
        return points_of_pair(
            self, lambda values: reshape(self._solve(self.density.given(last, values)).marginal(first), values.shape)
        )

    def log_normaliser(self) -> Array:
        return self._any_law.log_integral

    def failures(self) -> Array:
        return reasons_from_normaliser(self.log_normaliser(), ~(self.diagnostics()["error"] < WORST_ERROR))

    def diagnostics(self) -> dict[str, Array]:
        return {"error": np.max([law.error for law in (self._any_law, *self._laws.values())], axis=0)}
