"""Newton-like iterations kept inside a bracket, for many problems at once. SciPy's batched `newton` has no bracket."""

from collections.abc import Callable

import numpy as np

from riskstudy.core.types import Array

_MOST_STEPS = 200


def falling_root(
    step: Callable[[Array, Array], tuple[Array, Array]],
    low: Array,
    high: Array,
    start: Array,
    absolute: float = 0.0,
    relative: float = 0.0,
) -> Array:
    """A root of each of many functions that are positive at `low` and negative at `high`.

    `step(x, rows)` gives the value at x of the functions numbered `rows`, and a proposed move. A move that
    leaves the bracket, or is slow to shorten, gives way to bisection. A row stops after a move within the
    tolerance, so its root does not depend on the other rows.
    """
    root, rows = np.array(start, dtype=float), np.arange(len(start))
    x, last, before = start, np.inf, np.inf
    for _ in range(_MOST_STEPS):
        if not rows.size:
            break
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            value, move = step(x, rows)
        rising = value > 0
        low, high = np.where(rising, x, low), np.where(rising, high, x)
        proposal = x + move
        sound = (proposal >= low) & (proposal <= high) & (np.abs(move) <= before)
        root[rows] = proposal = np.where(sound, proposal, (low + high) / 2)
        moved = np.abs(proposal - x)
        going = moved > absolute + relative * np.abs(proposal)
        before, last = np.broadcast_to(last / 2, going.shape)[going], moved[going]
        rows, x, low, high = rows[going], proposal[going], low[going], high[going]
    return root


def best_in_each(groups: Array, values: Array) -> Array:
    """The position of the largest value in each group, in the order of the groups' numbers."""
    order = np.lexsort((-values, groups))
    return order[np.diff(groups[order], prepend=-1) > 0]
