"""Each posterior on 256 even points. Newton steps on the lower tail's probability make the densities at the two ends
equal. The ends are good to about 0.001 sd."""

import numpy as np

from benchmarks.studies.common import summary

GRID = np.linspace(-7, 7, 256)
STEP = GRID[1] - GRID[0]


def intervals(x):
    weights = np.exp(-(GRID**2) / 2) / (1 + (x[:, None] + GRID) ** 2 / (5 * 1.5**2)) ** 3
    below, rows = weights.cumsum(axis=1), np.arange(len(x))
    total = below[:, -1:]
    stacked = (below / total + rows[:, None]).ravel()

    def ends(tail):
        wanted = rows + np.array([tail, tail + 0.95])
        cell = np.searchsorted(stacked, wanted)
        mass = stacked[cell] - stacked[cell - 1]
        return x + GRID[cell % 256] + STEP * (0.5 - (stacked[cell] - wanted) / mass), mass / STEP

    tail = np.full(len(x), 0.025)
    equal = ends(tail)[0]
    for _ in range(3):
        theta, density = ends(tail)
        logs = -((theta - x) ** 2) / 2 - 3 * np.log1p(theta**2 / 11.25)
        slopes = (x - theta - 6 * theta / (11.25 + theta**2)) / density
        tail = tail - (logs[0] - logs[1]) / (slopes[0] - slopes[1])
    return np.array([equal, ends(tail)[0]])


def risks(replications):
    rng, rows = np.random.default_rng(0), []
    for theta in (0, 1.5, 4):
        parts = np.array_split(rng.normal(theta, 1, replications), replications // 250 + 1)
        for lower, upper in np.concatenate([intervals(x) for x in parts], axis=2):
            loss = upper - lower + 40 * (np.maximum(lower - theta, 0) + np.maximum(theta - upper, 0))
            rows.append(summary(loss))
    return rows
