"""Solving a study for a factor: the level at which a measure reaches a value, for each estimator and setting.

Each round plans the config at the levels that the searches ask for, and runs those cells as any others, so that they
are cached. Unlike the cells between the points of a risk curve, these may each have a model of their own.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import pandas as pd

from riskstudy.analysis.performance import MEASURES
from riskstudy.analysis.solve import Answer, Reading, Search, Z, first_points
from riskstudy.core.errors import InputError, located, unknown
from riskstudy.engine.scoring.measures import EXTRAS, OTHER
from riskstudy.models.protocols import largest_count_of
from riskstudy.study.columns import heading_for
from riskstudy.study.config import Config
from riskstudy.study.planning.design import Point
from riskstudy.study.planning.factors import Level
from riskstudy.study.planning.plan import Entry, Plan
from riskstudy.study.running.estimate import Estimate
from riskstudy.study.tables.lay_out import layout_of
from riskstudy.study.tables.measures import measure_rows
from riskstudy.study.tables.run import Run, as_rows

_RISKS = {"risk": False, "bayes_risk": True}
"""Whether each is under a prior."""
_RATES = ("coverage", "bias_eliminated_coverage", "rejection_rate")
_MISSING = Reading(math.nan, math.nan, math.nan)
_FRACTION = 0.37
"""Added to a whole level to see whether the study takes others. A half would pass through "2 * $n"."""
_TRIED_ON = 32
"""How many data sets a user's estimator is given at that level."""


class _Curve(NamedTuple):
    """What one row of the solution is about."""

    entry: int
    """The number in the study's plan of an entry with its estimator, prior and other factors."""
    loss: str | None
    coordinate: int | None


