"""Two unknown numbers, of which θ has a normal posterior given the other and so is integrated out by formula.

Any back end then finds the other alone, and θ's posterior is a mixture of normals over it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution, Nodes, Values
from riskstudy.distributions.mixture import Mixture
from riskstudy.distributions.normal_mixture import NormalMixture
from riskstudy.distributions.views import Deferred
from riskstudy.models.meta_analysis import MetaAnalysis
from riskstudy.models.protocols import HasConjugatePrior, HasNewObservation, conjugacy_of
from riskstudy.numerics.recentred_rule import recentred_rule
from riskstudy.posteriors.base import Points
from riskstudy.posteriors.conjugate import prior_kernel
from riskstudy.posteriors.lattice import Hierarchy, Lattice
from riskstudy.posteriors.quadrature import points_of_pair
from riskstudy.posteriors.unnormalised import NESTED_REACH, Derived, Solver, UnnormalisedPosterior
from riskstudy.priors.joint import Independent
from riskstudy.priors.scalar import ScalarPrior

_LEAST_TAIL = 0.001
"""Quantiles further out than this would feel the short rule's tolerance."""


def can_collapse(joint: Independent) -> bool:
    """Whether two numbers are unknown, and θ's prior and likelihood are both normal in it."""
    model = joint.model
    two_numbers = [model.parameters[name].shape for name in joint.scalar_priors] == [(), ()]
    return two_numbers and not model.opaque and conjugacy_of(model) == "normal" and prior_kernel(joint) is not None


@dataclass(frozen=True, eq=False, kw_only=True)
class CollapsedDensity(UnnormalisedPosterior):
    """The density of the other parameter, with θ integrated out under `theta_prior`."""

    theta_prior: ScalarPrior

    @classmethod
    def of(cls, density: UnnormalisedPosterior, reach: float = NESTED_REACH) -> Self:
        others = dict(density.joint.scalar_priors)
        theta_prior = others.pop("theta")
        return cls(replace(density.joint, scalar_priors=others), density.statistic, reach, theta_prior=theta_prior)

    def theta_given(self, statistic: Any, others: Params) -> families.Normal:
        """The posterior of θ at each value of the other parameters."""
        pull, precision = HasConjugatePrior.of(self.model).kernel(statistic, others)
        prior_pull, prior_precision = self.theta_prior.kernels["normal"]
        variance = 1 / (precision + prior_precision)
        return families.Normal((pull + prior_pull) * variance, np.sqrt(variance))

    def theta_at(self, values: Array) -> families.Normal:
        """`theta_given`, for all the data sets, at (m, size) values of the other parameter."""
        (other,) = self.joint.scalar_priors
        return self.theta_given(self.statistic, {**self.joint.fixed, other: values})

    def log_likelihood(self, params: Params, rows: Array) -> Array:
        """A normal curve's area is its height times √(2π)·sd."""
        statistic, others = self.statistic_of(rows), {**self.fixed_in(rows), **params}
        theta = self.theta_given(statistic, others)
        peak = np.asarray(theta.center)
        height = self.model.log_likelihood(statistic, {**others, "theta": peak}) + self.theta_prior.log_density(peak)
        return np.asarray(height + np.log(theta.scale) + families.LOG_ROOT_2PI)

    def guesses(self, name: str) -> Array:
        """Where θ's prior is at odds with the data, the other parameter has a second peak that spans the gap."""
        both = replace(self.joint, scalar_priors={"theta": self.theta_prior, **self.joint.scalar_priors})
        probes, _ = UnnormalisedPosterior(both, self.statistic).probes()
        return np.vstack([super().guesses(name), self.line(name).from_line(probes[1, -3])])

    def short_mixture(self, rows: Array) -> NormalMixture:
        """θ's posterior from a short rule over the other parameter, a scale. It is NaN where that rule is unsound."""
        (other,), statistic = self.joint.scalar_priors, self.statistic_of(rows)
        line, guessed = self.line(other)[rows], self.model.guesses(statistic)
        gap = guessed["theta"][:1] - np.median(self.theta_prior.landmarks)
        landmarks = self.joint.scalar_priors[other].landmarks[:, None] + 0 * gap
        probes = line.to_line(np.vstack([guessed[other], np.hypot(guessed[other][:1], gap), landmarks]))
        places, weights = recentred_rule(lambda u, at: self.on_line(u[None], at), probes, rows)
        theta = self.theta_given(statistic, {**self.fixed_in(rows), other: line.from_line(places)})
        spreads = weights * theta.scale  # If the last of these matters, the mean may not exist.
        return NormalMixture(theta, np.where(spreads[-1] < 1e-8 * spreads.sum(axis=0), weights, np.nan))

    def lattice(self) -> Lattice | None:
        """For a meta-analysis whose sds do not change, the rule over τ that all data sets can share."""
        model = self.model
        if not isinstance(model, MetaAnalysis) or (variance := model.fixed_variances) is None:
            return None
        return Lattice.of(Hierarchy(variance, model.k, self.theta_prior, self.joint.scalar_priors["tau"]))


