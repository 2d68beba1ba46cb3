"""The one error that users see, and the words that go into it."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A mistake in a config, a file or an argument. The message says where, what, and how to mend it."""


@contextmanager
def located(where: str) -> Iterator[None]:
    """Put `where` in front of the message of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        error.args = (f"{where}: {error}",)
        raise


def unknown(what: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, with the nearest match or else the choices."""
    by_folded = {choice.casefold(): choice for choice in choices}
    folded = str(name).casefold()
    near = difflib.get_close_matches(folded, by_folded, n=1) or [
        choice for choice in by_folded if len(folded) > 2 and folded in choice
    ]
    if near:
        mend = f'Did you mean "{by_folded[near[0]]}"?'
    elif by_folded:
        mend = f"Choose from: {', '.join(by_folded.values())}."
    else:
        mend = "There are none to choose from."
    return InputError(f'no {what} "{name}". {mend}')
