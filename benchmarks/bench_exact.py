"""Exact risks and least favourable priors, against SciPy's integrators and optimisers at the same accuracy.

Neither side is told where a rule jumps. A row times the engine's call.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import riskstudy as rs
from benchmarks import exact_baselines as baselines
from benchmarks.harness import Case
from riskstudy.engine.exact import exact_risks
from riskstudy.study.running.jobs import jobs_for

CONFIG = """
method = "exact"
grid = {{ t = {{ from = {low}, to = {high}, points = {points} }} }}
model = {{ {model} }}
truth = {{ {truth} = "$t" }}
estimators.Rule = {{ use = '{file}:{rule}', vectorized = true{options} }}
"""


def engine(config: Path) -> Callable[[], object]:
    """The engine's call, with nothing remembered from the last."""
    entries = rs.load(config).plan.entries

    def call() -> object:
        entries[0].bound_rule.tables.clear()
        return [exact_risks(job) for job in jobs_for(entries)]

    return call


def against(name, size, baseline, grid, model, truth, rule, options="", leading=()) -> Iterator[Case]:
    """The baseline takes `leading` and then the grid's values."""
    low, high, points = grid
    with TemporaryDirectory() as folder:
        config = Path(folder, "exact.toml")
        keys = {"model": model, "truth": truth, "file": baselines.__file__, "rule": rule, "options": options}
        config.write_text(CONFIG.format(low=low, high=high, points=points, **keys))
        yield Case(name, size, engine(config), partial(baseline, *leading, np.linspace(*grid)))


def cases() -> Iterator[Case]:
    for points in (25, 250, 2500):
        size = f"{points} points"
        study = (
            (0.01, 12, points),
            'use = "normal_means", p = 10',
            "norm",
            "positive_part",
            ", a = 8, equivariant = true",
        )
        yield from against("Exact risk, radial rule", size, baselines.radial, *study, leading=(10,))
        study = (0, 6, points), 'use = "normal", n = 1, sd = 1', "theta", "hard"
        yield from against("Exact risk, rule with jumps", size, baselines.jumps, *study)
        study = (0, 3, points), 'use = "normal_means", p = 2', "norm", "positive_part", ", a = 1"
        yield from against("Exact risk, two dimensions", size, baselines.plane, *study)
    for n in (200, 2000):
        study = (0, 1, 101), f'use = "binomial", n = {n}', "theta", "add_two", f", n = {n}"
        yield from against("Exact risk, binomial", f"n = {n:,}", baselines.binomial, *study, leading=(n,))
    for m in (2, 6):
        ours = partial(rs.least_favourable, {"use": "normal", "n": 1, "sd": 1}, -m, m)
        yield Case("Least favourable prior", f"m = {m}", ours, partial(baselines.least_favourable, m))