class _QuickMarginal(Deferred):
    """θ's mean and central quantiles from a short rule, which makes a meta-analysis many times as fast.

    `quick` and `slow` give the posterior of θ in some rows. The first takes `step` at a time, and leaves any that it
    cannot vouch for as NaN. The second is for those, and for all other questions.
    """

    def __init__(
        self, size: int, step: int, quick: Callable[[Array], Distribution], slow: Callable[[Array], Distribution]
    ) -> None:
        rows = np.arange(size)
        super().__init__((size,), lambda: slow(rows))
        self._chunks, self._quick, self._slow = np.split(rows, range(step, size, step)), quick, slow

    @cached_property
    def _mixtures(self) -> list[Distribution]:
        return [self._quick(rows) for rows in self._chunks]

    @np.errstate(all="ignore")
    def _completed(self, question: Callable[[Distribution], Array]) -> Array:
        values = np.concatenate([question(mixture) for mixture in self._mixtures])
        if len(left := np.flatnonzero(np.isnan(values))):
            values[left] = question(self._slow(left))
        return values

    def mean(self) -> Array:
        return self._completed(lambda law: law.mean())

    def quantile(self, q: Values) -> Array:
        central = not np.ndim(q) and _LEAST_TAIL <= q <= 1 - _LEAST_TAIL
        return self._completed(lambda law: law.quantile(q)) if central else self.inner.quantile(q)

    def upper_quantile(self, q: Values) -> Array:
        return self.inner.upper_quantile(q) if np.ndim(q) or q < _LEAST_TAIL else self.quantile(1 - q)

    median = Distribution.median


class CollapsedPosterior(Derived):
    """`solve` gives the posterior of the other parameter."""

    def __init__(self, density: UnnormalisedPosterior, solve: Solver) -> None:
        self._collapsed = CollapsedDensity.of(density)
        (self.other,) = self._collapsed.joint.scalar_priors
        super().__init__(density, solve(self._collapsed))
        self.theta_given, self._solve = self._collapsed.theta_at, solve

    @cached_property
    def _nodes(self) -> Nodes:
        return self.source.marginal(self.other).coarse_nodes()

    @property
    def _other_moments(self) -> Values:
        """The order from which the other parameter's moments are infinite."""
        moments: Values = getattr(self.source.marginal(self.other), "moments", np.inf)
        return moments

    @property
    def theta_moments(self) -> Values:
        """The same for θ. Under an improper prior, its spread grows in proportion to the other parameter."""
        return self._other_moments if self.joint.scalar_priors["theta"].law is None else np.inf

    def _free_marginal(self, name: str) -> Distribution:
        return self._theta_marginal() if name == "theta" else self.source.marginal(name)

    def _theta_marginal(self) -> Distribution:
        if self.joint.opaque:
            return self._mixture_over_nodes()
        by_row = partial(_by_short_rule, self.density, self._solve)
        if (lattice := self._collapsed.lattice()) is None:
            return by_row(np.arange(self.size))
        y = self.density.statistic
        return _QuickMarginal(self.size, lattice.rows, lambda rows: lattice.mu(y[rows]), by_row)

    @np.errstate(all="ignore")
    def _mixture_over_nodes(self) -> Distribution:
        return NormalMixture(self.theta_given(self._nodes.values), self._nodes.weights, self.theta_moments)

    def free_points(self) -> Points:
        return points_of_pair(self, self.theta_given)

    @np.errstate(all="ignore")
    def predictive(self) -> Distribution:
        values, weights, _ = self._nodes
        given = {**self.joint.fixed, self.other: values}
        closed = HasNewObservation.of(self.joint.model).predictive(self.theta_given(values), given)
        return super().predictive() if closed is None else Mixture(closed, weights, self._other_moments)


def _by_short_rule(whole: UnnormalisedPosterior, solve: Solver, rows: Array) -> Distribution:
    """θ's posterior in some rows, with a rule over the other parameter that is fitted to each."""
    density = whole.take(rows)

    def adaptive(left: Array) -> Distribution:
        return CollapsedPosterior(density.take(left), solve)._mixture_over_nodes()

    step = max(2**14 // density.model.n_statistic_values, 8)
    return _QuickMarginal(density.size, step, CollapsedDensity.of(density).short_mixture, adaptive)
