"""Whole studies through Python, for each kind of data, at a usual size and at ten times the replications."""

import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import riskstudy as rs
from benchmarks import baselines, bench_stein
from benchmarks.harness import Case

GAMMA = {"use": "gamma", "shape": 2.5, "rate": 0.7}
CONJUGATE = {
    "MLE": "mle",
    "Mean": {"use": "posterior_mean", "prior": GAMMA},
    "Median": {"use": "posterior_median", "prior": GAMMA},
}
NORMAL = {
    "MLE": "mle",
    "Bayes": {"use": "posterior_mean", "prior": {"use": "normal", "mean": 0.4, "sd": 0.8}},
    "Tilted": {"use": "posterior_mean", "prior": {"use": "exponential_tilt", "rate": 1}},
}
TO_MEAN = {
    "MLE": "mle",
    "JS": {"use": "james_stein", "center": "mean"},
    "Positive": {"use": "james_stein", "center": "mean", "positive_part": True},
}


def proportions(n):
    return {
        "MLE": "mle",
        "Uniform": {"use": "posterior_mean", "prior": "flat"},
        "Jeffreys": {"use": "posterior_median", "prior": "jeffreys"},
        "Minimax": {"use": "posterior_mean", "prior": {"use": "beta", "a": n**0.5 / 2, "b": n**0.5 / 2}},
    }


def study(model, estimators, values, replications, **keys):
    keys = keys or {"truth": {"theta": "$t"}}
    made = rs.Study(grid={"t": values}, model=model, estimators=estimators, replications=replications, **keys)
    results = made.run(workers=1, progress=False)
    return results.risk, results.bayes_risk, results.dominance


UNIT, POSITIVE = np.linspace(0.03, 0.97, 33), np.linspace(0.4, 6, 17)
MODELS = rs.models
STUDIES = {
    "binomial": (MODELS.Binomial(n=37), proportions(37), UNIT, partial(baselines.binomial, 37), {}),
    "poisson": (MODELS.Poisson(n=6), CONJUGATE, POSITIVE, partial(baselines.poisson, 6), {}),
    "normal": (MODELS.Normal(n=14, sd=1.3), NORMAL, POSITIVE, partial(baselines.normal, 14), {}),
    "normal, sample mean and median": (
        MODELS.Normal(n=15, sd=1.3),
        {"Mean": "sample_mean", "Median": "sample_median"},
        POSITIVE[:5],
        partial(baselines.mean_and_median, 15),
        {},
    ),
    "exponential": (MODELS.Exponential(n=13), CONJUGATE, POSITIVE, partial(baselines.exponential, 13), {}),
    "normal means, toward their mean": (
        MODELS.NormalMeans(p=17),
        TO_MEAN,
        POSITIVE[:5],
        partial(baselines.toward_the_mean, 17),
        {"truth": {"theta": "$t", "nonzero": 2}},
    ),
    "normal means, Bayes risk": (
        MODELS.NormalMeans(p=17),
        bench_stein.BUILT_IN,
        POSITIVE[:5],
        partial(baselines.stein_bayes_risk, 17),
        {"bayes_risk": {"N": {"use": "normal", "mean": 0, "sd": "$t"}}},
    ),
    "binomial, Bayes risk": (
        MODELS.Binomial(n=37),
        proportions(37),
        POSITIVE[:5],
        partial(baselines.binomial_bayes_risk, 37),
        {"bayes_risk": {"B": {"use": "beta", "a": "$t", "b": 3}}},
    ),
}


def simdesign(name, replications):
    script = Path(__file__).with_name("simdesign.R")
    return float(subprocess.run(["Rscript", script, name, str(replications)], capture_output=True, check=True).stdout)


def has_simdesign():
    check = ["Rscript", "-e", "library(SimDesign)"]
    return shutil.which("Rscript") and not subprocess.run(check, capture_output=True, check=False).returncode


def cases() -> Iterator[Case]:
    for name, (model, estimators, values, baseline, keys) in STUDIES.items():
        for replications, target in ((2000, 0), (100_000, 2), (1_000_000, 2)):
            ours = partial(study, model, estimators, values, replications, **keys)
            yield Case(name, f"{replications:,}", ours, partial(baseline, values, replications), target)
    if has_simdesign():
        count, share = 2**17, 2**17 / 1000
        binomial = partial(study, MODELS.Binomial(n=20), proportions(20), np.arange(1, 50) / 50, count)
        for name, ours in {"stein": partial(bench_stein.study, 10), "binomial": binomial}.items():
            script = partial(simdesign, name, 1000)
            yield Case(f"{name} against SimDesign", f"{count:,}", ours, script, 4000, share, self_timed=True)
