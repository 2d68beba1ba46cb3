"""Times each case against its baseline, in one run and on one core, and prints a table of ratios.

python -m benchmarks.harness [WORD ...]    runs the files bench_WORD.py, or all; AREA:TEXT picks rows
"""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from threadpoolctl import threadpool_limits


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
    print("| case | size | ours (ms) | baseline (ms) | ratio | target |\n|---|---|--:|--:|--:|--:|")
    for word in areas:
        area, _, text = word.partition(":")
        for case in import_module(f"benchmarks.bench_{area}").cases():
            if text in f"{case.name} {case.size}":
                ours = seconds(case.ours)
                baseline = case.scale * (case.baseline() if case.self_timed else seconds(case.baseline))
                ratio = baseline / ours
                target = f"{case.target:,g}{'' if ratio >= case.target else ' **missed**'}" if case.target else ""
                print(
                    f"| {case.name} | {case.size} | {1e3 * ours:,.1f} | {1e3 * baseline:,.1f} "
                    f"| {ratio:,.{2 if ratio < 2 else 1}f} | {target} |",
                    flush=True,
                )


if __name__ == "__main__":
    main(sys.argv[1:])
