"""Tables as Markdown, in which every label stays the text that it is."""

import math
import re
from collections.abc import Sequence

from riskstudy.report.tables import MOST_ROWS, Cell, PaperTable
from riskstudy.report.words import one_line


def markdown(tables: Sequence[PaperTable]) -> str:
    """The tables, each after its caption and note."""
    lines = []
    for table in tables:
        numeric = [any(not math.isnan(cell.value) for cell in column) for column in zip(*table.rows, strict=True)]
        rows = [list(map(_text, table.headings)), ["--:" if right else ":--" for right in numeric]]
        rows += [list(map(_cell, row)) for row in table.rows[:MOST_ROWS]]
        lines += [f"**{_text(table.caption)}** {_text(table.note + table.cut_note)}", ""]
        lines += [*(f"| {' | '.join(row)} |" for row in rows), ""]
    return "\n".join(lines)


def _cell(cell: Cell) -> str:
    return (f"**{cell.text}**" if cell.bold else _text(cell.text)) + cell.mark + f" ({cell.error})" * bool(cell.error)


def _text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~#^@])", r"\\\1", one_line(text))
