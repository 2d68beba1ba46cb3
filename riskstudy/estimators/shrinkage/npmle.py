"""Nonparametric empirical Bayes."""

from functools import partial

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.estimators.base import Decision, Problem, Rule
from riskstudy.estimators.plug_in import for_any_target
from riskstudy.estimators.shrinkage.common import _FitsPrior, known_sds
from riskstudy.estimators.shrinkage.kernels import NORMAL, OF_COUNTS, Kernel
from riskstudy.estimators.shrinkage.kiefer_wolfowitz import MOST_MEANS, TOO_WIDE, fit_mixing
from riskstudy.models.count_means import CountMeans
from riskstudy.numerics.chunks import in_chunks, power_of_two
from riskstudy.numerics.condense import tallied


class Npmle(_FitsPrior):
    """The posterior mean under the prior that maximises the marginal likelihood over all distributions.

    This is Kiefer and Wolfowitz's (1956) nonparametric MLE, as a rule for normal means by Jiang and Zhang (2009).
    It takes many Poisson or binomial counts too.
    It gives no intervals: the fitted prior has few atoms, and its posterior intervals cover far too seldom.
    """

    @for_any_target
    def rule(self, problem: Problem) -> Rule:
        if isinstance(problem.model, CountMeans):
            p, decide = problem.model.p, partial(self._of_counts, problem.model)
        else:
            sd = known_sds(problem, self)
            p, decide = len(sd), partial(self._under_fitted_prior, NORMAL, sd)
        if p > MOST_MEANS:
            raise InputError(f'npmle takes up to {MOST_MEANS:,} means, not {p:,}. Use "empirical_bayes".')
        return Rule(
            lambda y: in_chunks(decide, 2**16 // max(p, 64), y),
            gives=frozenset({"estimate", "se", "prior_atoms"} if self.details else {"estimate"}),
            batch=power_of_two(2**17 / (p + 20)),
            failure=TOO_WIDE,
        )

    def _of_counts(self, model: CountMeans, x: Array) -> Decision:
        """Counts of one size are fitted and estimated once for each distinct value."""
        kernel, sizes = OF_COUNTS[model.conjugacy], model.sizes
        sd = 0.5 / np.sqrt(sizes)
        if np.ptp(sizes):
            return self._under_fitted_prior(kernel, sd, kernel.place(x / sizes))
        values, times, places = tallied(x)
        found = self._under_fitted_prior(kernel, sd[: times.shape[1]], kernel.place(values / sizes[0]), times / model.p)
        return {name: np.take_along_axis(part, places, 1) if part.ndim > 1 else part for name, part in found.items()}

    def _under_fitted_prior(self, kernel: Kernel, sd: Array, y: Array, shares: Array | None = None) -> Decision:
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

        y = np.ascontiguousarray(y)
        prior = fit_mixing(y, sd, kernel, shares)
        decision: Decision = in_chunks(summarise, 2**17 // (prior.atoms[0].size * len(sd)), y, *prior)
        return decision
