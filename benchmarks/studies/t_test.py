import numpy as np
from scipy import special

from benchmarks.studies.common import summary


def risks(replications, n=20):
    rng, critical, rows = np.random.default_rng(0), special.stdtrit(n - 1, 0.975), []
    for theta in np.linspace(0, 1.2, 25):
        t = rng.normal(theta * np.sqrt(n), 1, replications) / np.sqrt(rng.chisquare(n - 1, replications) / (n - 1))
        rows.append(summary((abs(t) >= critical) ^ (theta != 0)))
    return rows
