"""Finding where a batch of densities lies, before integrating or sampling it."""

from dataclasses import dataclass

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.peaks import RowFunction, climb, grid_peaks, no_nan

_SCALES = 10.0 ** np.linspace(-12, 12, 49)
_SCAN = np.sinh(np.concatenate([np.linspace(0, 9, 109), np.linspace(9.2, 25, 60)]))
_MOST_PEAKS = 8


@dataclass(frozen=True)
class ModeSearch:
    """The highest peak of each density, and where else to look, in unconstrained coordinates."""

    center: Array
    height: Array
    width: Array
    probes: Array
    """(probes, size): points at or near the other peaks."""
    probe_heights: Array


@np.errstate(all="ignore")
def mode_search(function: RowFunction, probes: Array, thorough: bool = False) -> ModeSearch:
    """Climb from the highest of `probes`. With `thorough`, also scan for peaks that no probe is near.

    A probe that is not on the line gives way to its middle.
    """
    rows, probes = np.arange(probes.shape[1]), np.where(np.isfinite(probes), probes, 0.0)
    heights = no_nan(function(probes, rows))
    best = heights.argmax(axis=0)
    start, height = probes[best, rows], heights[best, rows]
    if len(lost := np.flatnonzero(height == -np.inf)):
        offsets = np.concatenate([-_SCALES, _SCALES])[:, None]
        trials = np.concatenate(
            [np.nan_to_num(start[lost]) + offsets, np.broadcast_to(offsets, (len(offsets), len(lost)))]
        )
        values = no_nan(function(trials, lost))
        start[lost], height[lost] = trials[values.argmax(axis=0), np.arange(len(lost))], values.max(axis=0)
    center, height, width = climb(function, start, height, rows)
    if not thorough:
        return ModeSearch(center, height, width, probes, heights)
    grid = np.sort(np.concatenate([center + width * np.concatenate([-_SCAN[1:], _SCAN])[:, None], probes]), axis=0)
    values = no_nan(function(grid, rows))
    positions, real = grid_peaks(values, _MOST_PEAKS)
    peaks, tops, widths = (np.tile(part, (len(real), 1)) for part in (center, height, width))
    owners = np.nonzero(real)[1]
    peaks[real], tops[real], widths[real] = climb(
        function, grid[positions[real], owners], values[positions[real], owners], owners
    )
    best = tops.argmax(axis=0)
    return ModeSearch(peaks[best, rows], tops[best, rows], widths[best, rows], peaks, tops)
