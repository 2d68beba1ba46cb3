import numpy as np

from benchmarks.studies.common import squared_errors


def risks(replications, p=11, df=9, sd=1.4):
    rng, rows = np.random.default_rng(0), []
    for theta in np.linspace(0.3, 2.7, 7):
        y = rng.normal(theta, sd, (replications, p))
        variance = sd**2 / (df + 2) * rng.chisquare(df, (replications, 1))
        factor = 1 - (p - 2) * variance / (y**2).sum(axis=1, keepdims=True)
        rows += squared_errors([y, factor * y, np.maximum(factor, 0) * y], theta)
    return rows
