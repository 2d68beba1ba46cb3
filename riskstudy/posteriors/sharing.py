"""One density for all the rules of a simulation that have the same prior, so that its grid is found once.

Only the grid is shared, which depends on the prior and the data alone. So no result depends on the other rules.
"""

import weakref
from typing import Any

import numpy as np

from riskstudy.posteriors.unnormalised import UnnormalisedPosterior
from riskstudy.priors.joint import Independent

_densities: dict[tuple[int, int, str], UnnormalisedPosterior] = {}
"""By batch of data sets, model and prior. Each is dropped when its batch is."""


def shared_density(joint: Independent, statistic: Any) -> UnnormalisedPosterior:
    """The density for some simulated statistics: the same object again, if they were the last that were asked about."""
    numbers = isinstance(statistic, np.ndarray) and statistic.dtype != object
    # The key names a user's function, but does not tell it from another of that name.
    if not (numbers and joint.key and joint.normalised) or any(prior.opaque for prior in joint.scalar_priors.values()):
        return UnnormalisedPosterior(joint, statistic, simulated=True)
    batch = statistic.base if isinstance(statistic.base, np.ndarray) else statistic
    key = id(batch), id(joint.model), joint.key
    if (density := _densities.get(key)) is None:
        weakref.finalize(batch, _densities.pop, key, None)
    if density is None or not np.array_equal(density.statistic, statistic):
        density = _densities[key] = UnnormalisedPosterior(joint, statistic.copy(order="K"), simulated=True)
    return density
