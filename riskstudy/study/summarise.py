"""Performance measures from a file of replicates that any software made."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from riskstudy.analysis.performance import Summed, performance
from riskstudy.core.errors import InputError, located, unknown
from riskstudy.core.types import Array
from riskstudy.engine.measures import ingredients, may_be_heavy, raw_material
from riskstudy.engine.tally import TAIL, Channel, Sums
from riskstudy.numerics import special
from riskstudy.study.columns import COLUMNS
from riskstudy.study.datafile import DataFile, read_table
from riskstudy.study.table import Table, type_of

_USUAL_HEADINGS = {
    "estimate": ("estimate",),
    "se": ("se",),
    "lower": ("lower",),
    "upper": ("upper",),
    "p_value": ("p_value",),
    "reject": ("reject",),
    "method": ("estimator", "method"),
    "replicate": ("replicate", "replication", "rep", "dataset"),
}
_VITAL = ("estimate", "lower", "upper", "p_value", "reject")
"""A replicate has failed if it lacks the first of these that its method gives."""
_RANGES = {"se": (0, np.inf), "p_value": (0, 1), "reject": (0, 1)}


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
    roles = (
        name for role, usual in _USUAL_HEADINGS.items() if role != "method" for name in (headings.get(role), *usual)
    )
    numeric = set(filter(None, (*roles, *by, true, df, "true_value"))) - {headings.get("method")}
    file = _Replicates(read_table(path, named, decimal, numeric), headings, by)
    target = file.number_or_column("--true", true or file.usual(("true_value",), "--true VALUE"))
    parts, methods, tail = file.parts(), file.methods(), (1 - level) / 2
    critical = special.normal_reach(tail) if df is None else -special.stdtrit(file.degrees_of_freedom(df), tail)
    target, critical = (np.broadcast_to(each, len(file.table)) for each in (target, critical))
    gives = _parts_given(parts, methods)

    @np.errstate(all="ignore")
    def material(method: str, rows: Array) -> dict[Channel, Array]:
        own = {name: parts[name][rows] for name in gives[method]}
        if "se" in own and "estimate" in own:
            own |= _wald(own, null, critical[rows])
        values = raw_material(own, target[rows], True, level)
        lost = np.isnan(next(own[name] for name in _VITAL if name in own))
        return ingredients(
            {key: np.where(lost, np.nan, each) for key, each in values.items()} if lost.any() else values
        )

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


class _Factor(NamedTuple):
    """A column that sorts rows into groups."""

    levels: list[Any]
    codes: Array
    """The position of each row's level."""

    @classmethod
    def of(cls, values: Iterable[Any]) -> "_Factor":
        positions: dict[Any, int] = defaultdict(lambda: len(positions))
        codes = np.fromiter(map(positions.__getitem__, values), int)
        return cls(list(positions), codes)

    def first_row(self, level: Any) -> int:
        return int(np.argmax(self.codes == self.levels.index(level)))


def _settings(methods: _Factor, factors: list[_Factor]) -> dict[tuple[Any, ...], dict[str, Array]]:
    """The rows of each method in each combination of the factors' levels, in order of first appearance."""
    codes = np.array([each.codes.astype(np.min_scalar_type(len(each.levels))) for each in (methods, *factors)])
    order = np.lexsort(codes)
    starts = 1 + np.flatnonzero(np.diff(codes.take(order, axis=1)).any(axis=0))
    settings: dict[tuple[Any, ...], dict[str, Array]] = defaultdict(dict)
    for rows in sorted(np.split(order, starts), key=lambda rows: rows[0]):
        method, *setting = (each.levels[each.codes[rows[0]]] for each in (methods, *factors))
        settings[tuple(setting)][method] = rows
    return settings


def _parts_given(parts: dict[str, Array], methods: _Factor) -> dict[str, list[str]]:
    """The columns that each method fills anywhere. One that fills none that can be scored has failed in them all."""
    rows = np.bincount(methods.codes)
    empty = {name: np.bincount(methods.codes[np.isnan(values)], minlength=len(rows)) for name, values in parts.items()}
    given = {label: [name for name in parts if empty[name][at] < rows[at]] for at, label in enumerate(methods.levels)}
    return {label: own if set(own) & set(_VITAL) else list(parts) for label, own in given.items()}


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
        known = values[~nans] if nans.any() else values
        groups, missing = (
            (placed(values), None) if known is values else (placed(np.where(nans, 0, values)), placed(nans))
        )
        watched = may_be_heavy(channel) and len(known)
        largest = np.sort(np.partition(known, -min(TAIL, len(known)))[-TAIL:]) if watched else None
        return Sums(groups, float(known @ known), missing, largest)

    lost = {channel: np.isnan(values) for channel, values in channels.items()}
    given = [channel for channel in channels if not lost[channel].all()]
    return Summed({channel: sums(channel) for channel in given or channels}, placed(1), failed=not given)


