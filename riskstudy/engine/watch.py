"""Numbering the calls of users' estimators, so that a crash or a hang can be pinned on one of them.

A task shows the number of the call that it is in, and the cell. When its process is lost, the task is run again with
that call marked as lost: the call then raises `Lost` in place of being made.
"""

from collections.abc import Callable, Iterator, Mapping, MutableSequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from typing import Any

CALL, CELL = range(2)
"""The places in `Watch.shown`: the number of the call under way, or 0; and its cell's position plus one, or 0."""


class Lost(Exception):
    """A call that took its process down. `kind` is "crash" or "timeout"."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(kind, message)
        self.kind, self.message = kind, message


@dataclass
class Watch:
    """What is shown, and what is done, around each call of a user's estimator in one task."""

    shown: MutableSequence[int]
    positions: Mapping[int, int] = field(default_factory=dict)
    """The position of each of the job's cells, by its `id`."""
    lost: Mapping[int, Lost] = field(default_factory=dict)
    """By number, the calls that are not to be made."""
    last: int | None = None
    """Calls after this one are lost as it was."""
    timer: tuple[Callable[[], None], Callable[[], None]] | None = None
    """Starts and stops a time limit."""
    numbers: Iterator[int] = field(default_factory=lambda: count(1))


_current = ContextVar[Watch | None]("watch", default=None)


@contextmanager
def watching(watch: Watch) -> Iterator[None]:
    token = _current.set(watch)
    try:
        yield
    finally:
        _current.reset(token)


def show_cell(cell: object) -> None:
    """Show that the calls which follow are for this cell of the job."""
    if watch := _current.get():
        watch.shown[CELL] = watch.positions.get(id(cell), -1) + 1


def watched(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` of a data set or a batch, with its calls numbered if they are being watched."""
    if not (watch := _current.get()):
        return function
    shown, lost, last, timer, numbers = watch.shown, watch.lost, watch.last, watch.timer, watch.numbers

    def call(data: Any, **keywords: Any) -> Any:
        number = next(numbers)
        if lost and (loss := lost.get(min(number, last or number))):
            raise Lost(*loss.args)
        shown[CALL] = number
        if timer:
            timer[0]()
        try:
            return function(data, **keywords) if keywords else function(data)
        finally:
            if timer:
                timer[1]()
            shown[CALL] = 0

    return call
