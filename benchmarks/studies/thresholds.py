import numpy as np

from benchmarks.shrinkage_baselines import sure_threshold
from benchmarks.studies.common import squared_errors


def risks(replications, p=230):
    rng, rows, cut = np.random.default_rng(0), [], np.sqrt(2 * np.log(p))
    for size in np.linspace(1.5, 5.5, 5):
        theta = size * (np.arange(p) < 21)
        y, kept = theta + rng.standard_normal((replications, p)), theta @ theta / (theta @ theta + p)
        rows += squared_errors([y * (abs(y) > cut), y - y.clip(-cut, cut), sure_threshold(y), kept * y], theta)
    return rows
