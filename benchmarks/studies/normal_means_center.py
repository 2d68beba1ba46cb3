import numpy as np

from benchmarks.studies.common import squared_errors


def risks(replications, p=17):
    rng, rows = np.random.default_rng(0), []
    for size in np.linspace(0.4, 1.8, 5):
        theta = np.r_[np.full(2, size), np.zeros(p - 2)]
        y = theta + rng.standard_normal((replications, p))
        center = y.mean(axis=1, keepdims=True)
        rest = y - center
        factor = 1 - (p - 3) / (rest**2).sum(axis=1, keepdims=True)
        rows += squared_errors([y, center + factor * rest, center + np.maximum(factor, 0) * rest], theta)
    return rows
