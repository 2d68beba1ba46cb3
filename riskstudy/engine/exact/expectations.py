"""The means of one contender's losses and measures, and the chance that it fails, over the axes of a frame."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.engine import measures
from riskstudy.engine.exact.axes import LAST_TAIL, Continuous, Hints, Inner, Points, in_parts
from riskstudy.engine.exact.frames import Frame, Sample, frame_for, near_origin
from riskstudy.engine.exact.quadrature import Accuracy, Bounded, Budget
from riskstudy.engine.job import Contender, Scenario
from riskstudy.engine.streams import piece_rows
from riskstudy.engine.tally import Channel, Incidents, Log, Sums

NEGLIGIBLE = 1e-12
"""Failures less likely than this are reported as warnings, and leave the risk standing."""
_TOLERANCES = {0: (), 1: ((1e-10, 4000),), 2: ((1e-7, 400), (1e-8, 150))}
"""By the number of integrals, from the outermost in: the relative tolerance and the most panels."""
_ITERATIVE = {0: (), 1: ((1e-10, 200),), 2: ((1e-5, 60), (1e-6, 30))}
"""The same for a slow built-in rule, whose own last digits may be noise."""
_MOST_POINTS, _MOST_IF_LOOPED, _MOST_IF_SLOW = 2**22, 2**20, 2**16
"""For one pass of a double integral."""
_MOST_PASSES = 4
_MOST_MESSAGES = 20

Channels = Callable[[Sample, Array], tuple[list[Array], Array | float]]
"""Maps a sample and its cells to the values to average, NaN where missing, and a guide: a step function that
changes where they may jump. A narrow window can fall between two nodes, but the guide's steps cannot."""


class Means(NamedTuple):
    """For each channel and cell, E[value; it is not missing], its error, and the probability that it is missing."""

    value: Array
    error: Array
    missing: Array


