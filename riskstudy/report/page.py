"""The report as one page that needs no other file."""

import base64
import math
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import jinja2

from riskstudy.report.latex import latex
from riskstudy.report.markdown import markdown
from riskstudy.report.methods import methods
from riskstudy.report.summary import Findings
from riskstudy.report.tables import MOST_ROWS, PaperTable, failure_table, paper_tables
from riskstudy.study.csv_files import csv_text
from riskstudy.study.results import Results

PAGE = "report.html"
INDEX = "index.html"
_TYPES = {
    "png": "image/png",
    "pdf": "application/pdf",
    "svg": "image/svg+xml",
    **dict.fromkeys(("csv", "tex", "md"), "text/plain;charset=utf-8"),
}
_SWITCHED = ("risk", "ratio", "difference")
_MOST_EMBEDDED = 5000
"""The most rows of a CSV file that the page carries."""
_ROW_LABELS = 24
"""On a phone, the columns that name the rows stay in view, and share about this many letters."""


class Picture(NamedTuple):
    name: str
    heading: str
    caption: str
    inches: tuple[float, float]
    files: Mapping[str, bytes]


class Section(NamedTuple):
    """The tables for a paper that come from one table of results."""

    source: str
    tables: list[PaperTable]
    files: Mapping[str, bytes]


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("riskstudy.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["address"] = _address
    environment.filters["minus"] = lambda text: text.replace("-", "−")
    environment.filters["stub_widths"] = _stub_widths
    environment.globals["most_rows"] = MOST_ROWS
    environment.tests["nan"] = math.isnan
    return environment


def _address(data: bytes, kind: str) -> str:
    return f"data:{_TYPES[kind]};base64,{base64.b64encode(data).decode()}"


def _stub_widths(table: PaperTable) -> str:
    """CSS variables with the width and left edge of each column that names the rows, for pinning them on a phone."""
    headings = (max(map(len, heading.split()), default=0) + 1 for heading in table.headings[: table.stubs])
    widths = [max(least, *(len(row[x].text) for row in table.rows)) + 1 for x, least in enumerate(headings)]
    while sum(widths) > _ROW_LABELS and max(widths) > 4:
        widths[widths.index(max(widths))] -= 1
    edges = zip(widths, accumulate(widths, initial=0), strict=False)
    return "".join(f"--width{x}:{width / 2}rem;--left{x}:{left / 2}rem;" for x, (width, left) in enumerate(edges, 1))


def page(
    results: Results,
    pictures: Sequence[Picture],
    missing: Mapping[str, str],
    tables: Sequence[Section],
    in_gallery: bool = False,
) -> str:
    """The report's HTML.

    `missing` has the reason for each figure that was asked for and cannot be drawn. With `in_gallery`, the page links
    to the index in the folder above its own.
    """
    failures = failure_table(results)
    switched = [picture for picture in pictures if picture.name in _SWITCHED]
    switched *= len(switched) > 1
    return render(
        "report.html",
        title=results.layout.title or "Simulation study",
        index=in_gallery and f"../{INDEX}",
        question=results.layout.report.get("question"),
        look_for=results.layout.report.get("look_for"),
        findings=Findings(results),
        switched=switched,
        pictures=[picture for picture in pictures if picture not in switched],
        missing=missing,
        groups=tables,
        failures=failures and _section(results, [failures]),
        methods=methods(results),
    )


def sections(results: Results) -> list[Section]:
    return [_section(results, list(own)) for _, own in groupby(paper_tables(results), lambda table: table.source)]


def _section(results: Results, tables: list[PaperTable]) -> Section:
    source, files = tables[0].source, {}
    if len(frame := getattr(results, source)) <= _MOST_EMBEDDED:
        files["csv"] = csv_text(frame).encode()
    files |= {"tex": latex(tables, results.layout.title).encode(), "md": markdown(tables).encode()}
    return Section(source, tables, files)
