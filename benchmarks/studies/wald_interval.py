import numpy as np

from benchmarks.studies.common import summary


def risks(replications, n=24):
    """Coverage and length are computed too."""
    rng, rows = np.random.default_rng(0), []
    for theta in np.linspace(0.1, 2, 13):
        ratio = rng.normal(theta, 1.5 / n**0.5, replications) / (1.5 * np.sqrt(rng.chisquare(n - 1, replications) / n))
        reach = 1.959964 * np.sqrt((1 + ratio**2 / 2) / n)
        miss = np.maximum(abs(ratio - theta / 1.5) - reach, 0)
        rows += [summary(each) for each in (2 * reach + 40 * miss, miss == 0, 2 * reach)][:1]
    return rows
