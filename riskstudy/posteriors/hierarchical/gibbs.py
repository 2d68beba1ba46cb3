"""A Gibbs sampler for (θ, μ, τ), with the chains of all data sets in lockstep.

Each sweep updates μ and τ twice: given θ, which mixes well when τ is large, and given (θ − μ)/τ, which mixes
well when it is small (Yu and Meng, 2011). A conditional is proposed from its likelihood and accepted by the ratio
of the priors, which is a plain Gibbs step when the prior is flat.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.posteriors.convergence import convergence
from riskstudy.posteriors.hierarchical.quadrature import Components
from riskstudy.priors.hierarchical import TwoLevel
from riskstudy.priors.scalar import ScalarPrior

UNMIXED = 'the Gibbs chains did not mix (R-hat over 1.05). Use method = "quadrature"'
_CHAINS, _WARM_UP, _KEPT = 8, 100, 500
_WORST_R_HAT = 1.05


class Draws(NamedTuple):
    components: Components
    diagnostics: dict[str, Array]


def check(joint: TwoLevel) -> None:
    for scalar_prior in (joint.mu, joint.spread):
        if scalar_prior.low < scalar_prior.high and scalar_prior.has_atoms:
            raise InputError('the Gibbs sampler needs priors with a density. Use method = "quadrature".')


def _log_prior(scalar_prior: ScalarPrior, x: Array) -> Array:
    inside = (x > scalar_prior.low) & (x < scalar_prior.high)
    return np.where(inside, scalar_prior.log_density(np.clip(x, scalar_prior.low, scalar_prior.high)), -np.inf)


class _Chains:
    """States are (chains, batch), and θ has the means in front of that."""

    def __init__(self, joint: TwoLevel, y: Array, rng: np.random.Generator) -> None:
        self.joint, self.rng, self.y = joint, rng, y.T[:, None, :]
        self.variance = np.broadcast_to(joint.variance, len(y.T))[:, None, None]
        scale = np.sqrt(y.var(axis=1) + joint.variance.mean())
        shape = (_CHAINS, len(y))
        self.mu = self._start(joint.mu, y.mean(axis=1) + scale * rng.standard_normal(shape))
        spread = self._start(joint.spread, (scale * np.exp(rng.standard_normal(shape))) ** (2 / joint.power))
        self.tau = spread ** (joint.power / 2)

    def _start(self, scalar_prior: ScalarPrior, guess: Array) -> Array:
        if scalar_prior.law is None:
            return np.where(np.isfinite(_log_prior(scalar_prior, guess)), guess, scalar_prior.low + abs(guess))
        return np.asarray(np.clip(guess, *scalar_prior.law.interval(0.99)))

    def _accept(self, current: Array, proposal: Array, log_weight: Callable[[Array], Array]) -> Array:
        gain = log_weight(proposal) - log_weight(current)
        return np.where(gain > -self.rng.standard_exponential(current.shape), proposal, current)

    def _log_tau_prior(self, tau: Array) -> Array:
        if self.joint.power == 2:
            return _log_prior(self.joint.spread, tau)
        return np.where(tau > 0, _log_prior(self.joint.spread, tau**2) + np.log(tau), -np.inf)

    def _update_mu(self, center: Array, precision: Array) -> None:
        scalar_prior, score = self.joint.mu, self.rng.standard_normal(self.mu.shape)
        if self.joint.fixed_mu is not None:
            return
        if kernel := scalar_prior.kernels.get("normal"):
            total = precision + kernel.second
            self.mu = (precision * center + kernel.first) / total + score / np.sqrt(total)
        else:
            self.mu = self._accept(
                self.mu, center + score / np.sqrt(precision), lambda mu: _log_prior(scalar_prior, mu)
            )

    def sweep(self) -> None:
        y, variance, rng, p = self.y, self.variance, self.rng, len(self.y)
        free = self.joint.spread.low < self.joint.spread.high
        total = variance + self.tau**2
        score = self.tau / total * (y - self.mu) + np.sqrt(variance / total) * rng.standard_normal(total.shape)
        precision = (1 / variance).sum()
        self._update_mu(((y - self.tau * score) / variance).sum(axis=0) / precision, precision)
        if free:
            sharpness = (score**2 / variance).sum(axis=0)
            pull = (score * (y - self.mu) / variance).sum(axis=0)
            proposal = (pull + np.sqrt(sharpness) * rng.standard_normal(pull.shape)) / sharpness
            self.tau = self._accept(self.tau, proposal, self._log_tau_prior)
        if not self.tau.any():
            return
        theta = self.mu + self.tau * score
        self._update_mu(theta.mean(axis=0), p / self.tau**2)
        if free:
            df = max(p - 1, 1)
            proposal = np.sqrt(np.square(theta - self.mu).sum(axis=0) / rng.chisquare(df, self.tau.shape))
            self.tau = self._accept(
                self.tau, proposal, lambda tau: self._log_tau_prior(tau) + (df + 1 - p) * np.log(tau)
            )


def sample(joint: TwoLevel, y: Array, rng: np.random.Generator) -> Draws:
    chains = _Chains(joint, y, rng)
    mu, tau = np.empty((2, _KEPT, _CHAINS, len(y)))
    for step in range(-_WARM_UP, _KEPT):
        chains.sweep()
        mu[max(step, 0)], tau[max(step, 0)] = chains.mu, chains.tau
    r_hat, effective = np.ones(len(y)), np.full(len(y), np.inf)
    for scalar_prior, draws in ((joint.mu, mu), (joint.spread, tau)):
        if scalar_prior.low < scalar_prior.high:
            own_r_hat, own_size = convergence(draws)
            r_hat, effective = np.maximum(r_hat, own_r_hat), np.minimum(effective, own_size)
    count = _KEPT * _CHAINS
    weights = np.broadcast_to(np.where(r_hat < _WORST_R_HAT, 1 / count, np.nan), (count, len(y)))
    components = Components(weights, tau.reshape(count, -1) ** 2, mu.reshape(count, -1), np.zeros((count, len(y))))
    return Draws(
        components, {"r_hat": r_hat, "effective_size": effective.clip(0, count), "draws": np.full(len(y), count)}
    )
