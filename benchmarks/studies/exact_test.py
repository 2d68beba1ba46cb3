import numpy as np
from scipy import special

from benchmarks.studies.common import summary


def risks(replications, n=7):
    rng, x, rows = np.random.default_rng(0), np.arange(200), []
    tails = np.minimum(special.pdtr(x, 2 * n), np.append(1, special.pdtrc(x[:-1], 2 * n)))
    rejections = tails <= 0.025, abs(x - 2 * n) >= 1.959964 * np.sqrt(x)
    for theta in np.linspace(1, 4, 13):
        total = rng.poisson(n * theta, replications)
        rows += [summary((table ^ (theta != 2))[total]) for table in rejections]
    return rows
