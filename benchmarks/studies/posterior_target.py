"""The rule is a function of the total alone, so it is integrated at 200 totals and read from a spline."""

import numpy as np
from scipy.interpolate import CubicSpline

from benchmarks.studies.common import summary


def risks(replications):
    log_totals, u = np.linspace(-3, 6, 200), np.linspace(-9, 6, 200)
    logs = 7 * u - np.exp(log_totals[:, None] + u) - u**2 / (2 * 0.9**2)
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    rule = CubicSpline(log_totals, weights @ np.exp(-1.5 * np.exp(u)) / weights.sum(axis=1))
    rng, rows = np.random.default_rng(0), []
    for theta in np.linspace(0.3, 2.1, 7):
        loss = (rule(np.log(rng.gamma(7, 1 / theta, replications))) - np.exp(-1.5 * theta)) ** 2
        rows.append(summary(loss))
    return rows
