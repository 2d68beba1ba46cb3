"""The t test's sample size for a power of 80%, against the time that SimDesign's `SimSolve` took for it."""

from collections.abc import Iterator
from functools import partial

from benchmarks import stein_numpy
from benchmarks.harness import Case
from calibration.solve import solved

SIMSOLVE = 3.7
"""How many runs of `stein_numpy.py 10 131072` SimDesign 2.24 took as long as, with its defaults, from 10 to 300.

Its answer was 0.6 from the root. Ours is closer: `python -m calibration.solve` gives its error."""


def cases() -> Iterator[Case]:
    yardstick = partial(stein_numpy.study, 10, 131072)
    yield Case("solve, against SimSolve", "10,000", partial(solved, "n", 0, 10_000), yardstick, 20, SIMSOLVE)
