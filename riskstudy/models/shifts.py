"""Location and scale families as one thing: a sample y = u + z, where u is θ or log θ, and z has a known density."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.named import Named
from riskstudy.numerics.peaks import grid_peaks, no_nan
from riskstudy.numerics.unconstrain import UnconstrainingTransform

_LEVELS = (np.arange(200) + 0.5) / 200


@dataclass(frozen=True, eq=False)
class Shifts:
    """For a location family, y is an observation. For a scale family it is log |x − loc|, and its *side* is 1 if
    x is below loc, and else 0. Get one from `shifts_of`, which keeps what has been worked out."""

    law: Named
    """That of an observation at u = 0."""
    logs: bool

    @property
    def line(self) -> UnconstrainingTransform:
        """From u to θ."""
        return UnconstrainingTransform(0 if self.logs else -np.inf, np.inf)

    @cached_property
    def sides(self) -> int:
        return 2 if self.logs and self.law.support()[0] < self.law.loc else 1

    @np.errstate(all="ignore")
    def of(self, data: Array) -> tuple[Array, Array | None]:
        """y, and the sides if there are two."""
        if not self.logs:
            return data, None
        centered = data - self.law.loc
        return (np.log(abs(centered)), (centered < 0).astype(int)) if self.sides == 2 else (np.log(centered), None)

    @np.errstate(all="ignore")
    def log_density(self, z: Array, side: Array | int) -> Array:
        """Of z on one side."""
        if not self.logs:
            return no_nan(self.law.log_pdf(z))
        return no_nan(self.law.standard_log_pdf(np.exp(z) * (1 - 2 * side)) + z)

    @cached_property
    def _evenly_likely(self) -> tuple[Array, Array | int]:
        z, sides = self.of(self.law.quantile(_LEVELS))
        return z[np.isfinite(z)], 0 if sides is None else sides[np.isfinite(z)]

    @cached_property
    def _middle_half(self) -> Array:
        return np.sort(self._evenly_likely[0])[len(_LEVELS) // 4 : -len(_LEVELS) // 4]

    @property
    def middle(self) -> float:
        """The mean of the middle half of z's distribution."""
        return float(self._middle_half.mean())

    @property
    def spread(self) -> float:
        """The interquartile range of z."""
        return float(np.ptp(self._middle_half))

    @cached_property
    def information(self) -> float:
        """Roughly, the Fisher information about u in one observation."""
        (z, sides), step = self._evenly_likely, 1e-4 * self.spread
        slopes = (self.log_density(z + step, sides) - self.log_density(z - step, sides)) / (2 * step)
        return float(np.square(slopes).mean())

    def expected_drop(self, offsets: Array) -> Array:
        """How far one observation's log likelihood falls on average, at these offsets from the true u."""
        z, sides = self._evenly_likely
        return np.asarray((self.log_density(z, sides) - self.log_density(z - offsets[..., None], sides)).mean(axis=-1))

    @cached_property
    def peaks(self) -> Array:
        """Values of z near each peak of its density."""
        z = np.sort(self._evenly_likely[0])
        positions, real = grid_peaks(self.log_density(z[:, None] + np.zeros(self.sides), np.arange(self.sides)), 2)
        return np.unique(z[positions[real]])


@lru_cache(maxsize=64)
def shifts_of(family: str, logs: bool, **options: float) -> Shifts:
    return Shifts(Named.of(family, options), logs)
