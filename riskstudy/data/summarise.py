"""Performance measures from a file of replicates that any software made."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from riskstudy.analysis.performance import Summed, performance
from riskstudy.core.errors import InputError, located, unknown
from riskstudy.core.types import VITAL, Array
from riskstudy.data.replicates import Replicates, long_table
from riskstudy.data.roles import USUAL_HEADINGS, assign_roles, unused_columns
from riskstudy.engine.scoring.measures import (
    MEDIANS,
    RELATIVE_ERROR,
    SQUARED_RELATIVE_ERROR,
    Channel,
    ingredients,
    may_be_heavy,
    raw_material,
    require_extras,
)
from riskstudy.engine.sums.medians import summary_of
from riskstudy.engine.sums.running_sums import TAIL, Sums
from riskstudy.study.columns import SUMMARY_COLUMNS
from riskstudy.study.datafile import DataFile, read_table
from riskstudy.study.frames import typed, types_in


@dataclass(frozen=True)
class Summary:
    """The result of `summarise`."""

    table: pd.DataFrame
    """The factors, and then the columns of a study's `measures`."""
    notes: list[str]
    """What was assumed, for the user to check."""


def summarise(
    path: Path,
    true: Sequence[str] = (),
    headings: Mapping[str, Sequence[str]] = {},
    *,
    reference: str | None = None,
    level: float = 0.95,
    null: float = 0.0,
    df: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    extra_measures: Sequence[str] = (),
) -> Summary:
    """The measures of each method at each setting. The arguments are the options of `riskstudy summarise`.

    `headings` has the columns that do not go by their usual names, by role, with the factors under "by".
    """
    if not 0 < level < 1:
        raise InputError(f"--level {level:g} should lie between 0 and 1, as in 0.95.")
    if not math.isfinite(null):
        raise InputError(f"--null {null:g} should be a finite number.")
    with located("--extra-measure"):
        require_extras(extra_measures)
    expected = {**USUAL_HEADINGS, **{role: names for role, names in headings.items() if names}}
    numeric = {*chain(*expected.values()), *true, "true_value", df or "true_value"}
    numeric -= {*expected["method"], *expected.get("by", ())}
    file = read_table(path, list(chain(*expected.values())), decimal, numeric, sheet)
    roles = assign_roles(file, headings)
    replicates = long_table(file, roles, true, df)
    methods = list(replicates.keys["estimator"].unique())
    if reference is not None and reference not in methods:
        with located("--reference"):
            raise unknown("method", reference, methods)
    reference = reference or methods[0]
    table, pairing = _measures(replicates, reference, level, null, extra_measures)
    notes = [*_notes_on_columns(file, roles), *pairing]
    if len(methods) > 1 and "estimate" in roles:
        notes.append(f'Relative precision is against "{reference}".')
    return Summary(table, notes)


def _notes_on_columns(file: DataFile, roles: dict[str, list[str]]) -> list[str]:
    listed = (role + " " + " and ".join(f'"{heading}"' for heading in own) for role, own in roles.items())
    return [f"Columns: {', '.join(listed)}."] + [
        f'Rows are pooled over "{name}". If it is a factor, give it as --by or --method.'
        for name in unused_columns(file, roles)
        if 1 < file.cells[name].nunique(dropna=False) <= len(file.cells) / 10
    ]


def _measures(
    replicates: Replicates, reference: str, level: float, null: float, extras: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    """The table, with settings and methods in order of first appearance, and notes on how methods were paired."""
    keys, parts = replicates.keys, replicates.parts
    # A method is scored on the columns that it fills anywhere. One that fills none that can be scored has failed.
    fills = parts.notna().groupby(keys["estimator"], observed=True).any()
    fills.loc[~fills.filter(VITAL).any(axis=1)] = True
    gives = {method: {name: parts[name].to_numpy() for name in parts.columns[own]} for method, own in fills.iterrows()}
    codes, degrees = pd.factorize(replicates.df)
    tail = (1 - level) / 2
    critical = -np.where(np.isinf(degrees), special.ndtri(tail), special.stdtrit(degrees, tail))[codes]

    @np.errstate(all="ignore")
    def material(method: str, rows: Array) -> dict[Channel, Array]:
        own = {name: values[rows] for name, values in gives[method].items()}
        if "se" in own and "estimate" in own:
            own |= _wald(own, null, critical[rows])
        values = raw_material(own, replicates.target[rows], True, level, extras)
        if (lost := np.isnan(next(own[name] for name in VITAL if name in own))).any():
            values = {key: np.where(lost, np.nan, each) for key, each in values.items()}
        return ingredients(values)

    firsts, measures, notes = [], [], []
    for own in _settings(keys):
        places, paired, note = _places(list(own.values()), replicates.data_set)
        width = 1 + max(place.max() for place in places)
        cells = [_summed(material(*each), place, width) for each, place in zip(own.items(), places, strict=True)]
        found = dict(zip(own, performance(cells), strict=True))
        against = found.get(reference) if paired else None
        for method, each in found.items():
            measures += (rows := each.rows(None if each is against else against))
            firsts += [own[method][0]] * len(rows)
        notes += [note] if note else []
    table = keys.iloc[firsts].reset_index(drop=True)
    table = table.join(pd.DataFrame(measures, columns=[name for name in SUMMARY_COLUMNS if name != "estimator"]))
    return typed(table, types_in(keys) | SUMMARY_COLUMNS), list(dict.fromkeys(notes))


def _settings(keys: pd.DataFrame) -> list[dict[str, Array]]:
    """For each combination of the factors' levels, the rows of each method."""
    codes = keys.apply(lambda column: pd.factorize(column)[0])
    groups: dict[Any, Any] = codes.groupby(list(codes)).indices
    settings: dict[tuple[int, ...], dict[str, Array]] = {}
    for key, rows in sorted(groups.items(), key=lambda group: group[1][0]):
        settings.setdefault(tuple(np.atleast_1d(key)[:-1]), {})[keys["estimator"].iloc[rows[0]]] = rows
    return list(settings.values())


def _places(rows: list[Array], data_set: Array | None) -> tuple[list[Array], bool, str]:
    """The data set of each of each method's `rows`, whether that pairs the methods, and any note on it."""
    if data_set is None:
        places = [np.arange(len(own)) for own in rows]
        if len(set(map(len, rows))) > 1:
            return (
                places,
                False,
                "Methods have unequal numbers of rows, so relative precision needs --replicate COLUMN.",
            )
        note = "Methods' rows are paired in their order. If that is wrong, give --replicate COLUMN."
        return places, True, note if len(rows) > 1 else ""
    present = np.unique(data_set[np.concatenate(rows)])
    note = "Some methods lack some data sets. If they failed there, their results are conditional."
    lacking = min(map(len, rows)) < len(present)
    return [present.searchsorted(data_set[own]) for own in rows], True, note if lacking else ""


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
        middle = summary_of(known) if channel in MEDIANS else None
        return Sums(placed(values), float(known @ known), missing, largest, middle)

    lost = {channel: np.isnan(values) for channel, values in channels.items()}
    given = [channel for channel in channels if not lost[channel].all()]
    # At a true value of zero the relative bias keeps its row, which says that it was skipped.
    relative = [channel for channel in (RELATIVE_ERROR, SQUARED_RELATIVE_ERROR) if given and channel in channels]
    return Summed({channel: sums(channel) for channel in [*given, *relative] or channels}, placed(1), failed=not given)
