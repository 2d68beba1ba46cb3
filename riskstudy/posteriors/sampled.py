"""Posteriors from Markov chains: four for each data set, all moved in lockstep, checked, and run longer if need be."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Nodes
from riskstudy.distributions.cloud import Cloud
from riskstudy.numerics import special
from riskstudy.numerics.peaks import no_nan
from riskstudy.numerics.summit import PointFunction, summit
from riskstudy.posteriors.base import IMPOSSIBLE, IMPROPER, Method, Points, reasons
from riskstudy.posteriors.conjugate import conditional, prior_kernel
from riskstudy.posteriors.convergence import convergence
from riskstudy.posteriors.exact import marginal_density
from riskstudy.posteriors.moves import Tuning, gibbs, metropolis
from riskstudy.posteriors.product import Product, Solved
from riskstudy.posteriors.tails import tails
from riskstudy.posteriors.vectors import unpacked

CHAINS = 4
KEPT = 600
"""Draws kept from each chain. A longer run is thinned to as many."""
WORST_R_HAT = 1.01
LEAST_EFFECTIVE_SIZE = 400
THINNINGS = (1, 2, 6, 24)
UNCONVERGED = (
    f"the chains did not converge (R-hat at most {WORST_R_HAT}, effective size at least {LEAST_EFFECTIVE_SIZE}) "
    f"in {KEPT * THINNINGS[-1]:,} steps"
)

_WARM_UP = (24, 48)
_FAR_BELOW = 8.0

Moves = Callable[[Array, Array, Tuning], Iterator[tuple[Array, Array | None]]]


class Sampled(Solved):
    def __init__(self, product: Product, method: Method, rng: np.random.Generator) -> None:
        super().__init__(product)
        dimension = product.coordinates.dimension
        self._improper, self._moments = tails(product)
        self._log = _log_density(product)
        if method == "gibbs":
            exact = partial(_draw_theta, product) if prior_kernel(product.joint) else None
            moves: Moves = partial(gibbs, self._log, rng=rng, exact=exact)
        else:
            moves = partial(metropolis, self._log, rng=rng)
        state, self._tuning, self._possible = _start(product, self._log, rng)
        self._draws = np.full((dimension, KEPT, CHAINS, self.size), np.nan)
        self._r_hat, self._effective, self._steps = np.full((3, self.size), np.nan)
        self._seed = int(rng.integers(2**63))
        self._sound = np.zeros(self.size, dtype=bool)
        rows = np.flatnonzero(self._possible & ~self._improper)
        state, tuning = state[..., rows], self._tuning.take(rows)
        for steps in _WARM_UP if len(rows) else ():
            draws, moved = _run(moves(state, rows, tuning), state.shape, steps * (1 + dimension // 2))
            state, tuning = draws[:, -1], _adapted(tuning, draws[:, draws.shape[1] // 4 :], moved)
        for thinning in THINNINGS:
            if not len(rows):
                break
            draws, moved = _run(moves(state, rows, tuning), state.shape, KEPT, thinning)
            r_hats, sizes = zip(*map(convergence, draws), strict=True)
            self._r_hat[rows], self._effective[rows] = np.max(r_hats, axis=0), np.min(sizes, axis=0)
            self._steps[rows] = KEPT * thinning
            passed = (self._r_hat[rows] <= WORST_R_HAT) & (self._effective[rows] >= LEAST_EFFECTIVE_SIZE)
            self._sound[rows] = passed
            self._tuning.center[:, rows], self._tuning.root[..., rows] = tuning.center, tuning.root
            if len(rows) == self.size:
                self._draws = draws
            else:
                self._draws[..., rows] = draws
            again = np.flatnonzero(~passed)
            rows, draws = rows[again], draws[..., again]
            state, tuning = draws[:, -1], _adapted(tuning.take(again), draws, moved[again])
        self._draws[..., rows] = np.nan

    def _free_points(self) -> Points:
        coordinates = self.product.coordinates
        values = self._draws.reshape(len(self._draws), KEPT * CHAINS, self.size)
        if any(any(line.finite) for line in coordinates.lines.values()):
            values = coordinates.unfold(values, np.arange(self.size))[0]
        return Points(coordinates.split(values), np.full((KEPT * CHAINS, 1), 1 / (KEPT * CHAINS)))

    def _free(self, name: str) -> Distribution:
        params, weights, _ = self._free_points()
        line, moments = self.product.coordinates.lines[name], self.product.coordinates.split(self._moments)[name]
        return Cloud(Nodes(params[name], weights), line.low, line.high, moments)

    @np.errstate(all="ignore")
    def log_normaliser(self) -> Array:
        """By importance sampling, from the t distribution that was fitted to the draws."""
        points, kernels = self._tuning.propose(np.random.default_rng(self._seed), KEPT * CHAINS)
        rows = np.arange(self.size)
        ratios = np.concatenate([no_nan(self._log(part, rows)) for part in np.split(points, 40, axis=1)]) - kernels
        logs = special.logsumexp(ratios, axis=0) - np.log(len(ratios)) - self._tuning.log_constant()
        return np.where(self._improper, np.inf, np.where(self._sound, logs, np.nan))

    def failures(self) -> Array:
        return reasons({IMPROPER: self._improper, IMPOSSIBLE: ~self._possible, UNCONVERGED: ~self._sound})

    def diagnostics(self) -> dict[str, Array]:
        return {"r_hat": self._r_hat, "effective_size": self._effective, "draws": CHAINS * self._steps}


def _log_density(product: Product) -> PointFunction:
    if product.coordinates.dimension > 1:
        return product.on_line
    scalar = unpacked(product)
    density = marginal_density(scalar, next(iter(scalar.joint.beliefs)))
    return lambda point, rows: density(point[0], rows)


def _draw_theta(product: Product, state: Array, rows: Array, rng: np.random.Generator) -> Array:
    """θ, on the line, from its conjugate distribution given the rest of `state`."""
    coordinates, chains = product.coordinates, product.take(rows)
    given = coordinates.split(coordinates.unfold(state, rows)[0]) if len(coordinates.sizes) > 1 else {}
    theta = conditional(product.joint, chains.statistic, {**chains.joint.fixed, **given}).sample(rng)
    line = coordinates.lines["theta"][rows]
    inside = np.clip(theta.T, np.nextafter(line.low, line.high), np.nextafter(line.high, line.low))
    return np.atleast_2d(line.to_line(inside))


def _start(product: Product, log: PointFunction, rng: np.random.Generator) -> tuple[Array, Tuning, Array]:
    """Dispersed starting points, a first tuning from the highest peak, and whether there is a peak."""
    dimension, rows = product.coordinates.dimension, np.arange(product.size)
    if dimension == 1:
        found = unpacked(product).survey()
        center, height, root, others, heights = (
            found.center,
            found.height,
            found.width[None],
            found.probes,
            found.probe_heights,
        )
    else:
        guesses = product.guessed_points()
        tops = [
            summit(log, part)
            for part in (np.split(guesses, guesses.shape[1], axis=1) if product.joint.opaque else [guesses])
        ]
        others, heights = np.stack([top.point for top in tops], axis=1), np.array([top.height for top in tops])
        best = heights.argmax(axis=0)
        center, height = others[:, best, rows], heights[best, rows]
        root = np.array([top.root for top in tops])[best, rows].transpose(1, 2, 0)
    possible = np.isfinite(height)
    root = np.where(possible & np.isfinite(root).all(axis=(0, 1)), root, np.eye(dimension)[..., None])
    tuning = Tuning(center, root, np.full(product.size, 2.4 / np.sqrt(dimension)))
    state = center[:, None] + 2 * tuning.stretch(rng.standard_normal((dimension, CHAINS, product.size)))
    # Two chains start on the outermost peaks that could matter, so that R-hat will show if they cannot be crossed.
    far = (heights > height - _FAR_BELOW) & (abs(tuning.inverse().stretch(others - center[:, None])).max(axis=0) > 3)
    for chain, side in enumerate((-1, 1)):
        outermost = np.where(far, side * others[0], -np.inf).argmax(axis=0)
        state[:, chain] = np.where(far.any(axis=0), others[:, outermost, rows], state[:, chain])
    return np.where(np.isfinite(log(state, rows)), state, center[:, None]), tuning, possible


def _run(
    moves: Iterator[tuple[Array, Array | None]], shape: tuple[int, ...], kept: int, thinning: int = 1
) -> tuple[Array, Array]:
    """The draws, (d, kept, chains, rows), and the share of random-walk steps that were accepted."""
    draws, accepted, tried = np.empty((shape[0], kept, *shape[1:])), np.zeros(shape[1:], dtype=np.int32), 0
    for step, (state, moved) in enumerate(islice(moves, kept * thinning)):
        if step % thinning == thinning - 1:
            draws[:, step // thinning] = state
        if moved is not None:
            accepted += moved
            tried += 1
    return draws, accepted.mean(axis=0) / tried if tried else np.full(shape[2], np.nan)


def _adapted(tuning: Tuning, draws: Array, accepted: Array) -> Tuning:
    """The tuning that the pooled draws of each row suggest, held near the old one by as much as it is worth."""
    dimension, steps, chains, size = draws.shape
    pooled = draws.reshape(dimension, steps * chains, size)
    z = tuning.inverse().stretch(pooled - tuning.center[:, None])
    # Chains that are far apart should widen the proposal, but not a stray draw from a heavy tail.
    limit = 3 * np.maximum(np.median(abs(z).reshape(draws.shape)[:, :: max(steps // 12, 1)], axis=1).max(axis=1), 1)
    z = np.clip(z, -limit[:, None], limit[:, None])
    share = steps * chains / (steps * chains + 10 * dimension**2)
    mean = z.mean(axis=1, keepdims=True)
    z -= mean
    covariance = share * np.einsum("imr,jmr->rij", z, z) / (steps * chains) + (1 - share) * np.eye(dimension)
    lower = np.linalg.cholesky(
        np.where(np.isfinite(covariance).all(axis=(1, 2), keepdims=True), covariance, np.eye(dimension))
    )
    growth = np.exp(np.log(np.diagonal(lower, axis1=1, axis2=2)).mean(axis=1))
    wanted = 0.44 if dimension == 1 else 0.3
    # For a normal target the acceptance rate is (2/π)·arctan(2·sd/step), which says how to change the step.
    change = np.tan(np.pi / 2 * np.clip(np.nan_to_num(accepted, nan=wanted), 0.02, 0.95)) / np.tan(np.pi / 2 * wanted)
    center = tuning.center + tuning.stretch(share * mean)[:, 0]
    return Tuning(center, np.einsum("ijr,rjk->ikr", tuning.root, lower), tuning.stride * change / growth)
