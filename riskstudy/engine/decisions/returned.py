"""Checking what a user's estimator returns, and making a batch of decisions out of it."""

import reprlib
from collections.abc import Mapping
from contextlib import suppress
from operator import itemgetter
from typing import Any

import numpy as np

from riskstudy.core.types import LIKE_TARGET, PARTS, Array
from riskstudy.engine.decisions.batch import Decisions, Note, ShapeError, message_of
from riskstudy.engine.decisions.predictives import is_batch, is_law
from riskstudy.estimators.base import by_part
from riskstudy.models.parameter import in_words


def checked_batch(result: Any, count: int, shape: tuple[int, ...]) -> dict[str, Any]:
    """The parts of a batch of `count` results, in exactly the shapes that the target calls for."""
    parts = {}
    for name, value in by_part(result).items():
        try:
            parts[str(name)] = _laws(value, count) if name == "predictive" else _numbers(name, value, count, shape)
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


def _numbers(name: str, value: Any, count: int, target_shape: tuple[int, ...]) -> Array:
    shape = (count, *target_shape) if name in LIKE_TARGET else (count,)
    wanted = in_words(shape[1:])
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
                ' Name several results, as in {"estimate": …, "se": …}.'
                if not target_shape and name == "estimate"
                else ""
            )
            raise ShapeError(f"its {name} has shape {values.shape[1:]}. Return {wanted} for each data set.{hint}")
        raise ShapeError(f"its {name} does not have a row for each data set. Return {wanted} for each, along axis 0.")
    # These may be held until the block ends, and a function may fill the same array again before then.
    return values.reshape(shape).astype(float, copy=len(shape) == 1)


def checked_rows(results: list[Any], shape: tuple[int, ...], notes: list[Note]) -> Decisions:
    """The decisions in one result a data set, where `notes` tells of those that raised."""
    raised = Decisions({}, len(results), notes).failed
    if type(None) in set(map(type, results)):
        nothing = np.array([result is None for result in results]) & ~raised
        notes = [*notes, Note("nan", "it returned None", np.flatnonzero(nothing))] if nothing.any() else notes
        raised |= nothing
    if raised.all():
        return Decisions({}, len(results), notes)
    kept = [result for result, failed in zip(results, raised, strict=True) if not failed] if notes else results
    try:
        decisions = Decisions(checked_batch(_transposed(kept), len(kept), shape), len(kept), [])
    except ShapeError:
        decisions = Decisions.join([_checked_row(result, shape) for result in kept])
    if raised.any():
        blank = Decisions({}, 1, [])
        decisions = Decisions.join([decisions, blank]).take(np.where(raised, len(kept), np.cumsum(~raised) - 1))
    decisions.notes += notes
    return decisions


def _checked_row(result: Any, shape: tuple[int, ...]) -> Decisions:
    try:
        return Decisions(checked_batch(_transposed([result]), 1, shape), 1, [])
    except ShapeError as error:
        return Decisions({}, 1, [Note("shape", message_of(error), np.zeros(1, dtype=int))])


def _transposed(results: list[Any]) -> Any:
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
