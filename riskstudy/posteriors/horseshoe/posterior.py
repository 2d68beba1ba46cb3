"""The horseshoe's posteriors behind the common interface."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.distributions.atoms import Atoms
from riskstudy.distributions.base import Distribution
from riskstudy.distributions.views import Deferred
from riskstudy.numerics.chunks import power_of_two
from riskstudy.posteriors.base import IMPROPER, Posterior, Updater
from riskstudy.posteriors.horseshoe.means import HorseshoeMeans
from riskstudy.posteriors.horseshoe.scales import ScaleRule
from riskstudy.posteriors.horseshoe.table import MeanTable
from riskstudy.priors.horseshoe import GlobalLocal

_MEANS_A_BATCH = 2**15
_WIDEST = 1e30
"""In units of the largest sd."""


class HorseshoePosterior(Posterior):
    """Besides θ, `marginal` takes "tau", whose probability lies on the nodes of the rule."""

    def __init__(self, joint: GlobalLocal, means: HorseshoeMeans, quick_mean: Callable[[], Array] | None) -> None:
        super().__init__(joint, len(means))
        self._means, self._quick_mean = means, quick_mean

    def _marginal(self, name: str) -> Distribution:
        means = self._means
        return Deferred(means.shape, lambda: means, self._quick_mean)

    @cached_property
    def _tau(self) -> Atoms:
        weights = self._means.tau.weights.T
        return Atoms(np.broadcast_to(np.exp(self._means.rule.log_tau)[:, None], weights.shape), weights)

    def marginal(self, name: str = "theta", index: int | None = None) -> Distribution:
        return self._tau if name == "tau" else super().marginal(name, index)

    def predictive(self) -> Distribution:
        return replace(self._means, with_noise=True)

    def log_normaliser(self) -> Array:
        return self._means.tau.log_normaliser


def horseshoe_updater(joint: GlobalLocal, method: str) -> Updater:
    """`choose.updater` for the horseshoe. Unless quadrature is asked for by name, means come from a table."""
    if method not in ("auto", "quadrature"):
        raise InputError(f'the method "{method}" does not apply to this prior. Leave method out.')
    sd = joint.model.noise_sds
    _refuse_if_improper(joint, len(sd))
    rule = cache(partial(ScaleRule, joint))
    table = cache(lambda reach: MeanTable(rule(reach), sd[0], reach))

    def table_mean(y: Array, reaches: Array) -> Array:
        means = np.full(y.shape, np.nan)
        for reach in np.unique(reaches[reaches < _WIDEST * sd.max()]):
            means[reaches == reach] = table(reach).mean(y[reaches == reach])
        return means

    def update(y: Array, rng: None) -> Posterior:
        # Rounding up to a power of 16 lets a few rules serve all data sets.
        reaches = sd.max() * 16 ** np.ceil(np.log2(np.abs(y).max(axis=1) / sd.max() + 2) / 4)
        usable = reaches < _WIDEST * sd.max()
        widest = reaches.max(where=usable, initial=16 * sd.max())
        means = HorseshoeMeans(rule(widest), y if usable.all() else np.where(usable[:, None], y, np.nan), sd)
        tabulated = method == "auto" and joint.model.sphere
        return HorseshoePosterior(joint, means, partial(table_mean, y, reaches) if tabulated else None)

    return Updater(joint, "quadrature", update, power_of_two(_MEANS_A_BATCH / max(len(sd), 8)))


def _refuse_if_improper(joint: GlobalLocal, p: int) -> None:
    """The likelihood is positive at τ = 0, and falls like τ^−p, so only the prior's powers at its ends matter."""
    if joint.tau is None or joint.tau.law is not None:
        return
    for log_tau, is_open, least_fall in ((-60.0, joint.tau.low == 0, 0), (60.0, joint.tau.high == np.inf, -p)):
        outward = log_tau + np.sign(log_tau) * np.arange(2)
        if is_open and -np.diff(joint.tau.log_density(np.exp(outward)) + outward)[0] < least_fall + 0.01:
            raise InputError(f"{IMPROPER}, whatever the data. Give tau a proper prior.")
