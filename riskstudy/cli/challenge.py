"""`riskstudy challenge`."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from riskstudy.cli.studies import Config, Replications, Seed, Workers, given
from riskstudy.core.errors import InputError

if TYPE_CHECKING:
    from riskstudy.study.table import Table

_WHERE = {"between": "between the grid's points", "beyond": "beyond the grid", "direction": "in other directions"}


def challenge(
    config: Config,
    out: Annotated[Path | None, typer.Option(help="A CSV file for the evidence.")] = None,
    workers: Workers = None,
    replications: Replications = None,
    seed: Seed = None,
) -> None:
    """Search off the grid for a true value at which a "dominates" verdict fails, and confirm it on fresh draws."""
    from riskstudy.study.study import load

    if out and (out.exists() or not out.parent.is_dir()):
        raise InputError(f"--out: {out} exists already, or its folder does not. Name a new file.")
    table = load(config, **given(replications=replications, seed=seed)).challenge(workers)
    typer.echo("\n".join(_lines(table)) or 'The study has no "dominates" verdict to challenge.')
    if out:
        table.write(out)


def _lines(table: "Table") -> Iterator[str]:
    names = list(table.types)
    lead = names.index("estimator")
    for claim, rows in groupby(table.rows, lambda row: row[: lead + 3]):
        found = [dict(zip(names, row, strict=True)) for row in rows]
        setting = "".join(f", {name} = {level}" for name, level in zip(names[:lead], claim, strict=False))
        outcome = "FAILS" if any(row["verdict"] == "fails" for row in found) else "stands"
        yield f"{claim[lead]} dominates {claim[lead + 1]} ({claim[lead + 2]} loss{setting}): {outcome}"
        yield from (f"  {_WHERE[row['searched']]}: {_finding(row)}" for row in found)


def _finding(row: dict[str, Any]) -> str:
    if row["verdict"] != "fails":
        return f"not shown to be worse at any of {row['compared_at']} points"
    band = f" ({row['lower']:.3g} to {row['upper']:.3g})" if row["mcse"] > 0 else ""
    return f"worse by {row['estimate']:.4g}{band} at {row['attained_at']}"
