import numpy as np
from scipy import special

from benchmarks.studies.common import summary


def risks(replications, n=26):
    rng, x, y, rows = np.random.default_rng(0), np.arange(n + 1)[:, None], np.arange(n + 1), []
    ways = np.log(special.comb(n, y))
    tables = [special.betaln(x + a, n - x + a) - special.betaln(x + a + y, 2 * n - x + a - y) - ways for a in (1, 0.5)]
    for theta in np.linspace(0.1, 0.9, 9):
        seen, new = rng.binomial(n, theta, (2, replications))
        rows += [summary(table[seen, new]) for table in tables]
    return rows
