"""Times each case against its baseline or its budget, in one run and on one core, and prints a table.

python -m benchmarks.harness [AREA[:TEXT] ...]    runs the files bench_AREA.py, or all; TEXT picks rows
"""

import compileall
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

ROOT = Path(__file__).parents[1]
HEADER = "| case | size | ms | ratio | target |\n|---|---|--:|--:|--:|"
USUAL_RATIO = 2.0
LONG_SECONDS = 1.0
"""A job that takes its baseline this long should be done `USUAL_RATIO` times as fast. A shorter one has no target."""


@dataclass(frozen=True)
class Case:
    """A computation, timed in Python after imports against a baseline that does the same job."""

    name: str
    size: str
    ours: Callable[[], object]
    baseline: Callable[[], object]
    target: float | None = None
    """The least acceptable ratio of the baseline's time to ours, or 0 for none. By default, the usual one."""
    scale: float = 1.0
    """Multiplies the baseline's time, where it does a known share of the job."""
    self_timed: bool = False
    """Whether the baseline returns its own seconds, which leave out its start-up."""

    def row(self) -> str:
        """The ratio is bold if it misses its target."""
        ours = seconds(self.ours)
        theirs = self.scale * (self.baseline() if self.self_timed else seconds(self.baseline))
        target = USUAL_RATIO * (theirs >= LONG_SECONDS) if self.target is None else self.target
        ratio = theirs / ours
        shown = f"{ratio:,.{2 if ratio < 2 else 1 if ratio < 100 else 0}f}"
        return _row(self.name, self.size, _ms(ours), _marked(shown, ratio < target), f"{target:,g}" if target else "")


@dataclass(frozen=True)
class Budget:
    """A command, a report or a small job, which has a time to keep within and no baseline."""

    name: str
    size: str
    ours: Callable[[], object]
    seconds: float

    def row(self) -> str:
        """The time is bold if it is over the budget."""
        ours = seconds(self.ours)
        return _row(self.name, self.size, _marked(_ms(ours), ours > self.seconds), "", f"{_ms(self.seconds)} ms")


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _ms(taken: float) -> str:
    return f"{1e3 * taken:,.{1 if taken < 0.1 else 0}f}"


def _marked(text: str, missed: bool) -> str:
    return f"**{text}**" if missed else text


def command(*arguments: object) -> Callable[[], None]:
    return partial(python, "-m", "riskstudy", *arguments)


def python(*arguments: object) -> None:
    """Run a fresh process, with an empty folder in place of OUT so that nothing is cached."""
    with TemporaryDirectory() as out:
        command = [sys.executable, *(str(argument).replace("OUT", out) for argument in arguments)]
        subprocess.run(command, check=True, capture_output=True, cwd=ROOT)


def seconds(call: Callable[[], object]) -> float:
    """The best of up to seven calls, stopping once they have taken a second."""
    times: list[float] = []
    while len(times) < 7 and (sum(times) < 1 or (len(times) < 2 and sum(times) < 3)):
        with threadpool_limits(1):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return min(times)


def main(words: list[str]) -> None:
    areas = words or [path.stem.removeprefix("bench_") for path in sorted(Path(__file__).parent.glob("bench_*.py"))]
    compileall.compile_dir(ROOT / "riskstudy", quiet=1)  # As pip does on installing.
    print(HEADER)
    for word in areas:
        area, _, text = word.partition(":")
        # Cases are timed as they come, since making the next may replace the files of the last.
        for case in import_module(f"benchmarks.bench_{area}").cases():
            if text in f"{case.name} {case.size}":
                print(case.row(), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
