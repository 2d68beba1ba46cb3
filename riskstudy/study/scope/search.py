"""Looking off the grid for a true value at which a `dominates` verdict fails.

A scan of many noisy points, and a closer look around the most suspect, prove nothing. Only a second run at that point,
on fresh draws, can overturn a verdict.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from riskstudy.analysis.paths import Path, Region, describe_truth, paths, size_of, truth_at
from riskstudy.core.types import Array, Params
from riskstudy.study.planning.design_points import DesignPoint
from riskstudy.study.running.estimate import Estimate
from riskstudy.study.scope.duels import Claim, Duel, Space
from riskstudy.study.scope.effort import Lot, lots
from riskstudy.study.scope.off_grid import Gaps, OffGrid, Request
from riskstudy.study.tables.run import Run

REGIONS: tuple[Region, ...] = ("between", "beyond", "direction")
_ZOOMS = 2
_ZOOM = np.linspace(0, 1, 8)[1:-1]
"""A closer look tries these shares of the way between a suspect point's neighbours."""
_MOST_IN_FOCUS = 32
_STRIDES = {"between": 4, "beyond": 8, "direction": 8}
"""A brief search tries one in this many of the points."""
_SURE, _LARGE = 3.0, 0.1
"""An excess is plain when it is this many half-widths of its band, and this share of the risk."""


class Finding(NamedTuple):
    """The most suspect point of a region, with the winner's risk less the loser's there."""

    compared_at: int
    """How many points of the region were tried."""
    attained_at: str
    estimate: float
    mcse: float
    lower: float
    upper: float
    ratio: float
    """The winner's risk over the loser's."""

    @property
    def fails(self) -> bool:
        return self.lower > 0


@dataclass
class Searched:
    """What the search for exceptions to one claim came to."""

    findings: dict[Region, Finding] = field(default_factory=dict)
    sizes: list[float] = field(default_factory=list)
    """θ, or its norm if it is an array, at each point where the rules were compared."""

    @property
    def fails(self) -> bool:
        return any(finding.fails for finding in self.findings.values())


class _Leg(NamedTuple):
    """Some positions on a path, which lie between `bounds`."""

    claim: Claim
    duel: Duel
    path: Path
    positions: Array
    bounds: tuple[float, float]


class _Suspect(NamedTuple):
    score: float
    leg: _Leg
    """Its own position alone, bounded by its neighbours'."""
    gap: Gaps


def search(
    run: Run, claims: Sequence[Claim], estimate: Estimate, thorough: bool, hints: Mapping[Duel, Array]
) -> dict[Claim, Searched]:
    """What came of each claim that the study could afford to search. `hints` are values of θ to be sure to try."""
    off_grid, found, paths_of = OffGrid(run.plan, estimate), dict[Claim, Searched](), _Paths(hints)
    for lot in lots(run, claims, paths_of, thorough):
        legs = [
            _Leg(claim, duel, path, path.stops, (0, 1) if path.region == "between" else (path.stops[0], path.stops[-1]))
            for claim in lot.claims
            for duel in claim
            for path in paths_of(duel, lot.effort.brief)
        ]
        found |= _Search(off_grid, lot).along(legs)
    return found


class _Paths:
    """Each duel's paths, made once for all the duels on one grid so that they share the cells along them."""

    def __init__(self, hints: Mapping[Duel, Array]) -> None:
        self._hints, self._on_grid = hints, cache(_paths)
        self._turns: dict[Space, list[Path]] = {}

    def __call__(self, duel: Duel, brief: bool) -> list[Path]:
        own = self._on_grid(duel.grid, duel.symmetric, duel.standard_error, _focus(duel), brief)
        if brief and (turns := [path for path in own if path.region == "direction"]):
            shared = self._turns.setdefault(duel.space, turns)  # One set of directions serves all its grids.
            own = [path for path in own if path.region != "direction"] + shared
        return [*own, _to_hint(duel, self._hints[duel])] if duel in self._hints else own


def _focus(duel: Duel) -> frozenset[int]:
    """The points to look closely around: those where the winner gains most, as it does where it is superefficient."""
    with np.errstate(all="ignore"):
        return frozenset(np.argsort(duel.risks[0] / duel.risks[1], kind="stable")[:_MOST_IN_FOCUS].tolist())


def _paths(
    grid: Sequence[DesignPoint], symmetric: bool, error: float | None, focus: frozenset[int], brief: bool
) -> list[Path]:
    found = list(paths(grid[0].scenario.model, [point.truth for point in grid], symmetric, error, focus))
    return [path for region in REGIONS for path in _thinned(found, region)] if brief else found


