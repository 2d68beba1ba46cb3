"""Σ log f((x_i − loc)/scale) at many values of loc or scale for each data set: the inner loop of quadrature."""

from collections.abc import Callable

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Values
from riskstudy.distributions.named import Named
from riskstudy.numerics import special

_SHORT = 64
_CHUNK = 2**15


def log_density_sum(family: Named, data: Array, loc: Values, scale: Values) -> Array:
    """For `data` (batch, n), and `loc` and `scale` that broadcast to (..., batch). `family` is standard."""
    shape, n = np.broadcast_shapes(np.shape(loc), np.shape(scale), data.shape[:1]), data.shape[1]
    df = 1.0 if family.name == "cauchy" else family.standard.kwds["df"] if family.name == "t" else np.inf
    with np.errstate(all="ignore"):
        if df == np.inf:
            return np.asarray(_by_point(family.standard_log_pdf, data, loc, scale, shape) - n * np.log(scale))
        scale = scale * np.sqrt(df)
        if n > _SHORT or df > 1e3:
            logs = _by_point(_log1p_square, data, loc, scale, shape)
        else:
            logs = _log_product(data, loc, scale, shape)
        logs *= -(df + 1) / 2
        logs -= n * (np.log(scale) + special.betaln(df / 2, 0.5))
        return logs


def _log1p_square(z: Array) -> Array:
    return np.asarray(np.log1p(np.square(z, out=z), out=z))


def _log_product(data: Array, loc: Values, scale: Values, shape: tuple[int, ...]) -> Array:
    """Σ log(1 + z²) with one logarithm for all the observations, except where their product overflows."""
    product, factor = np.ones(shape), np.empty(shape)
    scaled = np.ndim(scale) > 0 or scale != 1
    for observation in np.ascontiguousarray(data.T):
        np.subtract(observation, loc, out=factor)
        if scaled:
            factor /= scale
        factor *= factor
        factor += 1
        product *= factor
    if (overflows := product == np.inf).any():
        where = np.unravel_index(np.flatnonzero(overflows), shape)
        loc, scale = (np.broadcast_to(part, shape)[where] for part in (loc, scale))
        np.log(product, out=product)
        product[where] = _by_point(_log1p_square, data[where[-1]], loc, scale, where[0].shape)
        return product
    return np.asarray(np.log(product, out=product))


def _by_point(term: Callable[[Array], Array], data: Array, loc: Values, scale: Values, shape: tuple[int, ...]) -> Array:
    """Σ term(z), a cache-sized run of points at a time."""
    loc, scale = (np.broadcast_to(part, shape).reshape(-1, 1) for part in (loc, scale))
    data, sums, step = np.ascontiguousarray(data), np.empty(len(loc)), max(_CHUNK // data.shape[1], 1)
    for start in range(0, len(sums), step):
        part = slice(start, min(start + step, len(sums)))
        z = data.take(np.arange(part.start, part.stop) % len(data), axis=0).astype(float, copy=False)
        z -= loc[part]
        z /= scale[part]
        sums[part] = term(z).sum(axis=1)
    return sums.reshape(shape)
