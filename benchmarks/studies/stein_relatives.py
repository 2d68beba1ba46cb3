import numpy as np
from scipy import special

from benchmarks.studies.common import squared_errors
from benchmarks.studies.design import design


def risks(replications, p=19):
    rng, rows = np.random.default_rng(0), []
    basis = np.linalg.qr(np.column_stack([np.ones(p), design(p, 2)]))[0]
    for size in np.linspace(0.4, 3.2, 5):
        theta = size * (np.arange(p) < 6)
        y = theta + rng.standard_normal((replications, p))
        half, rest = (y**2).sum(axis=1, keepdims=True) / 2, y - y @ basis @ basis.T
        shares = (
            a / half * special.gammainc(a + 1, half) / special.gammainc(a, half) for a in (p / 2 + 0.5, p / 2 - 1)
        )
        subspace = y - (p - 5) / (rest**2).sum(axis=1, keepdims=True) * rest
        rows += squared_errors([*((1 - share) * y for share in shares), subspace], theta)
    return rows
