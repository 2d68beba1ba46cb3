"""Arguments in, exit status out. Commands import what they need when they run, so that `--help` is quick."""

from collections import Counter
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from riskstudy import __version__
from riskstudy.cli.challenge import challenge
from riskstudy.cli.check import check
from riskstudy.cli.components import list_components
from riskstudy.cli.fit import fit
from riskstudy.cli.gallery import gallery
from riskstudy.cli.new import new
from riskstudy.cli.replay import replay
from riskstudy.cli.report import report
from riskstudy.cli.run import run
from riskstudy.cli.solve import solve
from riskstudy.cli.summarise import summarise
from riskstudy.core.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"riskstudy {__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Simulation studies of decision-theoretic risk.

    Exit status: 0 done, 1 an estimator failed, 2 bad input.
    """


class _OptionsOnce(TyperCommand):
    """A command that refuses an option given twice, where otherwise the last would win in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple:
                ctx.fail(f"{option.opts[0]} is given {'twice' if count == 2 else f'{count} times'}. Give it once.")
        return super().parse_args(ctx, args)


def _plainly(command: Callable[..., None]) -> Callable[..., None]:
    """`command`, ending with a message in place of a traceback where the input or the file system is at fault."""

    @wraps(command)
    def guarded(**arguments: Any) -> None:
        try:
            command(**arguments)
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            typer.echo(error, err=True)
            raise typer.Exit(2) from None

    return guarded


for _command in (new, check, run, solve, report, gallery, challenge, replay, summarise, fit):
    app.command(cls=_OptionsOnce)(_plainly(_command))
app.command("list", cls=_OptionsOnce)(_plainly(list_components))
