"""Maximum likelihood and Firth's fit for a batch of data sets, by Newton steps in lockstep.

statsmodels fits one data set at a time, tens of times slower on small ones, and does not always notice separation.

Each Newton step δ also tests whether the MLE exists. It satisfies Xᵀ(r − W·Xδ) = 0, for the residuals r and weights
W. If δ moves no linear predictor by as much as 1, then r − W·Xδ has the sign of each response, and so no direction
can improve the fit of all the responses at once: the MLE exists. Under separation the steps therefore never shorten,
and no false convergence is possible. They soon point along a direction that no response opposes, which ends the fit.
"""

from typing import NamedTuple

import numpy as np

from riskstudy.core.types import Array
from riskstudy.models.glm.designs import Designs
from riskstudy.models.glm.families import CountFamily, Family
from riskstudy.numerics.matrices import inverse_root

_VALUES_A_CHUNK = 2**16
_MOST_STEPS, _MOST_HALVINGS = 150, 60
_SCORING_STEPS = 10
"""After this many, Firth's fit pays for the Hessian of its penalty."""
_SAFE_MOVE = 1.5
"""A Newton step that moves no linear predictor further than this is sure to raise the likelihood."""
_LAST_NEWTON_MOVE, _LAST_SCORING_MOVE = 1e-5, 1e-8
"""A step that moves no linear predictor further than this is the last. Newton's leaves an error of its square."""
_LEAST_OVERLAP = 1e-8
"""Responses that overlap by less than this share of the linear predictor's range count as separated."""
_LARGEST_ROOT = 1e7
"""A standard error above this, for covariates of size 1, means that the information is singular but for rounding."""


class _Batch(NamedTuple):
    family: CountFamily
    designs: Designs
    y: Array

    def take(self, rows: Array | slice) -> "_Batch":
        return _Batch(self.family, self.designs.take(rows), self.y[rows])


