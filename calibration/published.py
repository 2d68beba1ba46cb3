"""Do the shrinkage rules reproduce outside results, and do their intervals cover?

python -m calibration.published    prints the tables of docs/published.md and the coverage in docs/calibration.md
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import riskstudy as rs
from riskstudy.estimators.base import Estimator, Problem
from riskstudy.models.target import Target

EXPERIMENTS = Path(__file__).parent.parent / "experiments"

RISKS = {
    (3, 0): (2.000000, 1.602504, 2.000000),
    (3, 2): (2.680006, 2.584629, 2.516340),
    (3, 5): (2.958151, 2.958134, 2.955577),
    (10, 0): (2.000000, 1.257674, 2.000000),
    (10, 2): (4.375977, 3.979923, 3.941538),
    (10, 5): (7.963960, 7.962620, 7.919130),
    (50, 2): (5.565034, 4.820454, 5.138481),
    (50, 5): (18.142154, 18.084532, 17.771195),
}
"""James-Stein, its positive part and the harmonic prior's rule, by SciPy and mpmath."""

PEERS = {
    "Spike and slab, median": (100, [36, 33, 16, 8, 215, 154, 97, 73, 860, 882, 780, 658]),
    "Spike and slab, mean": (100, [34, 32, 19, 10, 203, 168, 117, 85, 863, 897, 822, 708]),
    "NPMLE": (50, [36, 31, 15, 10, 153, 105, 53, 9, 460, 284, 134, 21]),
}
"""Replications and total squared errors from runs of the R packages EbayesThresh (the first two) and ebnm."""

HALF_CAUCHY = {"mu": {"use": "normal", "sd": 5}, "tau": {"use": "scipy", "name": "halfcauchy", "scale": 5}}
POSTERIORDB = [6.151, 4.940, 3.906, 4.796, 3.614, 4.051, 6.317, 4.884]


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


def spherical_rules():
    estimators = {
        "James-Stein": "james_stein",
        "Positive part": {"use": "james_stein", "positive_part": True},
        "Harmonic": {"use": "posterior_mean", "prior": "harmonic"},
    }
    design = {"model": {"use": "normal_means", "p": "$p"}, "truth": {"norm": "$norm"}, "estimators": estimators}
    study = rs.Study(grid={"p": [3, 10, 50], "norm": [0, 2, 5]}, replications=2**20, **design)
    risk = study.run(workers=1).risk.set_index(["p", "norm", "estimator"]).sort_index()
    worst = 0
    for cell, known in RISKS.items():
        ours = [risk.loc[*cell, name] for name in estimators]
        row(*cell, *(f"{k:.4f} | {own.estimate:.4f} ± {own.mcse:.4f}" for k, own in zip(known, ours, strict=True)))
        worst = max(worst, *(abs(own.estimate - k) / own.mcse for k, own in zip(known, ours, strict=True)))
    print(f"largest gap: {worst:.1f} standard errors\n")
    return worst < 4


def needles_and_straw(replications=1000):
    risk = rs.load(EXPERIMENTS / "needles_and_straw.toml", replications=replications).run(workers=1).risk
    columns, gaps = [], []
    for name, (runs, theirs) in PEERS.items():
        ours = risk[risk.estimator == name]
        # Their error is taken from our spread, at their number of replications, and their rounding.
        errors = np.sqrt(ours.mcse**2 * replications / runs + 1 / 12)
        gaps += list((ours.estimate - theirs) / np.hypot(ours.mcse, errors))
        cells = zip(theirs, errors, ours.estimate, ours.mcse, strict=True)
        columns.append([f"{peer} ± {error:.1f} | {own:.1f} ± {mcse:.1f}" for peer, error, own, mcse in cells])
    for cells in zip(ours.k, ours["size"], *columns, strict=True):
        row(*cells)
    print("gaps in standard errors:", np.round(gaps, 1), "\n")
    return np.abs(gaps).max() < 3.5


def eight_schools():
    schools = pd.read_csv(EXPERIMENTS / "data/eight_schools.csv")
    priors = [{"use": "hierarchical_normal", **HALF_CAUCHY}, "hierarchical_normal"]
    model = rs.models.NormalMeans(p=8, sd=schools.sd)
    exact = [rs.posterior(model, prior, schools.effect).mean() for prior in priors]
    gaps = []
    for prior, means in zip(priors, exact, strict=True):
        runs = np.array([rs.posterior(model, prior, schools.effect, "gibbs", seed).mean() for seed in range(25)])
        errors = runs.std(axis=0, ddof=1) / np.sqrt(len(runs))
        gaps.append(abs(runs.mean(axis=0) - means) / errors)
        for own in (means, runs.mean(axis=0), errors):
            row(*(f"{value:.3f}" for value in own))
    print()
    return np.abs(exact[0] - POSTERIORDB).max() < 2 * 0.06 and np.max(gaps) < 4


def coverage():
    rules = {name: {"use": name, "details": True} for name in ("empirical_bayes", "spike_and_slab")}
    rng = np.random.default_rng(0)
    for p, count in ((8, 4000), (100, 1000), (1000, 100)):
        sparse = 4.0 * (rng.random((count, p)) < 0.05)
        for name, theta in (
            ("N(0, 0.5²)", rng.normal(0, 0.5, (count, p))),
            ("N(0, 2²)", rng.normal(0, 2, (count, p))),
            ("Laplace(1)", rng.laplace(0, 1, (count, p))),
            ("5% at 4", sparse),
        ):
            y, model = theta + rng.standard_normal(theta.shape), rs.models.NormalMeans(p=p)
            problem = Problem(model, Target.parse("theta", model), ())
            decisions = [Estimator.parse(spec).rule(problem).decide(y) for spec in rules.values()]
            row(p, name, *(f"{((d['lower'] <= theta) & (theta <= d['upper'])).mean():.2f}" for d in decisions))


if __name__ == "__main__":
    agreed = [spherical_rules(), needles_and_straw(), eight_schools()]
    coverage()
    sys.exit(not all(agreed))
