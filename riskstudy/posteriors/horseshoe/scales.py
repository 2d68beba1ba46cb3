"""Fixed quadrature rules for the horseshoe's scales, which a whole batch shares, so that its sums are matrix products.

Given s = λτ, an observation is N(0, sd² + s²), and given τ, log s has the density sech(log s − log τ)/π. The
trapezoid rule in log s then gives each observation's likelihood at a lattice of values of log τ. That likelihood is
smooth however many observations there are, so a spline carries it to the far closer nodes that integrate over τ,
and carries their weights back to the lattice.
"""

from typing import NamedTuple

import numpy as np
import scipy
from scipy import special

from riskstudy.core.types import Array
from riskstudy.distributions.families import LOG_ROOT_2PI
from riskstudy.numerics.rules import composite
from riskstudy.priors.horseshoe import GlobalLocal
from riskstudy.priors.scalar import ScalarPrior

_STEP = 0.25
"""Of both lattices. The integrand is analytic within π/4 of the real line, so the error is about exp(−π²/2·step)."""
_SEARCH_STEP = 0.02
_PRIOR_SCORES = np.arange(-7.0, 8)
_FURTHEST = 30.0
"""How far, in log τ, a prior's bulk may draw the lattice beyond the range that the data can tell apart."""


class TauPosterior(NamedTuple):
    """The posterior of τ for each data set."""

    weights: Array
    """At the rule's nodes, (batch, nodes)."""
    log_normaliser: Array


class ScaleRule:
    """The rules for one prior and one set of sds, for data sets whose values are all within ±`reach`."""

    def __init__(self, joint: GlobalLocal, reach: float) -> None:
        sd, self.is_fitted = joint.model.noise_sds, joint.tau is None
        # Below `low` the likelihood is a power of τ, and above `high` it has fallen by e^−20 or more.
        low, high = np.log(sd.min() / len(sd)) - 12, np.log(reach) + 3 + 25 / max(len(sd) - 1, 1)
        if joint.tau is None:
            self.log_tau = np.arange(np.log(np.median(sd) / len(sd)), high, _SEARCH_STEP)
            self._log_prior = np.zeros(len(self.log_tau))
        else:
            # The posterior of log τ has an sd of about 2/√p or more.
            self.log_tau, self._log_prior = _prior_rule(joint.tau, low, high, min(4 / np.sqrt(len(sd)), 1.0))
        lattice = np.arange(self.log_tau.min() - 4 * _STEP, self.log_tau.max() + 5 * _STEP, _STEP)
        if len(self.log_tau) <= len(lattice):
            lattice, self.to_nodes = self.log_tau, np.eye(len(self.log_tau))
        else:
            self.to_nodes = scipy.interpolate.make_interp_spline(lattice, np.eye(len(lattice)), k=7)(self.log_tau)
        self._log_scale = np.arange(low + 5, max(np.log(reach), self.log_tau.max()) + 8, _STEP)
        self.scale_squared = np.exp(2 * self._log_scale)
        self.scale_prior = self.scale_prior_at(lattice)
        """The probability of each s at each τ of the lattice, (scales, lattice)."""

    def scale_prior_at(self, log_tau: Array) -> Array:
        """The probability of each s, (scales, taus). The least s stands for all below it, which are as good as 0."""
        count = int((max(self._log_scale[0] - log_tau.min(), 0) + 36) / _STEP)
        extended = np.append(self._log_scale[0] - _STEP * np.arange(count, 0, -1), self._log_scale)
        masses = _STEP / np.pi / np.cosh(extended[:, None] - log_tau)
        masses[count] += masses[:count].sum(axis=0)
        return np.asarray(masses[count:])

    def likelihood(self, y: Array, sd: Array) -> Array:
        """The density of each y at each s, along a new last axis."""
        precision = 1 / (np.square(sd)[..., None] + self.scale_squared)
        logs = np.square(y)[..., None] * (-0.5 * precision)
        logs += np.log(precision) / 2 - LOG_ROOT_2PI
        # Products of smaller values would be subnormal numbers, which are slow.
        return np.asarray(np.exp(np.maximum(logs, -500, out=logs), out=logs))

    def tau_posterior(self, log_likelihood: Array) -> TauPosterior:
        """From each data set's log-likelihood on the lattice, (batch, lattice)."""
        logs = log_likelihood @ self.to_nodes.T
        logs += self._log_prior
        top = logs.max(axis=1)
        if self.is_fitted:
            return TauPosterior(_at_maximum(logs), top)
        logs -= top[:, None]
        weights = np.exp(np.maximum(logs, -200, out=logs), out=logs)
        whole = weights.sum(axis=1)
        weights *= 1 / whole[:, None]
        return TauPosterior(weights, top + np.log(whole))


def _at_maximum(logs: Array) -> Array:
    """Weights on two neighbouring nodes that interpolate to each row's maximum, found from a parabola."""
    rows, best = np.arange(len(logs)), logs.argmax(axis=1).clip(1, logs.shape[1] - 2)
    before, at, after = (logs[rows, best + offset] for offset in (-1, 0, 1))
    shift = ((after - before) / np.maximum(2 * (2 * at - before - after), 1e-300)).clip(-1, 1)
    weights = np.zeros(logs.shape)
    weights[rows, best], weights[rows, best + np.where(shift < 0, -1, 1)] = 1 - abs(shift), abs(shift)
    return weights


@np.errstate(divide="ignore")
def _prior_rule(prior: ScalarPrior, low: float, high: float, width: float) -> tuple[Array, Array]:
    """Nodes in log τ and their log probabilities: a prior's atoms, and Gauss's rule on panels for its densities."""
    rules = []
    for share, part in prior.components:
        if part.law is not None and part.discrete:
            nodes, log_masses = np.log(part.law.atoms())
        else:
            nodes, log_masses = _density_rule(part, low, high, width)
        rules.append([nodes, np.log(share) + log_masses])
    nodes, log_masses = np.hstack(rules)
    return nodes[log_masses > -np.inf], log_masses[log_masses > -np.inf]


def _density_rule(prior: ScalarPrior, low: float, high: float, width: float) -> tuple[Array, Array]:
    """Panels are at most `width` wide, and are also cut at the prior's quantiles, which follow a narrow peak."""
    cuts, (start, end) = np.empty(0), np.log([prior.low, prior.high])
    if prior.law is not None:
        cuts = np.log(prior.law.quantile(special.ndtr(_PRIOR_SCORES)))
        least, most = np.log(prior.law.interval(0.98)).clip(low - _FURTHEST, high + _FURTHEST)
        low, high = min(low, least - 3), max(high, most + 3)
    low, high = max(min(low, end - 3), start), min(max(high, start + 12), end)
    even = np.linspace(low, high, int((high - low) / width) + 2)
    nodes, weights = composite(np.union1d(even, cuts[(cuts > low) & (cuts < high)]), 5)
    inside = np.exp(nodes).clip(np.nextafter(prior.low, np.inf), np.nextafter(prior.high, 0))
    log_masses = np.log(weights) + nodes + prior.log_density(inside)
    below = 0.0 if prior.law is None else float(prior.law.cdf(np.exp(low)))
    return np.append(low, nodes), np.append(np.log(below), log_masses)
