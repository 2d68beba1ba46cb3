"""`riskstudy new`."""

from pathlib import Path
from typing import Annotated

import typer

from riskstudy.core.commands import command_line
from riskstudy.core.errors import InputError


def new(
    name: Annotated[Path | None, typer.Argument(help="The folder to make, which names the study.")] = None,
    source: Annotated[str | None, typer.Option("--from", metavar="NAME", help="Copy a shipped experiment.")] = None,
) -> None:
    """Start a study: a small working one with functions to edit, or a copy of a shipped one."""
    from riskstudy.study.starter import create, shipped

    if name is None and source is None:
        raise InputError(f"give the study a name, or copy one with --from: {', '.join(shipped())}.")
    folder = name or Path(Path(source or "").stem)
    files = create(folder.with_suffix("") if folder.suffix == ".toml" else folder, source)
    typer.echo(f"Wrote {', '.join(map(str, files))}. Next:")
    for command in ("check", "run"):
        typer.echo(f"  {command_line(['riskstudy', command, files[0].as_posix()])}")
