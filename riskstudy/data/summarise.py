"""Performance measures from a file of replicates that any software made."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from riskstudy.analysis.performance import Summed, performance
from riskstudy.core.errors import InputError, located, unknown
from riskstudy.core.types import VITAL, Array
from riskstudy.data.replicates import USUAL_HEADINGS, Factor, Replicates
from riskstudy.engine.measures import ingredients, may_be_heavy, raw_material
from riskstudy.engine.running_sums import TAIL, Channel, Sums
from riskstudy.study.columns import COLUMNS
from riskstudy.study.datafile import read_table
from riskstudy.study.table import Table, type_of


@dataclass(frozen=True)
class Summary:
    table: Table
    notes: list[str]
    """What was assumed, for the user to check."""


def summarise(
    path: Path,
    true: str | None = None,
    by: Sequence[str] = (),
    reference: str | None = None,
    level: float = 0.95,
    null: float = 0.0,
    df: str | None = None,
    decimal: str | None = None,
    **headings: str | None,
) -> Summary:
    """The measures of each method in each combination of the columns `by`.

    `true` and `df` are numbers or headings. `headings` names the columns that do not go by their usual names.
    """
    if not 0 < level < 1:
        raise InputError(f"--level {level:g} should lie between 0 and 1, as in 0.95.")
    if not math.isfinite(null):
        raise InputError(f"--null {null:g} should be a finite number.")
    named = [heading for heading in (*headings.values(), *by) if heading]
    numeric = {*named, true or "true_value", df or "", *chain(*USUAL_HEADINGS.values())}
    numeric -= {headings.get("method"), *USUAL_HEADINGS["method"]}
    file = Replicates(read_table(path, named, decimal, numeric), headings, by)
    target = file.number_or_column("--true", true or file.usual(("true_value",), "--true VALUE"))
    parts, methods, tail = file.parts(), file.methods(), (1 - level) / 2
    critical = -special.ndtri(tail) if df is None else -special.stdtrit(file.degrees_of_freedom(df), tail)
    target, critical = (np.broadcast_to(each, len(file.table)) for each in (target, critical))
    gives = _parts_given(parts, methods)

    @np.errstate(all="ignore")
    def material(method: str, rows: Array) -> dict[Channel, Array]:
        own = {name: parts[name][rows] for name in gives[method]}
        if "se" in own and "estimate" in own:
            own |= _wald(own, null, critical[rows])
        values = raw_material(own, target[rows], True, level)
        if (lost := np.isnan(next(own[name] for name in VITAL if name in own))).any():
            values = {key: np.where(lost, np.nan, each) for key, each in values.items()}
        return ingredients(values)

    if reference is not None and reference not in methods.levels:
        with located("--reference"):
            raise unknown("method", reference, methods.levels)
    reference = reference or methods.levels[0]
    factors, rows = [file.factor(name) for name in file.by], []
    for key, own in _settings(methods, factors).items():
        places, paired = file.places(own)
        width = 1 + max(place.max() for place in places)
        cells = [_summed(material(*each), place, width) for each, place in zip(own.items(), places, strict=True)]
        found = dict(zip(own, performance(cells), strict=True))
        against = found.get(reference) if paired else None
        for method, each in found.items():
            rows += [(*key, method, *row) for row in each.rows(None if each is against else against)]
    types = {name: type_of(factor.levels) for name, factor in zip(file.by, factors, strict=True)}
    notes = file.notes()
    if len(methods.levels) > 1 and "estimate" in parts:
        notes.append(f'Relative precision is against "{reference}".')
    return Summary(Table(types | COLUMNS["measures"], rows), notes)


def _settings(methods: Factor, factors: list[Factor]) -> dict[tuple[Any, ...], dict[str, Array]]:
    """The rows of each method in each combination of the factors' levels, in order of first appearance."""
    codes = np.array([each.codes.astype(np.min_scalar_type(len(each.levels))) for each in (methods, *factors)])
    order = np.lexsort(codes)
    starts = 1 + np.flatnonzero(np.diff(codes.take(order, axis=1)).any(axis=0))
    settings: dict[tuple[Any, ...], dict[str, Array]] = defaultdict(dict)
    for rows in sorted(np.split(order, starts), key=lambda rows: rows[0]):
        method, *setting = (each.levels[each.codes[rows[0]]] for each in (methods, *factors))
        settings[tuple(setting)][method] = rows
    return settings


def _parts_given(parts: dict[str, Array], methods: Factor) -> dict[str, list[str]]:
    """The columns that each method fills anywhere. One that fills none that can be scored has failed in them all."""
    rows = np.bincount(methods.codes)
    empty = {name: np.bincount(methods.codes[np.isnan(values)], minlength=len(rows)) for name, values in parts.items()}
    given = {label: [name for name in parts if empty[name][at] < rows[at]] for at, label in enumerate(methods.levels)}
    return {label: own if set(own) & set(VITAL) else list(parts) for label, own in given.items()}


def _wald(parts: dict[str, Array], null: float, critical: Array) -> dict[str, Array]:
    """The interval and the test that an estimate and its standard error imply, where the file has none."""
    estimate, se, implied = parts["estimate"], parts["se"], {}
    if not parts.keys() & {"lower", "upper"}:
        implied = {"lower": estimate - critical * se, "upper": estimate + critical * se}
    if not parts.keys() & {"p_value", "reject"}:
        implied["reject"] = np.heaviside(np.abs(estimate - null) / se - critical, 1)
    return implied


@np.errstate(all="ignore")
def _summed(channels: dict[Channel, Array], places: Array, width: int) -> Summed:
    """One method's replicates, each as a group of its own, so that the order of rows cannot matter."""

    def placed(values: Any) -> Array:
        groups = np.zeros(width)
        groups[places] = values
        return groups

    def sums(channel: Channel) -> Sums:
        values, nans = channels[channel], lost[channel]
        known, missing = values, None
        if nans.any():
            values, known, missing = np.where(nans, 0, values), values[~nans], placed(nans)
        watched = may_be_heavy(channel) and len(known)
        largest = np.sort(np.partition(known, -min(TAIL, len(known)))[-TAIL:]) if watched else None
        return Sums(placed(values), float(known @ known), missing, largest)

    lost = {channel: np.isnan(values) for channel, values in channels.items()}
    given = [channel for channel in channels if not lost[channel].all()]
    return Summed({channel: sums(channel) for channel in given or channels}, placed(1), failed=not given)
