"""Checking what a user's estimator returns, and making a batch of decisions out of it."""

import reprlib
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from riskstudy.core.types import LIKE_TARGET, PARTS, Array
from riskstudy.engine.decisions.batch import Decisions, Note, ShapeError, by_row, message_of
from riskstudy.engine.decisions.predictives import is_batch, is_law
from riskstudy.estimators.base import Rule, Share, by_part
from riskstudy.models.parameter import in_words

_LEFT_OUT = object()


class Returned(NamedTuple):
    """What a rule gave for `size` consecutive data sets: one result for them all or, if it is looped, a list."""

    result: Any
    size: int
    notes: list[Note]
    raised: bool = False


def decisions_in(pieces: list[Returned], rule: Rule, shape: tuple[int, ...]) -> Decisions:
    """The decisions about the rule's own target, which has this `shape`. `pieces` is left as it is."""
    decisions = Decisions.join([_of_piece(piece, rule, shape) for piece in pieces])
    if rule.keeps_results:
        decisions.results = np.fromiter((each for piece in pieces for each in _results(piece, rule)), object)
    return decisions


def _results(piece: Returned, rule: Rule) -> Sequence[dict[str, Any] | None]:
    """Each row's result as a mapping. With several targets, the parts of the rule's own are at the top level too."""

    def as_mapping(result: Any) -> dict[str, Any] | None:
        own = _share_of(result, rule.share) if rule.share else result
        if own is None or own is _LEFT_OUT:
            return None
        return (dict(result) if isinstance(result, Mapping) else {}) | by_part(own)

    if rule.looped:
        return list(map(as_mapping, piece.result))
    whole = as_mapping(piece.result)
    return [None] * piece.size if whole is None else by_row(whole, piece.size)


def _of_piece(piece: Returned, rule: Rule, shape: tuple[int, ...]) -> Decisions:
    result, count, notes, share = piece.result, piece.size, list(piece.notes), rule.share
    if rule.looped and rule.function:
        return _of_rows([_share_of(each, share) for each in result] if share else result, rule, shape, notes)
    if piece.raised or (result := _share_of(result, share) if share else result) is _LEFT_OUT:
        return Decisions({}, count, notes)
    try:
        parts = checked_batch(result, count, shape) if rule.function else by_part(result)
    except ShapeError as error:
        return Decisions({}, count, [Note("shape", message_of(error), np.arange(count))])
    return _noted(Decisions(parts, count, notes), rule)


def _of_rows(results: list[Any], rule: Rule, shape: tuple[int, ...], notes: list[Note]) -> Decisions:
    """A target that is left out has no decision, which is no failure of the estimator."""
    if not rule.share or all(given := np.array([result is not _LEFT_OUT for result in results])):
        return _noted(checked_rows(results, shape, notes), rule)
    rows = np.flatnonzero(given)
    own_notes = Decisions({}, len(results), notes).take(rows).notes
    own = _noted(checked_rows([results[row] for row in rows], shape, own_notes), rule)
    return own.spread_over(given)


def _noted(decisions: Decisions, rule: Rule) -> Decisions:
    return (decisions.with_impossible_noted() if rule.function else decisions).with_nans_noted(rule.failure)


def _share_of(result: Any, share: Share) -> Any:
    if share.is_by_target(result):
        return result.get(share.label, _LEFT_OUT)
    return result if share.sole or result is None else _Unlabelled(share)


@dataclass
class _Unlabelled:
    """Stands for a result that does not say which target it is for."""

    share: Share

    def error(self) -> ShapeError:
        example = ", ".join(f'"{label}": …' for label in self.share.labels)
        return ShapeError(
            f"its result names no target. Return {{{example}}}, or if it estimates just one, say which beside "
            f'"use", as in targets = "{self.share.labels[0]}".'
        )


def checked_batch(result: Any, count: int, shape: tuple[int, ...]) -> dict[str, Any]:
    """The parts of a batch of `count` results, in exactly the shapes that the target calls for."""
    if isinstance(first := result[0] if isinstance(result, list) and result else result, _Unlabelled):
        raise first.error()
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
        with warnings.catch_warnings(action="ignore"):  # NumPy warns as it turns a masked number into NaN.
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
    decisions = decisions.spread_over(~raised) if raised.any() else decisions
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
