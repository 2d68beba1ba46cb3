import numpy as np
from scipy import special

from benchmarks.studies.common import summary


def risks(replications, n=40):
    """Coverage and length are computed too."""
    rng, x, z, rows = np.random.default_rng(0), np.arange(n + 1), 1.959964, []
    p, center = x / n, (x + z * z / 2) / (n + z * z)
    wald, wilson = z * np.sqrt(p * (1 - p) / n), z * np.sqrt(n * p * (1 - p) + z * z / 4) / (n + z * z)
    exact = (
        np.nan_to_num(special.betaincinv(x, n - x + 1, 0.025)),
        np.nan_to_num(special.betaincinv(x + 1, n - x, 0.975), nan=1),
    )
    jeffreys = special.betaincinv(x + 0.5, n - x + 0.5, [[0.025], [0.975]])
    for theta in np.linspace(0.02, 0.98, 25):
        drawn = rng.binomial(n, theta, replications)
        for lower, upper in ((p - wald, p + wald), (center - wilson, center + wilson), exact, jeffreys):
            miss = np.maximum(lower - theta, 0) + np.maximum(theta - upper, 0)
            rows += [summary(table[drawn]) for table in (upper - lower + 40 * miss, miss == 0, upper - lower)]
    return rows[::3]
