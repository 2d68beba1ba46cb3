"""`riskstudy gallery`."""

import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from riskstudy.cli.plain_text import printable
from riskstudy.cli.studies import load_isolated, resumable
from riskstudy.core.errors import InputError

if TYPE_CHECKING:
    from riskstudy.report.index import Card


class _Outcome(NamedTuple):
    name: str
    status: int
    """As `riskstudy run` would exit."""
    text: str
    """The findings to print, or what was wrong with the config."""
    seconds: float = 0
    card: "Card | None" = None


def gallery(
    configs: Annotated[
        list[Path], typer.Argument(help="TOML files, in order. One given twice runs at its first place.")
    ],
    out: Annotated[Path, typer.Option(help="Each study gets a folder in this one.")] = Path("results"),
    workers: Annotated[int | None, typer.Option(min=1, help="Processes.  [default: one for each core]")] = None,
) -> None:
    """Run several studies side by side. End with their findings by theme, and a page that links their reports."""
    from concurrent.futures import BrokenExecutor

    import joblib

    from riskstudy.report.index import by_theme, check_index, write_index

    named = _by_name(configs)
    check_index(out)
    processes = min(workers or joblib.cpu_count(), len(named))
    alone = len(named) == 1
    jobs = (joblib.delayed(_run)(config, out, workers if alone else 1, alone) for config in named.values())
    done: dict[str, _Outcome] = {}
    try:
        with resumable():
            for outcome in joblib.Parallel(processes, return_as="generator_unordered", batch_size=1)(jobs):
                done[outcome.name] = outcome
                state = ("done", "done, but an estimator failed", "not finished")[outcome.status]
                typer.echo(f"[{len(done)}/{len(named)}] {outcome.name}: {state} ({outcome.seconds:.1f} s)", err=True)
    except BrokenExecutor:
        left = ", ".join(name for name in named if name not in done)
        raise InputError(f"A process died while running one of: {left}. Find which with `riskstudy run`.") from None
    outcomes = [done[name] for name in named]
    cards = [outcome.card for outcome in outcomes if outcome.card]
    for theme, own in by_theme(cards).items():
        if theme and len(outcomes) > 1:
            typer.echo(f"\n== {printable(theme)} ==")
        for card in own:
            _show(done[card.folder])
    for outcome in outcomes:
        if outcome.card is None:
            _show(outcome)
    if cards:
        typer.echo(f"\nThe reports are linked from {write_index(out, cards)}")
    raise typer.Exit(max(outcome.status for outcome in outcomes))


def _show(outcome: _Outcome) -> None:
    question = f": {printable(outcome.card.question)}" if outcome.card and outcome.card.question else ""
    typer.echo(f"\n{outcome.name}{question}\n  " + outcome.text.replace("\n", "\n  "), err=outcome.card is None)


def _by_name(configs: list[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for config in configs:
        if not config.is_file():
            raise InputError(f"{config}: there is no such file. Give the paths of TOML configs.")
        if not named.setdefault(config.stem, config).samefile(config):
            raise InputError(f"{named[config.stem]} and {config} would share a folder of results. Rename one.")
    return named


def _run(config: Path, out: Path, workers: int | None, alone: bool) -> _Outcome:
    from riskstudy.report.index import card_of
    from riskstudy.report.summary import Findings, summary
    from riskstudy.report.write import write_report

    start, folder = time.perf_counter(), out / config.stem
    try:
        report = partial(write_report, in_gallery=True)
        results = load_isolated(config).run(workers, folder, progress=False, report=report)
    except (InputError, OSError) as error:
        return _Outcome(config.stem, 2, str(error))
    card = card_of(results, folder)
    text = summary(results, config) if alone else "\n".join(Findings(results, config).lines(card.findings))
    return _Outcome(config.stem, int(results.failed), text, time.perf_counter() - start, card)
