"""A whole study of Ledoit and Wolf's rule, against a loop over scikit-learn's."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import linalg
from sklearn.covariance import ledoit_wolf

import riskstudy as rs
from benchmarks.harness import Case

REPLICATIONS = 4000


def study(n, theta):
    model = rs.models.Covariance(n=n, p=len(theta))
    made = rs.Study(model=model, truth={"theta": theta}, estimators={"LW": "ledoit_wolf"}, replications=REPLICATIONS)
    return made.run(workers=1).risk.iloc[0]


def loop(n, theta):
    rng, root = np.random.default_rng(0), np.linalg.cholesky(theta)
    data = (rng.standard_normal((n, len(theta))) @ root.T for _ in range(REPLICATIONS))
    return np.mean([np.sum((ledoit_wolf(x, assume_centered=True)[0] - theta) ** 2) for x in data])


def cases() -> Iterator[Case]:
    for n, p in ((20, 10), (40, 20), (30, 60)):
        theta = linalg.toeplitz(0.5 ** np.arange(p))
        ours, theirs = partial(study, n, theta), partial(loop, n, theta)
        risk = ours()
        assert abs(risk.estimate - theirs()) < 6 * risk.mcse
        yield Case("ledoit_wolf against scikit-learn", f"{REPLICATIONS:,} × {n} × {p}", ours, theirs, 5)
