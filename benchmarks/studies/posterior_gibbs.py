"""Four chains of 600 draws a data set, in lockstep. θ is drawn from its conditional, and sd is proposed from the
likelihood and accepted by the ratio of its prior. It averages θ's conditional means, as the study does, and does not
check that the chains have converged."""

import numpy as np

from benchmarks.studies.common import summary

N, CHAINS, WARM_UP, KEPT = 11, 4, 100, 600


def means(mean, squares, rng):
    variance, total = np.tile(squares / N, (CHAINS, 1)), 0
    for step in range(-WARM_UP, KEPT):
        spread = 1 / (N / variance + 1 / 1.5**2)
        center = N * mean / variance * spread
        theta = center + np.sqrt(spread) * rng.standard_normal(variance.shape)
        trial = (squares + N * (mean - theta) ** 2) / rng.chisquare(N - 1, variance.shape)
        variance = np.where(rng.random(variance.shape) * (4 + trial) < 4 + variance, trial, variance)
        total = total + center if step >= 0 else 0
    return total.mean(axis=0) / KEPT


def risks(replications):
    rng = np.random.default_rng(0)
    statistic = [rng.normal(0.8, 1.7 / N**0.5, replications), 1.7**2 * rng.chisquare(N - 1, replications)]
    parts = np.array_split(np.array(statistic), replications // 2000 + 1, axis=1)
    loss = (np.concatenate([means(*part, rng) for part in parts]) - 0.8) ** 2
    return [summary(loss)]
