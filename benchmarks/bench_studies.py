"""Each config in studies/ against the script beside it, at its usual size and at ten times that.

A config's `replications` is its usual size. A script's `risks(replications)` gives each risk and its error, in the
order of the table. It draws afresh in each cell, and uses a sufficient statistic or a table of counts where it can.
"""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path

import riskstudy as rs
from benchmarks.harness import Case
from riskstudy.study.config import read_toml

CONFIGS = sorted((Path(__file__).parent / "studies").glob("*.toml"), key=lambda config: read_toml(config)["title"])


def script_of(config: Path) -> str:
    return f"benchmarks.studies.{config.stem}"


def study(config: Path, replications: int):
    results = rs.load(config, replications=replications, challenge=False).run(workers=1, progress=False)
    return results.risk, results.bayes_risk, results.dominance


def cases() -> Iterator[Case]:
    for config in CONFIGS:
        keys, module = read_toml(config), script_of(config)
        title, usual, risks = keys["title"], keys["replications"], import_module(module).risks
        for count in (usual, 10 * usual):
            yield Case(title, f"{count:,}", partial(study, config, count), partial(risks, count))
