"""Does the interval of `solve` hold the true answer, and how close is its estimate?

python -m calibration.solve [SEEDS]    solves for the t test's sample size with each seed, and for its effect size

The two-sided one-sample t test at 5%, with θ/sd = 0.5, first has a power of 80% at n = 34.
"""

import sys

import numpy as np
import pandas as pd
from scipy import optimize, stats

import riskstudy as rs


def power(n: float, effect: float) -> float:
    statistic, critical = stats.nct(n - 1, effect * np.sqrt(n)), stats.t.isf(0.025, n - 1)
    return float(statistic.sf(critical) + statistic.cdf(-critical))


def solved(factor: str, seed: int, replications: int) -> pd.DataFrame:
    grid = {"n": [10, 300], "effect": [0.5]} if factor == "n" else {"n": [34], "effect": [0.1, 1]}
    return rs.Study(
        seed=seed,
        replications=replications,
        grid=grid,
        model={"use": "normal", "n": "$n"},
        truth={"theta": "$effect", "sd": 1},
        loss={"use": "hypothesis", "null": 0},
        estimators={"t": "t_test"},
    ).solve(factor, measure="rejection_rate", equals=0.8, workers=1, progress=False)


def calibration(factor: str, seeds: int, replications: int) -> dict[str, object]:
    if factor == "n":
        truth = next(n for n in range(10, 300) if power(n, 0.5) >= 0.8)
    else:
        truth = optimize.brentq(lambda effect: power(34, effect) - 0.8, 0.1, 0.7)
    runs = pd.concat(solved(factor, seed, replications) for seed in range(seeds))
    return {
        "factor": factor,
        "truth": truth,
        "replications": replications,
        "seeds": seeds,
        "covered": ((runs.lower <= truth) & (truth <= runs.upper)).mean(),
        "median width": (runs.upper - runs.lower).median(),
        "rms error": np.sqrt(((runs.estimate - truth) ** 2).mean()),
        "status ok": (runs.status == "ok").mean(),
    }


if __name__ == "__main__":
    seeds = int(sys.argv[1]) if sys.argv[1:] else 200
    cases = (("n", 2000), ("n", 10_000), ("effect", 10_000))
    table = pd.DataFrame([calibration(factor, seeds, count) for factor, count in cases])
    print(table.round(4).to_string(index=False))
    sys.exit(int((table.covered < stats.binom.ppf(0.01, seeds, 0.95) / seeds).any()))
