"""Noticing that a user's function carries something over from one call to the next.

Its generators, globals, defaults and closure are looked at before and after each task. Where one has moved, the task
is run again. A memo or a counter leaves the results as they were, and is allowed.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from riskstudy.core.errors import InputError
from riskstudy.engine.decisions.batch import Decisions
from riskstudy.engine.job import Job
from riskstudy.engine.sums.running_sums import RunningSums
from riskstudy.engine.sums.scores import Scores
from riskstudy.study.fingerprint import Fingerprints, State, state_of, variables_of

_MOST_SECONDS = 0.05
"""A variable that takes longer than this to look at is not looked at again."""


class _Variable:
    """Something that outlasts the calls of a user's function."""

    def __init__(self, name: str, value: Callable[[], Any]) -> None:
        self.name, self._value, self._too_large = name, value, False

    def look(self) -> State | None:
        if self._too_large:
            return None
        start = time.process_time()
        state = state_of(self._value())
        self._too_large = time.process_time() - start > _MOST_SECONDS
        return state


_variables: WeakKeyDictionary[Any, tuple[list[_Variable], Counter[str]]] = WeakKeyDictionary()
"""For a scenario or a bound rule, its variables, and in how many tasks each has moved."""


def checked_for_slips(action: Callable[..., list[Any]], job: Job, *arguments: Any) -> list[Any]:
    """`action(job, *arguments)`, or an `InputError` if its results turn on what earlier calls left behind."""
    watched = {variable: moves for variables, moves in _watched(job) for variable in variables}
    before = {variable: variable.look() for variable in watched}
    results = action(job, *arguments)
    after = {variable: state for variable in watched if (state := variable.look()) and state != before[variable]}
    for variable in after:
        watched[variable][variable.name] += 1
    # A counter moves in every task, so it is tried in the first, second, fourth and so on.
    if not any(watched[variable][variable.name].bit_count() == 1 for variable in after):
        return results
    digest = _digest(results)
    for cell in job.cells:
        cell.bound_rule.tables.clear()
    again = action(job, *arguments)
    for variable, state in after.items():
        if (last := variable.look()) and last.generators != state.generators:
            raise InputError(
                f"{variable.name} is a random generator that moves from call to call, so the study could not be "
                'repeated. Give the function a parameter "rng", and draw from that.'
            )
    if _digest(again) != digest:
        raise InputError(
            f"the same data gave other results after a call changed {', '.join(each.name for each in after)}, so "
            "they would depend on the order of the calls. Work on a copy, and keep no state between calls."
        )
    return results


def _digest(results: list[Any]) -> Any:
    """Warnings are left out, since a function may give one only on its first call."""

    def unwarned(result: Any) -> Any:
        if isinstance(result, RunningSums | Scores):
            return replace(result, log={key: each for key, each in result.log.items() if key[0] != "warning"})
        if isinstance(result, Decisions):
            return replace(result, notes=[note for note in result.notes if note.kind != "warning"])
        return tuple(map(unwarned, result)) if isinstance(result, tuple) else result

    return Fingerprints().of(list(map(unwarned, results))).digest


def _watched(job: Job) -> Iterator[tuple[list[_Variable], Counter[str]]]:
    parts: dict[Any, Any] = {
        each: [each.model, each.target, each.prior, each.losses] for each in map(job.scenario_of, job.cells)
    }
    for rule in (cell.bound_rule for cell in job.cells):
        if rule not in parts:
            parts[rule] = [(each.estimator, each.assumed) for each in (rule, rule.fallback) if each]
    for owner, components in parts.items():
        if owner not in _variables:
            _variables[owner] = [_Variable(*each) for each in variables_of(components).items()], Counter()
        yield _variables[owner]
