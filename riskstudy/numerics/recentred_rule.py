"""A short quadrature rule for each of many smooth densities on the line, for use as the weights of a mixture.

It is the trapezoid rule in t, where u = center + width·sinh(t). Each pass moves the centre and the width to the mean
and sd that the last one found. `Trapezoid` would first search for each mode, which costs more than all of this.
"""

from collections.abc import Callable

import numpy as np

from riskstudy.core.types import Array
from riskstudy.numerics.peaks import no_nan
from riskstudy.numerics.rules import total

_FIRST_SIZE, SIZE, _PASSES = 13, 72, 3
_FIRST_REACH, _REACH = 8.0, 22.0
"""How far the nodes run on each side of the centre."""
_AGREEMENT = 1e-4
"""Between the rules on the odd and the even nodes. The whole rule is then good to about 1e-7 or better."""
_NEGLIGIBLE = 1e-8


@np.errstate(all="ignore")
def recentred_rule(log_density: Callable[[Array, Array], Array], probes: Array, rows: Array) -> tuple[Array, Array]:
    """Nodes and probabilities, (SIZE, rows). The probabilities are NaN for a density that the rule cannot resolve.

    `log_density(u, rows)` is up to a constant, and `probes`, (probes, rows), has a point near each of its peaks.
    """
    heights = no_nan(log_density(probes, rows))
    live = np.arange(len(rows))
    center, width = probes[heights.argmax(axis=0), live], np.ones(len(rows))
    nodes, probabilities = np.zeros((SIZE, len(rows))), np.full((SIZE, len(rows)), np.nan)
    for size, reach in [(_FIRST_SIZE, _FIRST_REACH)] + [(SIZE, _REACH)] * _PASSES:
        step = np.arcsinh(reach / width) * 2 / (size - 1)
        t = step * (np.arange(size)[:, None] - (size - 1) / 2)
        u = center + width * np.sinh(t)
        logs = no_nan(log_density(u, rows[live]))
        top = logs.max(axis=0)
        weights = np.exp(np.maximum(logs - top, -200)) * np.cosh(t)
        weights /= total(weights)

        # A probe that stands above both of its neighbours marks a peak that the nodes have missed.
        places = np.nan_to_num(np.arcsinh((probes[:, live] - center) / width) / step + (size - 1) / 2)
        before = places.clip(0, size - 2).astype(int)
        beside = np.maximum(*(np.take_along_axis(logs, at, axis=0) for at in (before, before + 1)))
        sound = (heights[:, live] < np.maximum(beside + 0.5, top + np.log(_NEGLIGIBLE))).all(axis=0)
        sound &= (abs(total(weights[::2]) - 0.5) < _AGREEMENT / 2) & (weights[0] + weights[-1] < _NEGLIGIBLE)
        if (done := sound & (size == SIZE)).any():
            nodes[:, live[done]], probabilities[:, live[done]] = u[:, done], weights[:, done]

        center = total(weights * u)
        width = np.maximum(np.sqrt(total(weights * np.square(u - center))), width * step / 2).clip(0, 1)
        live, center, width = live[~done], center[~done], width[~done]
        if not len(live):
            break
    return nodes, probabilities
