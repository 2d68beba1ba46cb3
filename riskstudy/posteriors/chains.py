"""Posteriors from Markov chains: four for each data set, all moved in lockstep, checked, and run longer if need be."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Nodes
from riskstudy.distributions.cloud import Cloud
from riskstudy.distributions.views import Deferred
from riskstudy.numerics.mode import PointFunction, find_mode
from riskstudy.numerics.near_end import NearEnd
from riskstudy.numerics.peaks import no_nan
from riskstudy.numerics.unconstrain import UnconstrainingTransform
from riskstudy.posteriors.backend import Backend
from riskstudy.posteriors.base import IMPOSSIBLE, IMPROPER, Points, Posterior, reasons
from riskstudy.posteriors.collapsed import CollapsedPosterior, can_collapse
from riskstudy.posteriors.convergence import convergence
from riskstudy.posteriors.exact import solve
from riskstudy.posteriors.moves import Tuning, gibbs, metropolis, t_log_pdf, t_variates
from riskstudy.posteriors.quadrature import marginal_density
from riskstudy.posteriors.tails import tails
from riskstudy.posteriors.unnormalised import FromDensity, UnnormalisedPosterior
from riskstudy.posteriors.vectors import unpacked

CHAINS = 4
KEPT = 600
"""Draws kept from each chain. A longer run is thinned to as many."""
DRAWS = CHAINS * KEPT
EQUAL_WEIGHTS = np.full((DRAWS, 1), 1 / DRAWS)
WORST_R_HAT = 1.01
LEAST_EFFECTIVE_SIZE = 400
THINNINGS = (1, 2, 6, 24)
UNCONVERGED = (
    f"the chains did not converge (R-hat at most {WORST_R_HAT}, effective size at least {LEAST_EFFECTIVE_SIZE}) "
    f"in {KEPT * THINNINGS[-1]:,} steps"
)

_RUN, _WARM_UP_RUN = 24, 6
"""The steps from one random walk to the next. Walks matter most while the proposals do not yet fit."""
_WARM_UP = (24, 48)
"""The steps of each stage of warm-up, for one number. The proposals are fitted again after each."""
_FAR_BELOW = 8.0
"""A peak whose log density is lower than the highest by this much does not matter."""
_MOST_DIMENSIONS = 60
_EVALUATIONS_A_DIMENSION = 3000
_CACHE_SIZED_PARTS = 40
_LOG_OF_LEAST, _LOG_ODDS_OF_GREATEST = -200, 30

Moves: TypeAlias = Callable[[PointFunction, Array, Array, Tuning, int, np.random.Generator], Iterator[Array]]


class Metropolis(Backend):
    """Chains that move all the unknown numbers together."""

    name: ClassVar[str] = "metropolis"
    automatic: ClassVar[bool] = True
    random: ClassVar[bool] = True

    def check(self) -> None:
        self.require_density()
        self.require_at_most(_MOST_DIMENSIONS)

    def evaluations(self) -> float:
        return _EVALUATIONS_A_DIMENSION * self.dimension

    def posterior(self, density: UnnormalisedPosterior, rng: np.random.Generator) -> Posterior:
        return ChainPosterior(density, metropolis, rng)


class Gibbs(Metropolis):
    """Chains that move one axis at a time. A θ that is normal given one other number is integrated out first."""

    name: ClassVar[str] = "gibbs"
    automatic: ClassVar[bool] = False

    def posterior(self, density: UnnormalisedPosterior, rng: np.random.Generator) -> Posterior:
        if can_collapse(density.joint):
            return _CollapsedChains(density, rng)
        return ChainPosterior(density, gibbs if density.coordinates.dimension > 1 else metropolis, rng)


class _Start(NamedTuple):
    state: Array
    """Dispersed points, (d, chains, rows)."""
    tuning: Tuning
    """From the highest peak."""
    possible: Array
    """Whether the density is positive anywhere."""
    split: Array
    """Whether it has several peaks that matter. The first two chains then start on the outermost."""


class ChainPosterior(FromDensity):
    """The one driver of Markov chains: it starts them, warms them up, checks them, and runs again those that fail."""

    def __init__(
        self, density: UnnormalisedPosterior, moves: Moves, rng: np.random.Generator, leads: Array | None = None
    ) -> None:
        """`leads` are points, (d, m, rows), near which there may be a peak that the model's guesses would miss."""
        super().__init__(density)
        coordinates = density.coordinates
        self._improper, moments = tails(density)
        self._log = _log_density(density)
        start = _start(density, self._log, rng, leads)
        self._tuning, self._possible, self._seed = start.tuning, start.possible, int(rng.integers(2**63))
        self._r_hat, self._effective, self._steps = np.full((3, self.size), np.nan)
        kept = self._run(start, moves, rng)
        kept[..., np.flatnonzero(~self._sound)] = np.nan
        near_ends = {name: _near_end(u, coordinates.lines[name]) for name, u in coordinates.split(kept).items()}
        for part in np.split(kept, _CACHE_SIZED_PARTS, axis=1) if coordinates.bounded else ():
            part[...] = coordinates.unfold(part, np.arange(self.size))[0]
        self._values, self._moments = coordinates.split(kept.reshape(-1, DRAWS, self.size)), coordinates.split(moments)
        for name, unrounded in near_ends.items():
            if unrounded is not None:
                self._values[name] = unrounded.reshape(self._values[name].shape)

    @property
    def _sound(self) -> Array:
        return np.asarray((self._r_hat <= WORST_R_HAT) & (self._effective >= LEAST_EFFECTIVE_SIZE))

    def _run(self, start: _Start, moves: Moves, rng: np.random.Generator) -> Array:
        """The last run of each row, (d, KEPT, chains, rows). Its diagnostics and tuning are recorded."""
        log, dimension = self._log, len(start.state)
        kept = np.empty((dimension, KEPT, CHAINS, self.size))
        rows = np.flatnonzero(start.possible & ~self._improper)
        state, tuning = start.state[..., rows], start.tuning.take(rows)
        longer = 1 + dimension // 2 if moves is metropolis else 1
        for steps in _WARM_UP if len(rows) else ():
            draws = _kept(moves(log, state, rows, tuning, _WARM_UP_RUN, rng), steps * longer)
            state, tuning = draws[:, -1], _adapted(tuning, draws[:, draws.shape[1] // 4 :])
        for thinning in THINNINGS:
            if not len(rows):
                break
            if len(some := np.flatnonzero(start.split[rows])):
                # A narrow peak that the chains have left may never be proposed again. Sent back, they stick to it.
                state[:, :2, some] = start.state[:, :2, rows[some]]
                runs = moves(log, state[..., some], rows[some], tuning.take(some), _RUN, rng)
                state[..., some] = _kept(runs, 2 * _RUN, thinning)[:, -1]
            draws = _kept(moves(log, state, rows, tuning, _RUN, rng), KEPT, thinning)
            r_hats, sizes = zip(*map(convergence, draws), strict=True)
            self._r_hat[rows], self._effective[rows] = np.max(r_hats, axis=0), np.min(sizes, axis=0)
            self._steps[rows] = KEPT * thinning
            self._tuning.center[:, rows], self._tuning.root[rows] = tuning.center, tuning.root
            if len(rows) == self.size:
                kept = draws
            else:
                kept[..., rows] = draws
            again = np.flatnonzero(~self._sound[rows])
            rows, draws = rows[again], draws[..., again]
            state, tuning = draws[:, -1], _adapted(tuning.take(again), draws)
        return kept

    def free_points(self) -> Points:
        return Points(self._values, EQUAL_WEIGHTS)

    def _free_marginal(self, name: str) -> Distribution:
        line = self.density.coordinates.lines[name]
        return Cloud(Nodes(self._values[name], EQUAL_WEIGHTS), line.low, line.high, self._moments[name])

    @np.errstate(all="ignore")
    def log_normaliser(self) -> Array:
        """By importance sampling, from the t distribution that was fitted to the draws."""
        dimension, rows = self.density.coordinates.dimension, np.arange(self.size)
        variates = t_variates(np.random.default_rng(self._seed), dimension, (DRAWS, self.size))
        parts = np.split(variates, _CACHE_SIZED_PARTS, axis=1)
        ratios = np.concatenate([no_nan(self._log(self._tuning.point(z), rows)) - t_log_pdf(z) for z in parts])
        logs = special.logsumexp(ratios, axis=0) - np.log(DRAWS) + np.linalg.slogdet(self._tuning.root)[1]
        return np.where(self._improper, np.inf, np.where(self._sound, logs, np.nan))

    def failures(self) -> Array:
        return reasons({IMPROPER: self._improper, IMPOSSIBLE: ~self._possible, UNCONVERGED: ~self._sound})

    def diagnostics(self) -> dict[str, Array]:
        return {"r_hat": self._r_hat, "effective_size": self._effective, "draws": CHAINS * self._steps}


class _CollapsedChains(CollapsedPosterior):
    """The collapsed Gibbs sampler (Liu, 1994): chains for the other number alone, and then θ given each draw."""

    def __init__(self, density: UnnormalisedPosterior, rng: np.random.Generator) -> None:
        super().__init__(density, partial(ChainPosterior, moves=metropolis, rng=rng))
        self._seed, self._draws = int(rng.integers(2**63)), self.source.marginal(self.other).points().values

    def _theta_marginal(self) -> Distribution:
        given, draws, moments = self.theta_given, self._draws, self.theta_moments
        rng = np.random.default_rng(self._seed)
        # The conditional means vary far less than draws would (Rao and Blackwell).
        mean = sum(given(part).mean().sum(axis=0) for part in np.split(draws, _CACHE_SIZED_PARTS)) / DRAWS
        return Deferred(
            (self.size,),
            lambda: Cloud(Nodes(given(draws).sample(rng), EQUAL_WEIGHTS), moments=moments),
            lambda: np.where(np.greater(moments, 1), mean, np.nan),
        )

    def free_points(self) -> Points:
        return Points({"theta": self.marginal("theta").points().values, self.other: self._draws}, EQUAL_WEIGHTS)


def _near_end(u: Array, line: UnconstrainingTransform) -> Array | None:
    """The values at the points u with their distances from 0 and 1, if rounding would lose any of those."""
    odds = np.all(np.equal(line.high, 1))
    if not (np.all(np.equal(line.low, 0)) and (odds or not line.finite[1])):
        return None
    lost = np.fmin.reduce(u, None) < _LOG_OF_LEAST or (odds and np.fmax.reduce(u, None) > _LOG_ODDS_OF_GREATEST)
    return NearEnd.from_line(u.copy(), bool(odds)) if lost else None


def _log_density(density: UnnormalisedPosterior) -> PointFunction:
    """The log density of a point. That of one number is carried on where floating point cannot tell it from an end."""
    if density.coordinates.dimension > 1:
        return density.on_line
    scalar = unpacked(density)
    on_line = marginal_density(scalar, next(iter(scalar.joint.scalar_priors)), solve)
    return lambda point, rows: on_line(point[0], rows)


def _start(density: UnnormalisedPosterior, log: PointFunction, rng: np.random.Generator, leads: Array | None) -> _Start:
    dimension, rows = density.coordinates.dimension, np.arange(density.size)
    if dimension == 1:
        found = unpacked(density).mode_search()
        center, height, root = found.center, found.height, found.width.T[..., None]
        others, heights = np.hstack([center[:, None], found.probes]), np.vstack([height, found.probe_heights])
    else:
        guesses, several = density.probes()[0], density.joint.opaque or dimension == 2
        if leads is not None:
            guesses, several = np.concatenate([guesses, leads], axis=1), True
        tops = [find_mode(log, part) for part in np.split(guesses, guesses.shape[1] if several else 1, axis=1)]
        others, heights = np.stack([top.point for top in tops], axis=1), np.array([top.height for top in tops])
        best = heights.argmax(axis=0)
        center, height = others[:, best, rows], heights[best, rows]
        root = np.array([top.root for top in tops])[best, rows]
        # Between kinks the curvature says too little. Shorten each axis along which the density falls by over 1.
        falls = height - np.fmax(*(log(center[:, None] + side * root.transpose(1, 2, 0), rows) for side in (-1, 1)))
        root /= np.clip(falls.T[:, None], 1, 100)
    possible = np.isfinite(height)
    usable = possible & np.isfinite(root).all(axis=(1, 2))
    tuning = Tuning(center, np.where(usable[:, None, None], root, np.eye(dimension)))
    state = tuning.point(2 * rng.standard_normal((dimension, CHAINS, density.size)))
    # Two chains start on the outermost peaks that could matter, so that R-hat will show if they cannot be crossed.
    # A lower peak may be as wide as it is far, and so hold more.
    distances = np.maximum(abs(tuning.standard(others)).max(axis=0), 1)
    high = heights + dimension * np.log(distances / 3).clip(0) > height - _FAR_BELOW
    split = (high & (distances > 3)).any(axis=0)
    for chain, side in enumerate((-1, 1)):
        outermost = np.where(high, side * others[0], -np.inf).argmax(axis=0)
        state[:, chain] = np.where(split, others[:, outermost, rows], state[:, chain])
    return _Start(np.where(np.isfinite(log(state, rows)), state, center[:, None]), tuning, possible, split)


def _kept(runs: Iterator[Array], kept: int, thinning: int = 1) -> Array:
    """Every `thinning`-th step of as many runs as it takes, (d, kept, chains, rows)."""
    first = next(runs)[:, thinning - 1 :: thinning]
    draws, steps = np.empty((len(first), kept, *first.shape[2:])), first.shape[1]
    for at in range(0, kept, steps):
        draws[:, at : at + steps] = next(runs)[:, thinning - 1 :: thinning] if at else first
    return draws


def _adapted(tuning: Tuning, draws: Array) -> Tuning:
    """The tuning that the pooled draws of each row suggest, held near the old one by as much as it is worth."""
    dimension, steps, chains, size = draws.shape
    pooled = draws.reshape(dimension, steps * chains, size).transpose(2, 0, 1)
    z = np.linalg.inv(tuning.root) @ np.subtract(pooled, tuning.center.T[..., None], order="C")
    # Chains that are far apart should widen the proposal, but not a stray draw from a heavy tail.
    some = np.sort(abs(z.reshape(size, dimension, steps, chains)[:, :, :: max(steps // 12, 1)]), axis=2)
    limit = 10 * np.maximum(some[:, :, some.shape[2] // 2].max(axis=2, keepdims=True), 1)
    np.minimum(np.maximum(z, -limit, out=z), limit, out=z)
    share = steps * chains / (steps * chains + 10 * dimension**2)
    mean = z.mean(axis=2, keepdims=True)
    z -= mean
    covariance = share / (steps * chains) * (z @ z.mT) + (1 - share) * np.eye(dimension)
    covariance[~np.isfinite(covariance).all(axis=(1, 2))] = np.eye(dimension)
    return Tuning(tuning.point(share * mean.transpose(1, 2, 0))[:, 0], tuning.root @ np.linalg.cholesky(covariance))
