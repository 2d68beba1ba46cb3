"""How much a prior weights each point of a risk curve."""

from typing import Any

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.samplers.streams import Streams
from riskstudy.priors.joint import Independent, Joint

_DRAWS = 2**13
_MOST_COORDINATES = 1000


def prior_weights(prior: Joint, thetas: list[Any]) -> list[float]:
    """For each θ of a curve, the prior probability of the values in the curve's range to which it is the nearest.

    There are none unless θ, or the norm of a vector θ, moves in one direction.
    """
    if "theta" not in prior.model.parameters or thetas[0] is None or np.size(thetas[0]) > _MOST_COORDINATES:
        return []
    sizes = _sizes(np.array(thetas))
    if abs(np.sign(np.diff(sizes)).sum()) < len(sizes) - 1:
        return []
    way, edges = 1 if sizes[0] < sizes[1] else -1, np.r_[sizes[0], (sizes[1:] + sizes[:-1]) / 2, sizes[-1]]
    return list(_probabilities(prior, edges[::way])[::way].tolist())


def _sizes(thetas: Array) -> Array:
    flat = thetas.reshape(len(thetas), -1)
    return flat[:, 0] if flat.shape[1] == 1 else np.linalg.norm(flat, axis=1)


def _probabilities(prior: Joint, edges: Array) -> Array:
    """That θ, or its norm, lies between each edge and the next. For a norm they come from draws."""
    if isinstance(prior, Independent) and "theta" in prior.scalar_priors and not prior.model.parameters["theta"].size:
        return np.diff(prior.law().cdf(np.r_[np.nextafter(edges[0], -np.inf), edges[1:]]))
    sizes = _sizes(np.asarray(prior.draw(Streams("prior weights").window(0, _DRAWS))["theta"]))
    return np.asarray(np.histogram(sizes, edges)[0] / _DRAWS)
