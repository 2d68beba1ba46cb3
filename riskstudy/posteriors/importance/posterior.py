"""Posteriors by adaptive importance sampling, with Markov chains for the data sets that fail its checks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, NamedTuple

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Nodes
from riskstudy.distributions.cloud import Cloud
from riskstudy.distributions.gathered import Gathered, gathered_nodes
from riskstudy.distributions.views import Deferred
from riskstudy.numerics.chunks import power_of_two
from riskstudy.numerics.peaks import no_nan
from riskstudy.posteriors.backend import Backend
from riskstudy.posteriors.base import IMPROPER, Points, Posterior, reasons
from riskstudy.posteriors.chains import LEAST_EFFECTIVE_SIZE, ChainPosterior
from riskstudy.posteriors.importance.peak import find_peak, toward_second_peak
from riskstudy.posteriors.importance.proposal import Proposals, t_points
from riskstudy.posteriors.importance.weights import pareto_k
from riskstudy.posteriors.moves import metropolis
from riskstudy.posteriors.tails import tails
from riskstudy.posteriors.unnormalised import FromDensity, UnnormalisedPosterior


class Round(NamedTuple):
    points: int
    df_a_dimension: float
    """The t's degrees of freedom, for each dimension and one more."""
    least_effective_size: float


ROUNDS = (
    Round(512, 2.0, 400),
    Round(1024, 1.5, 650),
    Round(2048, 1.0, 950),
    Round(4096, 0.5, 1250),
    Round(8192, 0.4, LEAST_EFFECTIVE_SIZE),
)
"""Sobol points beat independent draws only as far as the weights are even, so a larger round must give more effective
draws: 1/(effective size) − 1/points stays near 1/1800. The last need only match what the chains would give."""
WORST_PARETO_K = 0.7

_LEAST_DF = 1.5
_MOST_DIMENSIONS = 30
_COORDINATES_A_BATCH = 1280
_NUMBERS_A_CHUNK = 2**16


class Importance(Backend):
    """Weighted points from a t distribution at the mode, which is fitted again where the weights are uneven."""

    name: ClassVar[str] = "importance"
    automatic: ClassVar[bool] = True
    random: ClassVar[bool] = True

    def check(self) -> None:
        self.require_density()
        self.require_at_most(_MOST_DIMENSIONS)

    def evaluations(self) -> float:
        return ROUNDS[0].points

    @property
    def most_rows(self) -> int:
        return power_of_two(_COORDINATES_A_BATCH / self.dimension)

    def posterior(self, density: UnnormalisedPosterior, rng: np.random.Generator) -> Posterior:
        return ImportancePosterior(density, rng)


@dataclass(frozen=True)
class _Sample:
    """One round's weighted points, for some of the batch's rows."""

    rows: Array
    proposals: Proposals
    z: Array
    """The standard points, (d, points)."""
    weights: Array
    """(rows, points). Each row adds to 1."""
    log_normaliser: Array
    effective_size: Array
    pareto_k: Array

    def take(self, which: Array) -> "_Sample":
        own = (part[which] for part in (self.weights, self.log_normaliser, self.effective_size, self.pareto_k))
        return _Sample(self.rows[which], self.proposals.take(which), self.z, *own)


