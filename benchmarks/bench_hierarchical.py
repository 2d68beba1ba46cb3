"""Whole studies of a meta-analysis and of the horseshoe, against what users run for each data set today.

metafor is timed by its share of stein_numpy.py, so that R is not needed. That share was measured for 10 studies. Its
time is nearly all overhead and does not fall with fewer, so the other sizes are held to the same figure.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

import riskstudy as rs
from benchmarks import stein_numpy
from benchmarks.harness import Case

METAFOR_FITS = 255
"""How many REML fits of 10 studies metafor made while stein_numpy.py ran once."""
PRIOR = {"theta": "flat", "tau": {"use": "scipy", "name": "halfnorm", "scale": 0.5}}


def study(model, truth, estimators, replications):
    return lambda: rs.Study(
        model=model, truth=truth, estimators=estimators, replications=replications, challenge=False
    ).run(workers=1)


def horseshoe_gibbs(y, rng, draws=5000, warm_up=1000):
    """Makalic and Schmidt's (2016) sampler, averaging conditional means: good to about 0.01."""
    p = len(y)
    local, local_mix, overall, overall_mix, total = np.ones(p), np.ones(p), 1.0, 1.0, np.zeros(p)
    for step in range(warm_up + draws):
        keep = local * overall / (1 + local * overall)
        theta = keep * y + np.sqrt(keep) * rng.normal(size=p)
        local = (1 / local_mix + theta**2 / (2 * overall)) / rng.standard_exponential(p)
        local_mix = (1 + 1 / local) / rng.standard_exponential(p)
        overall = (1 / overall_mix + (theta**2 / local).sum() / 2) / rng.standard_gamma((p + 1) / 2)
        overall_mix = (1 + 1 / overall) / rng.standard_exponential()
        if step >= warm_up:
            total += keep * y
    return total / draws


def cases() -> Iterator[Case]:
    yardstick, truth = partial(stein_numpy.study, 10, 131072), {"theta": 0.3, "tau": 0.2}
    bayes = {name: {"use": name, "prior": PRIOR} for name in ("posterior_mean", "credible_interval")}
    for k in (10, 3, 40):
        fixed = {"sd": np.linspace(0.1, 0.5, k).tolist()}
        drawn = {"studies": k, "random_sd": {"use": "uniform", "low": 0.1, "high": 0.5}}
        for kind, options in (("fixed", fixed), ("drawn", drawn)):
            model, size, held = {"use": "meta_analysis", **options}, f"{k} studies, {kind} sds", k == 10
            call = study(model, truth, {"REML": "random_effects"}, 2**17)
            yield Case("REML against metafor", size, call, yardstick, 1000 * held, 2**17 / METAFOR_FITS)
            call = study(model, truth, bayes, 2**13)
            yield Case("Bayes mean and interval against it", size, call, yardstick, 50 * held, 2**13 / METAFOR_FITS)

    rng, horseshoe = np.random.default_rng(0), {"Horseshoe": {"use": "posterior_mean", "prior": "horseshoe"}}
    for p in (200, 20, 2000):
        y, count = np.repeat([6.0, 0], [p // 20, p - p // 20]) + rng.normal(size=p), 2**14 if p < 1000 else 2**11
        call = study({"use": "normal_means", "p": p}, {"theta": 6, "nonzero": p // 20}, horseshoe, count)
        gibbs = partial(horseshoe_gibbs, y, rng)
        yield Case("horseshoe means against Gibbs", f"p = {p:,}", call, gibbs, 2000 * (p == 200), count)
