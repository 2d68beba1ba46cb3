"""Stein studies from their draws to their reports.    run.py OUT STUDIES REPLICATIONS P..."""

import sys
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
from report import report
from stein import RULES, curves, gap, losses, verdict

SIGNALS = np.linspace(0, 4, 25)


def banded(estimate, error, **columns):
    return pd.DataFrame(
        columns | {"estimate": estimate, "lower": estimate - 1.96 * error, "upper": estimate + 1.96 * error}
    )


def setting(p, replications, seed):
    """The rows of each table for one dimension."""
    study = means, covariances = curves(p, SIGNALS, replications, seed)
    for a, name in enumerate(RULES):
        risk = banded(means[:, a], covariances[:, a, a] ** 0.5, p=p, signal=SIGNALS, estimator=name)
        yield "risk", risk
        yield "maximum_risk", risk.nlargest(1, "estimate").drop(columns="signal")
        yield "differences", banded(*gap(*study, a, 0), p=p, signal=SIGNALS, estimator=name)
    verdicts = [(p, RULES[a], RULES[b], verdict(*gap(*study, a, b))) for a, b in permutations(range(4), 2)]
    yield "dominance", pd.DataFrame(verdicts, columns=["p", "estimator", "rival", "verdict"])
    theta, noise = np.random.default_rng(seed).standard_normal((2, replications, p))
    loss = losses(theta, noise)
    for name, values in (("bayes_risk", loss), ("regret", loss - loss[-1])):
        yield name, banded(values.mean(axis=1), values.std(axis=1) / replications**0.5, p=p, estimator=RULES)
    nearest = np.rint(np.sqrt((theta[:8192] ** 2).mean(axis=1)) / SIGNALS[1]).astype(int)
    weights = np.bincount(nearest, minlength=25)[:25] / len(nearest)
    yield "prior_weights", pd.DataFrame({"p": p, "signal": SIGNALS, "prior_weight": weights})


if __name__ == "__main__":
    studies, replications, *dimensions = map(int, sys.argv[2:])
    for seed in range(studies):
        (out := Path(sys.argv[1], str(seed))).mkdir()
        parts = [part for p in dimensions for part in setting(p, replications, seed)]
        tables = {name: pd.concat(own for same, own in parts if same == name) for name in dict(parts)}
        for name, table in tables.items():
            table.to_csv(out / f"{name}.csv", index=False)
        report(tables, out)
