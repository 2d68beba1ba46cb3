import numpy as np

from benchmarks.studies.common import squared_errors


def risks(replications, n=15):
    rng, rows = np.random.default_rng(0), []
    for theta in np.linspace(0.4, 1.8, 5):
        x = rng.normal(theta, 1.3, (replications, n))
        rows += squared_errors([x.mean(axis=1), np.median(x, axis=1)], theta)
    return rows
