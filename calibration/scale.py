"""Whole commands against the clock: two workers, a cached rerun, and the memory of 10^5 cells.

python -m calibration.scale [workers] [rerun] [memory]
"""

import os
import sys
import time
from pathlib import Path

from calibration._command import start, study_folder

RULES = """
import numpy as np

def trimmed(x, cut):
    return np.sort(x)[cut : len(x) - cut].mean()

def bootstrapped(x, rng):
    return np.mean([np.median(rng.choice(x, len(x))) for _ in range(100)])
"""
BUILT_IN = 'a = "mle"\nb = "sample_median"'
OWN = 'a = { use = "rules.py:trimmed", cut = "$cut", grid = { cut = [1, 2] } }'


def config(points: int, replications: int, estimators: str) -> str:
    grid = f"{{ from = 0, to = 1, points = {points} }}" if points > 1 else "[0]"
    return f"""
        replications = {replications}
        grid = {{ theta = {grid} }}
        model = {{ use = "normal", n = 10, sd = 1 }}
        truth = {{ theta = "$theta" }}
        [estimators]
        {estimators}
    """


def timed(folder: Path, out: str, *options: str) -> tuple[float, float]:
    """The command's seconds, and the megabytes of its largest process."""
    began = time.perf_counter()
    _, status, usage = os.wait4(start(folder, out, *options).pid, 0)
    if status:
        sys.exit("The command failed.")
    return time.perf_counter() - began, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def one_cell(workers: int) -> float:
    with study_folder(config(1, 18_000, 'a = "rules.py:bootstrapped"'), RULES) as folder:
        return timed(folder, "out", "--workers", str(workers))[0]


def workers() -> bool:
    one, two = one_cell(1), one_cell(2)
    print(f"| one slow estimator at one point, two workers | {one:.1f} s / {two:.1f} s = {one / two:.2f}x | 1.8x |")
    return one / two >= 1.8


def rerun() -> bool:
    times = []
    for name, estimators in (("built-in", BUILT_IN), ("users'", OWN)):
        with study_folder(config(500, 1000, estimators), RULES) as folder:
            times.append([timed(folder, "out")[0] for _ in range(2)][-1])
        print(f"| cached rerun of 1,000 cells, {name} estimators | {times[-1]:.1f} s | 3 s |")
    return max(times) < 3


def memory() -> bool:
    with study_folder(config(50_000, 1000, BUILT_IN)) as folder:
        seconds, megabytes = timed(folder, "out")
        cache = (folder / "out/.riskstudy/cache.sqlite").stat().st_size / 2**20
    print(f"| 10^5 cells ({seconds:.0f} s, {cache:.0f} MB of cache) | {megabytes:.0f} MB | 1,000 MB |")
    return megabytes < 1000


if __name__ == "__main__":
    print("| case | measured | target |\n|---|--:|--:|")
    checks = [check for check in (workers, rerun, memory) if check.__name__ in sys.argv or len(sys.argv) == 1]
    sys.exit(sum(not check() for check in checks))
