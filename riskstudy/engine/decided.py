"""A batch of decisions with a record of what went wrong, and the checks on what users' functions return."""

import reprlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution
from riskstudy.engine.predictives import is_batch, is_law, one_a_row
from riskstudy.estimators.base import Rule

_LIKE_TARGET = ("estimate", "se", "lower", "upper")
PARTS = (*_LIKE_TARGET, "p_value", "reject", "predictive")
_VITAL = ("estimate", "lower", "upper", "p_value", "reject")
"""The first of these that a decision has must not be NaN. A missing `se`, say, is no failure."""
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


def message_of(problem: object) -> str:
    text = " ".join(str(problem).split())[:300]
    return text if isinstance(problem, ShapeError) else f"{type(problem).__name__}: {text}".removesuffix(": ")


@dataclass
class Decided:
    """The parts of `count` decisions. A part is NaN, or left out altogether, where the rule failed."""

    parts: dict[str, Any]
    count: int
    notes: list[Note]

    @property
    def failed(self) -> Array:
        """Which rows the rule failed on."""
        failed = np.zeros(self.count, dtype=bool)
        for note in self.notes:
            failed[note.rows] |= note.kind != "warning"
        return failed

    def with_nans_noted(self, message: str) -> "Decided":
        """`message` says what a NaN means, unless it is the default, which speaks only of an estimate."""
        name = next((name for name in _VITAL if name in self.parts), None)
        if name is not None and np.isnan(self.parts[name].min(initial=0)):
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

    def with_impossible_noted(self) -> "Decided":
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

    def take(self, rows: Array) -> "Decided":
        notes = [note._replace(rows=np.flatnonzero(np.isin(rows, note.rows))) for note in self.notes]
        parts = {
            name: (part if isinstance(part, Distribution) else one_a_row(part, self.count))[rows]
            for name, part in self.parts.items()
        }
        return Decided(parts, len(rows), [note for note in notes if note.rows.size])

    @staticmethod
    def join(batches: Sequence["Decided"]) -> "Decided":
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
        return Decided(parts, int(starts[-1]), [Note(*key, np.concatenate(which)) for key, which in rows.items()])


def checked_batch(result: Any, count: int, size: int | None) -> dict[str, Any]:
    """The parts of a batch of `count` results, in exactly the shapes that the target calls for."""
    parts = {}
    for name, value in (result if isinstance(result, Mapping) else {"estimate": result}).items():
        try:
            parts[str(name)] = _laws(value, count) if name == "predictive" else _numbers(name, value, count, size)
        except ShapeError:
            if name in PARTS:
                raise
    if not parts:
        raise ShapeError(f"it returned no numbers. Return an estimate, or a mapping with any of: {', '.join(PARTS)}.")
    return parts


def _laws(value: Any, count: int) -> Any:
    if is_batch(value):
        return value
    if isinstance(value, list | np.ndarray) and len(value) == count:
        laws = [None if isinstance(law, float) and np.isnan(law) else law for law in value]
        if all(law is None or is_law(law) for law in laws):
            return np.fromiter(laws, dtype=object, count=count)
    raise ShapeError(
        "its predictive is not a distribution for each data set. Return one such as scipy.stats.norm(mean, sd)."
    )


def _numbers(name: str, value: Any, count: int, size: int | None) -> Array:
    shape = (count, size) if size is not None and name in _LIKE_TARGET else (count,)
    wanted = f"{size} numbers" if len(shape) == 2 else "one number"
    try:
        masked = isinstance(value, np.ndarray) and hasattr(value, "filled")
        values = np.asarray(value.astype(float).filled(np.nan) if masked else value)
        values = values.astype(float) if values.dtype == object else values
    except (TypeError, ValueError):
        values = np.asarray("")
    if values.dtype.kind not in "biuf":
        shown = reprlib.repr(value[0] if isinstance(value, list) and value else value)
        raise ShapeError(f"its {name} is {shown}. Return {wanted} for each data set.")
    if values.shape != shape and not (values.shape in ((count,), (count, 1)) and np.prod(shape) == count):
        if values.shape[:1] == (count,):
            hint = (
                ' Name several results, as in {"estimate": …, "se": …}.' if size is None and name == "estimate" else ""
            )
            raise ShapeError(f"its {name} has shape {values.shape[1:]}. Return {wanted} for each data set.{hint}")
        raise ShapeError(f"its {name} does not have a row for each data set. Return {wanted} for each, along axis 0.")
    # These may be held until the block ends, and a function may fill the same array again before then.
    return values.reshape(shape).astype(float, copy=len(shape) == 1)


def checked_rows(results: list[Any], size: int | None, notes: list[Note]) -> Decided:
    """The decisions in one result a data set, where `notes` tells of those that raised."""
    raised = Decided({}, len(results), notes).failed
    if type(None) in set(map(type, results)):
        nothing = np.array([result is None for result in results]) & ~raised
        notes = [*notes, Note("nan", "it returned None", np.flatnonzero(nothing))] if nothing.any() else notes
        raised |= nothing
    if raised.all():
        return Decided({}, len(results), notes)
    kept = [result for result, failed in zip(results, raised, strict=True) if not failed] if notes else results
    try:
        decided = Decided(checked_batch(_by_part(kept), len(kept), size), len(kept), [])
    except ShapeError:
        decided = Decided.join([_checked_row(result, size) for result in kept])
    if raised.any():
        blank = Decided({}, 1, [])
        decided = Decided.join([decided, blank]).take(np.where(raised, len(kept), np.cumsum(~raised) - 1))
    decided.notes += notes
    return decided


def _checked_row(result: Any, size: int | None) -> Decided:
    try:
        return Decided(checked_batch(_by_part([result]), 1, size), 1, [])
    except ShapeError as error:
        return Decided({}, 1, [Note("shape", message_of(error), np.zeros(1, dtype=int))])


def _by_part(results: list[Any]) -> Any:
    """A list of mappings as a mapping of lists. A list of anything else is a list of estimates."""
    mappings = [issubclass(kind, Mapping) for kind in set(map(type, results))]
    if not any(mappings):
        return results
    if not all(mappings):
        raise ShapeError
    if set(map(len, results)) == {len(results[0])} and set(map(type, results)) == {dict}:
        with suppress(KeyError):
            return {name: list(map(itemgetter(name), results)) for name in results[0]}
    names = dict.fromkeys(name for result in results for name in result)
    return {name: [result.get(name, np.nan) for result in results] for name in names}
