"""Choosing and assembling the posterior under a two-level normal prior."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.distributions import families
from riskstudy.distributions.atoms import Atoms
from riskstudy.distributions.base import Distribution
from riskstudy.distributions.mixture import Mixture
from riskstudy.distributions.views import Deferred
from riskstudy.models.protocols import NaturalParameters, sphere_of
from riskstudy.models.sphere import squared_length
from riskstudy.numerics.truncated_gamma import unit_gamma_mean
from riskstudy.posteriors.base import IMPROPER, Method, Posterior, Updater
from riskstudy.posteriors.hierarchical import gibbs
from riskstudy.posteriors.hierarchical.lattice import Lattice
from riskstudy.posteriors.hierarchical.means import Means
from riskstudy.posteriors.hierarchical.quadrature import Components, Hyperposterior
from riskstudy.priors.hierarchical import TwoLevel

_UNSETTLED = "the quadrature over τ did not settle"


class _Hierarchical(Posterior):
    joint: TwoLevel

    def __init__(self, joint: TwoLevel, y: Array) -> None:
        super().__init__(joint, len(y))
        self.y = y

    @cached_property
    def _hyper(self) -> Hyperposterior:
        return Hyperposterior(self.joint, self.y)

    @cached_property
    @np.errstate(all="ignore")
    def components(self) -> Components:
        return self._hyper.components()

    @cached_property
    def means(self) -> Means:
        return Means(self.y, self.joint.variance, self.components)

    def _marginal(self, name: str) -> Distribution:
        return self.means

    def predictive(self) -> Distribution:
        return self.means.with_noise()

    @np.errstate(all="ignore")
    def log_normaliser(self) -> Array:
        return self._hyper.spread.log_integral

    def failures(self) -> Array:
        return np.where(np.isnan(self.mean()).any(axis=1), _UNSETTLED, "").astype(object)


class Integrated(_Hierarchical):
    """Besides θ, `marginal` takes "mu" and "tau"."""

    def __init__(self, joint: TwoLevel, y: Array, quick_mean: Callable[[Array], Array] | None) -> None:
        super().__init__(joint, y)
        self._quick_mean = quick_mean

    def _marginal(self, name: str) -> Distribution:
        joint, y, quick_mean = self.joint, self.y, self._quick_mean
        if quick_mean is None:
            return self.means

        @np.errstate(all="ignore")
        def mean() -> Array:
            means = quick_mean(y)
            if (left := np.isnan(means[:, 0])).any():
                means[left] = _Hierarchical(joint, y[left]).mean()
            return means

        return Deferred(y.shape, lambda: _Hierarchical(joint, y).means, mean)

    @np.errstate(all="ignore")
    def marginal(self, name: str = "theta", index: int | None = None) -> Distribution:
        if name == "tau":
            return self._hyper.spread.law if self.joint.power == 2 else self._hyper.spread.law.map(np.sqrt)
        if name != "mu":
            return super().marginal(name, index)
        weights, _, mu, variance = self.components
        return Mixture(families.Normal(mu, np.sqrt(variance)), weights) if variance.any() else Atoms(mu, weights)


class Sampled(_Hierarchical):
    """θ's conditional posteriors, averaged over a Gibbs sampler's draws of (μ, τ²)."""

    def __init__(self, joint: TwoLevel, y: Array, rng: np.random.Generator) -> None:
        super().__init__(joint, y)
        self._draws = gibbs.sample(joint, y, rng)

    @cached_property
    def components(self) -> Components:
        return self._draws.components

    def diagnostics(self) -> dict[str, Array]:
        return self._draws.diagnostics

    def failures(self) -> Array:
        return np.where(np.isnan(self.components.weights[0]), gibbs.UNMIXED, "").astype(object)


def _batch(numbers: int, p: int) -> int:
    """The most data sets, a power of two, that hold no more than this many numbers."""
    return 1 << (numbers // p // 2).bit_length()


@np.errstate(all="ignore")
def updater(joint: TwoLevel, method: Method) -> Updater:
    p = joint.model.p
    # Whether the integral is finite depends on the powers of τ at its two ends, which the data do not change.
    probe = Hyperposterior(joint, np.sqrt(joint.variance) * np.arange(p)[None] / p)
    if not joint.proper and probe.spread.log_integral[0] == np.inf:
        raise InputError(
            f"{IMPROPER}, whatever the data. A flat prior needs two means for tau or three for tau_squared, and one "
            f'more if mu is flat (here p = {p}); "scale_invariant" never works. Give tau a proper prior.'
        )
    if method == "gibbs":
        gibbs.check(joint)
        batch = _batch(2**10, p)
        return Updater(joint, method, lambda y, rng: Sampled(joint, y, rng), batch)
    if method not in ("auto", "quadrature"):
        raise InputError(f'the method "{method}" does not apply to this prior. Use "quadrature" or "gibbs".')

    is_flat = joint.spread.kernels.get("gamma") == NaturalParameters(0, 0)
    if method == "auto" and sphere_of(joint.model) and joint.fixed_mu == 0 and joint.power == 1 and is_flat:

        def factor(squared: Array) -> Array:
            return 1 - unit_gamma_mean(p / 2 - 1, squared / (2 * joint.variance[0]))

        return Updater(
            joint,
            "quadrature",
            lambda y, rng: Integrated(joint, y, lambda y: factor(squared_length(y))[:, None] * y),
            _batch(2**15, p),
            radial=lambda length: factor(np.square(length)) * length,
        )
    lattice = Lattice.of(joint)
    closed = joint.fixed_mu is not None or "normal" in joint.mu.kernels
    batch = _batch(2**15 if closed else 2**7, p)
    quick_mean = lattice.mean if lattice else None
    return Updater(joint, "quadrature", lambda y, rng: Integrated(joint, y, quick_mean), batch)
