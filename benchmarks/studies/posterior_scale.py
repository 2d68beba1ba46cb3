"""A 48-node grid in log θ about each sample's mean log gives the mean, and four Newton steps the mode."""

import numpy as np

from benchmarks.studies.common import summary

C, N, STEPS = 2.5, 14, np.linspace(-1.6, 1.6, 48)


def estimates(log_x):
    u = log_x.mean(axis=1, keepdims=True) + STEPS
    theta, powers = np.exp(u), np.exp(C * log_x)
    logs = (2 - N * C) * u - 2 * np.log1p(powers[:, :, None] * np.exp(-C * u)[:, None]).sum(axis=1) - 0.8 * theta
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    mode = mean = (weights * theta).sum(axis=1) / weights.sum(axis=1)
    for _ in range(4):
        shares = powers / (powers + mode[:, None] ** C)
        slope = 1 - N * C + 2 * C * shares.sum(axis=1) - 0.8 * mode
        mode = mode * np.exp(slope / (2 * C**2 * (shares * (1 - shares)).sum(axis=1) + 0.8 * mode))
    return mean, mode


def risks(replications):
    rng, rows = np.random.default_rng(0), []
    for theta in (0.6, 1.5, 4):
        data = rng.logistic(np.log(theta), 1 / C, (replications, N))
        losses = (np.hstack([estimates(x) for x in np.array_split(data, replications // 200 + 1)]) - theta) ** 2
        rows += [summary(loss) for loss in losses]
    return rows
