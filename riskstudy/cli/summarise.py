"""`riskstudy summarise`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from riskstudy.cli.plain_text import aligned, printable
from riskstudy.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_TRUE = "The true value, or its column. For one at each level of a factor, repeat it as LEVEL=VALUE."
_EXTRA = "Also median_bias, median_absolute_error or relative_bias. Repeat it for each."


def _column(what: str, usual: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="COLUMN", help=f"{what}  [default: {usual}, if there]")
    return option


def summarise(
    file: Annotated[Path, typer.Argument(help="A table of replicates: text, Excel, Stata or Parquet.")],
    true: Annotated[list[str] | None, typer.Option(metavar="VALUE", help=_TRUE)] = None,
    estimate: Annotated[
        list[str] | None,
        _column("Estimates. For a wide file, repeat it and the options of their other columns.", "estimate"),
    ] = None,
    se: Annotated[list[str] | None, _column("Their standard errors.", "se")] = None,
    variance: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="In place of --se, its square.")] = None,
    lower: Annotated[list[str] | None, _column("Lower ends of intervals.", "lower")] = None,
    upper: Annotated[list[str] | None, _column("Upper ends of intervals.", "upper")] = None,
    p_value: Annotated[list[str] | None, _column("p-values.", "p_value")] = None,
    method: Annotated[str | None, _column("Names of methods.", "estimator or method")] = None,
    replicate: Annotated[str | None, _column("Names of data sets.", "replicate, replication, rep or dataset")] = None,
    by: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="A factor. Repeat it for each.")] = None,
    reference: Annotated[str | None, typer.Option(help="For relative precision.  [default: the first]")] = None,
    level: Annotated[float, typer.Option(help="The level of intervals and tests.")] = 0.95,
    null: Annotated[float, typer.Option(help="The value tested, where there are no p-values.")] = 0.0,
    df: Annotated[str | None, typer.Option(metavar="VALUE", help="Use Student's t: a number or a column.")] = None,
    decimal: Annotated[str | None, typer.Option(metavar="MARK", help='"." or ",", where the file is unclear.')] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The sheet, if a workbook has several.")] = None,
    extra_measure: Annotated[list[str] | None, typer.Option(metavar="NAME", help=_EXTRA)] = None,
    out: Annotated[Path | None, typer.Option(help="A folder to write measures.csv in.")] = None,
) -> None:
    """Compute bias, coverage and the other measures from a file of replicates."""
    from riskstudy.data.summarise import summarise as summary_of

    parts = {"estimate": estimate, "se": se, "variance": variance, "lower": lower, "upper": upper, "p_value": p_value}
    headings = {role: names for role, names in (parts | {"by": by}).items() if names}
    headings |= {role: [name] for role, name in {"method": method, "replicate": replicate}.items() if name}
    summary = summary_of(
        file,
        true or (),
        headings,
        reference=reference,
        level=level,
        null=null,
        df=df,
        decimal=decimal,
        sheet=sheet,
        extra_measures=extra_measure or (),
    )
    if out is not None:
        _save(summary.table, out / "measures.csv")
    rows = [[_shown(value) for value in row] for row in summary.table.itertuples(index=False)]
    typer.echo(aligned([list(summary.table), *rows]))
    typer.echo("\n".join(["", *map(printable, summary.notes)]))
    if out is not None:
        typer.echo(f"The table is in {out / 'measures.csv'}")


def _shown(value: object) -> object:
    return "" if value is None or value != value else f"{value:.5g}" if isinstance(value, float) else value


def _save(table: "pd.DataFrame", path: Path) -> None:
    """Replace an earlier summary, but neither a study's table nor a file of the user's."""
    from riskstudy.study.columns import SUMMARY_COLUMNS
    from riskstudy.study.csv_files import write_csv

    if path.exists():
        with path.open("rb") as file:
            ours = file.readline().rstrip().endswith(",".join(SUMMARY_COLUMNS).encode())
        if not ours or path.with_name("manifest.json").exists():
            raise InputError(f"{path} is not an earlier summary, so it is left alone. Give another folder as --out.")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_csv(table, path)
