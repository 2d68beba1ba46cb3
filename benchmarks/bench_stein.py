"""The Stein study of `stein_numpy.py`: planned, run, judged and tabulated, against that script."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import riskstudy as rs
from benchmarks import stein_numpy
from benchmarks.harness import Case

REPLICATIONS = 2**20
BUILT_IN = {
    "MLE": "mle",
    "James-Stein": "james_stein",
    "Positive part": {"use": "james_stein", "positive_part": True},
    "Posterior mean": {"use": "posterior_mean", "prior": {"use": "normal", "mean": 0, "sd": 1}},
}


def factor(y):
    return 1 - (y.shape[1] - 2) / (y**2).sum(axis=1, keepdims=True)


USERS = {
    "MLE": {"use": lambda y: y, "vectorized": True},
    "James-Stein": {"use": lambda y: factor(y) * y, "vectorized": True},
    "Positive part": {"use": lambda y: np.maximum(factor(y), 0) * y, "vectorized": True},
    "Posterior mean": {"use": lambda y: y / 2, "vectorized": True},
}


def study(p, estimators=BUILT_IN, replications=REPLICATIONS, **keys):
    results = rs.Study(
        grid={"norm": stein_numpy.NORMS},
        model=rs.models.NormalMeans(p=p),
        truth={"norm": "$norm"},
        estimators=estimators,
        replications=replications,
        challenge=False,
        **keys,
    ).run(workers=1, progress=False)
    return results.risk, results.dominance


def floor(p):
    """The least that any simulation must do: draw two numbers a data set, and pass over them once a cell."""
    rng = np.random.default_rng(0)
    along, rest = rng.standard_normal(REPLICATIONS), rng.standard_gamma((p - 1) / 2, REPLICATIONS)
    for _ in range(len(stein_numpy.NORMS) * len(BUILT_IN)):
        along @ rest


def cases() -> Iterator[Case]:
    for p, target in {3: 10, 5: 10, 10: 20, 50: 100}.items():
        script = partial(stein_numpy.study, p, REPLICATIONS)
        yield Case("Stein study, built-in rules", f"p = {p}", partial(study, p), script, target)
    for p in (3, 5, 10, 50):
        script = partial(stein_numpy.study, p, REPLICATIONS)
        yield Case("Stein study, a user's vectorized rules", f"p = {p}", partial(study, p, USERS), script, 3)
    yield Case("Stein study against its floor", "p = 10", partial(study, 10), partial(floor, 10), 0)
