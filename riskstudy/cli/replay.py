"""`riskstudy replay`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from riskstudy.cli.plain_text import printable
from riskstudy.cli.studies import Config, Replications, Seed, load_isolated
from riskstudy.core.errors import InputError


def replay(
    config: Config,
    at: Annotated[list[str] | None, typer.Argument(metavar="FACTOR=LEVEL...", help="The cell.")] = None,
    estimator: Annotated[str | None, typer.Option(metavar="LABEL", help="The estimator to run.")] = None,
    replicate: Annotated[int, typer.Option(min=0, help="The data set, numbered as in failures.csv.")] = 0,
    prior: Annotated[str | None, typer.Option(metavar="LABEL", help="For a cell of the Bayes risk table.")] = None,
    replications: Replications = None,
    seed: Seed = None,
    save: Annotated[Path | None, typer.Option(help="Write the data set to a new .csv, .npy or .pkl file.")] = None,
    debug: Annotated[bool, typer.Option("--pdb", help="Debug where it raises, or else from its first line.")] = False,
) -> None:
    """Rebuild one data set of a study, and run an estimator on it."""
    import traceback

    for pair in at or ():
        if "=" not in pair:
            raise InputError(f'"{printable(pair)}" should be a factor and its level, as in n=20.')
    if save is not None and (save.suffix not in (".csv", ".npy", ".pkl") or save.exists()):
        raise InputError(f"--save {save}: name a file that does not exist yet and ends in .csv, .npy or .pkl.")
    levels = {name.strip(): level.strip() for name, _, level in (pair.partition("=") for pair in at or ())}
    one = load_isolated(config, replications=replications, seed=seed).replay(estimator, replicate, levels, prior)
    typer.echo(f"{printable(one.entry.rival.label)}, replicate {replicate}")
    _show({"data": one.data, **one.truth, "target": one.target})
    if save is not None:
        _save(one.data, save)
        typer.echo(f"The data set is in {save}")
    attempt = one.run()
    _show(attempt.decision | {f"{name} loss": value for name, value in attempt.losses.items()})
    if attempt.error is not None:
        frames = attempt.error.__traceback__
        typer.echo("".join(traceback.format_exception(None, attempt.error, frames and frames.tb_next)), err=True)
    for kind, message in attempt.notes:
        typer.echo(f"{'warning' if kind == 'warning' else 'failed'}: {printable(message)}", err=True)
    if debug:
        import pdb

        if attempt.error is None:
            one.run(through=pdb.runcall)
        else:
            pdb.post_mortem(attempt.error.__traceback__)
    raise typer.Exit(int(attempt.failed))


def _show(values: dict[str, Any]) -> None:
    for name, value in values.items():
        first, *rest = map(printable, str(value).splitlines() or [""])
        typer.echo("\n  ".join([f"{printable(name)}:", first, *rest]) if rest else f"{printable(name)}: {first}")


def _save(data: Any, path: Path) -> None:
    import pickle

    import numpy as np
    import pandas as pd

    if path.suffix == ".pkl":
        path.write_bytes(pickle.dumps(data))
    elif path.suffix == ".csv" and isinstance(data, pd.DataFrame | pd.Series):
        data.to_csv(path, index=not isinstance(data.index, pd.RangeIndex))
    elif isinstance(data, np.ndarray | np.generic | int | float) and np.asarray(data).dtype != object:
        if path.suffix == ".npy":
            np.save(path, data)
        elif np.ndim(data) <= 2:
            pd.DataFrame(np.atleast_1d(data)).to_csv(path, index=False, header=False)
        else:
            raise InputError(f"--save: a .csv file cannot hold {np.ndim(data)} axes. Save the data set as .npy.")
    else:
        raise InputError(
            f"--save: a {path.suffix} file cannot hold a {type(data).__name__}. Save the data set as .pkl."
        )
