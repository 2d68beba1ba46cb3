"""Each command as a fresh process, start-up included, against a script for the same job where there is one."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import Case

STEIN = """
replications = {replications}
grid = {{ norm = {{ from = 0, to = 12, points = 25 }} }}
model = {{ use = "normal_means", p = 7 }}
truth = {{ norm = "$norm" }}
[estimators]
MLE = "mle"
JS = "james_stein"
Positive = {{ use = "james_stein", positive_part = true }}
Bayes = {{ use = "posterior_mean", prior = {{ use = "normal", mean = 0, sd = 1 }} }}
"""
SUMMARISE = """
import sys, pandas as pd
table = pd.read_csv(sys.argv[1])
table = table.assign(squared=table.estimate**2, covered=table.estimate.abs() < 1.96 * table.se, variance=table.se**2)
print(table.groupby("method").agg(["mean", "std", "sem"]))
"""
FIT = """
import sys, pandas as pd, matplotlib.pyplot as plt
table = pd.read_csv(sys.argv[1])
y = table.estimate - table.estimate.mean()
table["shrunk"] = table.estimate - min(1, (len(y) - 3) / (y @ y)) * y
table.to_csv(sys.argv[2] + "/fit.csv")
plt.plot(table.estimate, table.shrunk, ".")
plt.savefig(sys.argv[2] + "/fit.png")
"""


def python(*arguments):
    """Run with a fresh folder in place of OUT, so that nothing is cached."""
    with TemporaryDirectory() as out:
        command = [sys.executable, *(str(argument).replace("OUT", out) for argument in arguments)]
        subprocess.run(command, check=True, capture_output=True)


def command(*arguments):
    return partial(python, "-m", "riskstudy", *arguments)


def replicates(path, rows):
    rng = np.random.default_rng(0)
    lines = (f"m{row % 4},{value},{0.9 + value**2 / 10}\n" for row, value in enumerate(rng.standard_normal(rows)))
    path.write_text("method,estimate,se\n" + "".join(lines))
    return path


def cases() -> Iterator[Case]:
    numpy = partial(python, "-c", "import numpy")
    yield Case("`--help`, against importing NumPy", "", command("--help"), numpy, 0)
    with TemporaryDirectory() as name:
        config, table = Path(name) / "stein.toml", Path(name) / "table.csv"
        for count, target in ((10_000, 0), (200_000, 2), (2_000_000, 2)):
            config.write_text(STEIN.format(replications=count))
            ours = command("run", config, "--no-report", "--workers", 1, "--out", "OUT")
            script = partial(python, Path(__file__).with_name("stein_numpy.py"), 7, count)
            yield Case("`run --no-report`", f"{count:,}", ours, script, target)
        for word, *arguments in (["list"], ["check", config], ["replay", config, "norm=0", "--estimator", "JS"]):
            yield Case(f"`{word}`, against importing NumPy", "", command(word, *arguments), numpy, 0)
        for rows, target in ((400, 0), (40_000, 2), (400_000, 2)):
            ours = command("summarise", replicates(table, rows), "--true", 0, "--out", "OUT")
            yield Case("`summarise`", f"{rows:,} rows", ours, partial(python, "-c", SUMMARISE, table), target)
        for rows, target in ((20, 0), (2_000, 2), (20_000, 2)):
            ours = command("fit", replicates(table, rows), "--value", "estimate", "--out", "OUT/fit.csv")
            yield Case("`fit`", f"{rows:,} rows", ours, partial(python, "-c", FIT, table, "OUT"), target)
