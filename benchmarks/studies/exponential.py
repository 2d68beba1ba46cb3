import numpy as np
from scipy import special

from benchmarks.studies.common import squared_errors


def risks(replications, n=13):
    rng, rows = np.random.default_rng(0), []
    median = special.gammaincinv(n + 2.5, 0.5)
    for theta in np.linspace(0.4, 6, 17):
        total = rng.gamma(n, 1 / theta, replications)
        rows += squared_errors([n / total, (n + 2.5) / (total + 0.7), median / (total + 0.7)], theta)
    return rows
