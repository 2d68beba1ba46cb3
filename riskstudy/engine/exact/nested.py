"""An expectation over nested axes, with as much effort as the rule's cost allows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.decisions.batch import Note
from riskstudy.engine.decisions.incidents import FELL_BACK
from riskstudy.engine.exact.axes import Axis, Continuous, Hints, Inner, Points, in_parts
from riskstudy.engine.exact.domains import IntegrationDomain
from riskstudy.engine.reductions.base import Reduced
from riskstudy.engine.samplers.data_sets import DataSets
from riskstudy.engine.samplers.streams import any_noise, piece_rows
from riskstudy.engine.scoring.scorer import decisions_of
from riskstudy.numerics.panels import Bounded
from riskstudy.numerics.quadrature import Accuracy, Budget

_TOLERANCES = {0: (), 1: ((1e-10, 4000),), 2: ((1e-7, 400), (1e-8, 150))}
"""By the number of integrals, from the outermost in: the relative tolerance and the most panels."""
_ITERATIVE = {0: (), 1: ((1e-10, 200),), 2: ((1e-5, 60), (1e-6, 30))}
"""The same for a slow built-in rule, whose own last digits may be noise."""
_MOST_POINTS, _MOST_IF_LOOPED, _MOST_IF_SLOW = 2**22, 2**20, 2**16
"""For one pass of a double integral."""
_MOST_PASSES = 4
_MOST_ROWS = 2**13
"""At one call of the rule, so that the arrays stay in the cache."""
_MOST_MESSAGES = 20


@dataclass
class Seen:
    """What a rule has done at the nodes."""

    samples: dict[frozenset[str], Reduced] = field(default_factory=dict)
    """One for each set of parts that it has given."""
    notes: dict[int, dict[tuple[str, str], None]] = field(default_factory=lambda: defaultdict(dict))
    """By cell, the kinds and messages of its warnings and failures."""

    def sample(self, domain: IntegrationDomain, points: Points) -> Reduced:
        """The decisions at these points, noting what went wrong."""
        sample = decisions_of(domain.bound_rule, domain.reduction, domain.data_sets(points))
        self.samples.setdefault(frozenset(sample.decisions.parts), sample)
        mended = [note for note in sample.attempted.notes if note.kind != "warning"] if sample.attempted else []
        for kind, message, rows in sample.decisions.notes + [
            Note("warning", note.message + FELL_BACK, note.rows) for note in mended
        ]:
            for cell in np.unique(points["cell"][rows]).tolist():
                if len(self.notes[cell]) < _MOST_MESSAGES:
                    self.notes[cell][kind, message] = None
        return sample


def _is_slow(domain: IntegrationDomain) -> bool:
    rule = domain.bound_rule.rule
    return bool(rule.batch and not rule.radial and not domain.bound_rule.tabulated)


def _fails_often(domain: IntegrationDomain) -> bool:
    """Whether a Bayes risk will be `failed`, as a few drawn data sets show. Its integral then needs no refining."""
    if not domain.scenario.prior or not domain.scenario.prior.proper or domain.bound_rule.drop_failures:
        return False
    drawn = DataSets(domain.scenario, {}, any_noise(64))
    return bool(decisions_of(domain.bound_rule, domain.reduction, drawn).decisions.failed.any())


def tolerances(domain: IntegrationDomain) -> Sequence[tuple[float, int]]:
    return (_ITERATIVE if _is_slow(domain) else _TOLERANCES)[len(domain.integrals)]


def expectation(domain: IntegrationDomain, leaf: Inner, cells: Array, floors: Array, share: float = 1) -> Bounded:
    """The mean of each of `leaf`'s channels, to within this `share` of the usual tolerance, or the channel's floor."""
    rule, budget, integrals = domain.bound_rule.rule, Budget(), domain.integrals
    wide = rule.function or rule.reads == "observations"
    most = piece_rows(domain.scenario.model.n_values if wide and not rule.radial else 1)
    most = most if domain.bound_rule.tabulated else min(most, rule.batch or most, _MOST_ROWS)

    def counted(points: Points) -> Bounded:
        budget.left -= len(points["cell"])
        return in_parts(leaf, points, most)

    average: Inner = counted
    limits: dict[Axis, tuple[float, int]] = dict(zip(integrals, tolerances(domain), strict=True))
    sections = 16 if len(domain.axes) == 1 and not (rule.looped or rule.batch) else 2
    for axis in reversed(domain.axes):
        relative, panels = limits.get(axis, (0, 0))
        accuracy = Accuracy(share * relative + domain.noise, floors[:, None], panels, budget, sections)
        average = partial(axis.average, average, accuracy=accuracy)
    if len(integrals) < 2:
        return average(domain.start(cells))
    points = _MOST_IF_SLOW if _is_slow(domain) else _MOST_IF_LOOPED if rule.looped else _MOST_POINTS
    points = 0 if _is_slow(domain) and _fails_often(domain) else points
    return in_parts(partial(_settled, average, integrals, budget, points, floors[:, None]), domain.start(cells), 1)


def _settled(
    average: Inner, integrals: list[Continuous], budget: Budget, most: int, floors: Array, point: Points
) -> Bounded:
    """A double integral, repeated with what each pass learnt about narrow regions, until that changes nothing."""
    outer, inner = integrals
    inner.hints = hints = Hints(outer.key)
    budget.left = most
    result = average(point)
    for _ in range(_MOST_PASSES - 1 if hints.any else 0):
        if budget.left <= 0:
            break
        budget.left = most
        earlier, result = result, average(point)
        change = np.nan_to_num(abs(result.value - earlier.value), posinf=0)
        settled = (change <= result.error + floors).all()
        result.error[:] += change
        if settled:
            break
    return result
