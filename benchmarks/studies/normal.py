import numpy as np

from benchmarks.studies.common import squared_errors


def risks(replications, n=14):
    rng, rows = np.random.default_rng(0), []
    weight = n / 1.3**2 / (n / 1.3**2 + 1 / 0.8**2)
    for theta in np.linspace(0.4, 6, 17):
        mean = rng.normal(theta, 1.3 / n**0.5, replications)
        rows += squared_errors([mean, weight * mean + (1 - weight) * 0.4, mean + 1.3**2 / n], theta)
    return rows
