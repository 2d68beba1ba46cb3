"""Is an expectation finite? The growth of a function, set against the decay of the probability beyond it.

Follow a path out into a tail, or in toward a pole. If the function grows like P^(−ξ), where P is the probability of
lying farther along, then ξ is its tail index: its mean is infinite for ξ ≥ 1, and its variance for ξ ≥ ½. At distance
ρ from a pole that d directions lead off, P goes as ρ^d. In a tail it is the density times the distance, if the
density falls like a power. Only ratios matter, so constants may be left out of both.
"""

from typing import NamedTuple

import numpy as np

from riskstudy.core.types import Array

BORDER = 0.99
"""An index from here up counts as 1, at which the mean diverges like a logarithm."""
_LARGE = np.log(1e30)
"""An infinite value that follows one this large is an overflow."""


class Growth(NamedTuple):
    """What each path shows."""

    tail_index: Array
    """The lesser ξ of the last two stretches, so that one jump does not count; or 0 with too few points."""
    infinite: Array
    """Whether ξ has reached 1 and is not falling back, so that the mean is infinite."""

    @property
    def doubtful(self) -> Array:
        """Whether the mean is infinite, or else has most of its weight beyond the end of the path."""
        return self.tail_index >= BORDER


@np.errstate(all="ignore")
def growth(log_size: Array, log_probability: Array, jumps: Array | bool = True) -> Growth:
    """Judge the paths that run along axis 0, from the middle of the distribution outward.

    Parameters
    ----------
    log_size
        The log of the function's absolute value at three or more points of each path. NaN marks a point to pass over.
    log_probability
        The log of the probability beyond each point. It broadcasts against `log_size`.
    jumps
        Whether to believe an infinite value that no growth leads up to, on all paths or on each. Say no where
        rounding could have caused it.

    Examples
    --------
    >>> x = np.array([1e2, 1e4, 1e6])  # A t distribution on 2 degrees of freedom has a mean, but no variance.
    >>> growth(np.log([x, x**2]).T, -2 * np.log(x)[:, None]).infinite.tolist()
    [False, True]
    """
    log_size, log_probability = np.broadcast_arrays(log_size, log_probability)
    overflowed = np.logical_or.accumulate(log_size == np.inf)
    usable = np.isfinite(log_size + log_probability) & ~overflowed
    # The running maximum, since a function that passes near zero is not growing when it recovers.
    highest = np.maximum.accumulate(np.where(usable, log_size, -np.inf))
    last_three = np.argsort(usable, axis=0, kind="stable")[-3:]
    known, sizes, rarities = (np.take_along_axis(each, last_three, 0) for each in (usable, highest, -log_probability))
    earlier, last = np.where(known[:-1], np.diff(sizes, axis=0) / np.diff(rarities, axis=0), 0)
    # An index that still falls, as that of e^x in a normal tail does, may yet come below 1.
    settled = np.minimum(earlier, last - 8 * np.maximum(earlier - last, 0)) >= BORDER
    explodes = (last > 1.5 * earlier) & (earlier > 0) & (sizes[-1] > np.log(1e3))
    endless = overflowed[-1] & (explodes | (jumps & ((sizes[-1] < _LARGE) | ~known[0])))
    return Growth(np.where(endless, np.inf, np.minimum(earlier, last)), settled | endless)
