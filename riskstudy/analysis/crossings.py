"""Where two risk curves cross, found by evaluating them there.

A step of the grid over which they change order is cut in four, and the quarter that holds the change is cut again,
until the difference is smooth enough to be interpolated. One that never becomes so has a jump, and no crossing.
SciPy's root finders would take a jump for a root, and need a round of evaluations for each point.

Simulated risks inside a step come from short runs. Those share their data sets, so they give the shape of the
difference with little noise, and that shape is pinned at both ends to the study's own, more precise, values.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.polynomial import polynomial

from riskstudy.analysis.cells import cells_of
from riskstudy.analysis.comparison import Comparison
from riskstudy.analysis.dominance import Change
from riskstudy.core.types import Array
from riskstudy.engine.risk import Risk

_MOST_ROUNDS = 8
_RESERVE = 0.4
"""The share of the budget that the first round leaves, so that the searches which it starts can be finished."""
_SHARES = np.linspace(0, 1, 5)
_FINE = np.linspace(0, 1, 1025)
_QUARTIC = polynomial.polyvander(_FINE, 4) @ np.linalg.inv(polynomial.polyvander(_SHARES, 4))
"""Takes five values at `_SHARES` to their interpolating polynomial's values at `_FINE`."""
_OFF_PARABOLA = np.array([[-3, 8, -6, 0, 1], [1, 0, -6, 8, -3]]) / 8
"""Takes five values to how far the second and fourth lie from the parabola through the others."""
_SMOOTH = 0.02
"""That distance, as a share of the change over the quarter with the root, below which the five are interpolated."""
_SMOOTH_IF_NOISY = 0.05
"""Monte Carlo error excuses up to this share of the change over the whole step. A jump of 14% of it goes past that."""


class Probe(NamedTuple):
    """An estimator's risk at `position`, within the step of the grid that ends at these two of its cells."""

    cells: tuple[int, int]
    position: float


class Evaluate(Protocol):
    def __call__(self, requests: Sequence[Sequence[Probe]], reserve: float = 0) -> list[list[Risk] | None]:
        """The risks for each list of probes, or None where they cannot be had or would cost too much.

        The share `reserve` of what may still be spent is kept for later calls.
        """


@dataclass
class _Search:
    change: Change
    simulated: bool
    ends: tuple[float, float]
    gaps: tuple[float, float]
    offsets: tuple[float, float] = (0.0, 0.0)
    """What is added to the short runs' differences at the step's two ends."""
    crossing: float = np.nan
    jump: float = np.nan

    def positions(self) -> Array:
        return np.linspace(*self.ends, len(_SHARES))

    def probes(self, first_round: bool) -> list[Probe]:
        wanted = self.positions() if first_round and self.simulated else self.positions()[1:-1]
        return [Probe(cells, x) for cells in (self.change.cells, self.change.rival_cells) for x in wanted.tolist()]

    @np.errstate(invalid="ignore")
    def narrow(self, gaps: Array, noise: float, last_round: bool) -> bool:
        """Take in the differences at the probes, and their greatest error. Returns whether to go on."""
        x, step = self.positions(), self.change
        if len(gaps) == len(x):
            self.offsets = tuple(np.nan_to_num(step.gaps - gaps[[0, -1]], posinf=0, neginf=0))
            gaps = gaps[1:-1]
        y = np.r_[self.gaps[0], gaps + np.interp(x[1:-1], step.positions, self.offsets), self.gaps[1]]
        if np.isnan(y).any():
            return False
        signed = np.sign(y[0]) * y
        quarter = int(np.argmax(signed[1:] <= 0))
        fall = signed[quarter] - signed[quarter + 1]
        allowed = max(_SMOOTH * fall, min(noise, _SMOOTH_IF_NOISY * abs(step.gaps[1] - step.gaps[0])))
        if np.isfinite(y).all() and abs(_OFF_PARABOLA @ y).max() <= allowed:
            self.crossing = _root(x, signed, quarter)
            return False
        self.ends, self.gaps = (x[quarter], x[quarter + 1]), (y[quarter], y[quarter + 1])
        if last_round and fall < 0.9 * (signed[0] - signed[-1]):  # It still shrinks with the step, as at a corner.
            self.crossing = float(np.mean(self.ends))
        elif last_round and fall > 3 * noise:
            self.jump = _roundest(*self.ends)
        return not last_round


