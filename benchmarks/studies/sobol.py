import numpy as np
from scipy import special, stats

from benchmarks.studies.common import summary


def risks(replications, p=9, scrambles=32):
    points = 2 ** int(np.ceil(np.log2(max(replications / scrambles, 32))))
    z = special.ndtri([stats.qmc.Sobol(p, rng=seed).random(points) + 2.0**-31 for seed in range(scrambles)])
    rows = []
    for norm in np.linspace(0.5, 7, 14):
        theta = np.full(p, norm / np.sqrt(p))
        y = theta + z
        factor = np.maximum(1 - (p - 2) / (y**2).sum(axis=2, keepdims=True), 0)
        rows += [summary(((estimate - theta) ** 2).sum(axis=2).mean(axis=1)) for estimate in (y, factor * y)]
    return rows
