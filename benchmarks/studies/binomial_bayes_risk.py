import numpy as np
from scipy import special

from benchmarks.studies.common import squared_errors


def risks(replications, n=37):
    rng, x, rows = np.random.default_rng(0), np.arange(n + 1), []
    tables = x / n, (x + 1) / (n + 2), special.betaincinv(x + 0.5, n - x + 0.5, 0.5), (x + n**0.5 / 2) / (n + n**0.5)
    for shape in np.linspace(0.4, 1.8, 5):
        theta = rng.beta(shape, 3, replications)
        drawn = rng.binomial(n, theta)
        rows += squared_errors([table[drawn] for table in tables], theta)
    return rows
