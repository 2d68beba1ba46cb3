import numpy as np

from benchmarks.studies.common import summary


def risks(replications, n=11):
    rng, rows = np.random.default_rng(0), []
    for theta in np.linspace(0.7, 9, 21):
        largest = theta * rng.random(replications) ** (1 / n)
        for factor in (1, n / (n - 1), (n + 1) / n):
            ratio = largest * (factor / theta)
            rows.append(summary(ratio - np.log(ratio) - 1))
    return rows