def _thinned(paths: Sequence[Path], region: Region) -> Iterator[Path]:
    """The region's paths with every so many of their stops, counted on from each path to the next."""
    stride, passed = _STRIDES[region], 0
    for path in paths:
        if path.region == region:
            if len(stops := path.stops[(stride // 2 - passed) % stride :: stride]):
                yield path._replace(stops=stops)
            passed += len(path.stops)


def _to_hint(duel: Duel, theta: Array) -> Path:
    thetas = np.array([point.truth["theta"] for point in duel.grid])
    value = theta.reshape(thetas.shape[1:]) if thetas.ndim > 1 else theta.item()
    inside = thetas.ndim == 1 and thetas.min() < value < thetas.max()
    return Path("between" if inside else "beyond", lambda _: {**duel.grid[0].truth, "theta": value}, np.zeros(1))


class _Search:
    """Takes many claims through each stage together, so that their cells share runs."""

    def __init__(self, off_grid: OffGrid, lot: Lot) -> None:
        self._off_grid, self._effort, self._replications = off_grid, lot.effort, lot.replications
        self._truth = cache(truth_at)
        self._suspects: dict[tuple[Claim, Region], _Suspect] = {}
        self._counts: dict[tuple[Claim, Region], int] = {}
        self._found: dict[Claim, Searched] = {}

    def along(self, legs: Sequence[_Leg]) -> dict[Claim, Searched]:
        # Apart, so that a time-out far away cannot cut short the search within the grid's range.
        self._scan([leg for leg in legs if leg.path.region == "between"])
        self._scan([leg for leg in legs if leg.path.region != "between"])
        for _ in range(0 if self._effort.brief else _ZOOMS):
            self._scan(list(self._closer()))
        doubted = {key: suspect.leg for key, suspect in self._suspects.items() if suspect.gap.value[0] > 0}
        confirming = self._effort.confirming * self._replications
        fresh = dict(zip(doubted, self._gaps(list(doubted.values()), confirming, 1), strict=True))
        for (claim, region), (_, leg, gap) in self._suspects.items():
            value, mcse, lower, upper, loser = (float(x[0]) for x in fresh.get((claim, region), gap))
            place = leg.duel.levels + describe_truth(self._truths(leg)[0], leg.duel.symmetric)
            ratio = 1 + value / loser if loser > 0 else np.inf if loser == 0 else np.nan
            finding = Finding(self._counts[claim, region], place, value, mcse, lower, upper, ratio)
            self._found[claim].findings[region] = finding
        return {claim: found for claim, found in self._found.items() if found.fails or self._effort.conclusive}

    def _closer(self) -> Iterator[_Leg]:
        for _, leg, gap in self._suspects.values():
            low, high = leg.bounds
            if low < high and len(leg.path.stops) > 1 and gap.value[0] != 0:
                yield leg._replace(positions=low + (high - low) * _ZOOM)

    def _truths(self, leg: _Leg) -> list[Params]:
        return [self._truth(leg.path.move, position) for position in leg.positions.tolist()]

    def _gaps(self, legs: Sequence[_Leg], replications: int, stream: int) -> list[Gaps]:
        return self._off_grid.gaps([Request(leg.duel, self._truths(leg)) for leg in legs], replications, stream)

    def _scan(self, legs: Sequence[_Leg]) -> None:
        """Compare the rules along the legs, and keep the most suspect point of each claim in each region."""
        for leg, gap in zip(legs, self._gaps(legs, self._replications, 0), strict=True):
            scores, key = _scores(gap, leg.path.region), (leg.claim, leg.path.region)
            if not (sound := ~np.isnan(scores)).any():
                continue
            self._counts[key] = self._counts.get(key, 0) + int(sound.sum())
            thetas = (truth.get("theta") for truth, kept in zip(self._truths(leg), sound, strict=True) if kept)
            self._found.setdefault(leg.claim, Searched()).sizes += map(size_of, thetas)
            best = int(np.nanargmax(scores))
            if key not in self._suspects or scores[best] > self._suspects[key].score:
                low, _, high = np.array([leg.bounds[0], *leg.positions, leg.bounds[1]])[best : best + 3]
                alone = leg._replace(positions=leg.positions[[best]], bounds=(low, high))
                self._suspects[key] = _Suspect(scores[best], alone, Gaps(*(part[[best]] for part in gap)))


@np.errstate(all="ignore")
def _scores(gap: Gaps, region: Region) -> Array:
    """How suspect each point is. A small sure excess outranks a large doubtful one.

    Among plain ones the worst wins within the grid's range, and outside it the first, which is the nearest.
    """
    sureness = np.where(np.isinf(gap.value), gap.value, gap.value / (gap.value - gap.lower + 1e-300))
    excess = np.nan_to_num(gap.value / abs(gap.loser)).clip(0, np.inf if region == "between" else _LARGE)
    return np.asarray(np.minimum(sureness, _SURE) + excess / (1 + excess))
