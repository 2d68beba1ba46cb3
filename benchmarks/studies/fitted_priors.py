import numpy as np

from benchmarks.shrinkage_baselines import npmle, oracle_separable, spike_and_slab
from benchmarks.studies.common import squared_errors


def risks(replications, p=340):
    rng, rows = np.random.default_rng(0), []
    for size in (2.5, 4, 5.5):
        theta = size * (np.arange(p) < 45)
        y = theta + rng.standard_normal((replications, p))
        rows += squared_errors([npmle(y), spike_and_slab(y), oracle_separable(y, theta)], theta)
    return rows
