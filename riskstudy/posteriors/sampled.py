"""Posteriors from Markov chains: four for each data set, all moved in lockstep, checked, and run longer if need be."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Nodes
from riskstudy.distributions.cloud import Cloud
from riskstudy.numerics.mode import PointFunction, find_mode
from riskstudy.numerics.peaks import no_nan
from riskstudy.posteriors.base import IMPOSSIBLE, IMPROPER, Method, Points, reasons
from riskstudy.posteriors.convergence import convergence
from riskstudy.posteriors.exact import marginal_density
from riskstudy.posteriors.moves import Tuning, gibbs, metropolis, t_log_pdf, t_variates
from riskstudy.posteriors.tails import tails
from riskstudy.posteriors.unnormalised import Solved, UnnormalisedPosterior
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
_FAR_BELOW = 8.0


class Sampled(Solved):
    def __init__(self, product: UnnormalisedPosterior, method: Method, rng: np.random.Generator) -> None:
        super().__init__(product)
        coordinates, dimension = product.coordinates, product.coordinates.dimension
        self._improper, moments = tails(product)
        self._log = log = _log_density(product)
        moves, together = (gibbs, 1) if method == "gibbs" and dimension > 1 else (metropolis, dimension)
        state, self._tuning, self._possible, split = _start(product, log, rng)
        kept = np.empty((dimension, KEPT, CHAINS, self.size))
        self._r_hat, self._effective, self._steps = np.full((3, self.size), np.nan)
        self._seed = int(rng.integers(2**63))
        self._sound = np.zeros(self.size, dtype=bool)
        rows = np.flatnonzero(self._possible & ~self._improper)
        ends, state, tuning = state[:, :2], state[..., rows], self._tuning.take(rows)
        for steps in _WARM_UP if len(rows) else ():
            draws = _kept(moves(log, state, rows, tuning, _WARM_UP_RUN, rng), steps * (1 + together // 2))
            state, tuning = draws[:, -1], _adapted(tuning, draws[:, draws.shape[1] // 4 :])
        for thinning in THINNINGS:
            if not len(rows):
                break
            if len(some := np.flatnonzero(split[rows])):
                # A narrow peak that the chains have left may never be proposed again. Sent back, they stick to it.
                state[:, :2, some] = ends[..., rows[some]]
                runs = moves(log, state[..., some], rows[some], tuning.take(some), _RUN, rng)
                state[..., some] = _kept(runs, 2 * _RUN, thinning)[:, -1]
            draws = _kept(moves(log, state, rows, tuning, _RUN, rng), KEPT, thinning)
            r_hats, sizes = zip(*map(convergence, draws), strict=True)
            self._r_hat[rows], self._effective[rows] = np.max(r_hats, axis=0), np.min(sizes, axis=0)
            self._steps[rows] = KEPT * thinning
            passed = (self._r_hat[rows] <= WORST_R_HAT) & (self._effective[rows] >= LEAST_EFFECTIVE_SIZE)
            self._sound[rows] = passed
            self._tuning.center[:, rows], self._tuning.root[rows] = tuning.center, tuning.root
            if len(rows) == self.size:
                kept = draws
            else:
                kept[..., rows] = draws
            again = np.flatnonzero(~passed)
            rows, draws = rows[again], draws[..., again]
            state, tuning = draws[:, -1], _adapted(tuning.take(again), draws)
        kept[..., np.flatnonzero(~self._sound)] = np.nan
        for part in np.split(kept, 40, axis=1) if coordinates.bounded else ():
            part[...] = coordinates.unfold(part, np.arange(self.size))[0]
        self._values, self._moments = coordinates.split(kept.reshape(-1, DRAWS, self.size)), coordinates.split(moments)

    def _free_points(self) -> Points:
        return Points(self._values, EQUAL_WEIGHTS)

    def _free(self, name: str) -> Distribution:
        line = self.product.coordinates.lines[name]
        return Cloud(Nodes(self._values[name], EQUAL_WEIGHTS), line.low, line.high, self._moments[name])

    @np.errstate(all="ignore")
    def log_normaliser(self) -> Array:
        """By importance sampling, from the t distribution that was fitted to the draws."""
        dimension, rows = self.product.coordinates.dimension, np.arange(self.size)
        parts = np.split(t_variates(np.random.default_rng(self._seed), dimension, (DRAWS, self.size)), 40, axis=1)
        ratios = np.concatenate([no_nan(self._log(self._tuning.point(z), rows)) - t_log_pdf(z) for z in parts])
        logs = special.logsumexp(ratios, axis=0) - np.log(DRAWS) + np.linalg.slogdet(self._tuning.root)[1]
        return np.where(self._improper, np.inf, np.where(self._sound, logs, np.nan))

    def failures(self) -> Array:
        return reasons({IMPROPER: self._improper, IMPOSSIBLE: ~self._possible, UNCONVERGED: ~self._sound})

    def diagnostics(self) -> dict[str, Array]:
        return {"r_hat": self._r_hat, "effective_size": self._effective, "draws": CHAINS * self._steps}


def _log_density(product: UnnormalisedPosterior) -> PointFunction:
    if product.coordinates.dimension > 1:
        return product.on_line
    scalar = unpacked(product)
    density = marginal_density(scalar, next(iter(scalar.joint.scalar_priors)))
    return lambda point, rows: density(point[0], rows)


def _start(
    product: UnnormalisedPosterior, log: PointFunction, rng: np.random.Generator
) -> tuple[Array, Tuning, Array, Array]:
    """Dispersed starting points, a first tuning from the highest peak, whether there is one, and whether several."""
    dimension, rows = product.coordinates.dimension, np.arange(product.size)
    if dimension == 1:
        found = unpacked(product).mode_search()
        center, height, root = found.center, found.height, found.width.T[..., None]
        others, heights = np.hstack([center[:, None], found.probes]), np.vstack([height, found.probe_heights])
    else:
        guesses, several = product.probes()[0], product.joint.opaque or dimension == 2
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
    state = tuning.point(2 * rng.standard_normal((dimension, CHAINS, product.size)))
    # Two chains start on the outermost peaks that could matter, so that R-hat will show if they cannot be crossed.
    # A lower peak may be as wide as it is far, and so hold more.
    distances = np.maximum(abs(tuning.standard(others)).max(axis=0), 1)
    high = heights + dimension * np.log(distances / 3).clip(0) > height - _FAR_BELOW
    split = (high & (distances > 3)).any(axis=0)
    for chain, side in enumerate((-1, 1)):
        outermost = np.where(high, side * others[0], -np.inf).argmax(axis=0)
        state[:, chain] = np.where(split, others[:, outermost, rows], state[:, chain])
    return np.where(np.isfinite(log(state, rows)), state, center[:, None]), tuning, possible, split


def _kept(runs: Iterator[Array], kept: int, thinning: int = 1) -> Array:
    """The draws, (d, kept, chains, rows)."""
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
    z = np.clip(z, -limit, limit)
    share = steps * chains / (steps * chains + 10 * dimension**2)
    mean = z.mean(axis=2, keepdims=True)
    z -= mean
    covariance = share / (steps * chains) * (z @ z.mT) + (1 - share) * np.eye(dimension)
    covariance[~np.isfinite(covariance).all(axis=(1, 2))] = np.eye(dimension)
    return Tuning(tuning.point(share * mean.transpose(1, 2, 0))[:, 0], tuning.root @ np.linalg.cholesky(covariance))
