"""Tables as LaTeX and Markdown, in which every label stays the text that it is."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

from riskstudy.report.tables import Cell, PaperTable
from riskstudy.report.words import printable

_LINE = 76
"""About how many letters of a table fit across a page of the article class."""
_ONE_PAGE = 32
_STUB = 22
_SMALL = r"\small\setlength{\tabcolsep}{4pt}"

_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
_MATHS = {
    **{x: "\\" + unicodedata.name(x).split()[-1].lower().replace("lamda", "lambda") for x in _GREEK if x.islower()},
    **{x: "\\" + unicodedata.name(x).split()[-1].title().replace("Lamda", "Lambda") for x in _GREEK if x.isupper()},
    **{"∞": r"\infty", "−": "-", "≤": r"\leq", "≥": r"\geq", "≠": r"\neq", "≈": r"\approx", "∝": r"\propto"},
    **{"√": r"\surd", "‖": r"\|", "→": r"\to", "∈": r"\in", "∑": r"\sum", "ℓ": r"\ell", "′": "'"},
    **{raised: f"{{}}^{{{plain}}}" for raised, plain in zip("⁰⁴⁵⁶⁷⁸⁹⁻", "0456789-", strict=True)},
    **{lowered: f"{{}}_{digit}" for digit, lowered in enumerate("₀₁₂₃₄₅₆₇₈₉")},
}
_ACCENTS = {"\u0302": r"\hat", "\u0303": r"\tilde", "\u0304": r"\bar", "\u0305": r"\bar"}
_ACCENTED = re.compile(f"([A-Za-z{_GREEK}])([{''.join(_ACCENTS)}])")
_POWER = re.compile(r"e\+?(-?)0*(\d+)")
_LATEX = str.maketrans(
    {
        **{letter: "\\" + letter for letter in "#$%&_{}"},
        **{letter: f"{{{letter}}}" for letter in "[]*"},
        **{letter: f"${maths}$" for letter, maths in _MATHS.items()},
        **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
        **{"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", '"': r"\texttt{\char34}"},
    }
)


def _latex_text(text: str) -> str:
    parts = _ACCENTED.split(unicodedata.normalize("NFC", printable(text)))
    plain = [re.sub(r"([-',])(?=\1)", r"\1{}", part.translate(_LATEX)) for part in parts[::3]]
    marked = [
        rf"${_ACCENTS[x]}{{{_MATHS.get(letter, letter)}}}$" for letter, x in zip(parts[1::3], parts[2::3], strict=True)
    ]
    return "".join(map(str.__add__, plain, [*marked, ""]))


def _latex_cell(cell: Cell) -> str:
    if math.isnan(cell.value):
        return _stacked(cell.text, _STUB, "l")

    def number(text: str) -> str:
        text = _POWER.sub(r"\\times10^{\1\2}", text) if "e" in text else text
        return text.replace("inf", "∞").replace("∞", r"\infty").replace(",", "{,}")

    value = rf"\mathbf{{{number(cell.text)}}}" if cell.bold else number(cell.text)
    mark = {"†": r"{}^\dagger", "‡": r"{}^\ddagger"}.get(cell.mark, "")
    return f"${value}{mark}$" + (f" (${number(cell.error)}$)" if cell.error else "")


def _stacked(text: str, letters: int, side: str) -> str:
    parts = [_latex_text(part) for part in textwrap.wrap(text, letters)]
    if len(parts) < 2:
        return "".join(parts)
    stack = r"\\".join(parts)
    return rf"\begin{{tabular}}[{'t' if side == 'l' else 'b'}]{{@{{}}{side}@{{}}}}{stack}\end{{tabular}}"


def _plain(cell: Cell) -> str:
    return cell.text + cell.mark + (f" ({cell.error})" if cell.error else "")


def _is_numeric(table: PaperTable, column: int) -> bool:
    return any(not math.isnan(row[column].value) for row in table.rows)


def _blocks(table: PaperTable, widths: Sequence[int]) -> Iterator[list[int]]:
    """The columns in as few even blocks as fit the page. Each repeats the columns that name the rows."""
    rest, room = range(table.stubs, len(widths)), _LINE - sum(width + 2 for width in widths[: table.stubs])
    for count in range(1, len(rest) + 1):
        each = math.ceil(len(rest) / count)
        parts = [rest[start : start + each] for start in range(0, len(rest), each)]
        if each == 1 or all(sum(widths[column] + 2 for column in part) <= room for part in parts):
            return ([*range(table.stubs), *part] for part in parts)
    return iter(())


def latex(tables: Sequence[PaperTable]) -> str:
    lines = [r"% Needs \usepackage{booktabs, longtable}. Labels in scripts other than Latin or Greek need LuaLaTeX."]
    for table in tables:
        widths = [
            max(min(len(heading), 11), *(min(len(_plain(row[column])), _STUB) for row in table.rows))
            for column, heading in enumerate(table.headings)
        ]
        for block, columns in enumerate(_blocks(table, widths)):
            sides = ["r" if _is_numeric(table, column) else "l" for column in columns]
            headings = (
                _stacked(table.headings[x], max(widths[x], 11), side) for x, side in zip(columns, sides, strict=True)
            )
            head = [r"\toprule", " & ".join(headings) + r" \\", r"\midrule"]
            body = [" & ".join(_latex_cell(row[column]) for column in columns) + r" \\" for row in table.rows]
            caption = rf"\caption{{{_latex_text(table.caption + (' Continued.' if block else f' {table.note}'))}}}"
            shape = f"{{@{{}}{''.join(sides)}@{{}}}}"
            if len(body) * math.ceil(max(len(cell.text) for row in table.rows for cell in row) / _STUB) > _ONE_PAGE:
                opening = ["{" + _SMALL, rf"\begin{{longtable}}{shape}", caption + r" \\"]
                lines += [*opening, *head, r"\endfirsthead", *head, r"\endhead", r"\bottomrule", r"\endfoot", *body]
                lines += [r"\end{longtable}}", ""]
            else:
                opening = [r"\begin{table}[htbp]", rf"\centering{_SMALL}", caption, r"\smallskip"]
                lines += [*opening, rf"\begin{{tabular}}{shape}", *head, *body, r"\bottomrule", r"\end{tabular}"]
                lines += [r"\end{table}", ""]
    return "\n".join(lines)


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~#^@])", r"\\\1", printable(text))


def markdown(tables: Sequence[PaperTable]) -> str:
    lines = []
    for table in tables:
        rules = ["--:" if _is_numeric(table, column) else ":--" for column in range(len(table.headings))]
        rows = [[_markdown_text(heading) for heading in table.headings], rules]
        for row in table.rows:
            rows.append([_plain(x._replace(text=f"**{x.text}**" if x.bold else _markdown_text(x.text))) for x in row])
        lines += [f"**{_markdown_text(table.caption)}** {_markdown_text(table.note)}", ""]
        lines += [*(f"| {' | '.join(row)} |" for row in rows), ""]
    return "\n".join(lines)
