"""A user's file of replicates, and what each of its columns is for."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from riskstudy.core.errors import InputError, located
from riskstudy.core.types import Array
from riskstudy.study.columns import COLUMNS
from riskstudy.study.datafile import DataFile

USUAL_HEADINGS = {
    "estimate": ("estimate",),
    "se": ("se",),
    "lower": ("lower",),
    "upper": ("upper",),
    "p_value": ("p_value",),
    "reject": ("reject",),
    "method": ("estimator", "method"),
    "replicate": ("replicate", "replication", "rep", "dataset"),
}
_RANGES = {"se": (0, np.inf), "p_value": (0, 1), "reject": (0, 1)}


class Factor(NamedTuple):
    """A column that sorts rows into groups."""

    levels: list[Any]
    codes: Array
    """The position of each row's level."""

    @classmethod
    def of(cls, values: Iterable[Any]) -> "Factor":
        positions: dict[Any, int] = defaultdict(lambda: len(positions))
        codes = np.fromiter(map(positions.__getitem__, values), int)
        return cls(list(positions), codes)

    def first_row(self, level: Any) -> int:
        return int(np.argmax(self.codes == self.levels.index(level)))


class Replicates:
    def __init__(self, table: DataFile, headings: dict[str, str | None], by: Sequence[str]) -> None:
        self.table = table
        self.by = list(dict.fromkeys(map(table.column, by)))
        self.roles = {role: table.column(heading) for role, heading in headings.items() if heading}
        self._used = {*self.by, *self.roles.values()}
        for role, usual in USUAL_HEADINGS.items():
            if role not in self.roles and (heading := self.usual(usual)):
                self.roles[role] = heading
                self._used.add(heading)
        for name in self.by:
            if name in COLUMNS["measures"]:
                raise InputError(f'--by: "{name}" is a column of the result too. Rename it, or give it as --method.')
        if not self.roles.keys() - {"method", "replicate"} or self.roles.keys() & {"estimate", "se"} == {"se"}:
            self.usual(USUAL_HEADINGS["estimate"], "--estimate COLUMN")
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

    def methods(self) -> Factor:
        if "method" not in self.roles:
            return Factor([self.roles.get("estimate", self.table.name)], np.zeros(len(self.table), dtype=int))
        methods = self._names(self.roles["method"])
        if "" in methods.levels:
            where = self.table.where(methods.first_row(""), self.roles["method"])
            raise InputError(f"{where}: the method is missing. Name it in every row.")
        return methods

    def _names(self, column: str) -> Factor:
        """A column of names. Two that look alike are told apart only if they have as many rows as each other."""
        cells = Factor.of(self.table.text(column))
        levels, merged = Factor.of(unicodedata.normalize("NFC", cell) for cell in cells.levels)
        names = Factor(levels, merged[cells.codes])
        counts = dict(zip(levels, np.bincount(names.codes).tolist(), strict=True))
        commonest: dict[str, str] = {}
        for name in sorted(counts, key=lambda name: -counts[name]):
            usual = commonest.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
            if counts[name] < counts[usual]:
                where = self.table.where(names.first_row(name), column)
                raise InputError(f'{where}: "{name}" looks like "{usual}". Spell them alike, or rename one.')
        return names

    def factor(self, name: str) -> Factor:
        """As numbers if the column holds them, so that 1 and 1.0 are one level."""
        if not self.table.is_numeric(name):
            return self._names(name)
        values, codes = np.unique(self.table.numbers(name, missing=True), return_inverse=True)
        return Factor([None if x != x else int(x) if x.is_integer() else x for x in values.tolist()], codes)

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
            if len(repeats := own[np.bincount(place)[place] > 1]):
                raise self._repeated(*repeats[self._ids[repeats] == self._ids[repeats[0]]][:2])
        if any(len(own) < len(present) for own in rows.values()):
            self._pairing = "Some methods lack some data sets. If they failed there, their results are conditional."
        return places, True

    def _repeated(self, first: int, row: int) -> InputError:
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
