"""Fixed quadrature rules. Nodes run along axis 0."""

from functools import cache

import numpy as np
import scipy

from riskstudy.core.types import Array

_BLOCK = 96
_gauss_legendre = cache(np.polynomial.legendre.leggauss)


def leading(values: Array, ndim: int) -> Array:
    """A vector as axis 0 in front of `ndim` others."""
    return values.reshape(-1, *[1] * ndim)


def composite(edges: Array, order: int) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights between each pair of neighbours in `edges`."""
    nodes, weights = (leading(part, edges.ndim - 1) for part in _gauss_legendre(order))
    half = np.diff(edges, axis=0)[:, None] / 2
    shape = (-1, *edges.shape[1:])
    return (edges[:-1, None] + half * (1 + nodes)).reshape(shape), (half * weights).reshape(shape)


@cache
def cube_points(dimension: int, count: int = 1024) -> Array:
    """Evenly spread points of the unit cube, (count, dimension): Sobol points and their mirror images."""
    half = scipy.stats.qmc.Sobol(dimension, rng=0).random(count // 2)
    # Each coordinate sits at the middle of one of `count` equal cells, and so is a midpoint rule by itself.
    points = np.vstack([half, 1 - half])
    return np.asarray((points.argsort(axis=0).argsort(axis=0) + 0.5) / count)


def total(terms: Array) -> Array:
    """The sum along axis 0, added in order, so that its last digits do not depend on the other axes."""
    if terms[0].size == 1:
        return np.asarray(np.cumsum(terms, axis=0)[-1])
    return np.asarray(np.ascontiguousarray(terms).sum(axis=0))


def times(matrix: Array, columns: Array) -> Array:
    """matrix @ columns, in blocks of one size, so that a column's last digits do not depend on the others."""
    count = columns.shape[1]
    whole, result = count - count % _BLOCK, np.empty((len(matrix), -(-count // _BLOCK) * _BLOCK))
    if whole:
        parts = np.ascontiguousarray(columns, dtype=float)[:, :whole], result[:, :whole]
        blocks, products = (part.reshape(len(part), -1, _BLOCK).swapaxes(0, 1) for part in parts)
        np.matmul(matrix, blocks, out=products)
    if whole < count:
        padded = np.zeros((len(columns), _BLOCK))
        padded[:, : count - whole] = columns[:, whole:]
        result[:, whole:] = matrix @ padded
    return result[:, :count]


@cache
def normal_lattice() -> tuple[Array, Array]:
    """Points (987, 2) and weights for a pair of standard normals: a Fibonacci lattice, stretched by a logit."""
    count, step = 987, 610
    cells = (np.stack([np.arange(count), np.arange(count) * step % count], axis=1) + 0.5) / count
    scores = 0.9 * np.log(cells / (1 - cells))
    weights = np.prod(np.exp(-np.square(scores) / 2) / (cells * (1 - cells)), axis=1)
    return scores, weights / weights.sum()


@cache
def clenshaw_curtis(order: int) -> tuple[Array, Array]:
    """Chebyshev points of [0, 1] with both ends, and rows that give the integral and each Chebyshev coefficient."""
    angles = np.linspace(np.pi, 0, order)
    series = np.linalg.inv(np.cos(np.outer(angles, np.arange(order))))
    return (1 + np.cos(angles)) / 2, np.vstack([1 / (1 - np.arange(0, order, 2) ** 2) @ series[::2], series])


@np.errstate(all="ignore")
def shares_of(logs: Array) -> tuple[Array, Array]:
    """The log of the total of exp(logs) along axis 0, and each term's share of it, which is NaN if that is infinite."""
    top = logs.max(axis=0)
    terms = np.exp(logs - top)
    whole = total(terms)
    return np.where(np.isinf(top), top, top + np.log(whole)), terms / whole


def horner(series: Array, s: Array, out: Array | None = None) -> Array:
    """The polynomial in s whose coefficients, the constant first, run along axis 0."""
    result = np.multiply(series[-1], s, out=out)
    for coefficient in series[-2:0:-1]:
        result += coefficient
        result *= s
    result += series[0]
    return np.asarray(result)