class Equation:
    """`measure` = `equals`, to be solved for `factor`. A mistake in it raises `InputError` here.

    `planned(config, points)` plans a config at those points alone.
    """

    def __init__(
        self,
        plan: Plan,
        planned: Callable[[Config, Sequence[Point]], Plan],
        estimate: Estimate,
        factor: str,
        measure: str,
        equals: float,
        whole: bool | None,
    ) -> None:
        self._plan, self._layout, self._planned, self._estimate = plan, layout_of(plan), planned, estimate
        self._factor, self._measure, self._equals = factor, measure, equals
        self._levels = _levels_of(plan, factor)
        _check_measure(plan.config, measure, equals)
        extras = plan.config.extra_measures + (measure,) * (measure in EXTRAS)
        self._config = plan.config.model_copy(
            update={"extra_measures": extras, "regret": False, "keep": None, "sure": False, "complete_cases": False}
        )
        self._entries: dict[Hashable, int] = {}
        """For each estimator, prior and setting of the other factors, the number of its first entry."""
        for number, entry in enumerate(plan.entries):
            under_prior = entry.design_point.prior is not None
            if factor in entry.point and _RISKS.get(measure, under_prior) == under_prior:
                self._entries.setdefault(self._setting(entry), number)
        if not self._entries:
            raise InputError(f'{measure} does not depend on "{factor}". Solve for a factor of its table.')
        fractions = any(level % 1 for level in self._levels)
        if whole and fractions:
            raise InputError(f'whole: "{factor}" has levels that are not whole numbers. Round them in [grid].')
        self._whole = not fractions and self._needs_whole_numbers() if whole is None else whole
        self._searches: dict[_Curve, Search] = {}
        self._conditional: set[_Curve] = set()

    def solve(self) -> pd.DataFrame:
        """The table of solutions."""
        start = first_points(map(int, self._levels) if self._whole else self._levels, self._whole)
        wanted = {number: set(start) for number in self._entries.values()}
        while wanted:
            self._run(wanted)
            wanted = defaultdict(set)
            for curve, search in self._searches.items():
                if points := search.next_points():
                    wanted[curve.entry] |= points
        return self._table()

    def _setting(self, entry: Entry) -> Hashable:
        others = tuple((name, level.shown) for name, level in entry.point.items() if name != self._factor)
        return others, entry.design_point.prior, entry.rival.label

    def _points(self, wanted: Mapping[int, Iterable[float]]) -> list[Point]:
        """The points that have these entries' settings at these levels, where `when` allows them."""
        design, points = self._plan.design, {}
        # A function that serves several targets is planned for them all.
        targets = [{name: level} for name in [design.target_factor] if name for level in design.grid[name]] or [{}]
        for number, levels in wanted.items():
            entry = self._plan.entries[number]
            for level in sorted(levels):
                point = entry.point | {self._factor: Level(level, level)}
                tuned = point | entry.rival.tuning
                if design.allows(self._config.when, point) and design.allows(entry.rival.when, tuned):
                    for each in (point | target for target in targets):
                        points[tuple((name, at.shown) for name, at in each.items())] = each
        return list(points.values())

    def _needs_whole_numbers(self) -> bool:
        """Whether a level that is not whole is refused, or makes a user's estimator that reads it always fail."""
        between = [min(self._levels) + _FRACTION]
        try:
            plan = self._planned(self._config, self._points(dict.fromkeys(self._entries.values(), between)))
        except InputError:
            return True
        readers = [x for x in plan.entries if self._factor in x.rival.uses and x.bound_rule.rule.function]
        outcomes = self._estimate(plan.with_entries(readers, _TRIED_ON)).values() if readers else ()
        return any(risk.failures >= max(risk.replications, 1) for outcome in outcomes for risk in outcome.risks)

    def _run(self, wanted: Mapping[int, set[float]]) -> None:
        """Give each search of these entries its readings at these levels."""
        found: dict[_Curve, dict[float, Reading]] = defaultdict(dict)
        if points := self._points(wanted):
            plan = self._planned(self._config, points)
            reference = self._layout.reference if self._measure == "relative_precision" else None
            plan.entries = [x for x in plan.entries if x.rival.label == reference or self._is_wanted(x, wanted)]
            run = Run(plan, self._layout, self._estimate(plan))
            for entry, loss, coordinate, reading, status in self._readings(run):
                if self._is_wanted(entry, wanted):
                    curve = _Curve(self._entries[self._setting(entry)], loss, coordinate)
                    found[curve][entry.point[self._factor].value] = reading
                    if status in ("conditional", "failed"):
                        self._conditional.add(curve)
            if not (found or self._searches):
                given = pd.concat([measure_rows(run, bayes).measure for bayes in (False, True)]).unique()
                raise InputError(
                    f"measure: no estimator gives {self._measure}. Choose from: {', '.join(['risk', *given])}."
                )
        for curve in found.keys() - self._searches.keys():
            model = self._plan.entries[curve.entry].design_point.scenario.model
            on_counts = largest_count_of(model) is not None and self._factor in self._plan.design.in_model
            self._searches[curve] = Search(self._equals, self._whole, on_counts)
        for curve, search in self._searches.items():
            search.readings |= dict.fromkeys(wanted.get(curve.entry, set()) - search.readings.keys(), _MISSING)
            search.readings |= found.get(curve, {})

    def _is_wanted(self, entry: Entry, wanted: Mapping[int, set[float]]) -> bool:
        number = self._entries.get(self._setting(entry), -1)
        return number in wanted and entry.point[self._factor].value in wanted[number]

    def _readings(self, run: Run) -> Iterator[tuple[Entry, str | None, int | None, Reading, str]]:
        """Each value of the measure in `run`, after its entry, loss and coordinate, and before its status."""
        entries = run.plan.entries
        if self._measure in _RISKS:
            for entry in entries:
                for loss, risk in zip(self._layout.losses, run.outcome(entry).risks, strict=True):
                    band = (risk.estimate, risk.lower, risk.upper) if math.isnan(risk.exact) else [risk.exact] * 3
                    if risk.status != "skipped":
                        yield entry, loss, None, _reading(*band), risk.status
            return
        for bayes in {entry.design_point.prior is not None for entry in entries}:
            rows = measure_rows(run, bayes).to_numpy(dtype=object)
            for number, coordinate, measure, value, error, _, status in rows.tolist():
                if measure == self._measure and status != "skipped":
                    at = None if math.isnan(coordinate) else int(coordinate)
                    yield entries[number], None, at, _reading(value, value - Z * error, value + Z * error), status
        for entry in entries:
            if (outcome := run.outcome(entry)).measures is None and outcome.risks[0].status == "failed":
                yield entry, None, None, _MISSING, "failed"

    def _table(self) -> pd.DataFrame:
        losses, rows = [None, *self._layout.losses], []
        for curve in sorted(
            self._searches, key=lambda x: (x.entry, losses.index(x.loss), -1 if x.coordinate is None else x.coordinate)
        ):
            answer = self._searches[curve].answer()
            numbers = answer[:3] if answer else _MISSING
            rows.append((*curve, *numbers, *self._verdict(curve, answer)))
        frame = as_rows(rows, [*_Curve._fields, "estimate", "lower", "upper", "status", "message"])
        run, entries = Run(self._plan, self._layout, {}), [self._plan.entries[curve.entry] for curve in self._searches]
        used = {name for entry in entries for name in (*entry.point, *entry.rival.tuning)} - {self._factor}
        factors = [name for name in run.all_factors if name in used]
        table = run.table("solution", factors, frame, prior=any(x.design_point.prior is not None for x in entries))
        return table if self._measure in _RISKS else table.drop(columns=heading_for("loss", factors))

    def _verdict(self, curve: _Curve, answer: Answer | None) -> tuple[str, str]:
        """The status of an answer, and what a reader must know of it."""
        factor, measure, equals = self._factor, self._measure, f"{self._equals:g}"
        if answer is None:
            return "failed", f"{measure} has no value at most levels of {factor}. Run the study to see its failures."
        known = {at: x.value for at, x in sorted(self._searches[curve].readings.items()) if not math.isnan(x.value)}
        least, *_, greatest = known
        ends = f"it is {known[least]:.4g} at {factor} = {least:g}, and {known[greatest]:.4g} at {factor} = {greatest:g}"
        troubles = {}
        if math.isnan(answer.estimate):
            troubles["not_bracketed"] = f"{measure} does not cross {equals} at the levels tried: {ends}. Widen [grid]."
        elif math.isinf(answer.upper - answer.lower):
            troubles["not_bracketed"] = (
                f"The answer may lie outside the range, as {measure} is not shown to cross {equals}: {ends}. "
                "Widen [grid], or use more replications."
            )
        if not answer.monotone:
            text = f"{measure} is not monotone in {factor}."
            text += f" This is where it first reaches {equals}." * (not math.isnan(answer.estimate))
            if not math.isnan(answer.short_again):
                text += f" It is back on the other side at {factor} = {answer.short_again:g}."
            troubles["not_monotone"] = text
        if curve in self._conditional:
            troubles["conditional"] = "Some data sets or levels are left out, where the estimator failed."
        return next(iter(troubles), "ok"), " ".join(troubles.values())


