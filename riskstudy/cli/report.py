"""`riskstudy report`."""

from pathlib import Path
from typing import Annotated

import typer


def report(folder: Annotated[Path, typer.Argument(help="A folder that `riskstudy run` wrote.")]) -> None:
    """Draw the figures, tables and report again from stored results, without simulating."""
    from riskstudy.report.page import PAGE
    from riskstudy.report.summary import summary
    from riskstudy.report.write import write_report
    from riskstudy.study.storage import replace_report

    typer.echo(summary(replace_report(folder, write_report)))
    typer.echo(f"\nThe report is {folder / PAGE}")
