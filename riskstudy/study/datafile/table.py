"""A user's table: its columns as numbers or text, and errors that name the cell."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskstudy.core.errors import InputError, unknown
from riskstudy.core.types import Array
from riskstudy.study.datafile.layout import fold
from riskstudy.study.datafile.numerals import MISSING, is_number, mark_shown, number

_FLAGS = {"true": 1.0, "false": 0.0}
_NAMES_SD = re.compile(r"(?<![a-z])(sdi?|sei?|std|stderr|standard)(?![a-z\d²^])")
_NAMES_VARIANCE = re.compile(r"^v$|(?<![a-z])(vi|vari?|variances?|(sigma|s[de])_?(\^?2|²))(?![a-z\d])")


@dataclass(frozen=True)
class DataFile:
    """A table read from the file called `name`."""

    name: str
    cells: pd.DataFrame
    """Numbers, text, or NaN where empty. The index has the rows' numbers in the file, and headings may repeat."""
    delimiter: str | None
    """None for a format that is not text."""
    decimal: str | None
    """The decimal mark, if the user gave one."""

    def column(self, name: str) -> str:
        """The heading that `name` stands for: itself, or else the same but for case and spacing."""
        found = [heading for heading in self.cells.columns if heading == name]
        found = found or [heading for heading in self.cells.columns if fold(heading) == fold(name)]
        if not found:
            raise InputError(f"{self.name}: {unknown('column', name, self.cells.columns)}")
        if len(found) > 1:
            raise InputError(f'{self.name}: {len(found)} columns are headed "{name}". Rename all but one.')
        return found[0]

    def where(self, row: int, name: str) -> str:
        """Names a cell in a message. `row` counts the data rows from 0."""
        return f'{self.name}, row {self.cells.index[row]}, column "{self.column(name)}"'

    def refuse(self, wrong: Array, name: str, message: str) -> None:
        """Raise `message` about the first row that is `wrong`, if any is."""
        if wrong.any():
            raise InputError(f"{self.where(int(wrong.argmax()), name)}: {message}")

    def text(self, name: str) -> list[str]:
        """A column as text, which is empty for an empty cell."""
        return as_text(self.cells[self.column(name)])

    def numbers(self, name: str, *, missing: bool = False, infinite: bool = False) -> Array:
        """A column of numbers. Only with `missing` may a cell be empty or NA, and with `infinite` be infinite."""
        cells = self.cells[self.column(name)]
        values = cells.to_numpy(float, na_value=np.nan) if cells.dtype.kind in "iuf" else self._parsed(name)
        if not missing:
            self.refuse(np.isnan(values), name, "the value is missing. Fill it in, or delete the row.")
        if not infinite and len(rows := np.flatnonzero(np.isinf(values))):
            raise InputError(f"{self.where(rows[0], name)}: {_not_a_number(str(values[rows[0]]))}")
        return values

    def sds(self, name: str, squared: bool, options: tuple[str, str], **allowed: bool) -> Array:
        """Standard deviations from a column of them or, if `squared`, of variances.

        A heading that says otherwise is refused. `options` has the user's way to name each kind, for that message.
        """
        heading = self.column(name)
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).casefold()
        says_sd, says_variance = bool(_NAMES_SD.search(words)), bool(_NAMES_VARIANCE.search(words))
        if says_sd != says_variance and says_variance != squared:
            kind = "variances" if says_variance else "standard deviations"
            raise InputError(
                f'{self.name}: "{heading}" is named like a column of {kind}. '
                f"If it is one, give {options[says_variance].format(heading)}. If not, rename it."
            )
        values = self.numbers(name, **allowed)
        self.refuse(values < 0, name, f"{'a variance' if squared else 'an sd'} cannot be negative. Correct it.")
        return np.sqrt(values) if squared else values

    def is_numeric(self, name: str) -> bool:
        """Whether the column holds numbers and nothing else, but for missing cells."""
        cells = self.cells[self.column(name)]
        if cells.dtype.kind in "iuf":
            return True
        present = [cell for cell in map(str, cells.dropna().unique()) if cell.casefold() not in MISSING]
        return bool(present) and all(map(is_number, present))

    def _parsed(self, name: str) -> Array:
        """The numbers in a column that holds text. One of nothing but TRUE and FALSE gives 1 and 0."""
        codes, distinct = pd.factorize(self.cells[self.column(name)])
        cells = distinct.tolist()
        decimal = self.decimal or self._decimal_mark(name, [cell for cell in cells if isinstance(cell, str)])
        flags = all(str(cell).casefold() in _FLAGS or str(cell).casefold() in MISSING for cell in cells)
        values = [number(cell, decimal) if isinstance(cell, str) else cell for cell in cells]
        for code, cell in enumerate(cells):
            if values[code] is None:
                if not flags and cell.casefold() not in MISSING:
                    self.refuse(codes == code, name, _not_a_number(cell, decimal))
                values[code] = _FLAGS.get(cell.casefold())
        return np.array([*values, None], dtype=float)[codes]  # An empty cell has the code −1.

    def _decimal_mark(self, name: str, cells: list[str]) -> str:
        """The mark that the column's own `cells` show, or else the rest of the file. 1,234 shows neither."""
        if self.delimiter == "," and "," not in "".join(cells):
            return "."
        if mark := mark_shown(cells):
            return mark
        doubtful = [cell for cell in cells if is_number(cell) and str(number(cell, ".")) != str(number(cell, ","))]
        if not doubtful:
            return "."
        # A workbook's own numbers say nothing of how its text was typed.
        others = list(self.cells.columns.drop_duplicates(keep=False)) if self.delimiter else []
        marks = {mark_shown(self.text(other)) or "" for other in others if self.is_numeric(other)} - {""}
        if self.delimiter != ";" and "," not in "".join(doubtful) and "," not in marks:
            return "."
        if len(marks) == 1:
            return marks.pop()
        cell = doubtful[0]
        raise InputError(
            f'{self.where(self.text(name).index(cell), name)}: "{cell}" may be {number(cell, "."):g} or '
            f'{number(cell, ","):g}. Say which mark is the decimal one: --decimal "," or ".", '
            'or in a config decimal = "," or ".".'
        )


def as_text(cells: "pd.Series[float]") -> list[str]:
    """Text as it is, the shortest spelling of each number, and nothing for an empty cell."""
    values = cells.astype(object).where(cells.notna(), "").tolist()
    return [cell if isinstance(cell, str) else str(cell).removesuffix(".0") for cell in values]


def _not_a_number(cell: str, decimal: str = ".") -> str:
    if is_number(cell) and number(cell, decimal) is None:
        return f'"{cell}" does not fit the decimal mark "{decimal}" of the other numbers. Write them all one way.'
    return f'"{cell}" is not a finite number. Write digits alone, as in -1.5, or delete the row.'
