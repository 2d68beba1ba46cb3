import numpy as np
from scipy import special

from benchmarks.studies.common import squared_errors


def risks(replications, n=6):
    rng, rows = np.random.default_rng(0), []
    for theta in np.linspace(0.4, 6, 17):
        total = rng.poisson(n * theta, replications)
        medians = special.gammaincinv(np.arange(total.max() + 1) + 2.5, 0.5) / (n + 0.7)
        rows += squared_errors([total / n, (total + 2.5) / (n + 0.7), medians[total]], theta)
    return rows