def _root(x: Array, y: Array, quarter: int) -> float:
    """Where the polynomial through five values falls to 0, in the quarter in which they do."""
    size = len(_FINE) // 4
    part = slice(quarter * size, (quarter + 1) * size + 1)
    fine = np.minimum.accumulate(_QUARTIC[part] @ y)
    return float(x[0] + (x[-1] - x[0]) * np.interp(0, -fine, _FINE[part]))


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`."""
    candidates = (0.0, *(float(f"{(low + high) / 2:.{digits}e}") for digits in range(17)))
    return next(number for number in candidates if low <= number <= high)


def crossings(cells: pd.DataFrame, changes: Sequence[Change], evaluate: Evaluate) -> pd.DataFrame:
    """For each pair of curves that change order: `crossings`, `jumps` and `changes_between`, as lists in text.

    A change that could not be evaluated is only in the last of these.
    """
    simulated = ((cells.replications > 0) & cells.exact.isna()).to_numpy()
    searches = [
        _Search(change, bool(simulated[[*change.cells, *change.rival_cells]].any()), change.positions, change.gaps)
        for change in changes
    ]
    active = [search for search in searches if np.isfinite(search.ends).all()]
    reference = cells.reference.to_numpy()
    active.sort(key=lambda search: not reference[list(search.change.pair)].any())  # These go first if not all can.
    for number in range(1, _MOST_ROUNDS + 1):
        if not active:
            break
        answers = evaluate([search.probes(number == 1) for search in active], _RESERVE if number == 1 else 0)
        answered = [(search, risks) for search, risks in zip(active, answers, strict=True) if risks]
        found = zip(answered, _gaps([risks for _, risks in answered]), strict=True)
        active = [search for (search, _), gaps in found if search.narrow(*gaps, number == _MOST_ROUNDS)]
    by_pair: dict[tuple[int, int], list[_Search]] = {}
    for search in searches:
        by_pair.setdefault(search.change.pair, []).append(search)
    rows = [
        (
            *pair,
            "; ".join(_located(each) for each in own if not np.isnan(each.crossing)),
            "; ".join(f"{each.jump:.10g}" for each in own if not np.isnan(each.jump)),
            "; ".join("{:.10g} to {:.10g}".format(*each.change.between) for each in own),
        )
        for pair, own in by_pair.items()
    ]
    return pd.DataFrame(rows, columns=["cell", "rival_cell", "crossings", "jumps", "changes_between"])


def _located(search: _Search) -> str:
    """The crossing, rounded to 1/10,000 of the stretch that was interpolated, or 1/100 if it was simulated."""
    low, high = search.ends
    decimals = (2 if search.simulated else 4) - int(np.floor(np.log10(high - low)))
    return f"{round(search.crossing, decimals) + 0.0:.15g}"


def _gaps(answers: list[list[Risk]]) -> Iterable[tuple[Array, float]]:
    """For each list, the first half of its risks less the second, and the greatest Monte Carlo error in that."""
    if not answers:
        return []
    halves = np.array([len(risks) // 2 for risks in answers])
    own = [risk for risks in answers for risk in risks[: len(risks) // 2]]
    other = [risk for risks in answers for risk in risks[len(risks) // 2 :]]
    cells, rows = cells_of(own + other), np.arange(len(own))
    gap = Comparison(cells, 0, family=1).difference(rows, rows + len(own))
    values = np.where(cells.sound.to_numpy().reshape(2, -1).all(axis=0), gap.evidence.value, np.nan)
    # A risk whose band is open above has no paired error, but is no less noisy for that.
    noise = np.where(np.isnan(gap.mcse), np.hypot(*np.nan_to_num(cells.mcse.to_numpy()).reshape(2, -1)), gap.mcse)
    errors, starts = np.where(np.isnan(gap.exact), noise, 0), np.cumsum(halves) - halves
    return zip(np.split(values, starts[1:]), np.maximum.reduceat(errors, starts).tolist(), strict=True)
