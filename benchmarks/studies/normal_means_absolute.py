import numpy as np

from benchmarks.studies.common import summary


def risks(replications, p=12):
    rng, rows = np.random.default_rng(0), []
    for size in np.linspace(0, 5, 9):
        theta = np.r_[np.full(3, size), np.zeros(p - 3)]
        y = theta + rng.standard_normal((replications, p))
        factor = 1 - (p - 2) / (y**2).sum(axis=1, keepdims=True)
        rows += [summary(abs(each - theta).sum(axis=1)) for each in (y, factor * y, np.maximum(factor, 0) * y)]
    return rows
