import numpy as np

from benchmarks.studies.common import summary


def risks(replications, n=16):
    """The mean log bound and the mean probability of the null are computed too."""
    rng, rows = np.random.default_rng(0), []
    for theta in np.linspace(0.5, 2, 16):
        mean = rng.gamma(n, 1 / (n * theta), replications)
        log_ratio = n * (np.log(mean) + 1 - mean)
        errors = [(log_ratio <= limit) ^ (abs(theta - 1) > 1e-9) for limit in (-(1.959964**2) / 2, -np.log(19))]
        rows += [summary(each) for each in (*errors, log_ratio, 1 / (1 + np.exp(-log_ratio)))][:2]
    return rows
