"""`riskstudy report`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer


def report(folder: Annotated[Path, typer.Argument(help="A folder that `riskstudy run` wrote.")]) -> None:
    """Draw the figures, tables and report again from stored results, without simulating."""
    from riskstudy.report.index import has_index
    from riskstudy.report.page import PAGE
    from riskstudy.report.summary import summary
    from riskstudy.report.write import write_report
    from riskstudy.study.storage import replace_report

    write = partial(write_report, in_gallery=has_index(folder.resolve().parent))
    typer.echo(summary(replace_report(folder, write)))
    typer.echo(f"\nThe report is {folder / PAGE}")
