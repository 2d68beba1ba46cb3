"""What the rules for many normal means share: the sds, the centre, and averaging over a fitted prior."""

from typing import Literal, TypeAlias

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.estimators.base import Estimator, Pole, Problem
from riskstudy.models.protocols import noise_sds_of

Point: TypeAlias = float | tuple[float, ...]
Center: TypeAlias = Point | Literal["mean"]
Covariates: TypeAlias = tuple[float, ...] | tuple[tuple[float, ...], ...]

POSTERIOR_PARTS = frozenset({"estimate", "se", "lower", "upper"})


class _FitsPrior(Estimator):
    """An empirical Bayes rule."""

    details: bool = False
    """Also give posterior sds (as `se`), numbers that describe the fitted prior, and any intervals."""


def known_sds(problem: Problem, estimator: Estimator) -> Array:
    """The sd of each of the normal means, or the reason that `estimator` does not apply."""
    name = estimator.config_name()
    if (sds := noise_sds_of(problem.model)) is None:
        raise InputError(f'{name} needs the model "normal_means", not "{problem.model.config_name()}".')
    if not problem.target.is_theta:
        raise InputError(f'{name} estimates θ itself. Leave "target" out.')
    return np.array(sds, dtype=float)


def fixed_point(center: Point, p: int) -> Array:
    """The option `center` as a vector of p numbers."""
    if isinstance(center, tuple) and len(center) != p:
        raise InputError(f"center lists {len(center)} values but p = {p}. Give one, or one a mean.")
    return np.full(p, center, dtype=float)


def center_subspace(center: Center, x: Covariates | None, p: int) -> Pole:
    """What a rule shrinks toward: the point `center` or the line of equal means, widened by the columns of `x`."""
    columns = [np.ones((p, 1))] if center == "mean" else []
    if x is not None:
        if len(x) != p or len({np.size(row) for row in x}) > 1:
            raise InputError(f"x has {len(x)} rows but p = {p}, or its rows differ in length. Give one row a mean.")
        columns.append(np.array(x, dtype=float).reshape(p, -1))
    point = np.zeros(p) if center == "mean" else fixed_point(center, p)
    return Pole(point, orthonormal(np.hstack(columns)) if columns else None)


def orthonormal(columns: Array) -> Array | None:
    """An orthonormal basis of the span of `columns`, whatever their units, or None if they are all zero."""
    lengths = np.linalg.norm(columns, axis=0)
    if not lengths.any():
        return None
    left, values, _ = np.linalg.svd(columns[:, lengths > 0] / lengths[lengths > 0], full_matrices=False)
    return np.asarray(left[:, values > 1e-12 * values[0]])


def peaked_rule(center: Array, width: Array, low: Array | float, high: Array | float, size: int) -> tuple[Array, Array]:
    """Nodes and log weights, (size, batch), for a density on (low, high) that peaks near `center`.

    It is the midpoint rule in asinh((x − center)/width), so a few nodes cover both a narrow peak and long tails.
    That is good to a few percent, which is enough for an allowance for error.
    """
    first, last = np.arcsinh((low - center) / width), np.arcsinh((high - center) / width)
    step = (last - first) / size
    places = first + step * (np.arange(size)[:, None] + 0.5)
    return center + width * np.sinh(places), np.log(step * width * np.cosh(places))
