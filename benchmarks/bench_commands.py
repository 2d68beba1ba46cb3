"""Each command as a fresh process, and in Python where it has a form there, against a script in commands/."""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib as mpl
import numpy as np
import pandas as pd

import riskstudy as rs
from benchmarks.commands import fit, report, summarise
from benchmarks.harness import Case, python
from riskstudy.data.summarise import summarise as our_summarise
from riskstudy.report.write import write_report

WHOLE = """
seed = {seed}
replications = {replications}
grid = {{ p = {dimensions}, signal = {{ from = 0, to = 4, points = {points} }} }}
model = {{ use = "normal_means", p = "$p" }}
truth = {{ norm = "$signal * sqrt($p)" }}
bayes_risk = {{ Normal = {{ use = "normal", mean = 0, sd = 1 }} }}
"""
RULES = """
[estimators]
MLE = "mle"
JS = "james_stein"
Positive = { use = "james_stein", positive_part = true }
Bayes = { use = "posterior_mean", prior = { use = "normal", mean = 0, sd = 1 } }
"""
DIMENSIONS = [4, 6, 9, 20]
HERE = Path(__file__).parent


def command(*arguments):
    return partial(python, "-m", "riskstudy", *arguments)


def script(name, *arguments):
    return partial(python, HERE / "commands" / f"{name}.py", *arguments)


def sizes(small, usual):
    """Each size with its target."""
    return (small, 0), (usual, 2), (10 * usual, 2)


def config(folder, replications=100_000, points=25, dimensions=DIMENSIONS, seed=0):
    path = folder / f"study_{seed}.toml"
    path.write_text(WHOLE.format(replications=replications, points=points, dimensions=dimensions, seed=seed) + RULES)
    return path


def replicates(path, rows):
    rng = np.random.default_rng(0)
    lines = (f"m{row % 4},{value},{0.9 + value**2 / 10}\n" for row, value in enumerate(rng.standard_normal(rows)))
    path.write_text("method,estimate,se\n" + "".join(lines))
    return path


def studies(folder):
    fresh = partial(Case, command=True)
    for words in (["--help"], ["list"], ["new", "OUT/mine"]):
        yield fresh(
            f"`{words[0]}`, against importing NumPy", "", command(*words), partial(python, "-c", "import numpy"), 0
        )
    for points, target in sizes(3, 25):
        ours, theirs = command("check", config(folder, points=points)), script("stein", "check", points, *DIMENSIONS)
        yield fresh("`check`", f"{16 * points:,} cells", ours, theirs, target)
    for count, target in sizes(10_000, 100_000):
        size, path = f"{count:,}", config(folder, count)
        ours = command("run", path, "--workers", 1, "--out", "OUT")
        yield fresh("`run` with its report", size, ours, script("run", "OUT", 1, count, *DIMENSIONS), target)
        ours = command("challenge", path, "--workers", 1)
        yield fresh("`challenge`", size, ours, script("stein", "challenge", count, *DIMENSIONS), target)
        ours = command("replay", path, "p=4", "signal=0", "--estimator", "JS", "--replicate", count - 1)
        yield fresh("`replay` of the last data set", size, ours, script("stein", "replay", count - 1), target)
    for count, target in sizes(1, 2):
        paths = [config(folder, dimensions=[8], seed=seed) for seed in range(count)]
        ours, theirs = (
            command("gallery", *paths, "--workers", 1, "--out", "OUT"),
            script("run", "OUT", count, 100_000, 8),
        )
        yield fresh("`gallery`", f"{count} of 100 cells", ours, theirs, target)


def stored(folder):
    def our_tables():
        results = rs.read_results(out)
        return [getattr(results, name) for name in results.tables]

    def their_tables():
        return {path.stem: pd.read_csv(path) for path in out.glob("*.csv")}

    def png(draw, *arguments):
        with mpl.rc_context(report.STYLE):
            draw(*arguments).savefig(io.BytesIO(), format="png")

    for points, target in sizes(5, 25):
        size, out = f"{16 * points:,} cells", folder / f"results_{points}"
        results = rs.load(config(folder, 10_000, points)).run(workers=1, out=out, progress=False)
        tables = their_tables()
        yield Case("`read_results`, as DataFrames", size, our_tables, their_tables, target)
        ours, theirs = partial(png, rs.plot.risk_curves, results), partial(png, report.curves, tables["risk"], "Risk")
        yield Case("`plot.risk_curves`, as a PNG", size, ours, theirs, target)
        yield Case(
            "`report`", size, partial(write_report, results, folder), partial(report.report, tables, folder), target
        )
        yield Case("`report`", size, command("report", out), script("report", out, "OUT"), target, command=True)


def data_files(folder):
    path = folder / "table.csv"
    for rows, target in sizes(400, 40_000):
        case = partial(Case, "`summarise`", f"{rows:,} rows", target=target)
        yield case(partial(our_summarise, replicates(path, rows), ["0"]), partial(summarise.summarise, path))
        yield case(
            command("summarise", path, "--true", 0, "--out", "OUT"), script("summarise", path, "OUT"), command=True
        )
    for rows, target in sizes(50, 2_000):
        rng = np.random.default_rng(1)
        sd = rng.uniform(0.5, 2, rows)
        y = 3 + 1.2 * rng.standard_t(8, rows) + sd * rng.standard_normal(rows)
        pd.DataFrame({"name": [f"unit {row}" for row in range(rows)], "estimate": y, "se": sd}).to_csv(
            path, index=False
        )
        for name, sds, column in (("`fit`, one sd", 1.0, []), ("`fit`, an sd each", sd, ["se"])):
            case = partial(Case, name, f"{rows:,} rows", target=target)
            yield case(lambda y=y, sds=sds: rs.fit(y, sds).table, partial(fit.fit, y, sds))
            ours = command("fit", path, "--value", "estimate", "--sd", *column or [1], "--out", "OUT/fit.csv")
            yield case(ours, script("fit", path, "OUT", *column), command=True)


def cases() -> Iterator[Case]:
    with TemporaryDirectory() as name:
        for group in (studies, stored, data_files):
            yield from group(Path(name))
