"""A brief scan for the other peaks of densities of one or two numbers, of which nothing is known."""

from itertools import product

import numpy as np

from riskstudy.numerics.mode import PointFunction, find_mode
from riskstudy.numerics.mode_search import ModeSearch
from riskstudy.numerics.peaks import no_nan

_POSITIVE = np.sinh(np.concatenate([np.arange(1, 8, 0.25), np.arange(8, 20)]))
"""Distances from the known peak, in its widths. Two numbers take every other one."""
_MOST_PEAKS = 6


@np.errstate(all="ignore")
def with_far_peaks(function: PointFunction, found: ModeSearch) -> ModeSearch:
    """`found`, with a probe on each of the highest other peaks that a grid around its centre shows."""
    dimension, size = found.center.shape
    steps = np.concatenate([-_POSITIVE[::dimension][::-1], [0], _POSITIVE[::dimension]])
    offsets = np.array(np.meshgrid(*[steps] * dimension, indexing="ij")).reshape(dimension, -1, 1)
    points = found.center[:, None] + found.width[:, None] * offsets
    values = no_nan(function(points, np.arange(size))).reshape(*[len(steps)] * dimension, size)
    # A density that rises to the edge of the grid is a peak there too.
    walled, peaks = np.pad(values, [(1, 1)] * dimension + [(0, 0)], constant_values=-np.inf), values > -np.inf
    for shifts in set(product(range(3), repeat=dimension)) - {(1,) * dimension}:
        peaks &= values > walled[tuple(slice(shift, shift + len(steps)) for shift in shifts)]
    heights = np.where(peaks, values, -np.inf).reshape(-1, size)
    heights[len(heights) // 2] = -np.inf
    if not (most := min(int((heights > -np.inf).sum(axis=0).max(initial=0)), _MOST_PEAKS)):
        return found
    highest = np.argsort(-heights, axis=0, kind="stable")[:most]
    real = np.take_along_axis(heights, highest, axis=0) > -np.inf
    owners = np.nonzero(real)[1]
    tops = find_mode(lambda point, rows: function(point, owners[rows]), points[:, highest[real], owners][:, None])
    probes, probe_heights = np.repeat(found.center[:, None], most, axis=1), np.full((most, size), -np.inf)
    probes[:, real], probe_heights[real] = tops.point, tops.height
    probes, probe_heights = np.hstack([found.probes, probes]), np.vstack([found.probe_heights, probe_heights])
    return ModeSearch(found.center, found.height, found.width, probes, probe_heights)
