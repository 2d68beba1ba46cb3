"""Whether a posterior is proper, and which moments it has, for methods that could not tell."""

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.mode import along
from riskstudy.numerics.unconstrain import UnconstrainedDensity
from riskstudy.posteriors.conjugate import Conjugate, prior_kernel
from riskstudy.posteriors.exact import marginal_density
from riskstudy.posteriors.unnormalised import UnnormalisedPosterior
from riskstudy.posteriors.vectors import unpacked


@np.errstate(all="ignore")
def tails(product: UnnormalisedPosterior) -> tuple[Array, Array]:
    """Which rows are improper, and for each coordinate, (d, size), the order from which its moments are infinite.

    For one or two numbers this reads the tails of the marginal densities. For more, it can only look along each
    axis from one point, and may miss a ridge: a sampler's chains then drift apart, and fail their checks.
    """
    joint, coordinates = product.joint, product.coordinates
    unlimited = np.full((coordinates.dimension, product.size), np.inf)
    if coordinates.dimension > 1 and joint.proper:
        return np.zeros(product.size, dtype=bool), unlimited
    if coordinates.dimension <= 2:
        scalars = unpacked(product)
        densities = [marginal_density(scalars, name) for name in scalars.joint.scalar_priors]
    elif list(joint.scalar_priors) == ["theta"] and prior_kernel(joint):
        return Conjugate(product).failures() != "", unlimited
    else:
        start = coordinates.unfold(product.guessed_points()[:, 0], np.arange(product.size))[0]
        lines = [coordinates.lines[name] for name, size in coordinates.sizes.items() for _ in range(size or 1)]

        def log(values: Array, rows: Array) -> Array:
            return product.log(coordinates.split(values), rows)

        densities = [
            UnconstrainedDensity(along(log, start, axis), line, product.size) for axis, line in enumerate(lines)
        ]
    improper = np.any([density.improper for density in densities], axis=0)
    return improper, np.array([density.moments.min(axis=0) for density in densities])
