"""Noisy estimates of many effects, and what to say of the one that came out largest. All are vectorized."""

import numpy as np

import riskstudy as rs


def trials(tau, p, size, rng):
    """p true effects from N(0, tau²), each measured with a standard error of 1."""
    theta = rng.normal(0, tau, (size, p))
    return rs.Simulated(theta + rng.normal(size=(size, p)), theta=theta)


def winner(theta, data):
    """The true effect behind the largest measurement."""
    return theta[np.arange(len(data)), data.argmax(axis=1)]


def naive(y):
    return _report(y, 0, np.ones_like)


def shrunk(y):
    """Empirical Bayes: the shrinkage is estimated from all p, and the variance allows for its error."""
    p = y.shape[1]
    b = np.minimum((p - 2) / (y**2).sum(axis=1), (p - 2) / p)
    return _report(y, b, lambda value: 1 - b + 2 / (p - 2) * (b * value) ** 2)


def bayes(y, truth):
    """The posterior mean and sd under the true prior."""
    b = 1 / (1 + truth["tau"] ** 2)
    return _report(y, b, lambda value: np.full_like(value, 1 - b))


def _report(y, b, variance):
    """Each target's measurement, shrunk by the share b, with its standard error."""
    measured = {"Winner": y.max(axis=1), "Named in advance": y[:, 0]}
    return {label: {"estimate": (1 - b) * x, "se": np.sqrt(variance(x))} for label, x in measured.items()}
