"""Running a rule on a batch, so that whatever goes wrong is pinned on the data sets it went wrong for."""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from riskstudy.core.randomness import seeded
from riskstudy.core.types import Array, Params
from riskstudy.engine.decisions.batch import Decisions, Note, message_of
from riskstudy.engine.decisions.returned import Returned, decisions_in
from riskstudy.engine.samplers.data_sets import DataSets
from riskstudy.engine.samplers.streams import any_noise
from riskstudy.engine.watch import Lost, watched
from riskstudy.estimators.base import Rule
from riskstudy.estimators.explained import Explained
from riskstudy.models.batches import copied, stacked
from riskstudy.models.noise import Noise
from riskstudy.models.parameter import params_at

_HOPELESS = 256
"""After this many data sets of a batch fail one by one with no success, the rest are taken to fail too."""


def decide(rule: Rule, data_sets: DataSets) -> Decisions:
    """The decisions of `rule` on each of `data_sets`."""
    data, shape = getattr(data_sets, rule.reads), data_sets.scenario.target.shape
    if data_sets.repeated and (rule.looped or rule.batch) and not rule.needs:
        data, which = np.unique(data, axis=0, return_inverse=True)
        return apply(rule, data, any_noise(len(data)), shape).take(which.ravel())
    calls, name = data_sets.calls, rule.share and rule.share.call
    if name and name in calls:
        return decisions_in(calls[name], rule, shape)
    returned = call(rule, data, data_sets.rule_noise, data_sets.params, data_sets.per_row)
    if name:
        calls[name] = returned
        # An estimator's targets are scored one after another, so only its call and its fallback's are wanted again.
        for stale in list(calls)[:-2]:
            del calls[stale]
    return decisions_in(returned, rule, shape)


def apply(
    rule: Rule, data: Any, noise: Noise, shape: tuple[int, ...], truth: Params | None = None, per_row: bool = False
) -> Decisions:
    """The decisions of `rule` on `data`, for a target of this `shape`.

    `truth` is for an oracle, and `per_row` says that it holds a value for each data set.
    """
    return decisions_in(call(rule, data, noise, truth or {}, per_row), rule, shape)


def call(rule: Rule, data: Any, noise: Noise, truth: Params, per_row: bool) -> list[Returned]:
    """What `rule` returns for `data`, unchecked: in one piece, unless it raised on a batch."""
    calling = _Call(rule, data, noise, truth, per_row)
    if rule.function is None:
        return calling.by_halves(0, len(data))
    with warnings.catch_warnings(record=True) as caught, np.errstate(all="warn", under="ignore"):
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", ResourceWarning)  # An unclosed file says nothing about the data set.
        calling.caught = caught
        if rule.looped:
            return [seeded(rule.function, noise.each_rng, "estimator", len(data), calling.one_by_one)]
        return calling.by_halves(0, len(data))


class _Call:
    def __init__(self, rule: Rule, data: Any, noise: Noise, truth: Params, per_row: bool) -> None:
        self.rule, self.data, self.noise = rule, data, noise
        self.truth, self.per_row = truth, per_row
        self.caught: list[warnings.WarningMessage] = []
        self._failures_alone: float = 0

    def _keywords(self, rng: Any, rows: int | slice) -> dict[str, Any]:
        keywords = {"rng": rng} if "rng" in self.rule.needs else {}
        if "truth" in self.rule.needs:
            truth = params_at(self.truth, rows) if self.per_row else self.truth
            keywords["truth"] = {name: copied(value) for name, value in truth.items()}
        return keywords

    def _take_warnings(self) -> set[str]:
        messages = {message_of(warning.message) for warning in self.caught}
        self.caught.clear()
        return messages

    def one_by_one(self, rngs: Iterable[Any]) -> Returned:
        function, needs, caught = watched(self.rule.decide), self.rule.needs, self.caught
        results: list[Any] = []
        rows: dict[tuple[str, str], list[int]] = defaultdict(list)
        keywords = (self._keywords(rng, row) for row, rng in enumerate(rngs)) if needs else rngs
        copies = map(copied, self.data) if self.data.dtype == object else self.data.copy(order="C")
        for data_set, extra in zip(copies, keywords, strict=True):
            try:
                results.append(function(data_set, **extra) if extra else function(data_set))
            except (Exception, SystemExit) as error:
                rows[_reason(error)].append(len(results))
                results.append(None)
            if caught:
                for message in self._take_warnings():
                    rows["warning", message].append(len(results) - 1)
        notes = [Note(kind, message, np.array(which)) for (kind, message), which in rows.items()]
        return Returned(results, len(results), notes)

    def by_halves(self, start: int, stop: int) -> list[Returned]:
        """Where the rule raises on a batch, try each half, down to the data sets at fault."""
        try:
            returned = self._at_once(slice(start, stop))
        except (Exception, SystemExit) as error:
            self.caught.clear()
            self._failures_alone += stop - start == 1
            if stop - start == 1 or self._failures_alone >= _HOPELESS:
                return [Returned(None, stop - start, [Note(*_reason(error), np.arange(stop - start))], raised=True)]
            middle = (start + stop) // 2
            return self.by_halves(start, middle) + self.by_halves(middle, stop)
        self._failures_alone = -np.inf
        return [returned]

    def _at_once(self, rows: slice) -> Returned:
        rule, count = self.rule, rows.stop - rows.start
        name = f"estimator from {rows.start}"
        if rule.function is None:
            rng = self.noise.rng(name) if "rng" in rule.needs else None
            result = rule.decide(self.data[rows], **self._keywords(rng, rows))
            failed = result.rows_by_reason.items() if isinstance(result, Explained) else ()
            return Returned(result, count, [Note("nan", *pair) for pair in failed])

        def run(rngs: Iterable[Any]) -> Any:
            return watched(rule.decide)(stacked(self.data[rows]), **self._keywords(next(iter(rngs)), rows))

        def each_rng(stream: str) -> Any:
            return lambda row: self.noise.rng(stream)

        result = seeded(rule.function, each_rng, name, 1, run)
        # The function may fill the same arrays again for the next piece.
        result = result if count == len(self.data) else copied(result)
        first: Array = np.zeros(1, dtype=int)
        return Returned(result, count, [Note("warning", message, first) for message in sorted(self._take_warnings())])


def _reason(error: BaseException) -> tuple[str, str]:
    return (error.kind, error.message) if isinstance(error, Lost) else ("error", message_of(error))
