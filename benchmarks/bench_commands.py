"""Commands, reports and small jobs against their budgets; `summarise` and `fit` against the scripts in commands/."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import riskstudy as rs
from benchmarks.commands import fit, summarise
from benchmarks.harness import Budget, Case, command
from riskstudy.data.summarise import summarise as our_summarise
from riskstudy.report.write import write_report

COMMAND_SECONDS, REPORT_SECONDS, SMALL_STUDY_SECONDS = 2, 10, 0.1
STEIN = """
grid = { p = [4, 6, 9, 20], signal = { from = 0, to = 4, points = 25 } }
model = { use = "normal_means", p = "$p" }
truth = { norm = "$signal * sqrt($p)" }
bayes_risk = { Normal = { use = "normal", mean = 0, sd = 1 } }

[estimators]
MLE = "mle"
JS = "james_stein"
Positive = { use = "james_stein", positive_part = true }
Bayes = { use = "posterior_mean", prior = { use = "normal", mean = 0, sd = 1 } }
"""
OWN = """
grid = { theta = [0.1, 0.3, 0.5] }
model = { use = "binomial", n = 20 }
truth = { theta = "$theta" }
estimators = { MLE = "mle", "Add two" = "own.py:add_two" }
"""


def written(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def replicates(path, rows):
    rng = np.random.default_rng(0)
    lines = (f"m{row % 4},{value},{0.9 + value**2 / 10}\n" for row, value in enumerate(rng.standard_normal(rows)))
    return written(path, "method,estimate,se\n" + "".join(lines))


def means(rows):
    rng = np.random.default_rng(1)
    sd = rng.uniform(0.5, 2, rows)
    return 3 + 1.2 * rng.standard_t(8, rows) + sd * rng.standard_normal(rows), sd


def one_point():
    estimators = {"MLE": "mle", "James-Stein": "james_stein"}
    rs.Study(model=rs.models.NormalMeans(p=10), truth={"norm": 1}, estimators=estimators).run()


def budgets(folder):
    stein, own = written(folder / "stein.toml", STEIN), written(folder / "own.toml", OWN)
    written(folder / "own.py", "def add_two(x):\n    return (x + 2) / 24\n")
    estimates, units = replicates(folder / "replicates.csv", 4000), folder / "units.csv"
    pd.DataFrame(dict(zip(("estimate", "se"), means(50), strict=True))).to_csv(units, index=False)
    for size, words in (
        ("", ["list"]),
        ("", ["new", "OUT/mine"]),
        ("400 cells", ["check", stein]),
        ("400 cells, no report", ["run", stein, "--no-report", "--out", "OUT"]),
        ("a user's function, no report", ["run", own, "--no-report", "--out", "OUT"]),
        ("one data set", ["replay", stein, "p=4", "signal=0", "--estimator", "JS", "--replicate", 9999]),
        ("4,000 rows", ["summarise", estimates, "--true", 0, "--out", "OUT"]),
    ):
        yield Budget(f"`{words[0]}`", size, command(*words), COMMAND_SECONDS)
    ours = command("fit", units, "--value", "estimate", "--sd", "se", "--out", "OUT/fit.csv")
    yield Budget("`fit`", "50 rows, with its figure", ours, COMMAND_SECONDS + REPORT_SECONDS)
    results = rs.load(stein).run(progress=False)
    yield Budget("A report", "400 cells", partial(write_report, results, folder), REPORT_SECONDS)
    yield Budget("A study in Python", "one point", one_point, SMALL_STUDY_SECONDS)


def data_files(folder):
    for rows in (40_000, 4_000_000):
        path = replicates(folder / "table.csv", rows)
        ours = partial(our_summarise, path, ["0"])
        yield Case("`summarise`, in Python", f"{rows:,} rows", ours, partial(summarise.summarise, path))
    for rows in (2_000, 200_000):
        y, sd = means(rows)
        yield Case("`rs.fit`", f"{rows:,} rows", lambda y=y, sd=sd: rs.fit(y, sd).table, partial(fit.fit, y, sd))


def cases() -> Iterator[Case | Budget]:
    with TemporaryDirectory() as name:
        yield from budgets(Path(name))
        yield from data_files(Path(name))
