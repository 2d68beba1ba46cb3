"""Performance measures from a file of replicates that any software made."""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from riskstudy.analysis.performance import Summed, performance
from riskstudy.core.errors import InputError, located, unknown
from riskstudy.core.types import Array
from riskstudy.engine.measures import ingredients, may_be_heavy, raw_material
from riskstudy.engine.tally import TAIL, Channel, Sums
from riskstudy.numerics import special
from riskstudy.study import datafile
from riskstudy.study.columns import COLUMNS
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
    file = _Replicates(datafile.read_table(path, named, decimal), headings, by)
    target = file.number_or_column("--true", true or file.usual(("true_value",), "--true VALUE"))
    parts, methods = file.parts(), file.labels()
    target, degrees = (np.broadcast_to(each, len(methods)) for each in (target, file.degrees_of_freedom(df)))
    gives = _parts_given(parts, methods)

    @np.errstate(all="ignore")
    def material(method: str, rows: list[int]) -> dict[Channel, Array]:
        own = {name: parts[name][rows] for name in gives[method]}
        if "se" in own and "estimate" in own:
            own = _wald(own, level, null, degrees[rows]) | own
        lost = np.isnan(next(own[name] for name in _VITAL if name in own))
        return {key: np.where(lost, np.nan, each) for key, each in raw_material(own, target[rows], True, level).items()}

    if reference is not None and reference not in methods:
        with located("--reference"):
            raise unknown("method", reference, dict.fromkeys(methods))
    settings: dict[tuple[Any, ...], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    factors = [file.levels(name) for name in file.by]
    for row, (method, *setting) in enumerate(zip(methods, *factors, strict=True)):
        settings[tuple(setting)][method].append(row)
    rows = []
    for key, own in settings.items():
        places, paired = file.places(own)
        found = dict(zip(own, performance(_cells([material(*each) for each in own.items()], places)), strict=True))
        against = found.get(reference or methods[0]) if paired else None
        for method, each in found.items():
            rows += [(*key, method, *row) for row in each.rows(None if each is against else against)]
    types = {name: type_of(values) for name, values in zip(file.by, factors, strict=True)}
    notes = file.notes()
    if len(set(methods)) > 1 and "estimate" in parts:
        notes.append(f'Relative precision is against "{reference or methods[0]}".')
    return Summary(Table(types | COLUMNS["measures"], rows), notes)


def _parts_given(parts: dict[str, Array], methods: list[str]) -> dict[str, list[str]]:
    """The columns that each method fills anywhere. One that fills none that can be scored has failed in them all."""
    labels = {label: position for position, label in enumerate(dict.fromkeys(methods))}
    which = np.fromiter(map(labels.__getitem__, methods), dtype=int, count=len(methods))
    filled = {name: np.bincount(which, ~np.isnan(values)) > 0 for name, values in parts.items()}
    given = {label: [name for name in parts if filled[name][at]] for at, label in enumerate(labels)}
    return {label: own if set(own) & set(_VITAL) else list(parts) for label, own in given.items()}


def _wald(parts: dict[str, Array], level: float, null: float, df: Array) -> dict[str, Array]:
    """The interval and the test that an estimate and its standard error imply, where the file has none."""
    estimate, se = parts["estimate"], parts["se"]
    reach = special.stdtrit(df, (1 + level) / 2) * se
    interval = {} if parts.keys() & {"lower", "upper"} else {"lower": estimate - reach, "upper": estimate + reach}
    return interval | {"p_value": 2 * special.stdtr(df, -np.abs(estimate - null) / se)}


def _cells(materials: list[dict[Channel, Array]], places: list[list[int]]) -> list[Summed]:
    """One setting's methods, with each replicate as a group of its own, so that the order of rows cannot matter."""
    width = 1 + max(max(own) for own in places)
    cells = []
    for material, place in zip(materials, places, strict=True):
        sizes = np.zeros(width)
        sizes[place] = 1
        with np.errstate(all="ignore"):
            channels = ingredients(material)
            sums = {
                channel: _sums(values, place, width, may_be_heavy(channel))
                for channel, values in channels.items()
                if not np.isnan(values).all() or all(np.isnan(each).all() for each in channels.values())
            }
        failed = all(each.missing is not None and each.missing.sum() == len(place) for each in sums.values())
        cells.append(Summed(sums, sizes, failed))
    return cells


def _sums(values: Array, places: list[int], width: int, tail: bool) -> Sums:
    nans = np.isnan(values)
    groups, missing = np.zeros((2, width))
    groups[places], missing[places] = np.where(nans, 0, values), nans
    return Sums(
        groups, float(groups @ groups), missing, np.sort(values[~nans])[-TAIL:] if tail and not nans.all() else None
    )


class _Replicates:
    """The file, and what each of its columns is for."""

    def __init__(self, table: datafile.Table, headings: dict[str, str | None], by: Sequence[str]) -> None:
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
        self._ids = self.levels(self.roles["replicate"]) if "replicate" in self.roles else None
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

    def degrees_of_freedom(self, given: str | None) -> Array:
        df = np.asarray(np.inf) if given is None else self.number_or_column("--df", given)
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

    def labels(self) -> list[str]:
        if "method" not in self.roles:
            return [self.roles.get("estimate", self.table.name)] * len(self.table.rows)
        labels = self._names(self.roles["method"])
        if "" in labels:
            where = self.table.where(labels.index(""), self.roles["method"])
            raise InputError(f"{where}: the method is missing. Name it in every row.")
        return labels

    def _names(self, column: str) -> list[str]:
        """A column of names. Two that look alike are told apart only if they have as many rows as each other."""
        names = [unicodedata.normalize("NFC", cell) for cell in self.table.text(column)]
        counts = Counter(names)
        commonest: dict[str, str] = {}
        for name, count in counts.most_common():
            usual = commonest.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
            if count < counts[usual]:
                where = self.table.where(names.index(name), column)
                raise InputError(f'{where}: "{name}" looks like "{usual}". Spell them alike, or rename one.')
        return names

    def levels(self, name: str) -> list[Any]:
        """A column that sorts rows into groups: as numbers if it holds them, so that 1 and 1.0 are one group."""
        if not self.table.is_numeric(name):
            return self._names(name)
        values = self.table.numbers(name, missing=True).tolist()
        return [None if value != value else int(value) if value.is_integer() else value for value in values]

    def places(self, rows: dict[str, list[int]]) -> tuple[list[list[int]], bool]:
        """The data set that each of each method's rows belongs to, and whether that is known across methods."""
        if self._ids is None:
            paired = len(set(map(len, rows.values()))) == 1
            if not paired:
                self._pairing = "Methods have unequal numbers of rows, so relative precision needs --replicate COLUMN."
            elif len(rows) > 1 and not self._pairing:
                self._pairing = "Methods' rows are paired in their order. If that is wrong, give --replicate COLUMN."
            return [list(range(len(own))) for own in rows.values()], paired
        positions: dict[Any, int] = {}
        for own in rows.values():
            first_rows: dict[Any, int] = {}
            for row in own:
                positions.setdefault(self._ids[row], len(positions))
                if (first := first_rows.setdefault(self._ids[row], row)) != row:
                    raise self._repeated(row, first)
        if any(len(own) < len(positions) for own in rows.values()):
            self._pairing = "Some methods lack some data sets. If they failed there, their results are conditional."
        return [[positions[self._ids[row]] for row in own] for own in rows.values()], True

    def _repeated(self, row: int, first: int) -> InputError:
        table = self.table
        differ = [name for name, a, b in zip(table.columns, table.rows[row], table.rows[first], strict=True) if a != b]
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
        for at, name in enumerate(table.columns):
            if name not in self._used and 1 < len({row[at] for row in table.rows}) <= len(table.rows) / 10:
                notes.append(f'Rows are pooled over "{name}". If it is a factor, give it as --by or --method.')
        return [*notes, self._pairing] if self._pairing else notes
