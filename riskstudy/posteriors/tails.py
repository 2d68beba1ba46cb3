"""Whether a posterior is proper, and which moments it has, for methods that could not tell."""

from typing import NamedTuple

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.mode import along
from riskstudy.numerics.unconstrain import UnconstrainedDensity
from riskstudy.posteriors.conjugate import ConjugatePosterior, is_conjugate
from riskstudy.posteriors.exact import solve
from riskstudy.posteriors.quadrature import marginal_density
from riskstudy.posteriors.unnormalised import UnnormalisedPosterior
from riskstudy.posteriors.vectors import unpacked
from riskstudy.priors.joint import Independent


class Tails(NamedTuple):
    improper: Array
    """For each row, whether the density has no finite integral."""
    moments: Array
    """For each coordinate and row, the order from which moments are infinite."""


@np.errstate(all="ignore")
def tails(density: UnnormalisedPosterior) -> Tails:
    """What the rate at which each density falls away says of its integral and moments.

    For one or two numbers this reads the tails of the marginal densities. For more, it can only look along each
    axis from one point, and may miss a ridge: a sampler's chains then drift apart, and fail their checks. Under
    independent Cauchy priors, the axes settle which means a logistic regression has (Ghosh, Li and Mitra, 2018).
    """
    joint, coordinates = density.joint, density.coordinates
    unlimited = np.full((coordinates.dimension, density.size), np.inf)
    surely_proper = coordinates.dimension > 1 and joint.proper
    if surely_proper and all("normal" in prior.kernels for prior in joint.scalar_priors.values()):
        return Tails(np.zeros(density.size, dtype=bool), unlimited)
    if coordinates.dimension <= 2 and not surely_proper:
        scalars = unpacked(density)
        densities = [marginal_density(scalars, name, solve) for name in scalars.joint.scalar_priors]
    elif is_conjugate(joint):
        return Tails(ConjugatePosterior(density).failures() != "", unlimited)
    else:
        start = coordinates.unfold(density.guessed_points()[:, 0], np.arange(density.size))[0]
        lines = [coordinates.lines[name] for name, size in coordinates.sizes.items() for _ in range(size or 1)]

        def log(values: Array, rows: Array) -> Array:
            return density.log(coordinates.split(values), rows)

        densities = [
            UnconstrainedDensity(along(log, start, axis), line, density.size) for axis, line in enumerate(lines)
        ]
    improper = np.any([each.improper for each in densities], axis=0) & (not surely_proper)
    return Tails(improper | separated(density), np.array([each.moments.min(axis=0) for each in densities]))


def is_flat_in_theta(joint: Independent) -> bool:
    prior = joint.scalar_priors.get("theta")
    return prior is not None and prior.kernels.get("normal") == (0, 0)


def separated(density: UnnormalisedPosterior) -> Array:
    """The rows that have a flat prior and no MLE, and so a ridge along which the density never falls."""
    if not (density.model.why_no_mle and is_flat_in_theta(density.joint)):
        return np.zeros(density.size, dtype=bool)
    return np.asarray(np.isnan(density.model.mle(density.statistic)["theta"]).reshape(density.size, -1).any(axis=1))
