import numpy as np

from benchmarks.shrinkage_baselines import empirical_bayes
from benchmarks.studies.common import squared_errors

SD = np.array([0.6, 1.9, 0.8, 1.1, 1.5, 0.7, 1.2, 2.2, 0.9, 1.0, 1.7, 1.3])


def risks(replications, p=12):
    rng, rows = np.random.default_rng(0), []
    for size in np.linspace(0.5, 4.5, 5):
        theta = size * (np.arange(p) < 5)
        y = theta + SD * rng.standard_normal((replications, p))
        berger = np.maximum(1 - (p - 2) / SD**2 / (y**2 @ SD**-4)[:, None], 0) * y
        rows += squared_errors([y, berger, empirical_bayes(y, SD)], theta)
    return rows
