"""The Stein and binomial studies against R's SimDesign, where `Rscript` has it."""

import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import riskstudy as rs
from benchmarks import bench_stein
from benchmarks.harness import Case

THEIR_REPLICATIONS = 1000


def binomial(n=20):
    results = rs.Study(
        grid={"theta": np.arange(1, 50) / 50},
        model=rs.models.Binomial(n=n),
        truth={"theta": "$theta"},
        estimators={
            "MLE": "mle",
            "Uniform": {"use": "posterior_mean", "prior": "flat"},
            "Jeffreys": {"use": "posterior_median", "prior": "jeffreys"},
            "Minimax": {"use": "posterior_mean", "prior": {"use": "beta", "a": n**0.5 / 2, "b": n**0.5 / 2}},
        },
        replications=bench_stein.REPLICATIONS,
        challenge=False,
    ).run(workers=1, progress=False)
    return results.risk, results.dominance


def simdesign(name):
    command = ["Rscript", Path(__file__).with_name("simdesign.R"), name, str(THEIR_REPLICATIONS)]
    return float(subprocess.run(command, capture_output=True, check=True).stdout)


def has_simdesign():
    check = ["Rscript", "-e", "library(SimDesign)"]
    return shutil.which("Rscript") and not subprocess.run(check, capture_output=True, check=False).returncode


def cases() -> Iterator[Case]:
    if has_simdesign():
        size, scale = f"{bench_stein.REPLICATIONS:,}", bench_stein.REPLICATIONS / THEIR_REPLICATIONS
        for name, ours in {"stein": partial(bench_stein.study, 10), "binomial": binomial}.items():
            yield Case(f"{name}, against SimDesign", size, ours, partial(simdesign, name), 4000, scale, self_timed=True)
