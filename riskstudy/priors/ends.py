"""Drawing from a prior that crowds against 0 or 1, without rounding to the end.

Noise holds one float for each draw. So a draw near an end is written as a *code* that rises with it: log θ near 0,
which is negative, and 1 − log(1 − θ) near 1, which is above 1. Any other draw is its own code.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution
from riskstudy.distributions.mixture import Blend
from riskstudy.distributions.on_line import OnLine
from riskstudy.numerics.near_end import NearEnd
from riskstudy.priors.scalar import ScalarPrior

_NEAR_ZERO = 1e-200
_ROUGH_GAP, _LOST_GAP = 2.0**-20, 2.0**-40
"""Distances from 1 below which too few digits are left for quadrature, and for random draws."""
_NEGLIGIBLE = 1e-15


def _distance(log_gap: Array) -> Array:
    """The distance from an end that a model and plain arithmetic see, which is never 0.

    Past `_NEAR_ZERO` it falls only as a high power of the log: slowly enough not to underflow, and fast enough for
    a loss with a pole at that end to be seen to diverge.
    """
    excess = np.maximum(log_gap / np.log(_NEAR_ZERO), 1)
    return np.where(excess > 1, _NEAR_ZERO * np.maximum(excess**-35, 1e-80), np.exp(log_gap))


@dataclass(frozen=True, eq=False)
class Crowded:
    """A prior with more probability next to 0 or 1 than floating point can place."""

    law: Distribution
    on_line: Distribution
    """The distribution of log θ, or with `odds` of its log odds."""
    odds: bool

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, prior: ScalarPrior) -> "Crowded | None":
        law, odds = prior.law, prior.high == 1
        if law is None or law.discrete or prior.low < 0 or np.isin(law.atoms()[0], (0, 1)).any():
            return None
        # A bounded density leaves as little probability at a distance as the distance itself.
        at_one = odds and law.sf(1 - _LOST_GAP) > 1.5 * law.sf(1 - _ROUGH_GAP) * _LOST_GAP / _ROUGH_GAP
        if not (at_one or law.cdf(_NEAR_ZERO) > _NEGLIGIBLE):
            return None
        parts = [
            part.law.map(special.logit if odds else np.log) if part.discrete else OnLine(part.law, odds)
            for _, part in prior.components
            if part.law is not None
        ]
        return cls(law, Blend(parts, np.array([share for share, _ in prior.parts])) if prior.parts else parts[0], odds)

    def quantile(self, q: Array) -> Array:
        """The codes of the prior's quantiles."""
        codes = np.array(self.law.quantile(q))
        if (near := (codes < _NEAR_ZERO) | (self.odds & (codes > 1 - _ROUGH_GAP))).any():
            codes[near] = self._code(self.on_line.quantile(q[near]))
        return codes

    def draw(
        self,
        plain: Callable[[np.random.Generator, tuple[int, ...]], Array],
        rng: np.random.Generator,
        size: tuple[int, ...],
    ) -> Array:
        """The codes of `plain` draws. Any that came too near an end is drawn again from the prior that near."""
        codes, (at_zero, at_one) = np.array(plain(rng, size)), rng.spawn(2)
        if (near := codes < _NEAR_ZERO).any():
            levels = self.on_line.cdf(np.log(_NEAR_ZERO)) * (1 - at_zero.random(near.sum()))
            codes[near] = self._code(self.on_line.quantile(levels))
        if self.odds and (near := codes > 1 - _LOST_GAP).any():
            levels = self.on_line.sf(-special.logit(_LOST_GAP)) * (1 - at_one.random(near.sum()))
            codes[near] = self._code(self.on_line.upper_quantile(levels))
        return codes

    def _code(self, u: Array) -> Array:
        return np.where(u < 0, u, 1 - special.log_expit(-u))

    @np.errstate(all="ignore")
    def decoded(self, codes: Array) -> Array:
        """The values of θ, with their distances from the ends."""
        low, high = codes < 0, self.odds & (codes > 1)
        values, gaps = np.array(codes), np.exp(1 - codes[high])
        values[low], values[high] = _distance(codes[low]), 1 - gaps

        def log() -> Array:
            logs = np.log(values)
            logs[low], logs[high] = codes[low], np.log1p(-gaps)
            return np.asarray(logs)

        def rest() -> Array:
            rests = 1 - values
            rests[high] = _distance(1 - codes[high])
            return np.asarray(rests)

        def log_rest() -> Array:
            return np.where(high, 1 - codes, np.log1p(-np.where(high, 0, values)))

        return NearEnd.of(values, log, rest, log_rest) if self.odds else NearEnd.of(values, log)
