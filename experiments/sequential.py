"""The stopping rules of sequential.toml. Each handles a whole batch of trials, one a row, of N(θ, 1) observations."""

import numpy as np
from scipy import stats

SIZES = np.array([20, 40, 60, 80, 100])  # The number of observations at each look.


def stopped(x, boundary):
    """Stop and reject θ = 0 at the first look where |z| passes its boundary. The estimate is the mean so far."""
    means = x.cumsum(axis=1)[:, SIZES - 1] / SIZES
    crossed = np.abs(means) * np.sqrt(SIZES) >= boundary
    reject = crossed.any(axis=1)
    look = np.where(reject, crossed.argmax(axis=1), -1)
    return {"reject": reject, "estimate": means[np.arange(len(x)), look], "sample size": SIZES[look]}


def fixed(x):
    return stopped(x, np.array([np.inf, np.inf, np.inf, np.inf, 1.96]))


def pocock(x):
    """The same boundary at each look, for a two-sided size of 5% over five (Pocock, 1977)."""
    return stopped(x, 2.413)


def obrien_fleming(x):
    """A boundary that starts high and ends near 1.96, for the same size (O'Brien and Fleming, 1979)."""
    return stopped(x, 2.040 * np.sqrt(SIZES[-1] / SIZES))


def bayesian(x, prior_sd, certainty):
    """Stop once the posterior under a N(0, prior_sd²) prior is this certain of the sign of θ."""
    return stopped(x, stats.norm.ppf(certainty) * np.sqrt(1 + 1 / (SIZES * prior_sd**2)))
