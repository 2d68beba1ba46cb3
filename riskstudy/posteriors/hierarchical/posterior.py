"""The posterior of normal means under a two-level prior: normal given (μ, τ), and mixed over their posterior."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.distributions import families
from riskstudy.distributions.atoms import Atoms
from riskstudy.distributions.base import Distribution
from riskstudy.distributions.mixture import Mixture
from riskstudy.distributions.views import Deferred
from riskstudy.models.protocols import NaturalParameters
from riskstudy.models.random_sds import with_sds
from riskstudy.models.sphere import squared_length
from riskstudy.numerics.chunks import power_of_two
from riskstudy.numerics.truncated_gamma import unit_gamma_mean
from riskstudy.posteriors.base import IMPROPER, Posterior, Updater
from riskstudy.posteriors.chains import Gibbs
from riskstudy.posteriors.exact import solve
from riskstudy.posteriors.hierarchical.hyperparameters import Components, SpreadDensity, hyperprior
from riskstudy.posteriors.hierarchical.means import NormalGivenHyperparameters
from riskstudy.posteriors.lattice import Hierarchy, Lattice
from riskstudy.posteriors.unnormalised import UnnormalisedPosterior
from riskstudy.priors.hierarchical import TwoLevel
from riskstudy.priors.joint import Independent

_UNSETTLED = "the quadrature over τ did not settle"
_MEANS_A_BATCH = {"one quadrature": 2**15, "chains": 2**10, "two quadratures": 2**7}
"""Each mean is a mixture with a component for each node or draw, so the fewer those, the more means fit in memory."""


class HierarchicalPosterior(Posterior):
    """By quadrature over the hyperparameters. Besides θ, `marginal` takes "mu" and "tau".

    `quick_mean` maps data sets to their posterior means, or to NaN in the rows that it cannot vouch for.
    """

    joint: TwoLevel

    def __init__(
        self, joint: TwoLevel, hyper: Independent, y: Array, quick_mean: Callable[[Array], Array] | None = None
    ) -> None:
        super().__init__(joint, len(y))
        self._hyperprior, self._y, self._quick_mean = hyper, y, quick_mean

    @cached_property
    def _spread_density(self) -> SpreadDensity:
        return SpreadDensity.of_data(self._hyperprior, self._y, self.joint.power)

    @cached_property
    @np.errstate(all="ignore")
    def hyperposterior(self) -> Posterior:
        return solve(self._spread_density)

    @cached_property
    @np.errstate(all="ignore")
    def components(self) -> Components:
        return self._spread_density.components(self.hyperposterior)

    @cached_property
    def means(self) -> NormalGivenHyperparameters:
        return NormalGivenHyperparameters(*self.joint.values_and_variances(self._y), self.components)

    def _marginal(self, name: str) -> Distribution:
        if self._quick_mean is None:
            return self.means
        # Neither function holds this object, or its arrays would wait in a cycle for the collector.
        plain, y, quick_mean = partial(HierarchicalPosterior, self.joint, self._hyperprior), self._y, self._quick_mean

        @np.errstate(all="ignore")
        def mean() -> Array:
            means = quick_mean(y)
            if (left := np.isnan(means[:, 0])).any():
                means[left] = plain(y[left]).mean()
            return means

        return Deferred(y.shape, lambda: plain(y).means, mean)

    @np.errstate(all="ignore")
    def marginal(self, name: str = "theta", index: int | None = None) -> Distribution:
        if name == "tau":
            spread = self.hyperposterior.marginal("spread")
            return spread if self.joint.power == 2 else spread.map(np.sqrt)
        if name != "mu":
            return super().marginal(name, index)
        weights, _, mu, variance = self.components
        return Mixture(families.Normal(mu, np.sqrt(variance)), weights) if variance.any() else Atoms(mu, weights)

    def predictive(self) -> Distribution:
        return self.means.with_noise()

    @np.errstate(all="ignore")
    def log_normaliser(self) -> Array:
        return self.hyperposterior.log_normaliser()

    def failures(self) -> Array:
        return np.where(np.isnan(self.mean()).any(axis=1), _UNSETTLED, "").astype(object)


class _ByChains(HierarchicalPosterior):
    """By Markov chains for the hyperparameters."""

    def __init__(self, joint: TwoLevel, gibbs: Gibbs, y: Array, rng: np.random.Generator) -> None:
        super().__init__(joint, gibbs.joint, y)
        self.hyperposterior = gibbs.posterior(UnnormalisedPosterior(gibbs.joint, gibbs.joint.model.statistic(y)), rng)
        params, weights, _ = self.hyperposterior.parameter_points()
        weights = weights + np.where(self.failures() == "", 0, np.nan)
        self.components = Components(weights, params["spread"] ** joint.power, params["theta"], 0 * weights)

    def diagnostics(self) -> dict[str, Array]:
        return self.hyperposterior.diagnostics()

    def failures(self) -> Array:
        return self.hyperposterior.failures()


@np.errstate(all="ignore")
def hierarchical_updater(joint: TwoLevel, method: str) -> Updater:
    """`choose.updater` for a two-level prior."""
    hyper, p = hyperprior(joint), joint.p
    # Whether the integral is finite depends on the powers of τ at its two ends, which the data do not change.
    y = np.arange(p)[None] / p
    probe = HierarchicalPosterior(
        joint, hyper, np.sqrt(joint.variance) * y if len(joint.variance) else with_sds(y, 1 + y)
    )
    if not joint.proper and probe.log_normaliser()[0] == np.inf:
        raise InputError(
            f"{IMPROPER}, whatever the data. A flat prior needs two means for tau or three for tau_squared, and one "
            f'more if mu is flat (here p = {p}); "scale_invariant" never works. Give tau a proper prior.'
        )
    if method not in ("auto", "quadrature", "gibbs"):
        raise InputError(f'the method "{method}" does not apply to this prior. Use "quadrature" or "gibbs".')
    free = {name: prior for name, prior in hyper.scalar_priors.items() if prior.low < prior.high}
    if method == "gibbs" and free:
        fixed = {name: prior.low for name, prior in hyper.scalar_priors.items() if name not in free}
        gibbs = Gibbs(replace(hyper, scalar_priors=free, fixed=fixed))
        gibbs.check()
        batch = power_of_two(_MEANS_A_BATCH["chains"] // p)
        return Updater(joint, method, partial(_ByChains, joint, gibbs), batch, needs_rng=True)

    radial, quick_mean = None, None
    if method == "auto" and _is_harmonic(joint):
        quick_mean, radial = partial(_harmonic_mean, joint), partial(_harmonic_length, joint)
    elif len(joint.variance) and (
        lattice := Lattice.of(Hierarchy(joint.variance, p, joint.mu, joint.spread, joint.power))
    ):
        quick_mean = partial(Lattice.mean, lattice)
    closed = joint.fixed_mu is not None or "normal" in joint.mu.kernels
    batch = power_of_two(_MEANS_A_BATCH["one quadrature" if closed else "two quadratures"] // p)
    return Updater(
        joint, "quadrature", lambda y, rng: HierarchicalPosterior(joint, hyper, y, quick_mean), batch, radial=radial
    )


def _is_harmonic(joint: TwoLevel) -> bool:
    """Whether the sds are equal, μ is 0 and τ² is flat. The share by which y is shrunk is then a truncated gamma."""
    flat = joint.spread.kernels.get("gamma") == NaturalParameters(0, 0)
    return len(joint.variance) == 1 and joint.fixed_mu == 0 and joint.power == 1 and flat


def _harmonic_factor(joint: TwoLevel, squared: Array) -> Array:
    return 1 - unit_gamma_mean(joint.p / 2 - 1, squared / (2 * joint.variance[0]))


def _harmonic_mean(joint: TwoLevel, y: Array) -> Array:
    return np.asarray(_harmonic_factor(joint, squared_length(y))[:, None] * y)


def _harmonic_length(joint: TwoLevel, length: Array) -> Array:
    return np.asarray(_harmonic_factor(joint, np.square(length)) * length)
