"""Trying a user's function or estimator class on a few data sets, to catch slips that would give a wrong number."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import PARTS, Array, Params
from riskstudy.engine.decisions.apply import apply
from riskstudy.engine.decisions.batch import Decisions, ShapeError
from riskstudy.engine.decisions.returned import checked_batch
from riskstudy.engine.samplers.data_sets import DataSets
from riskstudy.engine.samplers.streams import Streams
from riskstudy.engine.scenario import Scenario
from riskstudy.estimators.base import Rule
from riskstudy.models.noise import Noise
from riskstudy.models.parameter import params_at
from riskstudy.models.protocols import largest_count_of
from riskstudy.models.target import DECISION

_MOST_COUNTS = 256
_SECONDS_ON_COUNTS = 2.0
_MEANT = {
    **dict.fromkeys(("estimate", "estimates", "est"), "estimate"),
    **dict.fromkeys(("se", "stderr", "stderror", "standarderror"), "se"),
    **dict.fromkeys(("lower", "cilower", "lowerci", "conflow"), "lower"),
    **dict.fromkeys(("upper", "ciupper", "upperci", "confhigh"), "upper"),
    **dict.fromkeys(("pvalue", "pval"), "p_value"),
    **dict.fromkeys(("reject", "rejected"), "reject"),
}
"""The part that a name, in small letters alone, was surely meant to be."""


def try_rule(rule: Rule, scenario: Scenario, truths: Sequence[Params]) -> tuple[frozenset[str], float]:
    """The parts of the rule's decisions (none if it only raised), and its seconds a data set.

    A slip is an `InputError`.
    """
    streams = Streams(f"trial {scenario.stream_key}")
    # Odd sizes that differ from the data's width, so that a confusion of axes cannot go unseen.
    lengths = {
        scenario.model.n_values,
        *scenario.target.shape,
        *(() if rule.function else scenario.model.data_shape or ()),
    }
    count = 2 if rule.looped else next(odd for odd in range(7, 99, 2) if not {odd, odd // 2} & lengths)
    gives: set[str] = set()
    ends = {0, len(truths) // 2, len(truths) - 1}
    for position in [len(truths) // 2] if rule.looped or not rule.function else sorted(ends):
        draws = DataSets(scenario, truths[position], streams.window(0, count))
        trial = _Trial(rule, draws, getattr(draws, rule.reads))
        gives |= trial.check()
    if rule.function and largest_count_of(scenario.model) is not None:
        trial.check_no_overflow()
        _try_counts(rule, scenario, truths, streams, trial.fastest / count)
    return frozenset(gives), trial.fastest / count


def _try_counts(rule: Rule, scenario: Scenario, truths: Sequence[Params], streams: Streams, seconds: float) -> None:
    def on(counts: Array) -> _Trial:
        draws = DataSets(scenario, truths[0], streams.window(0, len(counts)))
        return _Trial(rule, draws, scenario.model.complete(counts, draws.noise, draws.params))

    on(np.array([_highest_count(scenario, truths, streams)])).check_no_overflow()
    if scenario.model.n_values == 1 and rule.deterministic:
        # A rule may toss a coin at one count only, as a randomised test does.
        affordable = max(2, _SECONDS_ON_COUNTS / seconds) if rule.looped else _MOST_COUNTS
        trial = on(np.arange(int(min((largest_count_of(scenario.model) or 0) + 1, _MOST_COUNTS, affordable))))
        trial.check_repeatable()
        trial.check_rows_apart()


def _highest_count(scenario: Scenario, truths: Sequence[Params], streams: Streams) -> int:
    """The largest count that there is, or else one that a study is most unlikely to pass."""
    if (largest := largest_count_of(scenario.model)) and largest < np.inf:
        return int(largest)
    truth = max(truths, key=lambda truth: tuple(truth.values()))
    drawn = DataSets(scenario, truth, streams.window(0, 1024)).statistic.max()
    return int(drawn + 8 * np.sqrt(drawn) + 24)


class _Trial:
    """A rule's result on one small batch, and the checks that compare it with further calls."""

    def __init__(self, rule: Rule, draws: DataSets, data: Any) -> None:
        self.rule, self.draws, self.data = rule, draws, data
        self.name = repr(rule.function) if rule.function else "it"
        self._or_loop = ", or leave out vectorized = true" if rule.function else ""
        self.fastest = np.inf
        self.result = self._run(data)

    def _run(self, data: Any, stream: str = "", rows: Array | None = None) -> Decisions:
        """The decisions on `data`, or on some `rows` of it, each with its own true values."""
        draws, start = self.draws, time.perf_counter()
        noise, params = draws.noise.independent(stream) if stream else draws.noise, draws.params
        if rows is not None:
            data = data[rows]
            params = params_at(params, rows) if draws.per_row else params
        decisions = self._apply(data, noise, params)
        if data is self.data:
            self.fastest = min(self.fastest, time.perf_counter() - start)
        decisions.parts = {
            name: part if name == "predictive" else part.copy() for name, part in decisions.parts.items()
        }
        return decisions

    def _apply(self, data: Any, noise: Noise, params: Params) -> Decisions:
        """A function is given a copy and has its results checked on every call. A class is trusted after this."""
        shape, per_row = self.draws.scenario.target.shape, self.draws.per_row
        if self.rule.function:
            return apply(self.rule, data, noise, shape, params, per_row)
        given = np.array(data, order="K")
        decisions = apply(self.rule, given, noise, shape, params, per_row)
        if given.dtype.kind in "biufc" and not np.array_equal(given, data, equal_nan=True):
            raise InputError("it changes the data, which the other estimators share. Work on a copy.")
        try:
            decisions.parts |= checked_batch(decisions.parts, len(data), shape) if decisions.parts else {}
        except ShapeError as error:
            raise InputError(str(error)) from None
        return decisions

    def check(self) -> set[str]:
        for note in self.result.notes:
            if note.kind == "shape" and self.result.failed.all():
                sees = DECISION in self.draws.scenario.target.sees
                hint = ' A target that reads the decision is one number, unless it has a shape = … beside "use".' * sees
                raise InputError(f"{self.name}: {note.message}{hint}")
        for name in self.result.parts if self.rule.function else ():
            meant = _MEANT.get("".join(filter(str.isalpha, name.casefold())))
            if meant and meant not in self.result.parts:
                raise InputError(f'{self.name} returns "{name}", which nothing reads. Call it "{meant}".')
        self.check_repeatable()
        self.check_rows_apart()
        if not self.rule.looped and self.rule.randomised:
            self._check_draws_apart()
        if self.rule.equivariant:
            self._check_equivariant()
        return set(self.result.parts)

    def check_repeatable(self) -> None:
        if _differ(self.result, self._run(self.data)):
            mend = 'Give it a parameter "rng"' if self.rule.function else 'Set needs={"rng"} in its Rule'
            raise InputError(
                f"{self.name} gives two answers for the same data, so the study could not be repeated. "
                f"{mend} and draw from that, and keep no state between calls."
            )

    def check_rows_apart(self) -> None:
        rows = np.arange(len(self.data))
        if self.rule.looped:
            if _differ(self.result.take(rows[:1]), self._run(self.data, rows=rows[:1])):
                raise InputError(
                    f"{self.name} changes a result after returning it, or keeps state between calls. "
                    "Make a new array or mapping in each call."
                )
            return
        odd = rows[1::2]
        beside_others = self._run(self.data, rows=np.where(rows % 2, rows, 1)).take(odd)
        alone = self._run(self.data, rows=odd) if not self.rule.randomised else beside_others
        if _differ(self.result.take(odd), beside_others) or _differ(self.result.take(odd), alone):
            raise InputError(
                f"{self.name} mixes data sets: its result for one row depends on the rest of the batch. "
                f"Work along axis 1, as in x.mean(axis=1) and x.shape[1]{self._or_loop}."
            )

    def check_no_overflow(self) -> None:
        """NumPy's whole numbers wrap round in silence. Floats do not, nor Python's, which can also index a list."""
        floats = self._run(self.data.astype(float))
        suspect = _differ(self.result, floats) or (floats.failed & ~self.result.failed).any()
        if suspect and _differ(self.result, self._run(self.data.astype(object)).patched(floats)):
            raise InputError(
                f"{self.name} gives another answer if its counts, such as {self.data.max()}, are floats: "
                "as 64-bit integers they overflow, as in x**20, or a fraction is cut off. Write 1.0 * x there."
            )

    def _check_draws_apart(self) -> None:
        """One draw for a whole batch would tie its replicates together, and make every error bar too short."""
        same, first = np.zeros(32, dtype=int), None
        varies = False
        for attempt in range(12):
            copies = self._run(self.data, f"copies {attempt}", same)
            if _differ(copies, copies.take(same), tolerance=1e-12):
                return
            first = first or copies
            varies |= _differ(first, copies)
        if varies:
            raise InputError(
                f"{self.name} uses the same random numbers for every data set of a batch. "
                f"Draw some for each, as in rng.normal(size=len(x)){self._or_loop}."
            )

    def _check_equivariant(self) -> None:
        """Reflections generate every rotation. Try a random one, on data of several lengths."""
        normal = self.draws.noise.rng("reflection").standard_normal(self.data.shape[1])

        def reflected(vectors: Array) -> Array:
            return np.asarray(vectors - np.outer(vectors @ normal, 2 * normal / (normal @ normal)))

        for scale in (0.2, 1, 5):
            plain, turned = self._run(scale * self.data), self._run(reflected(scale * self.data))
            if "estimate" in plain.parts:
                plain.parts = {"estimate": reflected(plain.parts["estimate"])}
            if _differ(plain, turned):
                raise InputError(
                    f"{self.name} does not commute with rotations of the data. Leave out equivariant = true."
                )


def _differ(first: Decisions, second: Decisions, tolerance: float = 1e-5) -> bool:
    """Whether two results disagree, where both succeeded, by more than an iterative method's tolerance."""
    both = ~first.failed & ~second.failed
    for name in first.parts.keys() & second.parts.keys() & set(PARTS) - {"predictive"}:
        a, b = first.parts[name][both], second.parts[name][both]
        scale = np.abs(a[np.isfinite(a)]).max(initial=0)
        if not np.allclose(a, b, rtol=0, atol=tolerance * scale + 1e-300, equal_nan=True):
            return True
    return False
