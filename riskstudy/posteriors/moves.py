"""Markov chain moves for every chain of every data set at once. A state is (d, chains, rows), on the line."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics import special
from riskstudy.numerics.peaks import no_nan
from riskstudy.numerics.summit import PointFunction

_BLOCK = 2**15
_LEAP = 5
_MOST_SHRINKS = 60


@dataclass(frozen=True)
class Tuning:
    """What the chains of each row have learnt of its posterior. Rows run along the last axis."""

    center: Array
    """(d, rows)."""
    root: Array
    """(d, d, rows): a square root of the covariance."""
    stride: Array
    """The length of a random-walk step, as a multiple of `root`."""

    def take(self, rows: Array) -> "Tuning":
        return Tuning(self.center[..., rows], self.root[..., rows], self.stride[rows])

    @property
    def df(self) -> int:
        """The degrees of freedom of the t distribution that proposes independent points."""
        return 4 + 2 * (len(self.center) // 4)

    def stretch(self, z: Array) -> Array:
        return np.asarray(self.root[0] * z if len(z) == 1 else np.einsum("ijr,jmr->imr", self.root, z))

    def inverse(self) -> "Tuning":
        return replace(self, root=np.ascontiguousarray(np.linalg.inv(self.root.transpose(2, 0, 1)).transpose(1, 2, 0)))

    def log_kernel(self, z: Array) -> Array:
        """The log density of the standard t distribution, less its constant."""
        squares = np.square(z[0]) if len(z) == 1 else np.einsum("imr,imr->mr", z, z)
        squares += self.df
        np.log(squares, out=squares)
        squares *= -(self.df + len(z)) / 2
        return np.asarray(squares)

    def log_constant(self) -> Array:
        df, dimension = self.df, len(self.center)
        standard = special.gammaln((df + dimension) / 2) - special.gammaln(df / 2) + df / 2 * np.log(df)
        return np.asarray(standard - dimension / 2 * np.log(np.pi) - np.linalg.slogdet(self.root.transpose(2, 0, 1))[1])

    def propose(self, rng: np.random.Generator, size: int) -> tuple[Array, Array]:
        """`size` points for each row from the t distribution, and `log_kernel` at them."""
        dimension, rows = self.center.shape
        if dimension == 1:
            # With 4 degrees of freedom the quantile function is elementary (Shaw, 2006), and needs one uniform.
            centered = rng.random((1, size, rows)) * 2 - (1 - 2**-53)
            root = np.sqrt((1 - centered) * (1 + centered))
            z = np.copysign(2 * np.sqrt(np.maximum(np.cos(np.arccos(root) / 3) / root - 1, 0)), centered)
        else:
            z = rng.standard_normal((dimension, size, rows))
            z *= np.sqrt(self.df / rng.chisquare(self.df, (size, rows)))
        return self.center[:, None] + self.stretch(z), self.log_kernel(z)


def metropolis(
    log: PointFunction, state: Array, rows: Array, tuning: Tuning, rng: np.random.Generator
) -> Iterator[tuple[Array, Array | None]]:
    """Two independent proposals from a t distribution, and then one random-walk step, over and over.

    The first give nearly independent draws where the t fits; the second keeps the chains moving where it does
    not, and every third is a leap that can reach another peak. Yields each state, and after an ordinary
    random-walk step which chains moved.
    """
    (dimension, chains, size), inverse = state.shape, tuning.inverse()
    cycles = max(_BLOCK // (2 * state.size), 1)

    def proposal_log(points: Array) -> Array:
        return tuning.log_kernel(inverse.stretch(points - tuning.center[:, None]))

    height, walks = no_nan(log(state, rows)), count()
    while True:
        points, kernels = tuning.propose(rng, 2 * cycles * chains)
        heights = log(points, rows)
        ratios = (heights - kernels).reshape(cycles, 2, chains, size)
        points, heights = points.reshape(dimension, *ratios.shape), heights.reshape(ratios.shape)
        steps = (tuning.stretch(rng.standard_normal((dimension, cycles * chains, size))) * tuning.stride).reshape(
            dimension, cycles, chains, size
        )
        slack = rng.standard_exponential((cycles, 3, chains, size))
        for cycle in range(cycles):
            ratio = height - proposal_log(state)
            for turn in range(2):
                accept = ratios[cycle, turn] + slack[cycle, turn] > ratio
                state = np.where(accept, points[:, cycle, turn], state)
                height, ratio = (
                    np.where(accept, heights[cycle, turn], height),
                    np.where(accept, ratios[cycle, turn], ratio),
                )
                yield state, None
            leap = next(walks) % 3 == 2
            trial = state + (_LEAP * steps[:, cycle] if leap else steps[:, cycle])
            trial_height = log(trial, rows)
            accept = trial_height + slack[cycle, 2] > height
            state, height = np.where(accept, trial, state), np.where(accept, trial_height, height)
            yield state, None if leap else accept


def gibbs(
    log: PointFunction,
    state: Array,
    rows: Array,
    tuning: Tuning,
    rng: np.random.Generator,
    exact: Callable[[Array, Array, np.random.Generator], Array] | None = None,
) -> Iterator[tuple[Array, Array | None]]:
    """Each coordinate in turn given the rest: the leading ones by `exact`, and the others by slice sampling.

    A slice sampler (Neal, 2003) is itself Gibbs, on the region under the density. It draws from a window placed
    at random around the current point, and shrinks the window towards that point after each miss.
    """
    dimension, chains, size = state.shape
    flat, owners = state.reshape(dimension, -1).copy(), np.tile(rows, chains)
    spreads = np.tile(np.sqrt(np.square(tuning.root).sum(axis=1)), chains)
    for step in count():
        done = 0
        if exact is not None:
            drawn = exact(flat, owners, rng)
            done = len(drawn)
            flat[:done] = drawn
        if done < dimension and (done or not step):
            height = no_nan(log(flat[:, None], owners))[0]
        for axis in range(done, dimension):
            floor = height - rng.standard_exponential(len(owners))
            width = spreads[axis] * (60 if step % 8 == 7 else 7)
            left = flat[axis] - width * rng.random(len(owners))
            right, active = left + width, np.arange(len(owners))
            for _ in range(_MOST_SHRINKS):
                trial = flat[:, active]
                here, trial[axis] = trial[axis].copy(), left + (right - left) * rng.random(len(active))
                values = log(trial[:, None], owners[active])[0]
                hit = values > floor
                flat[axis, active[hit]], height[active[hit]] = trial[axis, hit], values[hit]
                miss = np.flatnonzero(~hit)
                if not len(miss):
                    break
                point, below = trial[axis, miss], trial[axis, miss] < here[miss]
                left, right = np.where(below, point, left[miss]), np.where(below, right[miss], point)
                active, floor = active[miss], floor[miss]
        yield flat.reshape(dimension, chains, size), None