class _Replicates:
    """The file, and what each of its columns is for."""

    def __init__(self, table: DataFile, headings: dict[str, str | None], by: Sequence[str]) -> None:
        self.table = table
        self.by = list(dict.fromkeys(map(table.column, by)))
        self.roles = {role: table.column(heading) for role, heading in headings.items() if heading}
        self._used = {*self.by, *self.roles.values()}
        for role, usual in _USUAL_HEADINGS.items():
            if role not in self.roles and (heading := self.usual(usual)):
                self.roles[role] = heading
                self._used.add(heading)
        for name in self.by:
            if name in COLUMNS["measures"]:
                raise InputError(f'--by: "{name}" is a column of the result too. Rename it, or give it as --method.')
        if not self.roles.keys() - {"method", "replicate"} or self.roles.keys() & {"estimate", "se"} == {"se"}:
            self.usual(_USUAL_HEADINGS["estimate"], "--estimate COLUMN")
        self._ids = self.factor(self.roles["replicate"]).codes if "replicate" in self.roles else None
        self._pairing = ""

    def usual(self, names: Sequence[str], or_else: str = "") -> str:
        """The unused column with one of these names, if any. If there must be one, `or_else` is its option."""
        free = {heading.casefold(): heading for heading in self.table.columns if heading not in self._used}
        found = next((self.table.column(free[name]) for name in names if name in free), "")
        if or_else and not found:
            columns = ", ".join(self.table.columns)
            raise InputError(f'{self.table.name}: no column "{names[0]}". Give {or_else}. The columns are: {columns}.')
        return found

    def number_or_column(self, option: str, given: str) -> Array:
        try:
            value = float(given.replace(",", ".") if self.table.decimal == "," else given)
        except ValueError:
            with located(f"{option} takes a number, as in 0.5, or a column"):
                self._used.add(self.table.column(given))
            return self.table.numbers(given)
        if not math.isfinite(value):
            raise InputError(f"{option} {given} should be a finite number.")
        return np.asarray(value)

    def degrees_of_freedom(self, given: str) -> Array:
        df = self.number_or_column("--df", given)
        if (df <= 0).any():
            raise InputError("--df: degrees of freedom should be above zero.")
        return df

    def parts(self) -> dict[str, Array]:
        names = (role for role in self.roles if role not in ("method", "replicate"))
        parts = {role: self.table.numbers(self.roles[role], missing=True) for role in names}
        for role in sorted(parts.keys() & _RANGES):
            low, high = _RANGES[role]
            self._refuse((parts[role] < low) | (parts[role] > high), role, f"it is outside {low} to {high}")
        if "lower" in parts and "upper" in parts:
            self._refuse(parts["lower"] > parts["upper"], "lower", "it is above the upper end")
        return parts

    def _refuse(self, wrong: Array, role: str, what: str) -> None:
        if wrong.any():
            where = self.table.where(int(wrong.argmax()), self.roles[role])
            raise InputError(f"{where}: as {role}, {what}. Correct it, or leave the cell empty.")

    def methods(self) -> _Factor:
        if "method" not in self.roles:
            return _Factor([self.roles.get("estimate", self.table.name)], np.zeros(len(self.table), dtype=int))
        methods = self._names(self.roles["method"])
        if "" in methods.levels:
            where = self.table.where(methods.first_row(""), self.roles["method"])
            raise InputError(f"{where}: the method is missing. Name it in every row.")
        return methods

    def _names(self, column: str) -> _Factor:
        """A column of names. Two that look alike are told apart only if they have as many rows as each other."""
        cells = _Factor.of(self.table.text(column))
        levels, merged = _Factor.of(unicodedata.normalize("NFC", cell) for cell in cells.levels)
        names = _Factor(levels, merged[cells.codes])
        counts = dict(zip(levels, np.bincount(names.codes).tolist(), strict=True))
        commonest: dict[str, str] = {}
        for name in sorted(counts, key=lambda name: -counts[name]):
            usual = commonest.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
            if counts[name] < counts[usual]:
                where = self.table.where(names.first_row(name), column)
                raise InputError(f'{where}: "{name}" looks like "{usual}". Spell them alike, or rename one.')
        return names

    def factor(self, name: str) -> _Factor:
        """As numbers if the column holds them, so that 1 and 1.0 are one level."""
        if not self.table.is_numeric(name):
            return self._names(name)
        values, codes = np.unique(self.table.numbers(name, missing=True), return_inverse=True)
        return _Factor([None if x != x else int(x) if x.is_integer() else x for x in values.tolist()], codes)

    def places(self, rows: dict[str, Array]) -> tuple[list[Array], bool]:
        """The data set that each of each method's rows belongs to, and whether that is known across methods."""
        if self._ids is None:
            paired = len(set(map(len, rows.values()))) == 1
            if not paired:
                self._pairing = "Methods have unequal numbers of rows, so relative precision needs --replicate COLUMN."
            elif len(rows) > 1 and not self._pairing:
                self._pairing = "Methods' rows are paired in their order. If that is wrong, give --replicate COLUMN."
            return [np.arange(len(own)) for own in rows.values()], paired
        present = np.unique(self._ids[np.concatenate(list(rows.values()))])
        places = [present.searchsorted(self._ids[own]) for own in rows.values()]
        for own, place in zip(rows.values(), places, strict=True):
            if len(twice := own[place == np.argmax(np.bincount(place) > 1)]) > 1:
                raise self._repeated(twice[1], twice[0])
        if any(len(own) < len(present) for own in rows.values()):
            self._pairing = "Some methods lack some data sets. If they failed there, their results are conditional."
        return places, True

    def _repeated(self, row: int, first: int) -> InputError:
        table = self.table
        differ = [name for name, cells in zip(table.columns, table.cells, strict=True) if cells[row] != cells[first]]
        guess = next((name for name in differ if name not in self._used), None)
        mend = (
            f'If "{guess}" tells them apart, give it as --by or --method.'
            if guess
            else "Delete one, or add a column that tells them apart."
        )
        where = table.where(row, self.roles["replicate"])
        return InputError(f"{where}: this replicate is also in row {table.row_numbers[first]}. {mend}")

    def notes(self) -> list[str]:
        table = self.table
        notes = ["Columns: " + ", ".join(f'{role} "{heading}"' for role, heading in self.roles.items()) + "."]
        for name, cells in zip(table.columns, table.cells, strict=True):
            if name not in self._used and 1 < len(set(cells.tolist())) <= len(table) / 10:
                notes.append(f'Rows are pooled over "{name}". If it is a factor, give it as --by or --method.')
        return [*notes, self._pairing] if self._pairing else notes
