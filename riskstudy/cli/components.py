"""`riskstudy list`."""

from typing import Annotated

import typer


def list_components(
    name: Annotated[str | None, typer.Argument(help="A kind, such as priors, or one component to describe.")] = None,
) -> None:
    """List the models, priors, losses and estimators, with their options."""
    from riskstudy.study.catalogue import listing

    typer.echo(listing(name))
