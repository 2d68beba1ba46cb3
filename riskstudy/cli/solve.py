"""`riskstudy solve`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from riskstudy.cli.plain_text import aligned, printable
from riskstudy.cli.studies import Config, Replications, Seed, Workers, load_isolated, resumable
from riskstudy.core.errors import InputError

_WHOLE = "Try whole numbers only.  [default: if the factor feeds an integer option]"


def solve(
    config: Config,
    factor: Annotated[str, typer.Option("--for", metavar="FACTOR", help="The factor of [grid] to solve for.")],
    measure: Annotated[str, typer.Option(metavar="NAME", help="A measure, risk or bayes_risk.")],
    equals: Annotated[float, typer.Option(metavar="VALUE", help="The value that it is to reach.")],
    whole: Annotated[bool | None, typer.Option("--whole/--no-whole", help=_WHOLE, show_default=False)] = None,
    out: Annotated[Path | None, typer.Option(help="The folder that has the cache.  [default: results/NAME]")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="A new file for the table.")] = None,
    workers: Workers = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    replications: Replications = None,
    seed: Seed = None,
) -> None:
    """Find the level of a factor at which a measure reaches a value, such as the sample size for a power."""
    if csv and (csv.exists() or not csv.parent.is_dir()):
        raise InputError(f"--csv: {csv} exists already, or its folder does not. Name a new file.")
    with resumable():
        study = load_isolated(config, replications=replications, seed=seed)
        out = out or Path("results") / config.stem
        table = study.solve(factor, measure, equals, whole=whole, workers=workers, out=out, scheduler=scheduler)
    from riskstudy.study.csv_files import write_csv

    typer.echo(f"The {printable(factor)} at which {printable(measure)} reaches {equals:g}, with a 95% interval:\n")
    shown = table.drop(columns="message").astype(object).where(table.notna(), "")
    rows = [[_shown(value) for value in row] for row in shown.itertuples(index=False)]
    typer.echo(aligned([list(shown), *rows]))
    names = list(shown.loc[:, :"estimate"])[:-1]
    for row, message in zip(rows, table["message"], strict=True):
        if isinstance(message, str):
            place = ", ".join(f"{name} = {level}" for name, level in zip(names, row, strict=False) if level != "")
            typer.echo(printable(f"{place}: {message}"))
    if csv:
        write_csv(table, csv)
    raise typer.Exit(int((table["status"] == "failed").any()))


def _shown(value: object) -> object:
    if not isinstance(value, float):
        return value
    return int(value) if math.isfinite(value) and value.is_integer() else f"{value:.5g}"
