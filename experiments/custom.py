"""The generator and estimators of custom.toml. Each handles a whole batch of data sets, one a row."""

import numpy as np


def contaminated(theta, share, n, wide, size, rng):
    """Normal observations, each of which has chance `share` of being `wide` times as spread out."""
    sd = np.where(rng.random((size, n)) < share, wide, 1.0)
    return theta + sd * rng.standard_normal((size, n))


def trimmed_mean(x, trim):
    cut = int(trim * x.shape[1])
    return np.sort(x, axis=1)[:, cut : x.shape[1] - cut].mean(axis=1)


def huber(x, k, steps=20):
    """Huber's (1964) M-estimate, with the scale fixed at the median absolute deviation.

    Each step moves the estimate by the mean of the residuals, clipped at k scales.
    """
    center = np.median(x, axis=1, keepdims=True)
    limit = k * np.median(np.abs(x - center), axis=1, keepdims=True) / 0.6745
    for _ in range(steps):
        center += np.clip(x - center, -limit, limit).mean(axis=1, keepdims=True)
    return center[:, 0]
