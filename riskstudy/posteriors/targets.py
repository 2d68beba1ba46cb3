"""The posterior of what is estimated."""

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution
from riskstudy.models.target import Target
from riskstudy.posteriors.base import Posterior


def posterior_of(target: Target, posterior: Posterior) -> Distribution:
    """The posterior of the target, with everything else integrated out."""
    if target.is_random:
        return posterior.predictive()
    if target.through is None:
        return posterior.of(target.of)
    name, coordinate, function = target.through
    marginal = posterior.marginal(name, coordinate)
    return marginal if function is None else marginal.map(function)


def mean_of(target: Target, posterior: Posterior) -> Array:
    """E[g(θ) | x], or a value that is not finite where that does not exist."""
    return posterior_of(target, posterior).mean()
