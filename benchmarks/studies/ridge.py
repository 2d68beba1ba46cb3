import numpy as np

from benchmarks.studies.common import squared_errors
from benchmarks.studies.design import design


def risks(replications, n=45, p=12):
    rng, rows, x = np.random.default_rng(0), [], design(n, p)
    left, values, right = np.linalg.svd(x, full_matrices=False)
    kept = values**2 / (values**2 + np.geomspace(values[-1] ** 2 / 100, 100 * values[0] ** 2, 50)[:, None])
    for size in np.linspace(0.1, 0.9, 5):
        theta = size * (np.arange(p) < 4)
        y = x @ theta + rng.standard_normal((replications, n))
        along = y @ left
        cv = [(y - (along * share) @ left.T) ** 2 @ (1 - left**2 @ share) ** -2 for share in kept]
        gcv = ((y**2).sum(axis=1) - (kept * (2 - kept)) @ along.T**2) / (n - kept.sum(axis=1, keepdims=True)) ** 2
        rows += squared_errors([(along * kept[np.argmin(each, axis=0)] / values) @ right for each in (cv, gcv)], theta)
    return rows