def fit(family: Family, designs: Designs, y: Array, firth: bool = False) -> Array:
    """θ̂ for each data set, (batch, p), or NaN where there is none.

    With `firth` it maximises the log-likelihood plus half the log determinant of the information. The designs' columns
    should be far from collinear, and of about unit size.
    """
    if not isinstance(family, CountFamily):
        return _least_squares(designs, y, np.ones(y.shape))
    batch, rows = _Batch(family, designs, y), max(_VALUES_A_CHUNK // y.shape[1], 1)
    with np.errstate(all="ignore"):
        return np.concatenate([_climb(batch.take(slice(at, at + rows)), firth) for at in range(0, len(y) or 1, rows)])


def _least_squares(designs: Designs, values: Array, weights: Array) -> Array:
    return _solve(inverse_root(designs.gram(weights)), designs.transposed_times(weights * values))


def _solve(root: Array, vectors: Array) -> Array:
    """R·Rᵀ·v."""
    return np.asarray(np.einsum("rij,rj->ri", root, np.einsum("rji,rj->ri", root, vectors)))


def _climb(batch: _Batch, firth: bool) -> Array:
    shape = (len(batch.y), batch.designs.columns.shape[-2])
    fitted, rows, start = np.full(shape, np.nan), np.arange(len(batch.y)), batch.family.start(batch.y)
    theta = np.zeros(shape) if start is None else _least_squares(batch.designs, start, np.exp(start))
    eta = batch.designs.times(theta)
    for count in range(_MOST_STEPS):
        if not len(rows):
            break
        exact = firth and count >= _SCORING_STEPS
        step, singular = _firth_step(batch, eta, exact) if firth else _newton_step(batch, eta)
        move = batch.designs.times(step)
        size = abs(move).max(axis=1)
        converged = ~singular & (size < (_LAST_SCORING_MOVE if firth else _LAST_NEWTON_MOVE))
        fitted[rows[converged]] = (theta + step)[converged]
        going = ~singular & ~converged & np.isfinite(size)
        if not firth and count and len(far := np.flatnonzero(going & (size > 0.9))):
            going[far] = ~_separated(batch.family, batch.y[far], eta[far], move[far], size[far])
        # From θ = 0 a logistic step is safe at any length, as the weights are at their largest there.
        limit = np.inf if start is None and not count else _LAST_NEWTON_MOVE if exact else _SAFE_MOVE
        if len(risky := np.flatnonzero(going & (size > limit))):
            share = _uphill_share(batch.take(risky), theta[risky], step[risky], firth)[:, None]
            step[risky] *= share
            move[risky] *= share
        theta += step
        eta += move
        if not going.all():
            batch, rows, theta, eta = batch.take(going), rows[going], theta[going], eta[going]
    return fitted


def _separated(family: CountFamily, y: Array, eta: Array, move: Array, size: Array) -> Array:
    """Whether θ itself, or its step, is a direction in which the likelihood rises for ever."""
    completely = family.opposition(y, eta).max(axis=1) < 0
    return np.asarray(completely | (family.opposition(y, move).max(axis=1) <= _LEAST_OVERLAP * size))


def _newton_step(batch: _Batch, eta: Array) -> tuple[Array, Array]:
    """The step in θ, and whether the information is singular."""
    residuals, weights = batch.family.derivatives(batch.y, eta)
    root = inverse_root(batch.designs.gram(weights))
    return _solve(root, batch.designs.transposed_times(residuals)), _singular(root)


def _singular(root: Array) -> Array:
    return np.asarray(~(root.diagonal(axis1=1, axis2=2) < _LARGEST_ROOT).all(axis=1))


def _firth_step(batch: _Batch, eta: Array, exact: bool) -> tuple[Array, Array]:
    """As `_newton_step`, for the modified score Xᵀ(r + h·w′/2w) with leverages h (Firth, 1993).

    The curvature is the information alone, unless `exact` and the penalised likelihood is concave there.
    """
    family, designs, y = batch
    residuals, weights = family.derivatives(y, eta)
    root = np.ascontiguousarray(inverse_root(information := designs.gram(weights)))
    leverages = weights * designs.squared_lengths(root)
    slopes, bends = family.weight_derivatives(y, residuals, weights)
    score, singular = designs.transposed_times(residuals + leverages * slopes / 2), _singular(root)
    if exact:
        # For each coefficient, the derivative of the information I, as Rᵀ·∂I·R where R·Rᵀ is the inverse of I.
        changes = [root.mT @ designs.gram(weights * slopes * x) @ root for x in np.moveaxis(designs.columns, -2, 0)]
        flat = np.stack(changes, axis=1).reshape(*score.shape, -1)
        better = inverse_root(information + (flat @ flat.mT - designs.gram(leverages * bends)) / 2)
        root = np.where(_singular(better)[:, None, None], root, better)
    return _solve(root, score), singular


def _uphill_share(batch: _Batch, theta: Array, step: Array, firth: bool) -> Array:
    """The largest of 1, 1/2, 1/4… of each step that does not lower the objective."""
    floor = _objective(batch, theta, firth)
    floor -= 1e-13 * abs(floor)
    share, rows = np.ones(len(theta)), np.arange(len(theta))
    for _ in range(_MOST_HALVINGS):
        reached = _objective(batch.take(rows), theta[rows] + share[rows, None] * step[rows], firth)
        if not len(rows := rows[~(reached >= floor[rows])]):
            break
        share[rows] /= 2
    return share


def _objective(batch: _Batch, theta: Array, firth: bool) -> Array:
    family, designs, y = batch
    logs = family.log_likelihood(y, designs.columns, theta[..., None])[:, 0]
    if firth:
        root = inverse_root(designs.gram(family.derivatives(y, designs.times(theta))[1]))
        logs -= np.log(root.diagonal(axis1=1, axis2=2)).sum(axis=1)
    return logs
