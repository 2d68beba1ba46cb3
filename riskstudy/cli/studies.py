"""What the commands that take a config share."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from riskstudy.core.errors import located

if TYPE_CHECKING:
    from riskstudy.study.study import Study


def _count(text: str) -> int:
    with suppress(ValueError):
        if (number := float(text)).is_integer() and number >= 1:
            return int(number)
    raise typer.BadParameter(f"{text!r} is not a whole number above 0. Write it as in 100000 or 1e5.")


Config = Annotated[Path, typer.Argument(help="The study's TOML file.")]
Replications = Annotated[int | None, typer.Option(parser=_count, metavar="N", help="In place of the config's.")]
Seed = Annotated[int | None, typer.Option(min=0, help="In place of the config's.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Processes.  [default: as many as help]")]


def given(**options: int | None) -> dict[str, int]:
    return {key: value for key, value in options.items() if value is not None}


def load_isolated(config: Path, **options: int | None) -> "Study":
    """The study with any `options` that were given. Users' estimators run in other processes, unless it says not."""
    from riskstudy.study.workers.processes import start_early

    if config.is_file() and b".py:" in config.read_bytes():
        start_early()  # The worker can import while this process does.
    _import_for_good()

    from riskstudy.study.config import read_toml
    from riskstudy.study.study import load

    with located(str(config)):
        isolate = read_toml(config).get("isolate", True)
    return load(config, isolate=isolate, **given(**options))


@cache
def _import_for_good() -> None:
    """Import the libraries, and exempt their objects from garbage collection, which is a fifth of a small command."""
    gc.disable()
    import_module("riskstudy.study.study")
    gc.freeze()
    gc.enable()


@contextmanager
def resumable(fresh: bool = False) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        command = "the same command" + ", without --fresh," * fresh
        typer.echo(f"\nStopped. The work so far is saved: run {command} to go on.", err=True)
        raise typer.Exit(130) from None
