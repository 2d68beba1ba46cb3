"""Benchmarks that see the truth, and bound what rules of their kind can do."""

from functools import partial

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.estimators.base import Estimator, Problem, Rule
from riskstudy.estimators.shrinkage.common import Point, fixed_point, known_sds
from riskstudy.losses.base import Loss
from riskstudy.models.sphere import squared_length
from riskstudy.numerics.chunks import in_chunks, power_of_two

_ENTRIES = 2**16


class OracleLinear(Estimator):
    """The best rule of the form c + k(y − c), knowing θ: k = ‖θ − c‖²/(‖θ − c‖² + Σ sd²).

    With a common sd, James-Stein's risk exceeds this rule's by at most 2·sd².
    """

    center: Point = 0.0
    """c: a number, or a list with one for each mean."""

    def rule(self, problem: Problem) -> Rule:
        sd = known_sds(problem, self)
        center, noise = fixed_point(self.center, len(sd)), squared_length(sd)

        def factor(theta: Array) -> Array:
            signal = squared_length(theta - center)
            return np.asarray(signal / (signal + noise))

        def decide(y: Array, truth: Params) -> Array:
            kept = factor(truth["theta"])[..., None]
            return np.asarray(kept * y + (1 - kept) * center if center.any() else kept * y)

        def risk(loss: Loss, theta: Array) -> Array | None:
            weight = loss.squared_error_weight(len(sd))
            return None if weight is None else weight * noise * factor(theta)

        return Rule(decide, needs=frozenset({"truth"}), risk=risk)


class OracleSeparable(Estimator):
    """The best rule that applies one function t to every coordinate, knowing θ (Robbins, 1951).

    It is t(y) = Σ θ_j·f_j(y) / Σ f_j(y), where f_j is the density of the j-th observation: the posterior mean
    when the prior is the true means' own distribution, which `npmle` estimates. With unequal sds t does not see
    the sd, so a rule that does may beat it.
    """

    def rule(self, problem: Problem) -> Rule:
        sd = known_sds(problem, self)
        p = len(sd)

        def decide(y: Array, truth: Params) -> Array:
            theta = np.asarray(truth["theta"], dtype=float)
            if theta.ndim == 2:
                return np.asarray(in_chunks(partial(_average, sd=sd, counts=np.ones(p)), _ENTRIES // p**2, y, theta))
            pairs, counts = np.unique(theta + 1j * sd, return_counts=True)
            return _average(y.reshape(1, -1, order="F"), pairs.real[None], pairs.imag, counts).reshape(-1, len(y)).T

        return Rule(decide, needs=frozenset({"truth"}), batch=power_of_two(2**28 / p**2))


def _average(y: Array, atoms: Array, sd: Array, counts: Array) -> Array:
    """The posterior mean at each y, (batch, values), when θ is one of its row's `atoms`, with these sds and counts."""
    log_heights, factors = np.log(counts / sd)[:, None], -0.5 / sd[:, None] ** 2

    def at(columns: Array) -> Array:
        weights = columns.T[:, None, :] - atoms[:, :, None]
        np.square(weights, out=weights)
        weights *= factors
        weights += log_heights
        weights -= weights.max(axis=1, keepdims=True)
        np.exp(weights.clip(-700, 0, out=weights), out=weights)
        return np.asarray((atoms[:, None, :] @ weights)[:, 0] / weights.sum(axis=1)).T

    return np.asarray(in_chunks(at, _ENTRIES // atoms.size, y.T)).T
