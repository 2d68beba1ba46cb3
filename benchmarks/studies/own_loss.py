import numpy as np
from scipy import special
from scipy.optimize import elementwise

from benchmarks.studies.common import summary
from benchmarks.studies.lopsided import lopsided


def risks(replications, n=10):
    """A batched search over a 400-node midpoint rule, which finds the action to about 0.003 sd."""
    means = np.random.default_rng(0).normal(0.5, n**-0.5, replications) * n / (n + 1)
    nodes = special.ndtri((np.arange(400) + 0.5) / 400)[:, None] / np.sqrt(n + 1)
    actions = [
        elementwise.find_minimum(
            lambda action, mean: lopsided(mean + nodes, action).mean(axis=0),
            (block - 2, block, block + 2),
            args=(block,),
            tolerances={"xatol": 1e-6},
        ).x
        for block in np.array_split(means, -(-replications // 250))
    ]
    return [summary(lopsided(0.5, np.concatenate(actions)))]
