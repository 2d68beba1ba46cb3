"""Dominance for every θ between two rules for normal means that commute with rotations, under squared error.

Such a rule moves y along its own direction to the signed length g(‖y‖). Everything here is in units of the sd. Two
arguments need only g, and each is checked numerically over `CHECKED`:

Stein (1981). If g has no jump and no steep pole at 0, then with r = ‖y‖ and h = g − r the risk is the mean of
p + h² + 2h′ + 2(p − 1)h/r. A rule for which that is nowhere higher, and somewhere lower, has lower risk at every θ.

Baranchik (1964). Where g is negative, 0 is a better estimate at every θ, as y is more likely to point toward θ than
away from it.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from riskstudy.core.types import Array

CHECKED = (1e-6, 1e6)
"""The least and the greatest length of the data."""
_LOGS = np.log(np.geomspace(*CHECKED, 2801))
_LENGTHS, _EDGES = np.exp(_LOGS), _LOGS[::4]
EVALUATIONS = 4 * len(_LENGTHS)
"""About how many data sets a rule is given."""
_LEAST_JUMP = 1e-7
_MOST_ZOOMS, _MOST_ROUGH = 14, 1024
_STEP = 1e-5
"""That of the central differences, relative to the length."""
_ROUNDING = 1e-9
"""Their relative error, with room to spare."""


class _Profile(NamedTuple):
    """A rule at some lengths of the data."""

    length: Array
    """That of its estimate."""
    excess: Array
    """Stein's unbiased estimate of its risk, less p."""
    error: Array
    """A bound on the numerical error of that."""


class RadialRule:
    """A rule for `p` means, given as the map from lengths of the data to signed lengths of its estimates."""

    def __init__(self, radial: Callable[[Array], Array], p: int) -> None:
        self._radial, self._p = radial, p

    @cached_property
    def rough_lengths(self) -> Array | None:
        """More lengths to check, around each corner or steep stretch. None if the rule jumps, fails or is noisy.

        Each step whose fourth difference is large is cut in four. That of a corner then fades, and a jump's does not.
        """
        starts, ends, found = _EDGES[:-1], _EDGES[1:], []
        for _ in range(_MOST_ZOOMS):
            logs = np.linspace(starts, ends, 5, axis=1)
            found.append((lengths := np.exp(logs)).ravel())
            moves = self._radial(lengths.ravel()).reshape(lengths.shape) - lengths
            if len(starts) > 4 * _MOST_ROUGH or not np.isfinite(moves).all():
                return None
            allowed = _LEAST_JUMP * (1 + abs(moves).max(axis=1)) + 1e-14 * lengths[:, -1]
            if not (rough := abs(np.diff(moves, 4, axis=1)[:, 0]) > allowed).any():
                return np.concatenate([_LENGTHS[:1], *found[1:]])
            starts, ends = logs[rough, :-1].ravel(), logs[rough, 1:].ravel()
        return None

    @cached_property
    def is_mild_at_zero(self) -> bool:
        """Whether h grows more slowly than r^(−p/2), so that the risk is finite. For one mean, h must vanish."""
        lengths = CHECKED[0] * np.array([1.0, 10])
        nearer, farther = abs(self._radial(lengths) - lengths)
        power = min(self._p / 2 - 0.1, 20) if self._p > 1 else -0.5
        return bool(nearer <= farther * 10**power + 1e-15)

    @cached_property
    def _usual(self) -> _Profile:
        return self._at(_LENGTHS)

    def profile(self, more: Array) -> _Profile:
        """The rule at the usual lengths, and then at `more`."""
        return _Profile(*map(np.concatenate, zip(self._usual, self._at(more), strict=True)))

    def _at(self, r: Array) -> _Profile:
        lengths = np.outer([1 - _STEP, 1, 1 + _STEP], r)
        below, g, above = self._radial(lengths.ravel()).reshape(lengths.shape)
        slope = (above - below) / (lengths[2] - lengths[0])
        terms = np.array([(g - r) ** 2, 2 * (slope - 1), 2 * (self._p - 1) * (g - r) / r])
        return _Profile(g, terms.sum(axis=0), _ROUNDING * (abs(terms).sum(axis=0) + abs(g) / r))


def argument_for(winner: RadialRule, loser: RadialRule) -> Literal["stein", "baranchik"] | None:
    """The argument that shows `winner` to have lower risk than `loser` at every θ, if either does."""
    if winner.rough_lengths is None or loser.rough_lengths is None or not winner.is_mild_at_zero:
        return None
    more = np.concatenate([winner.rough_lengths, loser.rough_lengths])
    own, other = winner.profile(more), loser.profile(more)
    rounding = 1e-12 * (np.concatenate([_LENGTHS, more]) + abs(own.length))
    if (abs(own.length - other.length.clip(0)) <= rounding).all() and (other.length < -_LEAST_JUMP).any():
        return "baranchik"
    gap, error = own.excess - other.excess, own.error + other.error
    return "stein" if loser.is_mild_at_zero and (gap <= error).all() and (gap < -100 * error).any() else None
