"""The shrinkage rules, against R's ebnm and against NumPy and SciPy. Both sides start from the same data sets."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from benchmarks import shrinkage_baselines as baselines
from benchmarks import stein_numpy
from benchmarks.harness import Case
from riskstudy.engine.samplers.streams import piece_rows
from riskstudy.estimators.base import Estimator, Problem
from riskstudy.models.normal_means import NormalMeans
from riskstudy.models.regression import Regression
from riskstudy.models.target import Target

EBNM = {"npmle": (112, 2), "spike_and_slab": (157, 3)}
"""How many fits ebnm 1.1-42 made, of 1,000 means with 50 equal to 4, while stein_numpy.py ran once; and our target."""


def ours(spec, model, y, **keywords):
    """The call that a study makes: the rule on pieces of the size and memory order that the engine uses."""
    rule = Estimator.parse(spec).rule(Problem(model, Target.parse("theta", model), ()))
    rows = min(piece_rows(model.n_values), rule.batch or len(y))
    pieces = [
        np.array(y[at : at + rows], order="F" if rows >= model.n_values else "C") for at in range(0, len(y), rows)
    ]
    return lambda: [rule.decide(piece, **keywords) for piece in pieces]


def checked(name, size, call, baseline, tolerance):
    """A case whose two sides give the same estimates, for the median data set."""
    estimates = np.concatenate([piece["estimate"] if isinstance(piece, Mapping) else piece for piece in call()])
    assert np.median(abs(estimates - baseline()).max(axis=1)) < tolerance, name
    return Case(name, size, call, baseline)


def cases() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    needles = np.repeat([4.0, 0.0], [50, 950]) + rng.standard_normal((64, 1000))
    for name, (fits, target) in EBNM.items():
        for count in (1, 64):
            call = ours(name, NormalMeans(p=1000), needles[:count])
            yardstick = partial(stein_numpy.study, 10, 131072)
            yield Case(f"{name} against ebnm", f"{count} × 1,000", call, yardstick, target, count / fits)

    for count, p in ((32, 1000), (4, 10_000)):
        theta = np.where(rng.random(p) < 0.1, rng.integers(-6, 7, p), 0.0)
        y, model, size = theta + rng.standard_normal((count, p)), NormalMeans(p=p), f"{count} × {p:,}"
        yield checked("npmle", size, ours("npmle", model, y), partial(baselines.npmle, y), 0.05)
        call = ours("spike_and_slab", model, y)
        yield checked("spike_and_slab", size, call, partial(baselines.spike_and_slab, y), 1e-3)
        y, size = theta + rng.standard_normal((16 * count, p)), f"{16 * count} × {p:,}"
        call = ours({"use": "soft_threshold", "threshold": "sure"}, model, y)
        yield checked("soft_threshold by SURE", size, call, partial(baselines.sure_threshold, y), 1e-9)
        call = ours("oracle_separable", model, y, truth={"theta": theta})
        yield checked("oracle_separable", size, call, partial(baselines.oracle_separable, y, theta), 1e-9)

    for p in (10, 100):
        sd, size = np.exp(rng.standard_normal(p) / 2), f"10,000 × {p}"
        y, model = np.hypot(sd, 1) * rng.standard_normal((10_000, p)), NormalMeans(p=p, sd=sd)
        yield checked("berger", size, ours("berger", model, y), partial(baselines.berger, y, sd), 1e-9)
        call = ours("empirical_bayes", model, y)
        yield checked("empirical_bayes", size, call, partial(baselines.empirical_bayes, y, sd), 1e-6)
        call = ours({"use": "posterior_mean", "prior": "hierarchical_normal"}, model, y)
        yield checked("hierarchical_normal", size, call, partial(baselines.hierarchical, y, sd), 1e-5)
        call = ours({"use": "posterior_mean", "prior": "harmonic"}, NormalMeans(p=p), y)
        yield checked("harmonic", size, call, partial(baselines.harmonic, y), 1e-9)

    for n, p in ((30, 10), (300, 20)):
        x = rng.standard_normal((n, p))
        y = x @ rng.normal(0, 0.3, p) + rng.standard_normal((4000, n))
        call = ours("ridge", Regression(x=x), y)
        yield checked("ridge by leave-one-out", f"4,000 × {n} × {p}", call, partial(baselines.ridge, y, x), 1e-9)
