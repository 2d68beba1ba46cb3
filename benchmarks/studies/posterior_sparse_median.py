"""The median is zero unless the slab holds half the probability on one side, and then a normal quantile."""

import numpy as np
from scipy import special

from benchmarks.studies.common import summary


def risks(replications):
    rng, kept, rows = np.random.default_rng(0), 2.5**2 / (1 + 2.5**2), []
    for signal in (1, 2.5, 4):
        theta = signal * (np.arange(35) < 6)
        x = theta + rng.standard_normal((replications, 35))
        odds = 0.8 / 0.2 / np.sqrt(1 - kept) * np.exp(-kept / 2 * x**2)
        size = kept * abs(x) - np.sqrt(kept) * special.ndtri(np.minimum((1 + odds) / 2, 1))
        loss = ((np.sign(x) * np.maximum(size, 0) - theta) ** 2).sum(axis=1)
        rows.append(summary(loss))
    return rows
