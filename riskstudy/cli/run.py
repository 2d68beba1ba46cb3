"""`riskstudy run`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from riskstudy.core.errors import located

if TYPE_CHECKING:
    from riskstudy.study.results import Results
    from riskstudy.study.study import Study


def run(
    config: Annotated[Path, typer.Argument(help="The study's TOML file.")],
    out: Annotated[Path | None, typer.Option(help="The folder for results.  [default: results/NAME]")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes.  [default: as many as help]")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    replications: Annotated[int | None, typer.Option(min=1, help="In place of the config's.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="In place of the config's.")] = None,
    no_report: Annotated[bool, typer.Option("--no-report", help="Write the tables alone.")] = False,
) -> None:
    """Run a study, and write its tables, figures and report. A stopped run resumes where it was."""
    changes = {key: value for key, value in (("replications", replications), ("seed", seed)) if value is not None}
    out = out or Path("results") / config.stem
    try:
        results = run_config(config, out, workers, not no_report, scheduler, **changes)
    except KeyboardInterrupt:
        typer.echo("\nStopped. The work so far is saved: run the same command to go on.", err=True)
        raise typer.Exit(130) from None
    from riskstudy.report.summary import summary

    typer.echo(summary(results))
    typer.echo(f"\nThe tables are in {out}" + ("" if no_report else f", and the report is {out / 'report.html'}"))
    raise typer.Exit(int(results.failed))


def run_config(
    config: Path,
    out: Path,
    workers: int | None = None,
    report: bool = True,
    scheduler: str | None = None,
    **changes: Any,
) -> "Results":
    """All that `run` does for one config, short of printing."""
    study = load_isolated(config, workers or 0, **changes)
    return study.run(workers, out, scheduler=scheduler, report=_write_report if report else None)


def load_isolated(config: Path, workers: int = 0, **changes: Any) -> "Study":
    """The study, with users' estimators kept out of this process unless the config says otherwise."""
    from riskstudy.study.workers.process import warm_up

    # Workers that are sure to be wanted can import while this process does.
    names_function = config.is_file() and b".py:" in config.read_bytes()
    warm_up(min(workers, os.cpu_count() or 1) if workers > 1 else int(names_function))

    from riskstudy.study.config import read_toml
    from riskstudy.study.study import load

    with located(str(config)):
        isolate = read_toml(config).get("isolate", True)
    return load(config, **{"isolate": isolate} | changes)


def _write_report(results: "Results", folder: Path) -> None:
    from riskstudy.report.write import write_report

    write_report(results, folder)
