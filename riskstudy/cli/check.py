"""`riskstudy check`."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

from riskstudy.cli.plain_text import aligned, printable
from riskstudy.cli.studies import Config, load_isolated
from riskstudy.core.commands import command_line, replay_words

if TYPE_CHECKING:
    from riskstudy.study.planning.plan import Entry

_MOST_MESSAGES = 3


def check(config: Config) -> None:
    """Validate a study, try every estimator on a few data sets, and forecast time and memory."""
    from riskstudy.study.forecast import forecast

    study = load_isolated(config)
    found = forecast(study.plan)
    estimators = found.estimators
    rows = [
        (label, *(f"{count:,}" for count in (tried.cells, tried.data_sets, tried.failures, tried.warnings)))
        for label, tried in estimators.items()
    ]
    typer.echo(aligned([("estimator", "cells", "data sets tried", "failures", "warnings"), *rows]))
    for label, tried in estimators.items():
        commonest = sorted(tried.log.items(), key=lambda item: (item[0][0] == "warning", -item[1].times))
        for (kind, message), incidents in commonest[:_MOST_MESSAGES]:
            verb = "warned" if kind == "warning" else "failed"
            typer.echo(printable(f"{label} {verb} on {incidents.times:,}: {message}"))
        if tried.example:
            typer.echo(printable(f"  To see one: {_replay_command(config, *tried.example)}"))
    most = "at most " if study.config.precision else ""
    if study.config.method != "exact":
        typer.echo(
            f"\nTime: {most}about {_duration(found.seconds)} on one core for {found.replications:,} replications."
        )
        typer.echo(
            f"Memory, beyond Python and its libraries: about {_size(found.stored_bytes)} for results, "
            f"and {_size(found.working_bytes)} a worker."
        )
    failing = any(tried.failures and not tried.handled for tried in estimators.values())
    typer.echo("Mend the failures, or choose on_failure." if failing else f"{config} is ready to run.")
    raise typer.Exit(int(failing))


def _replay_command(config: Path, entry: "Entry", replicate: int) -> str:
    at = {name: level.shown for name, level in entry.point.items()}
    return command_line(replay_words(config.as_posix(), at, entry.rival.label, replicate, entry.design_point.prior))


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def _size(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{max(size / 1e6, 1):.0f} MB"
