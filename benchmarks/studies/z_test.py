import numpy as np
from scipy import special, stats

from benchmarks.studies.common import summary


def risks(replications, n=20):
    """The mean log Bayes factor and the mean probability of the null are computed too."""
    rng, se, rows = np.random.default_rng(0), n**-0.5, []
    for theta in np.linspace(0, 1.2, 25):
        mean = rng.normal(theta, se, replications)
        factor = stats.norm.logpdf(mean, 0, se) - stats.norm.logpdf(mean, 0, np.hypot(1, se))
        rejections = 2 * stats.norm.sf(abs(mean) / se) <= 0.05, factor <= 0
        errors = [rejected ^ (theta != 0) for rejected in rejections]
        rows += [summary(values) for values in (*errors, factor, special.expit(factor))][:2]
    return rows
