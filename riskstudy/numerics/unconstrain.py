"""Moving a density from an interval to the whole line, where its ends can do no harm."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.peaks import RowFunction, no_nan


@dataclass(frozen=True)
class UnconstrainingTransform:
    """An increasing map from the whole line to (low, high): the identity, an exponential or a logistic.

    The ends are one for all rows or one a row; each is finite in all rows or in none.
    """

    low: Array | float
    high: Array | float

    @cached_property
    def finite(self) -> tuple[bool, bool]:
        return not np.isinf(self.low).any(), not np.isinf(self.high).any()

    @cached_property
    def _shared(self) -> bool:
        return not (np.ndim(self.low) or np.ndim(self.high))

    def __getitem__(self, rows: Array) -> "UnconstrainingTransform":
        if self._shared:
            return self
        return UnconstrainingTransform(
            *(np.asarray(end)[rows] if np.ndim(end) else end for end in (self.low, self.high))
        )

    @np.errstate(all="ignore")
    def to_line(self, x: Array | float) -> Array:
        if not any(self.finite):
            return np.asarray(x, dtype=float)
        above = np.log(np.maximum(x - self.low, 0)) if self.finite[0] else 0
        return np.asarray(above - np.log(np.maximum(self.high - x, 0)) if self.finite[1] else above)

    def from_line(self, u: Array) -> Array:
        return self.unfold(u)[0]

    @np.errstate(all="ignore")
    def unfold(self, u: Array) -> tuple[Array, Array | float, Array | float]:
        """x, log(dx/du), and the log of the distance from x to the nearest finite end."""
        match self.finite:
            case False, False:
                return u, 0.0, np.inf
            case True, False:
                return self.low + np.exp(u), u, u
            case False, True:
                return self.high - np.exp(-u), -u, -u
        softplus = np.log1p(np.exp(-abs(u)))
        log_gap = np.log(self.high - self.low) - abs(u) - softplus
        gap = np.exp(log_gap)
        return np.where(u < 0, self.low + gap, self.high - gap), log_gap - softplus, log_gap


@dataclass(frozen=True)
class UnconstrainedDensity:
    """A batch of log densities, each on its own interval, seen from the whole line.

    Next to each end a density is taken to be a power of the distance. That power says whether the integral and
    the moments are finite, and carries the density on where floating point cannot tell x from the end.
    """

    log_density: RowFunction
    line: UnconstrainingTransform
    size: int
    reach: float = 1e100
    """How far out, and how close to zero, the density is ever evaluated."""

    def _least_gap(self, end: Array | float) -> Array:
        return np.asarray(np.maximum(4 * np.spacing(np.abs(end)), 1 / self.reach))

    @cached_property
    @np.errstate(all="ignore")
    def powers(self) -> Array:
        """(2, size): the density's power of the distance to a finite end, or of |x| towards an infinite one."""
        points, spans = [], []
        for inward, end, finite in zip((1, -1), (self.line.low, self.line.high), self.line.finite, strict=True):
            if finite:
                pair = [end + inward * self._least_gap(end) * factor for factor in (1, 64)]
                spans.append(np.log((pair[1] - end) / (pair[0] - end)))
            else:
                pair = [-inward * self.reach * factor for factor in (1e-8, 1)]
                spans.append(np.log(1e8))
            points += [np.broadcast_to(point, self.size) for point in pair]
        first, second, third, fourth = no_nan(self.log_density(np.stack(points), np.arange(self.size)))
        powers = []
        for finite, near, far, span in zip(self.line.finite, (first, third), (second, fourth), spans, strict=True):
            outer, vanishing = (near, np.inf) if finite else (far, -np.inf)
            power = np.where(outer == np.inf, -vanishing, np.where(outer == -np.inf, vanishing, (far - near) / span))
            if finite:
                # Rounding alone can make the difference between two huge logs.
                power = np.where((outer < -1e9) & (outer > -np.inf), 0, power)
            powers.append(np.where(abs(power - np.rint(power)) < 1e-6, np.rint(power), power))
        return np.stack(powers)

    @cached_property
    def improper(self) -> Array:
        """Whether each integral diverges at an end."""
        finite = np.array(self.line.finite)[:, None]
        return np.asarray(np.where(finite, self.powers <= -1, self.powers >= -1).any(axis=0))

    @cached_property
    def moments(self) -> Array:
        """(2, size): the order from which each tail makes moments infinite."""
        return np.where(np.array(self.line.finite)[:, None], np.inf, -self.powers - 1)

    def __call__(self, u: Array, rows: Array) -> Array:
        return self.evaluate(u, rows)[1]

    @np.errstate(all="ignore")
    def evaluate(self, u: Array, rows: Array) -> tuple[Array, Array]:
        """x, and the log density of u."""
        line = self.line[rows]
        if not any(line.finite):
            if abs(u).max(initial=0) <= self.reach:
                return u, self.log_density(u, rows)
            x = np.clip(u, -self.reach, self.reach)
            return x, np.where(x == u, self.log_density(x, rows), -np.inf)
        x, log_slope, log_gap = line.unfold(u)
        low = line.low + self._least_gap(line.low) if line.finite[0] else -self.reach
        high = line.high - self._least_gap(line.high) if line.finite[1] else self.reach
        x, beyond = np.clip(x, low, high), abs(x) > self.reach
        logs = self.log_density(x, rows) + log_slope
        upper = u >= 0 if all(line.finite) else line.finite[1]
        end = np.where(upper, line.high, line.low)
        if (near := abs(x - end) < 1e-6 * abs(end) + 2 / self.reach).any():
            power = np.where(upper, *self.powers[::-1, rows])
            shift = power * (log_gap - np.log(abs(x - end)))
            logs = np.where(near & np.isfinite(power), logs + shift, logs)
        return x, np.where(beyond, -np.inf, logs)
