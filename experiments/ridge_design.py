"""The design matrix for ridge.toml."""

import numpy as np


def correlated(n, p, correlation, rng):
    """n rows of p standard normal covariates, every pair with the same correlation."""
    own, common = rng.standard_normal((n, p)), rng.standard_normal((n, 1))
    return np.sqrt(1 - correlation) * own + np.sqrt(correlation) * common
