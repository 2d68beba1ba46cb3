"""A Stein study by hand, with NumPy.

stein.py check POINTS P...              time a pilot, and forecast the whole
stein.py replay REPLICATE               rebuild one data set
stein.py challenge REPLICATIONS P...    look off the grid for a point where a dominating rule is worse
"""

import sys
import time
from itertools import permutations

import numpy as np

RULES = ("MLE", "JS", "Positive", "Bayes")


def losses(theta, noise):
    """A row for each rule, and a column for each data set."""
    y = theta + noise
    square, inner, length = (np.einsum("...j,...j->...", a, b) for a, b in ((y, y), (y, theta), (theta, theta)))
    stein = 1 - (y.shape[1] - 2) / square
    return np.array([c * (c * square - 2 * inner) + length for c in (1, stein, np.maximum(stein, 0), 0.5)])


def curves(p, signals, replications, seed=0):
    """The mean loss of each rule at each signal, and the covariance of those means."""
    noise = np.random.default_rng(seed).standard_normal((replications, p))
    each = (losses(np.full(p, signal), noise) for signal in signals)
    means, covariances = zip(*((loss.mean(axis=1), np.cov(loss) / replications) for loss in each), strict=True)
    return np.array(means), np.array(covariances)


def gap(means, covariances, a, b):
    variance = covariances[:, a, a] + covariances[:, b, b] - 2 * covariances[:, a, b]
    return means[:, a] - means[:, b], np.sqrt(np.maximum(variance, 0))


def verdict(difference, error):
    better, worse = (difference < -3 * error - 1e-3).any(), (difference > 3 * error + 1e-3).any()
    return "cross" if better and worse else "dominates" if better else "dominated" if worse else "equivalent"


def check(points, *dimensions):
    start = time.perf_counter()
    sound = all(np.isfinite(curves(p, np.linspace(0, 4, points), 128)[0]).all() for p in dimensions)
    print(sound, (time.perf_counter() - start) * 100_000 / 128)


def replay(replicate):
    y = np.random.default_rng(0).standard_normal((replicate + 1, 4))[-1]
    estimate = (1 - 2 / (y @ y)) * y
    print(y, estimate, estimate @ estimate)


def challenge(replications, *dimensions):
    grid = np.linspace(0, 4, 25)
    for p in dimensions:
        study = curves(p, grid, replications)
        claims = [pair for pair in permutations(range(4), 2) if verdict(*gap(*study, *pair)) == "dominates"]
        for signals in ((grid[1:] + grid[:-1]) / 2, 4 * np.geomspace(1.2, 1000, 16)):
            scan = curves(p, signals, 2**13, seed=1)
            for pair in claims:
                difference, error = gap(*scan, *pair)
                suspects = signals[np.argsort(difference / (error + 1e-300))[-2:]]
                print(p, pair, suspects, verdict(*gap(*curves(p, suspects, max(replications, 2**17), seed=2), *pair)))


if __name__ == "__main__":
    {"check": check, "replay": replay, "challenge": challenge}[sys.argv[1]](*map(int, sys.argv[2:]))
