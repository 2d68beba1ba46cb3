"""The derivative of each estimate in its own observation, which Stein's unbiased risk estimate needs."""

import numpy as np

from riskstudy.core.types import Array
from riskstudy.estimators.base import Rule, by_part
from riskstudy.estimators.shrinkage.common import center_subspace
from riskstudy.estimators.shrinkage.empirical_bayes import EmpiricalBayes


def by_differences(rule: Rule, y: Array, sd: Array) -> Array:
    """With over 2,048 values several move at once, with random signs, so that effects on each other average out."""
    rows = np.arange(len(y))
    groups = min(len(y), max(2**22 // len(y), 4))
    steps = np.zeros((groups, len(y)))
    moved = rows % groups, rows
    steps[moved] = np.maximum(1e-4 * sd, 1e-12 * abs(y).max()) * np.random.default_rng(0).choice([-1, 1], len(y))
    decisions = (rule.decide(y + sign * steps) for sign in (1, -1))
    up, down = (by_part(one)["estimate"][moved] for one in decisions)
    return np.asarray((up - down) / ((y + steps[moved]) - (y - steps[moved])))


def of_empirical_bayes(estimator: EmpiricalBayes, y: Array, v: Array, prior_variance: float) -> Array:
    """The estimate is y − v·w·r, where w = 1/(v + A) and r = (I − H)·y is what a weighted regression leaves.

    Each y moves it directly, and through A, whose derivative follows from the equation that A solves.
    """
    pole = center_subspace(estimator.center, estimator.x, len(y))
    basis = np.empty((len(y), 0)) if pole.basis is None else pole.basis
    offsets, w = pole.offset(y), 1 / (v + prior_variance)
    fitting, power = (np.square(v * w), 2) if estimator.method == "sure" else (w, 1)
    solved = np.linalg.inv((basis.T * fitting) @ basis) @ (basis.T * fitting)  # H is basis @ solved.
    r = offsets - basis.dot(solved @ offsets)
    r_by_a = power * basis.dot(solved @ (w * r))
    if prior_variance == 0:
        a_by_y = np.zeros(len(y))
    elif estimator.method == "moments":
        a_by_y = 2 * offsets / pole.codimension
    else:
        c = fitting * w  # A solves Σ c·(r² − 1/w) = 0.
        a_by_y = 2 * (c * r - (c * r).dot(basis).dot(solved)) / (c @ ((power + 1) * w * r * r - 2 * r * r_by_a - power))
    return np.asarray(1 - v * w * (1 - np.einsum("ij,ji->i", basis, solved) - (w * r - r_by_a) * a_by_y))
