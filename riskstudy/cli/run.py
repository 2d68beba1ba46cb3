"""`riskstudy run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from riskstudy.study.results import Results


def run(
    config: Annotated[Path, typer.Argument(help="The study's TOML file.")],
    out: Annotated[Path | None, typer.Option(help="The folder for results.  [default: results/NAME]")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes.  [default: as many as help]")] = None,
    replications: Annotated[int | None, typer.Option(min=1, help="In place of the config's.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="In place of the config's.")] = None,
    no_report: Annotated[bool, typer.Option("--no-report", help="Write the tables alone.")] = False,
) -> None:
    """Run a study, and write its tables, figures and report. A stopped run resumes where it was."""
    changes = {key: value for key, value in (("replications", replications), ("seed", seed)) if value is not None}
    out = out or Path("results") / config.stem
    try:
        results = run_config(config, out, workers, not no_report, **changes)
    except KeyboardInterrupt:
        typer.echo("\nStopped. The work so far is saved: run the same command to go on.", err=True)
        raise typer.Exit(130) from None
    typer.echo(f"\nThe tables are in {out}" + ("" if no_report else f", and the report is {out / 'report.html'}"))
    raise typer.Exit(int(results.failed))


def run_config(
    config: Path,
    out: Path,
    workers: int | None = None,
    report: bool = True,
    **changes: Any,
) -> "Results":
    """All that `run` does for one config, short of printing."""
    from riskstudy.study.study import load

    return load(config, **changes).run(workers, out, report=None)
