import numpy as np

from benchmarks.studies.common import squared_errors
from benchmarks.studies.design import design


def risks(replications, p=7, sd=1.5):
    rng, rows, x = np.random.default_rng(0), [], design(41, p)
    gram, precision = x.T @ x, (sd / 0.6) ** 2
    root = sd * np.linalg.cholesky(gram).T
    plain, ridge, bayes = (np.linalg.inv(gram + penalty * np.eye(p)) for penalty in (0, 4, precision))
    for size in np.linspace(0.1, 1.3, 7):
        theta = size * (np.arange(p) < 3)
        xty = gram @ theta + rng.standard_normal((replications, p)) @ root
        rows += squared_errors([xty @ plain, xty @ ridge, (xty + 0.2 * precision) @ bayes], theta)
    return rows
