"""Σ log f((x_i − loc)/scale) at many values of loc or scale for each data set: the inner loop of quadrature.

Formulas for the whole sample, which SciPy lacks, make a study of posterior means two to four times as fast.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Values
from riskstudy.distributions.named import Named
from riskstudy.numerics.rules import total

_SHORT = 64
_CHUNK = 2**15
_Form: TypeAlias = dict[str, Callable[..., tuple[float, float, float, float]]]
_OF_VALUE: _Form = {"logistic": lambda: (1, 1, 1, 2), "gumbel_r": lambda: (-1, -1, 1, 0)}
"""(a, c, k, d) for a density in proportion to exp(a·z)·(1 + k·exp(c·z))^−d, or with d = 0 to exp(a·z − k·exp(c·z))."""
_OF_LOG: _Form = {
    "burr12": lambda c, d: (c, c, 1, d + 1),
    "chi2": lambda df: (df / 2, 1, 0.5, 0),
    "expon": lambda: (1, 1, 1, 0),
    "fisk": lambda c: (c, c, 1, 2),
    "gamma": lambda a: (a, 1, 1, 0),
    "halfcauchy": lambda: (1, 2, 1, 1),
    "halfnorm": lambda: (1, 2, 0.5, 0),
    "invgamma": lambda a: (-a, -1, 1, 0),
    "lomax": lambda c: (1, 1, 1, c + 1),
    "rayleigh": lambda: (2, 2, 0.5, 0),
    "weibull_min": lambda c: (c, c, 1, 0),
}
"""The same for the density of log z."""


@np.errstate(all="ignore")
def log_density_sum(family: Named, data: Array, loc: Values, scale: Values) -> Array:
    """For `data` (batch, n), and `loc` and `scale` that broadcast to (..., batch). `family` is standard.

    A formula for the whole sample serves where there is one. Where that gives NaN, the terms are added one by one.
    """
    shape, n = np.broadcast_shapes(np.shape(loc), np.shape(scale), data.shape[:1]), data.shape[1]
    name, options, x = family.name, family.standard.kwds, np.ascontiguousarray(data.T)
    if name in ("cauchy", "t") and n <= _SHORT and (df := options.get("df", 1)) <= 1e3:
        sums = _student(x, loc, scale * np.sqrt(df), shape)
        sums *= -(df + 1) / 2
        sums += n * (_log_density_at(family.standard, 0) - np.log(scale))
    elif name in _OF_VALUE and not np.ndim(scale):
        middle = total(x) / n
        sums = _exponentials((x - middle) / scale, (middle - loc) / scale, *_OF_VALUE[name]())
        sums += n * (_log_density_at(family.standard, 0) - np.log(scale))
    elif name in _OF_LOG and not np.ndim(loc):
        middle = total(logs := np.log(x - loc)) / n
        sums = _exponentials(logs - middle, middle - np.clip(np.log(scale), -750, 750), *_OF_LOG[name](**options))
        sums += n * (_log_density_at(family.standard, 1) - middle)
    else:
        return _by_point(family, data, loc, scale, shape)
    if np.isnan(sums.max(initial=0)):
        where = np.unravel_index(np.flatnonzero(np.isnan(sums)), shape)
        loc, scale = (np.broadcast_to(part, shape)[where] for part in (loc, scale))
        sums[where] = _by_point(family, data[where[-1]], loc, scale, where[0].shape)
    return sums


@lru_cache(maxsize=256)
def _log_density_at(standard: Any, z: float) -> float:
    return float(Named(standard).log_pdf(z))


def _student(columns: Array, loc: Values, scale: Values, shape: tuple[int, ...]) -> Array:
    """Σ log(1 + z²), with one logarithm."""
    # Within these limits no product of squares can underflow, so each need not be divided by the scale.
    plain = not np.ndim(scale) and 0.01 < scale < 100
    one = np.square(scale) if plain else 1.0
    product, factor = np.ones(shape), np.empty(shape)
    for observation in columns:
        np.subtract(observation, loc, out=factor)
        if not plain:
            factor /= scale
        factor *= factor
        factor += one
        product *= factor
    product *= one ** -len(columns)
    product[product == np.inf] = np.nan
    return np.asarray(np.log(product, out=product))


def _exponentials(own: Array, shift: Array, a: float, c: float, k: float, d: float) -> Array:
    """Σ log f(z) − log f(0) at z = own + shift, where `own` adds up to zero. Each exp(c·z) is then a product."""
    n, rise, terms = len(own), c * shift, np.exp(c * own + np.log(k))
    if not 1e-17 < terms.min(initial=1) <= terms.max(initial=1) < 1e17:
        terms[(terms <= 1e-17) | (terms >= 1e17)] = np.nan
    if not d:
        return np.asarray(n * a * shift + n * k - total(terms) * np.exp(rise))
    # Each 1 + term·exp(rise) is exp(rise)·(term + exp(−rise)), and below a rise of −80 it rounds to 1.
    rise = np.maximum(rise, -80)
    fall, factor, logs = np.exp(-np.minimum(rise, 80)), np.empty(shift.shape), n * (rise - np.log1p(k))
    for start in range(0, n, 8):
        product = terms[start] + fall
        for term in terms[start + 1 : start + 8]:
            product *= np.add(term, fall, out=factor)
        logs += np.log(product, out=product)
    return np.asarray(n * a * shift - d * logs)


def _by_point(family: Named, data: Array, loc: Values, scale: Values, shape: tuple[int, ...]) -> Array:
    """A cache-sized run of points at a time."""
    loc, scale = (np.broadcast_to(part, shape).reshape(-1, 1) for part in (loc, scale))
    data, sums, step = np.ascontiguousarray(data), np.empty(len(loc)), max(_CHUNK // data.shape[1], 1)
    for start in range(0, len(sums), step):
        part = slice(start, min(start + step, len(sums)))
        z = data.take(np.arange(part.start, part.stop) % len(data), axis=0).astype(float, copy=False)
        z -= loc[part]
        z /= scale[part]
        sums[part] = family.standard_log_pdf(z).sum(axis=1)
    return np.asarray(sums - data.shape[1] * np.log(scale[:, 0])).reshape(shape)