def _sample(density: UnnormalisedPosterior, rows: Array, proposals: Proposals, z: Array, log_pdf: Array) -> _Sample:
    logs, step = np.empty((len(rows), z.shape[1])), max(_NUMBERS_A_CHUNK // z.size, 1)
    for part in (slice(at, at + step) for at in range(0, len(rows), step)):
        logs[part] = no_nan(density.on_line(proposals.take(part).points(z), rows[part], rough=True)).T
    logs -= log_pdf
    top = logs.max(axis=1, keepdims=True)
    weights = np.exp(logs - top)
    total = weights.sum(axis=1, keepdims=True)
    weights /= total
    log_normaliser = (top + np.log(total / z.shape[1]))[:, 0] + np.linalg.slogdet(proposals.root)[1]
    effective_size = 1 / np.einsum("rm,rm->r", weights, weights)
    return _Sample(rows, proposals, z, weights, log_normaliser, effective_size, pareto_k(weights))


class _Weighted(FromDensity):
    """The posteriors of the rows that passed in one round."""

    def __init__(self, density: UnnormalisedPosterior, sample: _Sample, moments: Array) -> None:
        super().__init__(density)
        self._sample, self._moments = sample, density.coordinates.split(moments)

    @cached_property
    @np.errstate(all="ignore")
    def _values(self) -> dict[str, Array]:
        coordinates, points = self.density.coordinates, self._sample.proposals.points(self._sample.z)
        return coordinates.split(coordinates.unfold(points, np.arange(self.size))[0] if coordinates.bounded else points)

    def free_points(self) -> Points:
        return Points(self._values, self._sample.weights.T)

    def _free_marginal(self, name: str) -> Distribution:
        line, sample, moments = self.density.coordinates.lines[name], self._sample, self._moments[name]

        def cloud() -> Cloud:
            return Cloud(Nodes(self._values[name], sample.weights.T), line.low, line.high, moments)

        def mean() -> Array:
            point = sample.proposals.points((sample.weights @ sample.z.T)[..., None])[:, 0]
            return np.where(moments > 1, self.density.coordinates.split(point)[name], np.nan)

        return cloud() if any(line.finite) else Deferred(self._shape(name), cloud, mean)

    def log_normaliser(self) -> Array:
        return self._sample.log_normaliser

    def diagnostics(self) -> dict[str, Array]:
        sample = self._sample
        draws = np.full(self.size, sample.z.shape[1])
        return {"effective_size": sample.effective_size, "pareto_k": sample.pareto_k, "draws": draws}


class ImportancePosterior(FromDensity):
    """Each row is answered by the first round that it passes, and after the last by Markov chains."""

    def __init__(self, density: UnnormalisedPosterior, rng: np.random.Generator) -> None:
        super().__init__(density)
        self._improper, moments = tails(density)
        self._parts: list[tuple[Array, FromDensity]] = []
        self._left = ~self._improper
        """The rows that no round has answered."""
        guesses = density.guessed_points()
        peaks, height = find_peak(density, guesses, np.flatnonzero(self._left))
        second = toward_second_peak(density, peaks, height, guesses)
        single = np.isnan(second[0])
        rows = np.flatnonzero(self._left & single & np.isfinite(height))
        for sample in _samples_that_pass(density, rows, peaks.take(rows), rng):
            rows = sample.rows
            self._parts.append((rows, _Weighted(density.take(rows), sample, moments[:, rows])))
            self._left[rows] = False
        if len(rows := np.flatnonzero(self._left)):
            starts = None if single[rows].all() else np.where(single, peaks.center.T, second)[:, None, rows]
            self._parts.append((rows, ChainPosterior(density.take(rows), metropolis, rng, starts)))

    def _gathered(self, question: Callable[[Posterior], Array | float], otherwise: Array) -> Array:
        for rows, part in self._parts:
            otherwise[rows] = question(part)
        return otherwise

    def _free_marginal(self, name: str) -> Distribution:
        return Gathered(self._shape(name), [(rows, part.marginal(name)) for rows, part in self._parts])

    def free_points(self) -> Points:
        points, nodes = [(rows, part.free_points()) for rows, part in self._parts], {}
        for name in self.joint.scalar_priors:
            own = [(rows, Nodes(each.params[name], each.weights)) for rows, each in points]
            nodes[name] = gathered_nodes(self._shape(name), own)
        return Points({name: each.values for name, each in nodes.items()}, next(iter(nodes.values())).weights)

    def log_normaliser(self) -> Array:
        return self._gathered(lambda part: part.log_normaliser(), np.full(self.size, np.inf))

    def failures(self) -> Array:
        return self._gathered(lambda part: part.failures(), reasons({IMPROPER: self._improper}))

    def diagnostics(self) -> dict[str, Array]:
        """`fell_back` is 1 for the rows that went to the chains. Those have an `r_hat` and no `pareto_k`."""
        names = dict.fromkeys(name for _, part in self._parts for name in part.diagnostics())
        found = {name: self._gathered(partial(_diagnostic, name), np.full(self.size, np.nan)) for name in names}
        return found | {"fell_back": self._left.astype(float)}


def _diagnostic(name: str, posterior: Posterior) -> Array | float:
    return posterior.diagnostics().get(name, np.nan)


def _samples_that_pass(
    density: UnnormalisedPosterior, rows: Array, proposals: Proposals, rng: np.random.Generator
) -> list[_Sample]:
    dimension, samples = density.coordinates.dimension, []
    dfs = [max(each.df_a_dimension * (dimension + 1), _LEAST_DF) for each in ROUNDS]
    for (count, _, least_size), df, next_df in zip(ROUNDS, dfs, [*dfs[1:], None], strict=True):
        if not len(rows):
            break
        sample = _sample(density, rows, proposals.varied(rng), *t_points(dimension, count, df, rng))
        if (passes := (sample.effective_size >= least_size) & ~(sample.pareto_k > WORST_PARETO_K)).any():
            samples.append(sample if passes.all() else sample.take(passes))
        again = sample.take(~passes & np.isfinite(sample.effective_size))
        if len(rows := again.rows) and next_df:
            proposals = again.proposals.refitted(again.z, again.weights, again.effective_size, next_df)
    return samples
