import numpy as np


def design(n, p):
    """A fixed design whose columns are correlated."""
    z = np.random.default_rng(7).standard_normal((n, p + 1))
    return 0.8 * z[:, 1:] + 0.6 * z[:, :1]
