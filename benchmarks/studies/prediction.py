import numpy as np
from scipy import stats

from benchmarks.studies.common import summary


def risks(replications, n=5):
    rng, rows = np.random.default_rng(0), []
    for theta in np.linspace(0, 1.2, 25):
        mean, new = rng.normal(theta, n**-0.5, replications), rng.normal(theta, 1, replications)
        rows.append(summary(-stats.norm.logpdf(new, mean, 1)))
        rows.append(summary(-stats.norm.logpdf(new, mean * n / (n + 1), np.sqrt(1 + 1 / (n + 1)))))
    return rows
