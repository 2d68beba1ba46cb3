"""Numbering the calls of users' estimators, so that a crash or a hang can be pinned on one of them.

A worker process shows the number of the call that it is in. When it is lost, the task is run again with that call
condemned: the call then raises `Lost` in place of being made.
"""

from collections.abc import Callable, Iterator, Mapping, MutableSequence
from contextlib import contextmanager
from itertools import count
from typing import Any


class Lost(Exception):
    """A call that took its process down. `kind` is "crash" or "timeout"."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(kind, message)
        self.kind, self.message = kind, message


_watches: list[tuple[MutableSequence[int], Mapping[int, Lost], float, Iterator[int]]] = []


@contextmanager
def watching(shown: MutableSequence[int], condemned: Mapping[int, Lost], last: float) -> Iterator[None]:
    """Keep the number of the present call in `shown[0]`. Calls after the `last` share its fate."""
    _watches.append((shown, condemned, last, count(1)))
    try:
        yield
    finally:
        _watches.pop()


def watched(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` of a data set or a batch, with its calls numbered if this is a worker process."""
    if not _watches:
        return function
    shown, condemned, last, numbers = _watches[-1]

    def call(data: Any, **keywords: Any) -> Any:
        number = next(numbers)
        if condemned and (number in condemned or number > last):
            raise Lost(*condemned[int(min(number, last))].args)
        shown[0] = number
        try:
            return function(data, **keywords) if keywords else function(data)
        finally:
            shown[0] = 0

    return call
