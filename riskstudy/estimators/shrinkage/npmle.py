"""Nonparametric empirical Bayes."""

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.estimators.base import Decision, Problem, Rule
from riskstudy.estimators.plug_in import for_any_target
from riskstudy.estimators.shrinkage.common import _FitsPrior, known_sds
from riskstudy.estimators.shrinkage.kernels import NORMAL, OF_COUNTS
from riskstudy.estimators.shrinkage.kiefer_wolfowitz import MOST_MEANS, TOO_WIDE, fit_mixing
from riskstudy.models.count_means import CountMeans
from riskstudy.numerics.chunks import in_chunks, power_of_two


class Npmle(_FitsPrior):
    """The posterior mean under the prior that maximises the marginal likelihood over all distributions.

    This is Kiefer and Wolfowitz's (1956) nonparametric MLE, as a rule for normal means by Jiang and Zhang (2009).
    It takes many Poisson or binomial counts too.
    It gives no intervals: the fitted prior has few atoms, and its posterior intervals cover far too seldom.
    """

    @for_any_target
    def rule(self, problem: Problem) -> Rule:
        counts = problem.model if isinstance(problem.model, CountMeans) else None
        kernel, sd = (
            (OF_COUNTS[counts.conjugacy], 0.5 / counts.sizes**0.5) if counts else (NORMAL, known_sds(problem, self))
        )
        if len(sd) > MOST_MEANS:
            raise InputError(f'npmle takes up to {MOST_MEANS:,} means, not {len(sd):,}. Use "spike_and_slab".')

        def summarise(y: Array, atoms: Array, weights: Array) -> Decision:
            posterior = kernel(atoms, y, sd)
            posterior *= weights[:, :, None]
            posterior /= posterior.sum(axis=1, keepdims=True)
            atoms = kernel.theta(atoms)
            # Measured from one atom, the mean under a point mass is that atom exactly.
            first = np.take_along_axis(atoms, weights.argmax(axis=1)[:, None], axis=1)
            mean = first + ((atoms - first)[:, None, :] @ posterior)[:, 0]
            if not self.details:
                return {"estimate": mean}
            return {
                "estimate": mean,
                "se": np.sqrt((posterior * np.square(atoms[:, :, None] - mean[:, None, :])).sum(axis=1)),
                "prior_atoms": (weights > 0).sum(axis=1),
            }

        def decide(y: Array) -> Decision:
            y = np.ascontiguousarray(kernel.place(y / counts.sizes) if counts else y)
            prior = fit_mixing(y, sd, kernel)
            decision: Decision = in_chunks(summarise, 2**17 // (prior.atoms[0].size * len(sd)), y, *prior)
            return decision

        return Rule(
            lambda y: in_chunks(decide, 2**16 // max(len(sd), 64), y),
            gives=frozenset({"estimate", "se", "prior_atoms"} if self.details else {"estimate"}),
            batch=power_of_two(2**17 / (len(sd) + 20)),
            failure=TOO_WIDE,
        )
