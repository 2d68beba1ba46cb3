"""Each prior is a mixture of normals, some with no spread, so one formula serves all three."""

import numpy as np

from benchmarks.studies.common import summary

PRIORS = [
    ([0.2, 0.5, 0.3], [-1.5, 0.2, 2], [0.6, 0.3, 1.4]),
    ([1 / 8] * 8, [-2, -1, -0.5, 0, 0.5, 1, 2, 4], [0] * 8),
    ([0.7, 0.3], [0, 0], [0, 1.8]),
]


def risks(replications):
    rng, noise, rows = np.random.default_rng(0), 1.5**2 / 6, []
    for theta in np.linspace(-1, 3, 9):
        x = rng.normal(theta, noise**0.5, replications)
        for prior in PRIORS:
            share, mean, sd = np.array(prior)[..., None]
            total, gap = noise + sd**2, x - mean
            weights = np.exp(gap**2 * (-0.5 / total) + np.log(share / np.sqrt(total)))
            loss = ((weights * (mean + sd**2 / total * gap)).sum(axis=0) / weights.sum(axis=0) - theta) ** 2
            rows.append(summary(loss))
    return rows
