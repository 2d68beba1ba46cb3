import numpy as np

from benchmarks.exact_baselines import least_favourable
from benchmarks.studies.common import squared_errors


def risks(replications, m=2.6):
    rng, rows, (points, weights) = np.random.default_rng(0), [], least_favourable(m)
    points, weights = points[weights > 1e-8], weights[weights > 1e-8]
    for theta in np.linspace(-m, m, 13):
        joint = np.exp(-((rng.normal(theta, 1, replications) - points[:, None]) ** 2) / 2)
        rows += squared_errors([(weights * points) @ joint / (weights @ joint)], theta)
    return rows
