"""Precision per second, 1/(error² × time), of Sobol points in the median cell of the Stein study."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks import stein_numpy
from benchmarks.bench_stein import study
from benchmarks.harness import Case

REPLICATIONS = 2**17
SEEDS = range(8)


def cases() -> Iterator[Case]:
    tables = [study(10, method="sobol", replications=REPLICATIONS, seed=seed)[0] for seed in SEEDS]
    ours = np.mean([(table.estimate - table.exact) ** 2 for table in tables], axis=0)
    # The script's mean squared error is its variance, which it estimates far better than a few seeds could.
    theirs = np.array([row[3] for row in stein_numpy.study(10, REPLICATIONS)]) ** 2
    script = partial(stein_numpy.study, 10, REPLICATIONS)
    sobol = partial(study, 10, method="sobol", replications=REPLICATIONS)
    yield Case("Sobol, the time for equal precision", "p = 10", sobol, script, 1000, float(np.median(theirs / ours)))
