"""A progress bar that appears only in a terminal or a notebook, and only once a run has taken a while."""

import sys
import time
from typing import Any, Self

from riskstudy.core.randomness import globals_kept

_QUIET_SECONDS = 0.3


class Progress:
    def __init__(self, title: str, show: bool) -> None:
        self._title, self._show, self.speaks = title, show, show
        self._started = time.perf_counter()
        self.done = self.skipped = 0
        """How much has been done in this run, and how much was known before."""
        self.passed_over: set[str] = set()
        """Why work that was stored could not be used."""
        self._expected = 0
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def expect(self, amount: int) -> None:
        self._expected = self.done + amount

    def skip(self, amount: int) -> None:
        self.skipped += amount
        self._expected -= amount

    def say(self, text: str) -> None:
        if self.speaks:
            print(text, file=sys.stderr)

    def say_what_was_reused(self, unit: str) -> None:
        """One line, unless the cache had no part in the run."""
        if self.skipped or self.passed_over:
            reasons = sorted(self.passed_over)
            why = f" Not reused where {'; '.join(reasons[:3])}{'; …' * (len(reasons) > 3)}." if reasons else ""
            mend = " To compute everything again, use --fresh." if self.skipped else ""
            self.say(f"Reused {self.skipped:,} of {self.skipped + self.done:,} {unit} from the cache.{why}{mend}")

    def advance(self, amount: int) -> None:
        self.done += amount
        if self._show and not self._bar and time.perf_counter() - self._started > _QUIET_SECONDS:
            self._start()
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=self.done, total=self._expected)

    def _start(self) -> None:
        with globals_kept():  # Importing rich draws from Python's generator.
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
