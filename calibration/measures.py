"""Does each measure's Monte Carlo error match its spread over independent reruns?

python -m calibration.measures [RERUNS]    prints the ratio of the root mean square mcse to that spread,
among the reruns in which the status is ok
"""

import sys

import numpy as np
import pandas as pd

import riskstudy as rs

N, THETA = 10, 0.1


def _with_se(estimate, se):
    return {"estimate": estimate, "se": se, "reject": np.abs(estimate) > se}


def mean(x):
    return _with_se(x.mean(axis=1), x.std(axis=1, ddof=1) / np.sqrt(N))


def skewed(x):
    """A chi-squared estimate with 2 degrees of freedom, whose standard error rises with it."""
    estimate = (x[:, :2] ** 2).mean(axis=1)
    return _with_se(estimate - 0.8, estimate / 2)


def flat(x):
    """A uniform estimate, with lighter tails than the normal."""
    return _with_se(np.arctan2(x[:, 0], x[:, 1]) + 0.5, 1 + np.abs(x[:, 2]) / 4)


def ratios(reruns: int, replications: int, method: str = "monte_carlo") -> pd.DataFrame:
    estimators = {"median": "sample_median"} | {
        f.__name__: {"use": f, "vectorized": True} for f in (mean, skewed, flat)
    }
    keys = {"model": {"use": "normal", "n": N, "sd": 1}, "truth": {"theta": THETA}, "estimators": estimators}
    keys["extra_measures"] = ["median_bias", "median_absolute_error", "relative_bias"]
    studies = (rs.Study(seed=seed, replications=replications, method=method, **keys) for seed in range(reruns))
    runs = pd.concat(study.run(workers=1, progress=False).measures for study in studies)
    runs = runs[runs.status == "ok"]
    groups = runs.assign(squared=runs.mcse**2).groupby(["measure", "estimator"], sort=False)
    table = (np.sqrt(groups.squared.mean()) / groups.estimate.std()).unstack(sort=False)
    table.loc["share of reruns with mse ok"] = groups.size()["mse"] / reruns
    return table.drop(columns="median")


if __name__ == "__main__":
    reruns = int(sys.argv[1]) if sys.argv[1:] else 1000
    for replications, method, share in ((200, "monte_carlo", 1), (2000, "monte_carlo", 1), (2048, "sobol", 5)):
        print(f"\n{replications:,} replications, {method}, {reruns // share:,} reruns")
        print(ratios(reruns // share, replications, method).round(2).to_string())
