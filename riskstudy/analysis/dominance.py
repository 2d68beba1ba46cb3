"""Verdicts on pairs of risk curves, over the points of the grid."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from riskstudy.analysis.cells import arrays_of, ranges
from riskstudy.analysis.comparison import Comparison, Evidence
from riskstudy.core.types import Array

_MIRRORED = {"dominates": "dominated", "dominated": "dominates", "better": "worse", "worse": "better"}
_SWAPPED = {"cell": "rival_cell", "better_at": "worse_at", "largest_gain": "largest_loss"}
_SWAPPED |= {new: old for old, new in _SWAPPED.items()}

Examine: TypeAlias = Callable[[pd.DataFrame], pd.DataFrame]
"""Maps `dominates` verdicts to their `scope` and the columns that go with it. Two more say whether an exception was
found `inside` the grid's range, and the winner's `excess` of risk there."""


class Change(NamedTuple):
    """A step of the grid over which two curves change order. Each field but the first has its two ends."""

    pair: tuple[int, int]
    """The `cell` and `rival_cell` of the verdict."""
    cells: tuple[int, int]
    rival_cells: tuple[int, int]
    positions: tuple[float, float]
    gaps: tuple[float, float]
    """The difference of the risks."""
    between: tuple[float, float]
    """The nearest positions at which the order is shown, which may lie further apart."""


def dominance(comparison: Comparison) -> Iterator[tuple[pd.DataFrame, list[Change]]]:
    """The verdict on each competing curve against each later one, in batches, and where those that cross do so.

    A pair gets none if either has a risk that is not sound at a point that they share.
    """
    curves, cells = comparison.curves, comparison.cells
    competing = np.flatnonzero(curves.competes)
    contest, after = curves.contest[competing], np.arange(len(competing)) + 1
    later = np.searchsorted(contest, contest, side="right") - after
    first, second = np.repeat(competing, later), competing[ranges(after, later)]
    names, length = cells.index.to_numpy()[curves.row], curves.length
    for pair, rows, rivals in _where_sound(comparison, first, second):
        evidence = comparison.difference(rows, rivals).evidence
        judged, starts = np.unique(pair, return_index=True)
        table, own, other = judge(evidence, starts), first[judged], second[judged]
        counts = table.pop("growth") * np.minimum(length[own], length[other])
        table["replications_needed"] = np.array([float(f"{count:.1e}") if count > 0 else np.nan for count in counts])
        table["cell"], table["rival_cell"] = names[own], names[other]
        yield pd.DataFrame(table), list(_changes(cells, table, starts, rows, rivals, evidence))


def _where_sound(comparison: Comparison, curves: Array, rivals: Array) -> Iterator[tuple[Array, Array, Array]]:
    """`Comparison.along`, without the pairs of curves that have a cell on which no verdict can rest."""
    sound = comparison.cells.sound.to_numpy()
    for pair, own, other in comparison.along(curves, rivals):
        if (kept := ~np.isin(pair, pair[~(sound[own] & sound[other])])).any():
            yield pair[kept], own[kept], other[kept]


def judge(gap: Evidence, starts: Array) -> dict[str, Array]:
    """The verdict on each curve of differences. The curves lie end to end in `gap`, and begin at `starts`.

    The margin excuses a point whose sign is unsettled, but never one where the estimator is shown to be worse. For
    `undecided`, `growth` is about how many times as many replications would settle it.
    """
    points = np.diff(starts, append=len(gap.value))
    better_at, worse_at = np.add.reduceat([gap.upper < 0, gap.lower > 0], starts, axis=1)
    never_worse = np.logical_and.reduceat(gap.upper <= gap.margin, starts)
    never_better = np.logical_and.reduceat(gap.lower >= -gap.margin, starts)
    better, worse = better_at > 0, worse_at > 0
    conditions = {
        "equivalent": never_worse & never_better,
        "cross": better & worse,
        "better": better & never_worse & (points == 1),
        "dominates": better & never_worse,
        "worse": worse & never_better & (points == 1),
        "dominated": worse & never_better,
    }
    verdict = np.select(list(conditions.values()), list(conditions), "undecided")
    gain, loss = np.fmax.reduceat(np.fmax([0 - gap.value, gap.value], 0), starts, axis=1)
    undecided = verdict == "undecided"
    return {
        "verdict": verdict,
        "compared_at": points,
        "better_at": better_at,
        "worse_at": worse_at,
        "largest_gain": gain,
        "largest_loss": loss,
        "growth": np.where(undecided, _growth_needed(gap, starts) if undecided.any() else 0, np.nan),
    }


@np.errstate(all="ignore")
def _growth_needed(gap: Evidence, starts: Array) -> Array:
    """The least growth in replications that would give some verdict, if the estimates stayed as they are."""
    reach = (gap.upper - gap.lower) / 2

    def growth(room: Array) -> Array:
        """For each point, what it takes for the band to fit in `room`."""
        return np.where(reach == 0, np.where(room >= 0, 0, np.inf), np.where(room > 0, (reach / room) ** 2, np.inf))

    some_better, some_worse = (
        np.minimum.reduceat(np.where(gap.value != 0, growth(room), np.inf), starts) for room in (-gap.value, gap.value)
    )
    never_worse, never_better = (
        np.maximum.reduceat(growth(gap.margin + room), starts) for room in (-gap.value, gap.value)
    )
    ways = [
        (some_better, never_worse),
        (some_worse, never_better),
        (some_better, some_worse),
        (never_worse, never_better),
    ]
    least = np.max(ways, axis=1).min(axis=0)
    return np.where(np.isfinite(least), least, np.nan)


def _changes(
    cells: pd.DataFrame, table: dict[str, Array], starts: Array, rows: Array, rivals: Array, gap: Evidence
) -> Iterator[Change]:
    names, x = cells.index.to_numpy(), cells.position.to_numpy()[rows]
    signs = (gap.lower > 0).astype(int) - (gap.upper < 0)
    crossed = (table["verdict"] == "cross") & ~np.isnan(x[starts])
    curves = np.column_stack([starts, table["compared_at"], table["cell"], table["rival_cell"]])
    for start, points, cell, rival_cell in curves[crossed].tolist():
        order = start + np.argsort(x[start : start + points])
        for left, step, right in sign_changes(signs[order], gap.value[order]):
            ends, shown = order[step : step + 2], order[[left, right]]
            fields = names[rows[ends]], names[rivals[ends]], x[ends], gap.value[ends], x[shown]
            yield Change((cell, rival_cell), *(tuple(field.tolist()) for field in fields))


def sign_changes(signs: Array, values: Array) -> Iterator[tuple[int, int, int]]:
    """For each change between `signs` that are not 0: where it starts, the step at which `values` turn, and its end."""
    settled = np.flatnonzero(signs)
    for at in np.flatnonzero(np.diff(signs[settled])).tolist():
        left, right = settled[at : at + 2].tolist()
        yield left, left + int(np.argmax(signs[left] * values[left + 1 : right + 1] <= 0)), right


def with_scope(verdicts: pd.DataFrame, examine: Examine) -> pd.DataFrame:
    """The verdicts, with how far each dominance holds. One that fails within the grid's range is a `cross`."""
    verdict = verdicts.verdict.to_numpy()
    won, lost = verdict == "dominates", verdict == "dominated"
    if not (won | lost).any():
        return verdicts
    wins = both_ways(verdicts).take(np.flatnonzero([won, lost]))
    own, found = arrays_of(wins), arrays_of(examine(wins))
    inside = found.pop("inside")
    found["largest_loss"] = np.fmax(own["largest_loss"], found.pop("excess").astype(float))
    found["verdict"], found["scope"] = np.where(inside, "cross", "dominates"), np.where(inside, np.nan, found["scope"])
    return pd.concat([verdicts.take(np.flatnonzero(~(won | lost))), pd.DataFrame(own | found)], ignore_index=True)


def both_ways(verdicts: pd.DataFrame) -> pd.DataFrame:
    """These verdicts, and then each again from the rival's side."""
    own = arrays_of(verdicts)
    mirrored = {name: own[_SWAPPED.get(name, name)] for name in own}
    mirrored["verdict"] = np.array([_MIRRORED.get(verdict, verdict) for verdict in own["verdict"]], dtype=object)
    return pd.DataFrame({name: np.concatenate([own[name], mirrored[name]]) for name in own})


def differences(comparison: Comparison) -> Iterator[pd.DataFrame]:
    """Each curve less the reference's, point by point with the verdict there, in batches."""
    curves, names = comparison.curves, comparison.cells.index.to_numpy()
    references = np.full(len(curves.row), -1)
    references[curves.contest[curves.reference]] = np.flatnonzero(curves.reference)
    against = references[curves.contest]
    own = np.flatnonzero((against >= 0) & ~curves.reference)
    for _, rows, rivals in _where_sound(comparison, own, against[own]):
        gap = comparison.difference(rows, rivals)
        yield pd.DataFrame(
            {"cell": names[rows], "rival_cell": names[rivals], **gap.columns(), "verdict": gap.evidence.verdict}
        )
