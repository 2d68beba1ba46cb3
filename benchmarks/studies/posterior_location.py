"""One 96-node sinh grid about each sample's median serves both rules. The median is good to about 0.001 sd."""

import numpy as np

from benchmarks.studies.common import summary

T = np.linspace(-3.6, 3.6, 96)


def estimates(x):
    center = np.median(x, axis=1)
    theta = center[:, None] + 0.5 * np.sinh(T)
    logs = -2.5 * np.log1p((x[:, :, None] - theta[:, None]) ** 2 / 4).sum(axis=1) - 2 * np.log(np.cosh(theta / 3))
    weights = np.exp(logs - logs.max(axis=1, keepdims=True)) * np.cosh(T)
    weights /= weights.sum(axis=1, keepdims=True)
    below, rows = weights.cumsum(axis=1), np.arange(len(x))
    cell = (below < 0.5).sum(axis=1)
    t = T[cell] + (T[1] - T[0]) * (0.5 - (below[rows, cell] - 0.5) / weights[rows, cell])
    return (weights * theta).sum(axis=1), center + 0.5 * np.sinh(t)


def risks(replications):
    rng, rows = np.random.default_rng(0), []
    for theta in (0, 1, 2.5):
        data = theta + rng.standard_t(4, (replications, 12))
        losses = (np.hstack([estimates(x) for x in np.array_split(data, replications // 100 + 1)]) - theta) ** 2
        rows += [summary(loss) for loss in losses]
    return rows
