"""`riskstudy run`."""

from pathlib import Path
from typing import Annotated

import typer


def run(
    config: Annotated[Path, typer.Argument(help="The study's TOML file.")],
    out: Annotated[Path | None, typer.Option(help="The folder for results.  [default: results/NAME]")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes.  [default: as many as help]")] = None,
    replications: Annotated[int | None, typer.Option(min=1, help="In place of the config's.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="In place of the config's.")] = None,
    no_report: Annotated[bool, typer.Option("--no-report", help="Write the tables alone.")] = False,
) -> None:
    """Run a study, and write its tables, figures and report."""
    from riskstudy.study.study import load

    changes = {key: value for key, value in (("replications", replications), ("seed", seed)) if value is not None}
    out = out or Path("results") / config.stem
    results = load(config, **changes).run(workers=workers, out=out)
    typer.echo(f"Results are in {out}")
    raise typer.Exit(int(results.failed))
