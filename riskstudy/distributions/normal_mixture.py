"""Mixtures of normals, whose quantiles take three of Halley's steps where a general search takes about fifteen."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.distributions import families
from riskstudy.distributions.base import Values
from riskstudy.distributions.mixture import Mixture
from riskstudy.numerics.newton import falling_root
from riskstudy.numerics.rules import total


@dataclass(frozen=True, eq=False)
class NormalMixture(Mixture):
    """A `Mixture` whose components are normal, with positive sds."""

    components: families.Normal

    def quantile(self, q: Values) -> Array:
        return super().quantile(q) if np.ndim(q) or not 0 < q < 1 else self._at_score(float(special.ndtri(q)))

    def upper_quantile(self, q: Values) -> Array:
        return super().upper_quantile(q) if np.ndim(q) or not 0 < q < 1 else self._at_score(-float(special.ndtri(q)))

    @np.errstate(all="ignore")
    def _at_score(self, score: float) -> Array:
        """The x at which the normal score of the cdf is `score`. An upper tail is mirrored, to keep its digits."""
        parts = np.broadcast_arrays(self.weights, self.components.center, self.components.scale)
        weights, means, sds = (np.ascontiguousarray(part.reshape(len(part), -1)) for part in parts)
        sign, score = -1 if score > 0 else 1, -abs(score)
        center = total(weights * means)
        means = sign * (means - center)
        unit = np.exp(total(weights * np.log(sds**2 + means**2)) / 2)
        means, slopes = means / unit, unit / sds
        heights = weights * slopes
        quantiles = means + score / slopes

        def step(x: Array, rows: Array) -> tuple[Array, Array]:
            at = slice(None) if len(rows) == len(unit) else rows
            z = (x - means[:, at]) * slopes[:, at]
            reached = special.ndtri(total(weights[:, at] * special.ndtr(z)))
            densities = heights[:, at] * np.exp(-0.5 * np.minimum(z * z, 600))
            density = total(densities)
            rate = density * np.exp(reached**2 / 2)
            bend = reached * rate - total(densities * z * slopes[:, at]) / density
            newton = (score - reached) / rate
            return score - reached, newton / (1 + newton * bend / 2).clip(0.5, 2)

        low, high = quantiles.min(axis=0), quantiles.max(axis=0)
        roots = falling_root(step, low, high, np.clip(score, low, high), absolute=1e-7, relative=3e-5)
        return np.asarray(center + sign * unit * roots).reshape(self.shape)
