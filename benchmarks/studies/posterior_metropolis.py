"""Four random-walk chains a data set, in lockstep, with the best step for the likelihood. They make 6,200 steps each,
for about 1,300 effective draws of each mean, as the study has. It does not check that the chains have converged."""

import tomllib
from pathlib import Path

import numpy as np

from benchmarks.studies.common import summary

X = np.array(tomllib.loads(Path(__file__).with_suffix(".toml").read_text())["model"]["x"])
THETA = np.array([1, 0, -0.7, 0, 0.3, 1.6])[:, None]
ROOT = np.linalg.cholesky(np.linalg.inv(X.T @ X))
CHAINS, WARM_UP, KEPT = 4, 200, 6000


def means(mle, rng):
    center = np.tile(mle, CHAINS)

    def height(z):
        return -0.5 * (z * z).sum(axis=0) - 2.5 * np.log((4 * 0.8**2 + (center + ROOT @ z) ** 2).prod(axis=0))

    z, total = rng.standard_normal(center.shape), 0
    now = height(z)
    for step in range(-WARM_UP, KEPT):
        trial = z + 2.38 / 6**0.5 * rng.standard_normal(z.shape)
        then = height(trial)
        accept = then + rng.standard_exponential(len(now)) > now
        z, now = np.where(accept, trial, z), np.where(accept, then, now)
        total = total + z if step >= 0 else 0
    return (center + ROOT @ total / KEPT).reshape(6, CHAINS, -1).mean(axis=1)


def risks(replications):
    rng = np.random.default_rng(0)
    parts = np.array_split(THETA + ROOT @ rng.standard_normal((6, replications)), replications // 512 + 1, axis=1)
    loss = ((np.hstack([means(part, rng) for part in parts]) - THETA) ** 2).sum(axis=0)
    return [summary(loss)]