class Expectations:
    """Each loss has its own integral, so that adding a loss changes no other's digits."""

    def __init__(self, scenario: Scenario, contender: Contender, truths: Sequence[Params]) -> None:
        self.scenario, self.contender, self.cells = scenario, contender, np.arange(len(truths))
        self._frame = cache(partial(frame_for, scenario, contender, truths))
        self._notes: list[dict[tuple[str, str], None]] = [{} for _ in truths]
        self._failing = np.zeros(len(truths))
        self._samples: dict[frozenset[str], Sample] = {}
        """One for each set of parts that the rule has given."""

    @property
    def gives(self) -> frozenset[str]:
        """The parts of the rule's decisions, as far as they have been seen."""
        return frozenset().union(*self._samples)

    def of_loss(self, position: int) -> Means:
        loss, channels = self.scenario.losses[position], partial(self._loss, position)
        frame = self._frame(position in self.scenario.squared_error_weights)
        means = self._means(frame, channels, 1)
        if points := near_origin(frame, self.cells):
            far, near = channels(frame.sample(points), points["cell"])[0][0].reshape(-1, 2, 2).swapaxes(0, 1)
            means.value[0, ((far > 0) & (near > 1000**0.99 * far)).any(axis=1)] = np.inf
        if any(isinstance(axis, Continuous) for axis in frame.axes):
            means.error[:] += 4 * LAST_TAIL * (loss.penalty or 0)
        if loss.fits(self.gives) or not self.gives:
            self._failing = np.maximum(self._failing, means.missing[0])
        return means

    def _loss(self, position: int, sample: Sample, cells: Array) -> tuple[list[Array], Array | float]:
        loss, (decided, target, spread) = self.scenario.losses[position], sample
        if not loss.fits(decided.parts):
            return [np.full(decided.count, np.nan)], 0.0
        if (weight := loss.squared_error_weight(self.scenario.target.size or 1)) is not None:
            squares = np.square(decided.parts["estimate"] - target).reshape(decided.count, -1)
            return [weight * (np.einsum("ij->i", squares) + spread)], 0.0
        action = tuple(decided.parts[name] for name in loss.reads if isinstance(decided.parts.get(name), np.ndarray))
        breaks = loss.breaks(action if len(action) > 1 else action[0]) if len(action) == len(loss.reads) else []
        steps = [target < each for each in breaks if np.shape(each) in ((), np.shape(target))]
        guide = np.sum(steps, axis=0).reshape(decided.count, -1).sum(axis=1) if steps else 0.0
        return [np.asarray(loss.score(target, decided.parts), dtype=float)], guide

    def _material(self, sample: Sample) -> dict[Channel, Array]:
        scenario = self.scenario
        return measures.raw_material(sample.decided.parts, sample.target, scenario.target.size is None, scenario.level)

    def measures(self) -> list[dict[Channel, Sums]]:
        """Each cell's means by channel, as the sums of one group with a total weight of 1."""
        frame = self._frame(False)
        if not self._samples or self.scenario.target.size:
            self._samples.clear()
            self._means(frame, lambda sample, cells: ([], 0.0), 0)
        known = (measures.ingredients(self._material(sample)) for sample in self._samples.values())
        names = list(dict.fromkeys(name for channels in known for name in channels))
        first = [name for name in names if name != measures.CENTRE_COVERED]
        if not first:
            return [{} for _ in self.cells]
        value, _, missing = self._means(frame, partial(self._ingredients, first, None), len(first))
        if len(first) < len(names):
            bias = (value / (1 - missing))[first.index(measures.ERROR)]
            centred = self._means(frame, partial(self._ingredients, [measures.COVERED], bias), 1)
            value, missing = np.vstack([value, centred.value]), np.vstack([missing, centred.missing])
            first.append(measures.CENTRE_COVERED)
        self._failing = np.maximum(self._failing, missing.min(axis=0))
        return [
            {
                name: Sums(np.array([mean]), mean * mean, np.array([lost]) if lost > NEGLIGIBLE else None)
                for name, mean, lost in zip(first, value[:, cell].tolist(), missing[:, cell].tolist(), strict=True)
            }
            for cell in self.cells
        ]

    def _ingredients(
        self, names: list[Channel], centres: Array | None, sample: Sample, cells: Array
    ) -> tuple[list[Array], Array | float]:
        material = self._material(sample)
        ends: dict[Channel, Array] = {
            end: material.pop(end) - (0 if centres is None else centres[cells])
            for end in {"lower", "upper"} & {*material}
        }
        # Apart, so that coverage of the batch's mean estimate, which means nothing here, is not worked out.
        channels = measures.ingredients(material) | measures.ingredients(ends)
        blank = np.full(len(cells), np.nan)
        return [channels.get(name, blank) for name in names], sum((end > 0 for end in ends.values()), 0.0)

    def log(self, cell: int) -> Log:
        chance = float(self._failing[cell])
        log: Log = {}
        for kind, message in sorted(self._notes[cell]):
            if kind != "warning" and chance <= NEGLIGIBLE:
                kind, message = "warning", f"{message} (on data too rare to count)"
            elif kind != "warning":
                message = f"{message} (it fails with probability {chance:.3g})"
            log[kind, message] = Incidents(1, 0)
        return log

    def _leaf(self, frame: Frame, channels: Channels, budget: Budget, points: Points) -> Bounded:
        """The channels' values, whether each is missing, the guide, and 1."""
        sample, cells = frame.sample(points), points["cell"]
        decided = sample.decided
        budget.left -= len(cells)
        self._samples.setdefault(frozenset(decided.parts), sample)
        for kind, message, rows in decided.notes:
            for cell in np.unique(cells[rows]).tolist():
                if len(self._notes[cell]) < _MOST_MESSAGES:
                    self._notes[cell][kind, message] = None
        values, guide = channels(sample, cells)
        count, table = len(values), np.ones((2 * len(values) + 2, len(cells)))
        table[:count], table[-2] = np.reshape(values, (count, len(cells))), guide
        table[count:-2] = missing = np.isnan(table[:count]) | decided.failed
        table[:count][missing] = 0
        return Bounded(table, np.broadcast_to(0.0, table.shape))

    def _means(self, frame: Frame, channels: Channels, count: int) -> Means:
        rule = self.contender.rule
        wide = rule.function or rule.reads == "observations"
        most = piece_rows(self.scenario.model.width if wide and not rule.radial else 1)
        most = most if frame.contender.route == "table" else min(most, rule.batch or most)
        budget, slow = Budget(), rule.batch and not rule.radial and self.contender.route != "table"
        inner: Inner = partial(in_parts, partial(self._leaf, frame, channels, budget), most=most)
        integrals = [axis for axis in frame.axes if isinstance(axis, Continuous)]
        tolerances = dict(zip(map(id, integrals), (_ITERATIVE if slow else _TOLERANCES)[len(integrals)], strict=True))
        floors = np.array([1e-300] * count + [NEGLIGIBLE / 10] * count + [1e-7, 0])[:, None]
        sections = 8 if len(frame.axes) == 1 and not (rule.looped or rule.batch) else 2
        for axis in reversed(frame.axes):
            relative, panels = tolerances.get(id(axis), (0, 0))
            inner = partial(
                axis.average, inner, accuracy=Accuracy(relative + frame.noise, floors, panels, budget, sections)
            )
        if len(integrals) == 2:
            points = _MOST_IF_SLOW if slow else _MOST_IF_LOOPED if rule.looped else _MOST_POINTS
            settled = partial(_settled, inner, integrals[0], integrals[1], budget, points)
            value, error = in_parts(settled, frame.start(self.cells), 1)
        else:
            value, error = inner(frame.start(self.cells))
        # Dividing by the integral of 1 cancels any error in the density's constant.
        value, error = value / value[-1], error / value[-1]
        means, missing = value[:count], value[count:-2].clip(0, 1)
        bounds = error[:count] + abs(means) * (error[-1] + error[count:-2] * (missing > NEGLIGIBLE) / (1 - missing))
        return Means(np.where(np.isnan(means), np.inf, means), np.where(np.isnan(bounds), np.inf, bounds), missing)


def _settled(average: Inner, outer: Continuous, inner: Continuous, budget: Budget, most: int, point: Points) -> Bounded:
    """A double integral, repeated with what each pass learnt about narrow regions, until that changes nothing."""
    inner.hints = hints = Hints(outer)
    budget.left = most
    result = average(point)
    for _ in range(_MOST_PASSES - 1 if hints.any else 0):
        if budget.left <= 0:
            break
        budget.left = most
        earlier, result = result, average(point)
        change = np.nan_to_num(abs(result.value - earlier.value), posinf=0)
        settled = (change <= result.error)[:-2].all()
        result.error[:] += change
        if settled:
            break
    return result
