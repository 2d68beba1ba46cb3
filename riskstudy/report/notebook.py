"""What `Results` shows in a notebook."""

from itertools import islice

from riskstudy.report.page import render
from riskstudy.report.summary import Findings
from riskstudy.report.tables import paper_tables
from riskstudy.study.results import Results

_ROWS = 8


def as_html(results: Results) -> str:
    """The findings, the head of the first table, and what else there is. It draws nothing, so it shows at once."""
    return render(
        "notebook.html",
        title=results.layout.title or "Simulation study",
        findings=Findings(results),
        tables=islice(paper_tables(results), 1),
        shown=_ROWS,
        sizes={name: size for name in results.tables if (size := len(getattr(results, name)))},
    )
