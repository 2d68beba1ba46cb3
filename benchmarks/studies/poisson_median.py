import numpy as np

from benchmarks.studies.common import squared_errors


def risks(replications, n=9):
    rng, rows = np.random.default_rng(0), []
    for theta in np.linspace(1, 9, 9):
        x = rng.poisson(theta, (replications, n))
        rows += squared_errors([x.mean(axis=1), np.median(x, axis=1)], theta)
    return rows
