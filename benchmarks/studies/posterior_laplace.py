"""Four Newton steps from the sample mean, with the derivatives worked out by hand."""

import numpy as np

from benchmarks.studies.common import summary


def interval(x):
    mode = x.mean(axis=0)
    for _ in range(4):
        scores = np.tanh((x - mode) / 2)
        curvature = (1 - scores**2).sum(axis=0) / 2 + 1 / 4
        mode = mode + (scores.sum(axis=0) - (mode - 0.5) / 4) / curvature
    return mode + np.array([[-1.959964], [1.959964]]) / np.sqrt(curvature)


def risks(replications):
    rng, rows = np.random.default_rng(0), []
    for theta in (0, 1, 3):
        parts = np.array_split(rng.logistic(theta, 1, (25, replications)), replications // 2000 + 1, axis=1)
        lower, upper = np.hstack([interval(x) for x in parts])
        loss = upper - lower + 40 * (np.maximum(lower - theta, 0) + np.maximum(theta - upper, 0))
        rows.append(summary(loss))
    return rows
