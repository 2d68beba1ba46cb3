"""`riskstudy challenge`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from riskstudy.cli.studies import Config, Replications, Seed, Workers, given
from riskstudy.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_WHERE = {"between": "between the grid's points", "beyond": "beyond the grid", "direction": "in other directions"}


def challenge(
    config: Config,
    out: Annotated[Path | None, typer.Option(help="A CSV file for the evidence.")] = None,
    workers: Workers = None,
    replications: Replications = None,
    seed: Seed = None,
) -> None:
    """Search off the grid for a true value at which a "dominates" verdict fails, and confirm it on fresh draws."""
    from riskstudy.study.csv_files import write_csv
    from riskstudy.study.study import load

    if out and (out.exists() or not out.parent.is_dir()):
        raise InputError(f"--out: {out} exists already, or its folder does not. Name a new file.")
    table = load(config, **given(replications=replications, seed=seed)).challenge(workers).frame()
    typer.echo("\n".join(_lines(table)) or 'The study has no "dominates" verdict to challenge.')
    if out:
        write_csv(table, out)


def _lines(table: "pd.DataFrame") -> Iterator[str]:
    factors = list(table.loc[:, :"estimator"].columns[:-1])
    for _, claim in table.groupby([*factors, "estimator", "rival", "loss"], sort=False, dropna=False):
        first, *_ = rows = claim.to_dict("records")
        setting = "".join(f", {name} = {first[name]}" for name in factors)
        outcome = "FAILS" if (claim.verdict == "fails").any() else "stands"
        yield f"{first['estimator']} dominates {first['rival']} ({first['loss']} loss{setting}): {outcome}"
        yield from (f"  {_WHERE[row['searched']]}: {_finding(row)}" for row in rows)


def _finding(row: dict[Any, Any]) -> str:
    if row["verdict"] != "fails":
        return f"not shown to be worse at any of {row['compared_at']} points"
    band = f" ({row['lower']:.3g} to {row['upper']:.3g})" if row["mcse"] > 0 else ""
    return f"worse by {row['estimate']:.4g}{band} at {row['attained_at']}"
