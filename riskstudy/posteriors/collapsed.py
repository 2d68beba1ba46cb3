"""Two unknown numbers, of which θ has a normal posterior given the other and so is integrated out by formula.

Any back end then finds the other alone, and θ's posterior is a mixture of normals over it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution, Nodes, Values
from riskstudy.distributions.mixture import Mixture
from riskstudy.models.protocols import HasConjugatePrior, HasNewObservation, conjugacy_of
from riskstudy.posteriors.base import Points
from riskstudy.posteriors.conjugate import prior_kernel
from riskstudy.posteriors.quadrature import coarse_nodes, points_of_pair
from riskstudy.posteriors.unnormalised import NESTED_REACH, Derived, Solver, UnnormalisedPosterior
from riskstudy.priors.joint import Independent
from riskstudy.priors.scalar import ScalarPrior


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


class CollapsedPosterior(Derived):
    """`solve` gives the posterior of the other parameter."""

    def __init__(self, density: UnnormalisedPosterior, solve: Solver) -> None:
        self._collapsed = CollapsedDensity.of(density)
        (self.other,) = self._collapsed.joint.scalar_priors
        super().__init__(density, solve(self._collapsed))
        self.theta_given = self._collapsed.theta_at

    @cached_property
    def _nodes(self) -> Nodes:
        return coarse_nodes(self.source.marginal(self.other))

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

    @np.errstate(all="ignore")
    def _theta_marginal(self) -> Distribution:
        return Mixture(self.theta_given(self._nodes.values), self._nodes.weights, self.theta_moments)

    def free_points(self) -> Points:
        return points_of_pair(self, self.theta_given)

    @np.errstate(all="ignore")
    def predictive(self) -> Distribution:
        values, weights, _ = self._nodes
        given = {**self.joint.fixed, self.other: values}
        closed = HasNewObservation.of(self.joint.model).predictive(self.theta_given(values), given)
        return super().predictive() if closed is None else Mixture(closed, weights, self._other_moments)
