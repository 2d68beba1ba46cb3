"""Antithetic Sobol points from a t distribution, moved and stretched to fit each data set's posterior."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy
from scipy import special

from riskstudy.core.types import Array
from riskstudy.posteriors.moves import t_log_pdf

_BITS = 30
_NUMBERS_A_CHUNK = 2**16


@cache
def _sobol_integers(dimension: int, count: int) -> Array:
    points = scipy.stats.qmc.Sobol(dimension, bits=_BITS, rng=0).random(count)
    return np.asarray(points.T * 2**_BITS, dtype=np.int64)


def t_points(dimension: int, count: int, df: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """Points of a standard multivariate t, (dimension, count), and their log densities.

    The second half mirrors the first. A random digital shift makes each point a draw from the t.
    """
    shifted = _sobol_integers(dimension + 1, count // 2) ^ rng.integers(2**_BITS, size=(dimension + 1, 1))
    cube = (shifted + 0.5) / 2**_BITS
    half = special.ndtri(cube[1:]) * np.sqrt(df / special.chdtri(df, cube[0]))
    return np.hstack([half, -half]), np.tile(t_log_pdf(half, df), 2)


@dataclass(frozen=True)
class Proposals:
    """For each row, the map center + root·z from standard points z to points on the line."""

    center: Array
    """(rows, d)."""
    root: Array
    """(rows, d, d)."""

    def take(self, rows: Array | slice) -> "Proposals":
        return Proposals(self.center[rows], self.root[rows])

    def points(self, z: Array) -> Array:
        """(d, m, rows), for z of shape (d, m) or (rows, d, m)."""
        points = self.root @ z
        points += self.center[..., None]
        return np.asarray(points.transpose(1, 2, 0))

    def varied(self, rng: np.random.Generator) -> "Proposals":
        """Reflected along random axes and widened a little, so that rows which share z do not share their errors."""
        rows, dimension = self.center.shape
        signs = rng.choice([-1, 1], (rows, 1, dimension))
        return Proposals(self.center, self.root * signs * rng.uniform(1, 1 + 0.1 / dimension**0.5, (rows, 1, 1)))

    def refitted(self, z: Array, weights: Array, effective_size: Array, df: float) -> "Proposals":
        """The t with `df` degrees of freedom that fits the weighted points, as far as there were enough to tell.

        It comes from weighted moments in which far points count for less (Kent, Tyler and Vardi, 1994). Plain moments
        would be at the mercy of one point where the posterior's tails are heavy. The heavier they are, the more
        passes the fit needs, and the more it pays to widen the result.
        """
        (rows, dimension), eye = self.center.shape, np.eye(len(z))
        mean, root = np.zeros((rows, dimension, 1)), np.tile(eye, (rows, 1, 1))
        trust = (effective_size / (effective_size + dimension))[:, None, None]
        step = max(_NUMBERS_A_CHUNK // z.size, 1)
        for part in (slice(at, at + step) for at in range(0, rows, step)):
            for _ in range(1 + int(5 / df)):
                standard = np.linalg.inv(root[part]) @ (z - mean[part])
                shares = weights[part] / (df + np.einsum("rim,rim->rm", standard, standard))
                weighted = z * (shares / shares.sum(axis=1, keepdims=True))[:, None]
                mean[part] = weighted.sum(axis=2, keepdims=True)
                scatter = weighted @ z.T - mean[part] * mean[part].mT
                root[part] = np.linalg.cholesky(trust[part] * scatter + (1 - trust[part]) * eye)
        return Proposals(self.center + (self.root @ mean)[..., 0], self.root @ root * (1 + 0.4 / df))
