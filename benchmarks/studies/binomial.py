import numpy as np
from scipy import special

from benchmarks.studies.common import squared_errors


def risks(replications, n=37):
    rng, x, rows = np.random.default_rng(0), np.arange(n + 1), []
    tables = x / n, (x + 1) / (n + 2), special.betaincinv(x + 0.5, n - x + 0.5, 0.5), (x + n**0.5 / 2) / (n + n**0.5)
    for theta in np.linspace(0.03, 0.97, 33):
        drawn = rng.binomial(n, theta, replications)
        rows += squared_errors([table[drawn] for table in tables], theta)
    return rows
