"""Rebuilding any one data set of a study, and running an estimator on it again."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskstudy.core.errors import InputError, unknown
from riskstudy.engine.arithmetic import steady_arithmetic
from riskstudy.engine.decisions.apply import decide
from riskstudy.engine.reductions.base import Reduced
from riskstudy.engine.samplers.data_sets import DataSets, Slice
from riskstudy.engine.samplers.draws import streams_for, windows
from riskstudy.engine.scoring.scorer import losses_of
from riskstudy.engine.scoring.seeing import with_data_sets
from riskstudy.models.parameter import params_at
from riskstudy.models.target import DECISION
from riskstudy.study.planning.design import shown
from riskstudy.study.planning.factors import Level
from riskstudy.study.planning.plan import Entry, Plan


@dataclass(frozen=True)
class Attempt:
    """What an estimator made of one data set."""

    decision: dict[str, Any]
    """Its result by part, such as `estimate` and `se`."""
    losses: dict[str, float]
    """The value of each loss, by name."""
    notes: list[tuple[str, str]]
    """The kind and message of each failure and warning."""
    error: BaseException | None
    """What it raised, with the traceback."""

    @property
    def failed(self) -> bool:
        """Whether the estimator failed. A warning is no failure."""
        return any(kind != "warning" for kind, _ in self.notes)


class Replay:
    """One data set of one cell, just as a run draws it. `Study.replay` makes these.

    Attributes
    ----------
    data
        The data set.
    truth : dict
        The values of the parameters that it was drawn at.
    target
        The true value of the target. One that reads the decision is NaN until `run`.
    """

    def __init__(
        self, plan: Plan, estimator: str | None, replicate: int, at: Mapping[str, Any], prior: str | None = None
    ) -> None:
        total = plan.config.most_replications
        if not isinstance(replicate, int | np.integer) or not 0 <= replicate < total:
            raise InputError(f"there is no replicate {replicate!r}. This study's are numbered 0 to {total - 1}.")
        self.entry, replicate = _find(plan, estimator, at, prior), int(replicate)
        self._draws, self._row = _batch(self.entry, replicate, total)
        with steady_arithmetic():
            one = Slice(self._draws, slice(self._row, self._row + 1), self._draws.noise)
            self.data = one.observations[0]
            self.target = one.target[0] if one.target_per_row else one.target
        self.truth = params_at(one.params, 0) if one.per_row else dict(one.params)
        self._one = one

    def run(self, through: Callable[..., Any] | None = None) -> Attempt:
        """Run the estimator, with the random numbers that it had. `through(function, …)` may make the call."""
        rule, errors = self.entry.bound_rule.rule, []

        def watched(*arguments: Any, **keywords: Any) -> Any:
            try:
                return through(rule.decide, *arguments, **keywords) if through else rule.decide(*arguments, **keywords)
            except (Exception, SystemExit) as error:
                errors.append(error)
                raise

        scenario = self._one.scenario
        with steady_arithmetic():
            if rule.looped:
                decisions = decide(replace(rule, decide=watched), self._one)
            else:
                # A batch shares one generator, so only the whole batch gives this row's decision.
                decisions = decide(rule, self._draws).take(np.array([self._row]))
                if through or decisions.failed[0]:
                    decide(replace(rule, decide=watched), self._one)
            reduced = with_data_sets(Reduced(decisions, self._one.target), self._one)
            losses = losses_of(scenario, reduced)
        if DECISION in scenario.target.sees:
            self.target = reduced.target[0]
        return Attempt(
            {name: part[0] for name, part in decisions.parts.items() if name != "predictive"},
            {scenario.losses[int(position)].name: float(values[0]) for position, values in losses.items()},
            [(note.kind, note.message) for note in decisions.notes],
            errors[-1] if errors else None,
        )


def _batch(entry: Entry, replicate: int, total: int) -> tuple[DataSets, int]:
    """The data sets that the estimator is given along with this replicate, and its row among them."""
    scenario, bound_rule = entry.design_point.scenario, entry.bound_rule
    step = bound_rule.step(scenario)
    min_chunk = 1 if bound_rule.rule.looped else min(step, bound_rule.min_chunk(scenario))
    start = replicate - replicate % min_chunk
    low, high, [(first, last)] = next(windows(start, min(start + min_chunk, total), step, min_chunk, scenario.model))
    with steady_arithmetic():
        streams = streams_for(scenario, entry.design_point.truth)
        whole = DataSets(scenario, entry.design_point.truth, streams.window(low, high))
    return Slice(whole, slice(first - low, last - low), streams.window(first, last)), replicate - first


def _find(plan: Plan, estimator: str | None, at: Mapping[str, Any], prior: str | None) -> Entry:
    """The one cell that fits. Whatever has just one possible value may be left out."""
    config, design = plan.config, plan.design
    if prior is None and not config.has_risks and len(config.bayes_risk) == 1:
        prior = next(iter(config.bayes_risk))
    if prior is None and not config.has_risks:
        raise InputError(f"say which prior: {', '.join(config.bayes_risk)}.")
    if prior is not None and prior not in config.bayes_risk:
        raise unknown("prior", prior, config.bayes_risk)
    names = dict.fromkeys(name for rival in design.rivals for name in (rival.label, rival.family))
    if estimator is not None and estimator not in names:
        raise unknown("estimator", estimator, names)
    entries = [
        entry
        for entry in plan.entries
        if entry.design_point.prior == prior and estimator in (None, entry.rival.label, entry.rival.family)
    ]
    for name, value in at.items():
        levels = {level.shown: level for entry in entries if (level := _point(entry).get(name))}
        if entries and not levels:
            raise unknown("factor of this cell named", name, _point(entries[0]))
        chosen = next((level.shown for level in levels.values() if _matches(level, value)), None)
        if chosen is None and len(near := [level for level in levels.values() if _matches(level, value, 1e-3)]) == 1:
            chosen = near[0].shown  # As 0.1667 is typed for a sixth.
        if entries and chosen is None:
            raise InputError(f"{name} has no level {value} here. Choose from: {_listed(list(levels.values()))}.")
        entries = [entry for entry in entries if name in _point(entry) and _point(entry)[name].shown == chosen]
    if not entries:
        raise InputError("the study has no such cell. Check its `when` conditions.")
    if len(families := dict.fromkeys(entry.rival.family for entry in entries)) > 1:
        raise InputError(f"say which estimator: {', '.join(families)}.")
    for name in _point(entries[0]):
        left = list({_point(entry)[name].shown: _point(entry)[name] for entry in entries}.values())
        if len(left) > 1:
            raise InputError(f"say which level of {name}, as in {name}={shown(left[0])}. It has: {_listed(left)}.")
    return entries[0]


def _point(entry: Entry) -> dict[str, Level]:
    return entry.point | entry.rival.tuning


def _matches(level: Level, value: Any, tolerance: float = 1e-9) -> bool:
    if isinstance(level.shown, bool):
        return str(value).casefold() == str(level.shown).casefold()
    if isinstance(level.shown, str):
        return str(value) == level.shown
    try:
        return math.isclose(float(value), level.shown, rel_tol=1e-9 if isinstance(level.shown, int) else tolerance)
    except (TypeError, ValueError):
        return False


def _listed(levels: list[Level]) -> str:
    return ", ".join(map(shown, levels[:30])) + (", …" if len(levels) > 30 else "")
