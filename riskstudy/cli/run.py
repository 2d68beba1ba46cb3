"""`riskstudy run`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from riskstudy.cli.studies import Config, Replications, Seed, Workers, load_isolated, resumable

if TYPE_CHECKING:
    from riskstudy.study.results import Results


def run(
    config: Config,
    out: Annotated[Path | None, typer.Option(help="The folder for results.  [default: results/NAME]")] = None,
    workers: Workers = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    replications: Replications = None,
    seed: Seed = None,
    no_report: Annotated[bool, typer.Option("--no-report", help="Write the tables alone.")] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Empty the cache, and compute everything again.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Take over a folder that holds other results.")] = False,
) -> None:
    """Run a study, and write its tables, figures and report. A stopped run resumes where it was."""
    out = out or Path("results") / config.stem
    with resumable(fresh):
        study = load_isolated(config, replications=replications, seed=seed)
        report = None if no_report else partial(_write_report, out)
        results = study.run(workers, out, scheduler=scheduler, report=report, fresh=fresh, replace=replace)
    from riskstudy.report.summary import summary

    typer.echo(summary(results, config))
    typer.echo(f"\nThe tables are in {out}" + ("" if no_report else f", and the report is {out / 'report.html'}"))
    raise typer.Exit(int(results.failed))


def _write_report(out: Path, results: "Results", folder: Path) -> None:
    from riskstudy.report.index import has_index
    from riskstudy.report.write import write_report

    write_report(results, folder, in_gallery=has_index(out.resolve().parent))
