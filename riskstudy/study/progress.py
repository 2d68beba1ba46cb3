"""A progress bar that appears only in a terminal or a notebook, and only once a run has taken a while."""

import time
from typing import Any, Self

_QUIET_SECONDS = 0.3


class Progress:
    def __init__(self, title: str, show: bool) -> None:
        self._title, self._show = title, show
        self._started = time.perf_counter()
        self._done = self._expected = 0.0
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def expect(self, amount: float) -> None:
        self._expected = self._done + amount

    def advance(self, amount: float) -> None:
        self._done += amount
        if self._show and not self._bar and time.perf_counter() - self._started > _QUIET_SECONDS:
            self._start()
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=self._done, total=self._expected)

    def _start(self) -> None:
        from rich import progress
        from rich.console import Console

        console = Console(stderr=True)
        self._show = console.is_interactive or console.is_jupyter
        if self._show:
            title = progress.TextColumn("{task.description}", markup=False)
            columns = title, progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn()
            self._bar = progress.Progress(*columns, console=console, transient=True)
            self._bar.add_task(self._title)
            self._bar.start()