def _reading(value: float, lower: float, upper: float) -> Reading:
    """A finite value with no band could be anything."""
    if math.isinf(value):
        return Reading(value, value, value)
    return Reading(value, -math.inf if math.isnan(lower) else lower, math.inf if math.isnan(upper) else upper)


def _levels_of(plan: Plan, factor: str) -> list[Any]:
    design = plan.design
    if factor in design.tuning:
        raise InputError(f'"{factor}" is in the grid of one estimator. Move it to [grid] to solve for it.')
    if not design.grid:
        raise InputError("the study has no factor. Add [grid].")
    if not isinstance(factor, str) or factor not in design.grid:
        raise unknown("factor", factor, design.grid)
    levels = [level.value for level in design.grid[factor]]
    if len(set(map(str, levels))) < 2 or not all(type(x) in (int, float) and math.isfinite(x) for x in levels):
        raise InputError(f"[grid]: {factor}: to solve for it, give two numbers to search between, as in [10, 300].")
    return levels


def _check_measure(config: Config, measure: str, equals: float) -> None:
    with located("measure"):
        if measure not in (*_RISKS, *MEASURES) and not str(measure).startswith(OTHER):
            raise unknown("measure", measure, [*_RISKS, *MEASURES, f"{OTHER}NAME"])
        if measure == "bayes_risk" and not config.bayes_risk:
            raise InputError("the study has no prior. Add [bayes_risk].")
        if measure == "risk" and config.bayes_risk and config.truth is None:
            raise InputError('the study has no [truth]. Solve for "bayes_risk".')
        if config.method == "exact" and measure.startswith("median"):
            raise InputError(f'method = "exact" gives means, and not {measure}. Remove it.')
    if isinstance(equals, bool) or not isinstance(equals, Real) or not math.isfinite(equals):
        raise InputError(f"equals = {equals!r} should be a finite number, as in 0.8.")
    if measure in _RATES and not 0 < equals < 1:
        raise InputError(f"equals = {equals:g} should lie between 0 and 1, as {measure} is a share. Write 80% as 0.8.")
