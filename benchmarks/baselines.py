"""Studies as a careful NumPy user writes them: vectorised over replications, paired, with errors."""

import numpy as np
from scipy import special


def summary(estimates, theta):
    rows = []
    for estimate in estimates:
        loss = (estimate - theta) ** 2
        loss = loss.sum(axis=1) if loss.ndim == 2 else loss
        rows.append((loss.mean(), loss.std(ddof=1) / np.sqrt(len(loss))))
    return rows


def binomial(n, thetas, replications):
    """Each rule is tabulated once, and looked up."""
    rng, x = np.random.default_rng(0), np.arange(n + 1)
    tables = x / n, (x + 1) / (n + 2), special.betaincinv(x + 0.5, n - x + 0.5, 0.5), (x + n**0.5 / 2) / (n + n**0.5)
    for theta in thetas:
        drawn = rng.binomial(n, theta, replications)
        summary([table[drawn] for table in tables], theta)


def poisson(n, thetas, replications):
    rng = np.random.default_rng(0)
    for theta in thetas:
        total = rng.poisson(n * theta, replications)
        medians = special.gammaincinv(np.arange(total.max() + 1) + 2.5, 0.5) / (n + 0.7)
        summary([total / n, (total + 2.5) / (n + 0.7), medians[total]], theta)


def normal(n, thetas, replications):
    rng = np.random.default_rng(0)
    for theta in thetas:
        mean = rng.normal(theta, 1.3 / n**0.5, replications)
        weight = n / 1.3**2 / (n / 1.3**2 + 1 / 0.8**2)
        summary([mean, weight * mean + (1 - weight) * 0.4, mean + 1.3**2 / n], theta)


def mean_and_median(n, thetas, replications):
    rng = np.random.default_rng(0)
    for theta in thetas:
        x = rng.normal(theta, 1.3, (replications, n))
        summary([x.mean(axis=1), np.median(x, axis=1)], theta)


def exponential(n, thetas, replications):
    rng = np.random.default_rng(0)
    for theta in thetas:
        total = rng.gamma(n, 1 / theta, replications)
        summary([n / total, (n + 2.5) / (total + 0.7), special.gammaincinv(n + 2.5, 0.5) / (total + 0.7)], theta)


def toward_the_mean(p, thetas, replications):
    rng = np.random.default_rng(0)
    for size in thetas:
        theta = np.r_[np.full(2, size), np.zeros(p - 2)]
        y = theta + rng.standard_normal((replications, p))
        center = y.mean(axis=1, keepdims=True)
        factor = 1 - (p - 3) / ((y - center) ** 2).sum(axis=1, keepdims=True)
        summary([y, center + factor * (y - center), center + np.maximum(factor, 0) * (y - center)], theta)


def stein_bayes_risk(p, taus, replications):
    rng = np.random.default_rng(0)
    for tau in taus:
        theta = tau * rng.standard_normal((replications, p))
        y = theta + rng.standard_normal((replications, p))
        factor = 1 - (p - 2) / (y**2).sum(axis=1, keepdims=True)
        summary([y, factor * y, np.maximum(factor, 0) * y, y / 2], theta)


def binomial_bayes_risk(n, shapes, replications):
    rng, x = np.random.default_rng(0), np.arange(n + 1)
    tables = x / n, (x + 1) / (n + 2), special.betaincinv(x + 0.5, n - x + 0.5, 0.5), (x + n**0.5 / 2) / (n + n**0.5)
    for shape in shapes:
        theta = rng.beta(shape, 3, replications)
        drawn = rng.binomial(n, theta)
        summary([table[drawn] for table in tables], theta)
