"""What `Results` shows in a notebook."""

from dataclasses import replace

from riskstudy.report import summary
from riskstudy.report.page import render
from riskstudy.report.tables import paper_tables
from riskstudy.study.results import Results

_ROWS = 8


def as_html(results: Results) -> str:
    """The findings, the head of the first table, and what else there is. It draws nothing, so it shows at once."""
    first = paper_tables(results)[:1]
    return render(
        "notebook.html",
        title=results.layout.title or "Simulation study",
        findings=summary.findings(results),
        terms=summary.terms(results),
        tables=[(replace(table, rows=table.rows[:_ROWS]), len(table.rows) > _ROWS) for table in first],
        sizes={name: len(table.rows) for name, table in results.tables.items() if len(table.rows)},
    )
