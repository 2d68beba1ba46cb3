import numpy as np

from benchmarks.studies.common import squared_errors


def risks(replications, p=7):
    rng, rows = np.random.default_rng(0), []
    for norm in np.linspace(0, 12, 25):
        theta = np.full(p, norm / np.sqrt(p))
        y = theta + rng.standard_normal((replications, p))
        factor = 1 - (p - 2) / (y**2).sum(axis=1, keepdims=True)
        rows += squared_errors([y, factor * y, np.maximum(factor, 0) * y, y / 2], theta)
    return rows
