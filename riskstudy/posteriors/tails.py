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


class Tails(NamedTuple):
    improper: Array
    """For each row, whether the density has no finite integral."""
    moments: Array
    """For each coordinate and row, the order from which moments are infinite."""


@np.errstate(all="ignore")
def tails(density: UnnormalisedPosterior) -> Tails:
    """What the rate at which each density falls away says of its integral and moments.

    For one or two numbers this reads the tails of the marginal densities. For more, it can only look along each
    axis from one point, and may miss a ridge: a sampler's chains then drift apart, and fail their checks.
    """
    joint, coordinates = density.joint, density.coordinates
    unlimited = np.full((coordinates.dimension, density.size), np.inf)
    if coordinates.dimension > 1 and joint.proper:
        return Tails(np.zeros(density.size, dtype=bool), unlimited)
    if coordinates.dimension <= 2:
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
    improper = np.any([each.improper for each in densities], axis=0)
    return Tails(improper, np.array([each.moments.min(axis=0) for each in densities]))
