import numpy as np

from benchmarks.studies.common import squared_errors


def risks(replications, n=4):
    rng, rows = np.random.default_rng(0), []
    for shape in np.linspace(20, 60, 5):
        theta = rng.gamma(shape, 1 / 0.8, replications)
        total = rng.poisson(n * theta)
        rows += squared_errors([total / n, (total + shape) / (n + 0.8)], theta)
    return rows
