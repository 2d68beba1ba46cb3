"""A batch of decisions with a record of what went wrong."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from riskstudy.core.types import VITAL, Array
from riskstudy.distributions.base import Distribution
from riskstudy.engine.decisions.incidents import Incidents, Log, merged
from riskstudy.engine.decisions.predictives import one_a_row
from riskstudy.estimators.base import Rule

K = TypeVar("K")

_RANGES = {"se": (0, np.inf), "p_value": (0, 2), "reject": (0, 1)}
"""A two-sided p-value is often twice a tail, and so may pass 1."""


class ShapeError(Exception):
    """A user's function returned something other than what the target calls for."""


class Note(NamedTuple):
    """One message, and the rows of a batch that it is about."""

    kind: str
    """Either "warning", or a kind of failure: "error", "shape", "value" or "nan"."""
    message: str
    rows: Array


def has_nan(values: Array) -> bool:
    """Whether any value is NaN, in one pass that writes nothing."""
    return math.isnan(np.minimum.reduce(values, None, initial=0))


def message_of(problem: object) -> str:
    text = " ".join(str(problem).split())[:300]
    return text if isinstance(problem, ShapeError) else f"{type(problem).__name__}: {text}".removesuffix(": ")


@dataclass
class Decisions:
    """The parts of `count` decisions. A part is NaN, or left out altogether, where the rule failed."""

    parts: dict[str, Any]
    count: int
    notes: list[Note]
    results: Array | None = None
    """If they are wanted, what a user's function returned for each row, as a mapping; None where it gave nothing."""

    @property
    def failed(self) -> Array:
        """Which rows the rule failed on."""
        failed = np.zeros(self.count, dtype=bool)
        for note in self.notes:
            failed[note.rows] |= note.kind != "warning"
        return failed

    def with_nans_noted(self, message: str) -> "Decisions":
        """`message` says what a NaN means, unless it is the default, which speaks only of an estimate."""
        name = next((name for name in VITAL if name in self.parts), None)
        if name is not None and has_nan(self.parts[name]):
            rows = np.flatnonzero(np.isnan(self.parts[name]).reshape(self.count, -1).any(axis=1) & ~self.failed)
            if rows.size:
                self.notes.append(
                    Note("nan", f"{name} is NaN" if name != "estimate" and message == Rule.failure else message, rows)
                )
        laws = self.parts.get("predictive")
        if name is None and isinstance(laws, np.ndarray):
            rows = np.flatnonzero(np.array([law is None for law in laws]) & ~self.failed)
            if rows.size:
                self.notes.append(Note("nan", "it gave no predictive", rows))
        return self

    def with_impossible_noted(self) -> "Decisions":
        """Count as failures the rows whose parts cannot be what their names say."""
        parts = self.parts
        wrong = {
            f"its {name} is {'negative' if name == 'se' else 'not between 0 and 1'}": (part < low) | (part > high)
            for name, (low, high) in _RANGES.items()
            if (part := parts.get(name)) is not None
        }
        if "lower" in parts and "upper" in parts:
            wrong["its lower is above its upper"] = parts["lower"] > parts["upper"]
        for message, where in wrong.items():
            if where.any() and (rows := np.flatnonzero(where.reshape(self.count, -1).any(axis=1) & ~self.failed)).size:
                self.notes.append(Note("value", message, rows))
        return self

    def blanked(self, values: dict[K, Array]) -> dict[K, Array]:
        """`values`, with NaN where the rule failed."""
        if not self.notes:
            return values
        failed = self.failed
        return {channel: np.where(failed, np.nan, each) for channel, each in values.items()}

    def log(self, start: int, drawn: Array | None = None) -> Log:
        """The notes by replicate, counted from `start`. If rows repeat, `drawn` gives each replicate's row."""
        log: Log = {}
        for kind, message, rows in self.notes:
            hit = rows if drawn is None else np.flatnonzero(np.isin(drawn, rows))
            if hit.size:
                log = merged(log, {(kind, message): Incidents(hit.size, start + int(hit.min()))})
        return log

    def patched(self, fallback: "Decisions") -> "Decisions":
        """These decisions, with those of `fallback` where they failed."""
        rows = np.arange(self.count)
        return Decisions.join([self, fallback]).take(np.where(self.failed, rows + self.count, rows))

    def each_result(self) -> Array:
        """What the estimator returned for each row, as a mapping, or None where it gave nothing."""
        if self.results is not None:
            return self.results
        return np.fromiter(by_row(self.parts, self.count) if self.parts else [None] * self.count, object, self.count)

    def spread_over(self, places: Array) -> "Decisions":
        """These decisions in the rows where `places` is true, with no decision in the others."""
        blank = Decisions({}, 1, [])
        return Decisions.join([self, blank]).take(np.where(places, np.cumsum(places) - 1, self.count))

    def take(self, rows: Array | slice) -> "Decisions":
        chosen = np.arange(*rows.indices(self.count)) if isinstance(rows, slice) else rows
        notes = [note._replace(rows=np.flatnonzero(np.isin(chosen, note.rows))) for note in self.notes]
        parts = {
            name: (part if isinstance(part, Distribution) else one_a_row(part, self.count))[rows]
            for name, part in self.parts.items()
        }
        results = None if self.results is None else self.results[rows]
        return Decisions(parts, len(chosen), [note for note in notes if note.rows.size], results)

    @staticmethod
    def join(batches: Sequence["Decisions"]) -> "Decisions":
        if len(batches) == 1:
            return batches[0]
        starts = np.cumsum([0] + [batch.count for batch in batches])
        rows: dict[tuple[str, str], list[Array]] = defaultdict(list)
        parts: dict[str, Array] = {}
        for start, batch in zip(starts, batches, strict=False):
            for note in batch.notes:
                rows[note.kind, note.message].append(start + note.rows)
            for name, part in batch.parts.items():
                values = one_a_row(part, batch.count) if name == "predictive" else part
                if name not in parts:
                    parts[name] = np.full((starts[-1], *values.shape[1:]), None if name == "predictive" else np.nan)
                parts[name][start : start + batch.count] = values
        notes = [Note(*key, np.concatenate(which)) for key, which in rows.items()]
        wanted = any(batch.results is not None for batch in batches)
        results = np.concatenate([batch.each_result() for batch in batches]) if wanted else None
        return Decisions(parts, int(starts[-1]), notes, results)


def by_row(result: Mapping[str, Any], count: int) -> list[dict[str, Any]]:
    """A result for a batch as a mapping for each data set. A value that has no rows goes to them all."""

    def rows_of(value: Any) -> Any:
        if isinstance(value, Mapping):
            return by_row(value, count)
        has_rows = isinstance(value, list) or (hasattr(value, "__array__") and np.ndim(value))
        return (
            (value if isinstance(value, list) else np.asarray(value))
            if has_rows and len(value) == count
            else [value] * count
        )

    columns = [rows_of(value) for value in result.values()]
    return [dict(zip(result, row, strict=True)) for row in zip(*columns, strict=True)] or [{}] * count
