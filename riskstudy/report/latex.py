"""Tables as LaTeX floats that fit an article of one column or of two."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

from riskstudy.report.latex_text import DEFINITIONS, latex_text
from riskstudy.report.tables import MOST_ROWS, Cell, PaperTable

# Lengths are in points, for the article class, whose lines are narrower than most journals'.
_ONE_OF_TWO_COLUMNS = 221
_WHOLE_LINE = 345
_BETWEEN_COLUMNS = 8
_STYLE = r"\centering\fontsize{9}{11}\selectfont\setlength{\tabcolsep}{4pt}"
_LETTER_WIDTHS = {
    **dict.fromkeys("0123456789aceogszv", 4.7),
    **dict.fromkeys(" .,:;'il", 3.1),
    **dict.fromkeys("()fjrt", 3.7),
    **dict.fromkeys("bdhknpquxy", 5.2),
    **dict.fromkeys("mMW%∞", 9.6),
}
"""At 9 points. Other letters count as a capital."""
_CAPITAL = 7.3
_LINES_ON_A_PAGE = 38
_FLOATS_AT_ONCE = 12
"""LaTeX stops if too many floats are waiting for a page."""
_LONGEST_LINE = 22
"""Words in a cell are wrapped at this many letters, or at fewer if the table then needs fewer floats."""
_POWER = re.compile(r"e\+?(-?)0*(\d+)")
_MARKS = {"†": r"\dagger", "‡": r"\ddagger", "§": r"\S", "?": "?"}


def latex(tables: Sequence[PaperTable], study: str = "") -> str:
    """The tables as floats, labelled `tab:STUDY-SOURCE`, with a number after that for all but the first.

    A narrow table is a `table`, and any other a `table*`, which spans both columns of a paper that has two. One that is
    too wide or too long for a page goes on in further floats.
    """
    floats = []
    for number, table in enumerate(tables, 1):
        name = re.sub(r"[^a-z0-9]+", "-", f"{study} {table.source} {number if number > 1 else ''}".lower())
        floats += list(_floats(table, f"tab:{name.strip('-')}"))
    text = "".join(each + "\\clearpage\n" * (count % _FLOATS_AT_ONCE == 0) for count, each in enumerate(floats, 1))
    needed = (line for command, line in DEFINITIONS.items() if command in text)
    return "\n".join([r"% Needs \usepackage{booktabs}.", *needed, text])


def _floats(table: PaperTable, label: str) -> Iterator[str]:
    columns = list(zip(*table.rows[:MOST_ROWS], strict=True))
    sides = ["r" if any(not math.isnan(cell.value) for cell in column) else "l" for column in columns]
    choices = {
        letters: [_column_width(*column, letters) for column in zip(table.headings, columns, strict=True)]
        for letters in (_LONGEST_LINE, 16, 12, 9)
    }
    letters, widths = min(choices.items(), key=lambda choice: _awkwardness(choice[1], table.stubs))
    title = table.source.replace("_", " ").capitalize()
    caption = rf"\caption[{title}]{{{latex_text(f'{table.caption} {table.note}{table.cut_note}')}}}\label{{{label}}}"
    for block in _blocks(widths, table.stubs):
        kind = "table" if sum(widths[x] for x in block) - _BETWEEN_COLUMNS <= _ONE_OF_TWO_COLUMNS else "table*"
        head = " & ".join(_stacked(_heading(table.headings[x], columns[x], letters), sides[x], "b") for x in block)
        for page in _pages([[row[x] for x in block] for row in table.rows[:MOST_ROWS]], letters):
            lines = [rf"\begin{{{kind}}}[{'htbp' if kind == 'table' else 'tp'}]", caption, rf"\smallskip{_STYLE}"]
            lines += [rf"\begin{{tabular}}{{@{{}}{''.join(sides[x] for x in block)}@{{}}}}", r"\toprule", rf"{head} \\"]
            lines += [r"\midrule", *_body(page, table.stubs, letters), r"\bottomrule", r"\end{tabular}"]
            yield "\n".join([*lines, rf"\end{{{kind}}}", "", ""])
            caption = rf"\addtocounter{{table}}{{-1}}\caption[{title}, continued]{{Continued.}}"


def _body(rows: Sequence[Sequence[Cell]], stubs: int, letters: int) -> Iterator[str]:
    """The rows, leaving blank the levels that repeat those of the row above, as papers do."""
    for above, row in zip([(), *rows], rows, strict=False):
        same = 0
        while above and same < stubs - 1 and row[same].text == above[same].text:
            same += 1
        yield " & ".join([*[""] * same, *(_cell(cell, letters) for cell in row[same:])]) + r" \\"


def _cell(cell: Cell, letters: int) -> str:
    if math.isnan(cell.value):
        return _stacked(textwrap.wrap(cell.text, letters), "l", "t")

    def number(text: str) -> str:
        return _POWER.sub(r"\\times10^{\1\2}", text).replace("inf", "∞").replace("∞", r"\infty").replace(",", "{,}")

    value = rf"\mathbf{{{number(cell.text)}}}" if cell.bold else number(cell.text)
    mark = f"{{}}^{{{''.join(map(_MARKS.__getitem__, cell.mark))}}}" * bool(cell.mark)
    return f"${value}{mark}$" + f" (${number(cell.error)}$)" * bool(cell.error)


def _stacked(lines: Sequence[str], side: str, anchor: str) -> str:
    text = r"\\".join(map(latex_text, lines))
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}" if len(lines) > 1 else text


def _width(text: str) -> float:
    return sum(_LETTER_WIDTHS.get(letter, _CAPITAL) for letter in text if not unicodedata.combining(letter))


def _cell_width(cell: Cell, letters: int) -> float:
    if math.isnan(cell.value):
        return max(map(_width, textwrap.wrap(cell.text, letters)), default=0)
    text = cell.text + f" ({cell.error})" * bool(cell.error)
    return _width(text) + 0.7 * len(cell.text) * cell.bold + 5 * len(cell.mark) + 16 * text.count("e")


def _heading(text: str, cells: Sequence[Cell], letters: int) -> list[str]:
    """A heading's lines, wrapped to about the width of its column, and within a word only if that is very long."""
    longest = max(map(len, re.split(r"[ -]", text))) + 1
    needed = max(len(cell.text) + len(cell.error) + 2 for cell in cells)
    return textwrap.wrap(text, min(max(longest, min(needed, letters), len(text) // 4), _LONGEST_LINE))


def _column_width(heading: str, cells: Sequence[Cell], letters: int) -> float:
    widths = [*map(_width, _heading(heading, cells, letters)), *(_cell_width(cell, letters) for cell in set(cells))]
    return max(widths) + _BETWEEN_COLUMNS


def _blocks(widths: Sequence[float], stubs: int) -> list[list[int]]:
    """The columns in as few even blocks as fit the page. Each repeats the columns that name the rows."""
    rest, room = range(stubs, len(widths)), _WHOLE_LINE + _BETWEEN_COLUMNS - sum(widths[:stubs])
    for count in range(1, len(rest) + 1):
        each = math.ceil(len(rest) / count)
        parts = [rest[start : start + each] for start in range(0, len(rest), each)]
        if all(sum(widths[column] for column in part) <= room for part in parts):
            break
    return [[*range(stubs), *part] for part in parts]


def _awkwardness(widths: Sequence[float], stubs: int) -> tuple[float, int]:
    """How far a table with these columns would stick out of the page, and into how many blocks it would be split."""
    blocks = _blocks(widths, stubs)
    widest = max(sum(widths[column] for column in block) for block in blocks) - _BETWEEN_COLUMNS
    return max(widest - _WHOLE_LINE, 0), len(blocks)


def _pages(rows: Sequence[list[Cell]], letters: int) -> Iterator[list[list[Cell]]]:
    """The rows, in as many parts as it takes for each to fit a page."""
    page: list[list[Cell]] = []
    used = 0
    for row in rows:
        height = max([1, *(len(textwrap.wrap(cell.text, letters)) for cell in row if math.isnan(cell.value))])
        if page and used + height > _LINES_ON_A_PAGE:
            yield page
            page, used = [], 0
        page.append(row)
        used += height
    yield page
