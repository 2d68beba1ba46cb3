"""Times each case against its baseline, in one run and on one core, and prints a table of ratios.

python -m benchmarks.harness [AREA[:TEXT] ...]    runs the files bench_AREA.py, or all; TEXT picks rows
"""

import compileall
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

ROOT = Path(__file__).parents[1]
HEADER = "| case | size | Python: ms | ratio | command: ms | ratio | target |\n|---|---|--:|--:|--:|--:|--:|"


@dataclass(frozen=True)
class Case:
    name: str
    size: str
    ours: Callable[[], object]
    baseline: Callable[[], object]
    target: float = 2.0
    """The least acceptable ratio of the baseline's time to ours."""
    scale: float = 1.0
    """Multiplies the baseline's time, where it does a known share of the job."""
    self_timed: bool = False
    """Whether the baseline returns its own seconds, which leave out its start-up."""
    command: bool = False
    """Whether both sides are fresh processes. It shares a row with a Python case of its name and size just before."""


def python(*arguments: object) -> None:
    """Run a fresh process, with an empty folder in place of OUT so that nothing is cached."""
    with TemporaryDirectory() as out:
        command = [sys.executable, *(str(argument).replace("OUT", out) for argument in arguments)]
        one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        subprocess.run(command, check=True, capture_output=True, env=one_thread, cwd=ROOT)


def seconds(call: Callable[[], object]) -> float:
    """The best of up to seven calls, stopping once they have taken a second."""
    times: list[float] = []
    while len(times) < 7 and (sum(times) < 1 or (len(times) < 2 and sum(times) < 3)):
        with threadpool_limits(1):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return min(times)


def measured(case: Case) -> str:
    """Our time and the ratio, which is bold if it misses."""
    ours = seconds(case.ours)
    ratio = case.scale * (case.baseline() if case.self_timed else seconds(case.baseline)) / ours
    shown = f"{ratio:,.{2 if ratio < 2 else 1 if ratio < 100 else 0}f}"
    return f"{1e3 * ours:,.{1 if ours < 0.1 else 0}f} | {shown if ratio >= case.target else f'**{shown}**'}"


def rows(cases: Iterator[Case]) -> Iterator[str]:
    """Cases are timed as they come, since making the next may replace the files of the last."""
    row: dict[bool, str] = {}
    last = None
    for case in cases:
        if last and (case.name, case.size) != (last.name, last.size):
            yield line(last, row)
            row = {}
        row[case.command], last = measured(case), case
    if last:
        yield line(last, row)


def line(case: Case, row: dict[bool, str]) -> str:
    target = f"{case.target:,g}" if case.target else ""
    return f"| {case.name} | {case.size} | {row.get(False, '|')} | {row.get(True, '|')} | {target} |"


def main(words: list[str]) -> None:
    areas = words or [path.stem.removeprefix("bench_") for path in sorted(Path(__file__).parent.glob("bench_*.py"))]
    compileall.compile_dir(ROOT / "riskstudy", quiet=1)  # As pip does on installing.
    compileall.compile_dir(ROOT / "benchmarks", quiet=1)
    print(HEADER)
    for word in areas:
        area, _, text = word.partition(":")
        cases = import_module(f"benchmarks.bench_{area}").cases()
        named = (case for case in cases if text in f"{case.name} {case.size} {'command' if case.command else 'Python'}")
        for row in rows(named):
            print(row, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
