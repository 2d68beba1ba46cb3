"""Continuous distributions known by a cloud of points: a sampler's draws, or the nodes of a rule.

The kernel estimate is written by hand because `scipy.stats.gaussian_kde` takes one data set at a time.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.distributions.atoms import Atoms
from riskstudy.distributions.base import Distribution, Nodes, Values
from riskstudy.distributions.families import LOG_ROOT_2PI
from riskstudy.numerics.rules import leading, total
from riskstudy.numerics.tables import count_below, pick

_KERNELS = 192
_LEAST_ATOM = 0.02
"""Points that coincide make a point mass, for the mode, if they hold this much. Fewer may be a chain's repeats."""


@dataclass(frozen=True, eq=False)
class Cloud(Distribution):
    """Probabilities and quantiles interpolate between the points. The density is a kernel estimate."""

    rule: Nodes
    low: Values = -np.inf
    high: Values = np.inf
    moments: Values = np.inf
    """The order from which moments are infinite, where that is known. Points cannot show it."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.rule.values.shape[1:]

    @property
    def is_points(self) -> bool:
        return True

    @property
    def has_true_tails(self) -> bool:
        return False

    def support(self) -> tuple[Values, Values]:
        return self.low, self.high

    def nodes(self, breaks: Sequence[Values] = ()) -> Nodes:
        extra = (1,) * (self.rule.values.ndim - self.rule.weights.ndim)
        return self.rule._replace(weights=self.rule.weights.reshape(self.rule.weights.shape + extra))

    def points(self) -> Nodes:
        return self.rule

    def mean(self) -> Array:
        values, weights, remote = self.rule
        even = remote is False and weights.size == len(weights) and weights.min() == weights.max()
        return np.where(np.greater(self.moments, 1), total(values) * weights.max() if even else super().mean(), np.nan)

    def variance(self) -> Array:
        return np.where(np.greater(self.moments, 2), super().variance(), np.inf + 0 * self.rule.values[0])

    def log_mgf(self, t: float) -> Array:
        return np.where(np.greater(self.moments, 1e9), super().log_mgf(t), np.nan)

    def map(self, function: Callable[[Array], Array]) -> Distribution:
        with np.errstate(all="ignore"):
            values = np.asarray(function(self.rule.values), dtype=float)
        return Cloud(self.rule._replace(values=values))

    @cached_property
    def _as_atoms(self) -> Atoms:
        return Atoms(*self.nodes()[:2])

    def mass(self, x: Values) -> Array:
        """Points coincide where the prior has point masses, or where a function of the parameters is flat."""
        return np.asarray(self._as_atoms.mass(x) + 0 * self.cdf(x))

    def mode(self) -> Array:
        values, masses = self._as_atoms.atoms()
        masses = np.where(np.diff(values, axis=0, prepend=np.nan) == 0, masses, 0)
        lumped = masses.max(axis=0) >= _LEAST_ATOM
        heaviest = pick(values, masses.argmax(axis=0))
        return heaviest if lumped.all() else np.where(lumped, heaviest, super().mode())

    @cached_property
    def _steps(self) -> tuple[Array, Array]:
        """The points in rising order, and the probability up to the middle of each."""
        values, below = self._as_atoms.cumulative
        return values, (below[:-1] + below[1:]) / 2

    @np.errstate(all="ignore")
    def _interpolate(self, x: Values, known: Array, wanted: Array) -> Array:
        place = np.clip(count_below(known, x), 1, len(known) - 1)
        left, right = pick(known, place - 1), pick(known, place)
        share = np.clip(np.where(right > left, (x - left) / (right - left), 1), 0, 1)
        before = pick(wanted, place - 1)
        return np.asarray(
            before + share * (pick(wanted, place) - before) + 0 * (np.sign(self._steps[0][-1]) + self._steps[1][-1])
        )

    def cdf(self, x: Values) -> Array:
        values, middles = self._steps
        return np.where(x < values[0], 0, np.where(x >= values[-1], 1, self._interpolate(x, values, middles)))

    def quantile(self, q: Values) -> Array:
        return self._interpolate(q, *self._steps[::-1])

    @cached_property
    def _kernels(self) -> tuple[Array, Array]:
        """Equally likely centres, and their widths: Silverman's, but wider where the centres are far apart."""
        centers = self.quantile(leading((np.arange(_KERNELS) + 0.5) / _KERNELS, len(self.shape)))
        eighths = centers[_KERNELS // 16 :: _KERNELS // 8]
        # The narrowest quarter of the probability sets the width, so that separated modes are not smeared.
        spread = (eighths[2:] - eighths[:-2]).min(axis=0) / 0.64
        width = 1.3 * spread * len(self.rule.values) ** -0.2
        gaps = np.diff(centers, axis=0)
        gaps = np.minimum(np.concatenate([gaps[:1], gaps]), np.concatenate([gaps, gaps[-1:]]))
        return centers, np.maximum(width, 2 * gaps)

    @np.errstate(all="ignore")
    def log_pdf(self, x: Values) -> Array:
        centers, widths = self._kernels
        density = np.zeros(np.broadcast_shapes(np.shape(x), self.shape))
        bounded = [end for end in (self.low, self.high) if np.isfinite(end).all()]
        for image in (x, *(2 * end - x for end in bounded)):
            for center, width in zip(centers, widths, strict=True):
                density += np.exp(-0.5 * np.square((image - center) / width)) / width
        logs = np.log(density / _KERNELS) - LOG_ROOT_2PI
        return np.where((x < self.low) | (x > self.high), -np.inf, logs)

    def hpd(self, level: float = 0.95) -> Array:
        """Where the density estimate gives one piece, the shortest interval between points is sharper."""
        region, shortest = super().hpd(level), self.shortest_interval(level)
        whole = np.asarray(np.isnan(region[..., 1:, 0]).all(axis=-1) & ~np.isnan(shortest).any(axis=-1))
        region[..., 0, :] = np.where(whole[..., None], shortest, region[..., 0, :])
        return region

    def shortest_interval(self, level: float) -> Array:
        """The ends, (*shape, 2), of the shortest interval that holds `level` of the points."""
        below = leading(np.linspace(0, 1 - level, 81), len(self.shape))
        lows, highs = self.quantile(below), self.quantile(below + level)
        best, inside = np.nan_to_num(highs - lows).argmin(axis=0), slice(4, -4)
        # The least length is so shallow that the points' own noise would place it, unless the ends are smoothed.
        smooth = [_smoothed(ends[inside], below[inside].ravel() + at) for ends, at in ((lows, 0), (highs, level))]
        steady = np.nan_to_num(smooth[1] - smooth[0]).argmin(axis=0)
        best = np.where((steady > 0) & (steady < len(smooth[0]) - 1), steady + inside.start, best)
        low = np.where((best == 0) & np.isfinite(self.low), self.low, pick(lows, best))
        high = np.where((best == len(below) - 1) & np.isfinite(self.high), self.high, pick(highs, best))
        return np.where(np.isfinite(highs[0])[..., None], np.stack([low, high], axis=-1), np.nan)

    def outline(self) -> Array:
        centers, widths = self._kernels
        ends = centers[0] - 8 * widths[0], centers[-1] + 8 * widths[-1]
        grid = np.concatenate([ends[0][None], centers[:3], centers[3:-3:4], centers[-3:], ends[1][None]])
        return np.asarray(np.clip(grid, self.low, self.high))

    def __getitem__(self, rows: Any) -> "Cloud":
        rule = (np.broadcast_to(part, (len(self.rule.values), len(self)))[:, rows] for part in self.rule[1:])
        low, high, moments = (np.broadcast_to(part, self.shape)[rows] for part in (self.low, self.high, self.moments))
        return replace(self, rule=Nodes(self.rule.values[:, rows], *rule), low=low, high=high, moments=moments)


def _smoothed(quantiles: Array, levels: Array) -> Array:
    """Quantiles along axis 0, fitted by a quadratic in the normal scores of their levels."""
    basis = np.vander(special.ndtri(levels), 3)
    return np.asarray(np.einsum("ij,j...->i...", basis @ np.linalg.pinv(basis), quantiles))
