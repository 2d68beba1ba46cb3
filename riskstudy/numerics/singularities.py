"""Finding the corners, jumps and poles in panels that miss their tolerance.

Halving alone would need thirty or so new pairs of panels for each. A corner is fenced in by the nodes beside it, a
jump is found by bisection, and the last sliver around a pole is integrated as a power of the distance.
"""

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.panels import AT_JUMP, EITHER_END, NARROW, ORDER, PLACES, PanelFunction, Panels

_SPACINGS = np.diff(PLACES)[:, None]


def around_corners(steps: Array) -> Array:
    """For each panel, the nodes on both sides of where it does most of its bending, or else its middle node twice.

    `steps` are the changes in the rough factor from each node to the next.
    """
    bends = abs(np.diff(steps / _SPACINGS, axis=1))
    shares = (bends / (bends.sum(axis=1, keepdims=True) + 1e-300)).max(axis=0)
    node = shares.argmax(axis=0)
    return np.where(shares.max(axis=0) > 0.35, [node, node + 2], ORDER // 2)


def at_jumps(
    function: PanelFunction, panels: Panels, places: Array, steps: Array, precision: Array, sections: int
) -> tuple[Array, list[Panels]]:
    """The positions of the panels in which a jump is found, and the slivers that hold those jumps, if any do.

    `places` are the panels' nodes. A jump is located to within its owner's `precision`, by cutting its bracket into
    `sections` parts at a time.
    """
    steps = abs(steps)
    slopes, beside = steps / _SPACINGS, np.zeros(steps.shape)
    beside[:, 1:] = slopes[:, :-1]
    np.maximum(beside[:, :-1], slopes[:, 1:], out=beside[:, :-1])
    sudden = (slopes > 4 * beside) & (steps > 0.01 * steps.max(axis=1, keepdims=True))
    # In a narrow panel, too few steps are left to tell a jump from a pole.
    rows = np.flatnonzero(sudden.any(axis=(0, 1)) & (panels.high - panels.low > NARROW))
    if not len(rows):
        return rows, []
    sudden, owner = sudden[..., rows], panels.owner[rows]
    channel = sudden.any(axis=1).argmax(axis=0)
    node = (steps[..., rows] * sudden)[channel, :, np.arange(len(rows))].argmax(axis=1)
    sides = [node, node + 1]
    ends, values = places[sides, rows], panels.samples[:, sides, rows].swapaxes(0, 1)
    real = _close_in(function, owner, channel, ends, values, precision[owner], sections)
    if not real.any():
        return rows[real], []
    owner, (low, high), values = owner[real], ends[:, real], values[..., real]
    halves = values * (function(low[None], owner).smooth[:, 0] * (high - low) / 2)
    value, lasting = halves.sum(axis=0), abs(halves[1] - halves[0])
    depth, samples = np.full(len(owner), AT_JUMP), values[EITHER_END].swapaxes(0, 1)
    return rows[real], [Panels(owner, low, high, depth, value, 0 * value, lasting, samples)]


def _close_in(
    function: PanelFunction, owner: Array, channel: Array, ends: Array, values: Array, precision: Array, sections: int
) -> Array:
    """Narrow the brackets in place. Those whose step neither fades (a steep slope) nor grows (a pole) are jumps."""
    rows, shares = np.arange(len(owner)), np.linspace(0, 1, sections + 1)[:, None]
    first, sizes = abs(values[1] - values[0])[channel, rows], abs(values).max(axis=0)
    real, enough = np.ones(len(owner), dtype=bool), precision * (1 + abs(ends[0]))
    while len(rows := np.flatnonzero(real & (ends[1] - ends[0] > enough))):
        own, t = np.arange(len(rows)), ends[0, rows] + shares * (ends[1, rows] - ends[0, rows])
        t[-1] = ends[1, rows]
        inside = function(t[1:-1], owner[rows]).rough.swapaxes(0, 1)
        found = np.concatenate([values[:1, :, rows], inside, values[1:, :, rows]])
        steps = abs(np.diff(found[:, channel[rows], own], axis=0))
        sides = steps.argmax(axis=0) + np.arange(2)[:, None]
        ends[:, rows], values[..., rows] = t[sides, own], found[sides, :, own].swapaxes(1, 2)
        growth = steps.max(axis=0) / first[rows]
        real[rows] = (growth > 0.3) & (growth < 3) & np.isfinite(inside).all(axis=(0, 1))
    # One channel may jump where another has a pole.
    return np.asarray(real & ~((abs(values).max(axis=0) > 30 * sizes) & (sizes > 0)).any(axis=0))


def at_poles(function: PanelFunction, panels: Panels) -> Panels:
    """The integrals over slivers, taking the integrand to be a power of the distance from their middles."""
    middle, width = (panels.low + panels.high) / 2, panels.high - panels.low
    rough, smooth, _ = function(middle + np.outer([-16, 16, -4096, 4096], width), panels.owner)
    probes = (rough * smooth).reshape(-1, 2, 2, len(width))
    near, far = abs(probes).sum(axis=2).swapaxes(0, 1)
    power = np.where(far > 0, np.log(near / far) / np.log(256), 0).clip(0, None)
    mass = np.where(power < 0.99, width * near / 2 * 32**power / (1 - power), np.inf)
    value = np.where(np.isinf(mass), np.inf, np.sign(probes[:, 0].sum(axis=1)) * mass)
    return panels._replace(value=value, error=np.zeros(mass.shape), lasting=2 * mass)
