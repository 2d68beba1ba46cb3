"""The report as one page that needs no other file."""

import base64
import math
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from riskstudy.report import markup, summary
from riskstudy.report.methods import methods
from riskstudy.report.tables import PaperTable, failure_table, paper_tables
from riskstudy.study.results import Results

PAGE = "report.html"
_TYPES = {
    "png": "image/png",
    "pdf": "application/pdf",
    "svg": "image/svg+xml",
    **dict.fromkeys(("csv", "tex", "md"), "text/plain;charset=utf-8"),
}
_SWITCHED = ("risk", "ratio", "difference")
_MOST_EMBEDDED = 5000
"""The most rows of a CSV file that the page carries."""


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
    environment.tests["nan"] = math.isnan
    return environment


def _address(data: bytes, kind: str) -> str:
    return f"data:{_TYPES[kind]};base64,{base64.b64encode(data).decode()}"


def page(results: Results, pictures: Sequence[Picture], missing: Mapping[str, str], tables: Sequence[Section]) -> str:
    """`missing` has the reason for each figure that was asked for and cannot be drawn."""
    failures = failure_table(results)
    switched = [picture for picture in pictures if picture.name in _SWITCHED]
    switched *= len(switched) > 1
    return render(
        "report.html",
        title=results.layout.title or "Simulation study",
        findings=summary.findings(results, room=3),
        terms=summary.terms(results),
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
    if len(results.tables[source].rows) <= _MOST_EMBEDDED:
        with tempfile.TemporaryDirectory() as folder:
            results.tables[source].write(path := Path(folder) / "table.csv")
            files["csv"] = path.read_bytes()
    return Section(
        source, tables, files | {"tex": markup.latex(tables).encode(), "md": markup.markdown(tables).encode()}
    )
