"""A grid of 64 values of θ by 48 of log sd for each data set, which gives the mean to about 1e-6."""

import numpy as np

from benchmarks.studies.common import summary

N, T, STEPS = 9, np.linspace(-4.5, 4.5, 64), np.linspace(-1.3, 3.4, 48)


def means(mean, rms):
    offsets, ratios = np.sinh(T) / N**0.5, np.exp(STEPS)
    # In units of the sample's spread the likelihood is one matrix for all data sets.
    likelihood = np.exp(-N / 2 * (1 + offsets**2) / ratios[:, None] ** 2) * ratios[:, None] ** (1 - N) * np.cosh(T)
    theta = mean[:, None] + rms[:, None] * offsets
    weights = np.exp(-((rms[:, None] * ratios) ** 2) / 18) @ likelihood / (1 + theta**2 / (3 * 1.2**2)) ** 2
    return (weights * theta).sum(axis=1) / weights.sum(axis=1)


def risks(replications):
    rng, rows = np.random.default_rng(0), []
    for theta in (0, 2):
        mean, rms = rng.normal(theta, 1.3 / N**0.5, replications), 1.3 * np.sqrt(rng.chisquare(N - 1, replications) / N)
        parts = np.array_split(np.array([mean, rms]), replications // 1000 + 1, axis=1)
        loss = (np.concatenate([means(*part) for part in parts]) - theta) ** 2
        rows.append(summary(loss))
    return rows
