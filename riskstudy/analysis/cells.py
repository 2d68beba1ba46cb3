"""The frame that every conclusion is drawn from: a row for each estimator's risk at one point, under one loss.

Its columns have fixed names, and none is a user's factor. Those that say where a cell stands are

    contest     Cells are compared only within one: a setting, a loss and, for Bayes risk, a prior.
    point       The point of the parameter space, numbered from 0 within the contest.
    position    The point as a number, if the parameter space is one factor of numbers, and else NaN.
    estimator   The estimator's number, in the config's order.
    competes    Whether it gets verdicts. Oracles do not.
    reference   Whether the others are measured against it: the reference estimator, or the Bayes rule.

The rest are the fields of `Risk`. Tables of conclusions name their rows by this frame's index, in a column `cell`.
"""

from collections.abc import Iterator, Sequence
from operator import attrgetter

import numpy as np
import pandas as pd

from riskstudy.core.types import Array
from riskstudy.engine.risk import Risk

CELLS_AT_ONCE = 2**13
"""About how many cells, or pairs of cells, are worked on at a time. It bounds memory."""
_NUMBERS = ("estimate", "mcse", "lower", "upper", "exact", "unseen", "penalty")
_COUNTS = ("replications", "failures")
_JUDGED = ("ok", "heavy_tail", "infinite")


def cells_of(risks: Sequence[Risk], **keys: Array) -> pd.DataFrame:
    """A row for each risk, after the columns `keys`. `sound` says whether a verdict can rest on it."""

    def column(name: str, dtype: type) -> Array:
        return np.fromiter(map(attrgetter(name), risks), dtype, len(risks))

    columns = {name: column(name, float) for name in _NUMBERS} | {name: column(name, np.int64) for name in _COUNTS}
    status = column("status", object)
    sound = np.isin(status, _JUDGED) & ~np.isnan(columns["upper"])
    evidence = {"status": status, "sound": sound, "checkpoints": column("checkpoints", object)}
    return pd.DataFrame(keys | columns | evidence, copy=False)


def arrays_of(frame: pd.DataFrame, *names: str) -> dict[str, Array]:
    """These columns of a frame, or all of them. Selecting several with pandas takes ten times as long."""
    return {name: frame[name].to_numpy() for name in names or frame.columns}


def batches(sizes: Array, most: int) -> Iterator[slice]:
    """Runs of consecutive items whose sizes add up to about `most`, or to more for one large item."""
    before = np.cumsum(sizes) - sizes
    starts = np.flatnonzero(np.diff(before // most, prepend=-1)).tolist()
    return map(slice, starts, [*starts[1:], len(sizes)])


def ranges(starts: Array, sizes: Array) -> Array:
    """The ranges of whole numbers with these starts and sizes, end to end."""
    return np.asarray(np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes))
