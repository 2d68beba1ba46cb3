"""Markov chain moves for every chain of every data set at once.

Chains move in the coordinates z that `Tuning` makes roughly standard. A state is (d, chains, rows). Random numbers
are drawn in single precision, which is much the quicker.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import lgamma, prod
from typing import NamedTuple

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.mode import PointFunction
from riskstudy.numerics.peaks import no_nan

_BLOCK = 2**14
"""Random numbers are drawn for several moves at once, up to about this many."""


def _df(dimension: int) -> int:
    """Heavy tails find a second peak or the mouth of a funnel, but in many dimensions they waste proposals."""
    return 2 if dimension <= 2 else 4 + 2 * (dimension // 4)


def t_variates(rng: np.random.Generator, dimension: int, shape: tuple[int, ...]) -> Array:
    """(dimension, *shape): Box and Muller's pairs of normals, over the root of a mean of exponentials."""
    if dimension == 1:
        # With 2 degrees of freedom the quantile function is elementary.
        centered = rng.random((1, *shape), dtype=np.float32) * 2 - (1 - 2**-24)
        return np.asarray(centered * np.sqrt(2 / ((1 - centered) * (1 + centered))))
    pairs, df = (dimension + 1) // 2, _df(dimension)
    radii, angles = np.log(_uniform(rng, (pairs, *shape))), 2 * np.pi * _uniform(rng, (pairs, *shape))
    radii *= df / np.minimum(np.log(_uniform(rng, (df // 2, *shape)).prod(axis=0)), -1e-7)
    variates = np.empty((2, pairs, *shape), np.float32)
    np.cos(angles, out=variates[0])
    np.sin(angles, out=variates[1])
    variates *= np.sqrt(radii, out=radii)
    return variates.reshape(-1, *shape)[:dimension]


def t_log_pdf(z: Array, df: float | None = None) -> Array:
    """The standard t density at points along axis 0, by default with the degrees of freedom of `t_variates`."""
    dimension, df = len(z), df or _df(len(z))
    gammas = lgamma((df + dimension) / 2) - lgamma(df / 2)
    constant = float(gammas + df / 2 * np.log(df) - dimension / 2 * np.log(np.pi))
    return np.asarray(constant - (df + dimension) / 2 * np.log(np.einsum("i...,i...->...", z, z) + df))


def _uniform(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Above 0 and up to 1."""
    uniform = rng.random(shape, dtype=np.float32)
    return np.subtract(1, uniform, out=uniform)


@dataclass(frozen=True)
class Tuning:
    """What the chains of each row have learnt of its posterior: a point on the line is center + root·z."""

    center: Array
    """(d, rows)."""
    root: Array
    """(rows, d, d): a square root of the covariance."""

    def take(self, rows: Array) -> "Tuning":
        return Tuning(self.center[:, rows], self.root[rows])

    def point(self, z: Array) -> Array:
        """For z (d, m, rows)."""
        points = _times(self.root, z)
        points += self.center[:, None]
        return points

    def standard(self, points: Array) -> Array:
        return _times(np.linalg.inv(self.root), points - self.center[:, None])


def _times(matrices: Array, vectors: Array) -> Array:
    if len(vectors) == 1:
        return np.asarray(matrices[:, 0, 0] * vectors)
    return np.ascontiguousarray((matrices @ vectors.transpose(2, 0, 1).copy()).transpose(1, 2, 0))


def metropolis(
    log: PointFunction, start: Array, rows: Array, tuning: Tuning, steps: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Runs of `steps` steps in all the coordinates together. Yields the points of each, (d, steps, chains, rows)."""
    state = tuning.standard(start)
    for proposals in _proposals(state.shape, steps, rng):
        points, visited = _run(log, rows, tuning, state, proposals, slice(None))
        yield points.reshape(len(state), -1).take(visited, axis=1)


def gibbs(
    log: PointFunction, start: Array, rows: Array, tuning: Tuning, steps: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Sweeps in which each coordinate of z makes a run of two steps given the rest. Yields `steps` at a time."""
    state = tuning.standard(start)
    runs = _proposals((1, *state.shape[1:]), 2, rng)
    while True:
        sweeps = []
        for _ in range(steps):
            for axis, proposals in zip(range(len(state)), runs, strict=False):
                _run(log, rows, tuning, state, proposals, slice(axis, axis + 1))
            sweeps.append(tuning.point(state))
        yield np.stack(sweeps, axis=1)


class _RandomNumbers(NamedTuple):
    """The random numbers for one run."""

    z: Array
    """t variates, (k, 1 + steps, chains, rows). The first is a place for the state, and the second the stride of a
    random walk. Strides are of all lengths, so that some suit a narrow peak and some can reach another."""
    log_pdf: Array
    """That of each, but for the first two."""
    slack: Array
    """How far down each step may go and be accepted."""


def _proposals(shape: tuple[int, ...], steps: int, rng: np.random.Generator) -> Iterator[_RandomNumbers]:
    count = max(_BLOCK // (prod(shape) * steps), 1)
    while True:
        z = t_variates(rng, shape[0], (count, 1 + steps, *shape[1:]))
        z, log_pdf = z.astype(float), t_log_pdf(z).astype(float)
        z[:, :, 1] *= np.exp(6 * _uniform(rng, (count, *shape[1:])) - 3) * (2 / shape[0] ** 0.5)
        yield from map(_RandomNumbers, z.swapaxes(0, 1), log_pdf, np.log(_uniform(rng, (count, steps, *shape[1:]))))


def _run(
    log: PointFunction, rows: Array, tuning: Tuning, state: Array, proposals: _RandomNumbers, axes: slice
) -> tuple[Array, Array]:
    """Move `axes` of `state`, in place, by a random-walk step and then by steps to independent proposals.

    No proposal depends on whether another is accepted, so one call gives the density at them all. Returns them as
    points on the line, and for each step the flat position among them of each chain.
    """
    z, kernels, slack = proposals
    z[:, 0] = state[axes]
    z[:, 1] += z[:, 0]
    kernels[:2] = t_log_pdf(z[:, :2])
    whole = z
    if len(z) < len(state):
        whole = np.repeat(state[:, None], z.shape[1], axis=1)
        whole[axes] = z
    points = tuning.point(whole.reshape(len(state), -1, len(rows)))
    ratios = log(points, rows).reshape(kernels.shape) - kernels
    bars = ratios[1:] - slack
    # The walk is symmetric, so the density of the proposals has no part in it.
    bars[0] += kernels[1] - kernels[0]
    places = np.arange(ratios.size).reshape(ratios.shape)
    here, ratios[0] = places[0], no_nan(ratios[0])
    for bar, place in zip(bars, places[1:], strict=True):
        place *= bar > ratios.take(here)
        here = np.maximum(place, here, out=place)
    state[axes] = z.reshape(len(z), -1).take(here, axis=1)
    return points, places[1:]
