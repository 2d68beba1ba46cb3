"""`riskstudy fit`."""

from pathlib import Path
from typing import Annotated

import typer

from riskstudy.core.errors import InputError

_ESTIMATOR = (
    "An estimator's name, or a prior's for its posterior mean. Repeat it for several. For a label or options, "
    'write a line of [estimators]: \'JS = { use = "james_stein", center = "mean" }\'.  [default: empirical_bayes]'
)


def fit(
    data: Annotated[Path, typer.Argument(help="A table with a row for each mean: text, Excel, Stata or Parquet.")],
    value: Annotated[str, typer.Option(metavar="COLUMN", help="The observed values.")],
    sd: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Their standard errors, or one number.  [default: 1]")
    ] = None,
    variance: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Their variances, or one number, in place of --sd.")
    ] = None,
    trials: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="In place of --sd: the values are successes in these trials.")
    ] = None,
    exposure: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="In place of --sd: the values are events over this exposure.")
    ] = None,
    label: Annotated[str | None, typer.Option(metavar="COLUMN", help="The rows' names, for the plot.")] = None,
    estimator: Annotated[list[str] | None, typer.Option(metavar="NAME", help=_ESTIMATOR)] = None,
    x: Annotated[
        list[str] | None,
        typer.Option("--x", metavar="COLUMN", help="A covariate to shrink toward. Repeat it for several."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The table; the plot goes beside it.  [default: NAME_fit.csv]")
    ] = None,
    level: Annotated[float, typer.Option(help="The level of the intervals.")] = 0.95,
    decimal: Annotated[
        str | None, typer.Option(metavar="MARK", help='"." or ",", where the file leaves doubt.')
    ] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The sheet, if a workbook has several.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="For rules that draw at random.")] = 0,
    no_plot: Annotated[bool, typer.Option("--no-plot", help="Write the table alone.")] = False,
) -> None:
    """Shrink a column of your own estimates or counts, and draw the result."""
    from riskstudy.data.fit_file import fit_file

    out = out or Path(f"{data.stem}_fit.csv")
    if out.suffix.casefold() in (".png", ".pdf", ".xlsx", ".xls", ".dta", ".parquet", ".rds") or out.is_dir():
        raise InputError(f'--out "{out}" is where the CSV table goes. Give a file name that ends in .csv.')
    if out.exists() and data.exists() and out.samefile(data):
        raise InputError(f'--out "{out}" is the data file itself. Give another name.')
    result = fit_file(
        data,
        out,
        value=value,
        sd=sd,
        variance=variance,
        trials=trials,
        exposure=exposure,
        label=label,
        estimators=estimator or (),
        x=x or (),
        level=level,
        decimal=decimal,
        sheet=sheet,
        seed=seed,
    )
    if sd is None and variance is None and not result.of_counts:
        typer.echo("There is no --sd, so every value is taken to have an sd of 1, as z-scores do.", err=True)
    typer.echo(f"{result.summary()}\nThe table is in {out}")
    if not no_plot:
        from riskstudy.report.figures.shrinkage import shrinkage

        figure = shrinkage(result)
        figure.savefig(out.with_suffix(".png"))
        figure.savefig(out.with_suffix(".pdf"), metadata={"CreationDate": None})
        typer.echo(f"The plot is in {out.with_suffix('.png')} and {out.with_suffix('.pdf')}")
    raise typer.Exit(int(any(fitted.failure for fitted in result.fitted.values())))
