"""Whole studies of logistic regression, with their data and scoring, against R and NumPyro.

Each peer was timed at n = 100 and p = 5, beside stein_numpy.py, and counts as that share of the script's time here.
Other sizes are set against statsmodels, which is run.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import special

import riskstudy as rs
from benchmarks import stein_numpy
from benchmarks.harness import Case

PRIOR = {"use": "normal", "sd": 2.5}
MEAN, INTERVAL = ({"use": name, "prior": PRIOR} for name in ("posterior_mean", "credible_interval"))
FITS_IN_THE_SCRIPTS_TIME = {"glm.fit": 3200, "logistf": 1200, "NUTS": 28}
"""How many data sets each peer fitted while stein_numpy.py ran once. NumPyro's NUTS was compiled once, and gave about
1,000 effective draws."""
UNTUNED = ((30, 2), (30, 5), (1000, 5), (200, 20), (1000, 20))
STATSMODELS_FITS = 50


def truth(p):
    return np.full(p, 0.4 * min(1, (5 / p) ** 0.5))


def model(n, p, fixed=False):
    if not fixed:
        return rs.models.Glm(family="logistic", random_x={"n": n, "p": p})
    x = np.column_stack([np.ones(n), np.random.default_rng(0).standard_normal((n, p - 1))])
    return rs.models.Glm(family="logistic", x=x)


def study(model, p, estimators, replications):
    options = {"model": model, "truth": {"theta": truth(p)}, "replications": replications, "on_failure": "drop"}
    return lambda: rs.Study(estimators=estimators, **options).run(workers=1)


def by_statsmodels(n, p):
    from statsmodels.discrete.discrete_model import Logit

    data = model(n, p).sample({"theta": truth(p)}, STATSMODELS_FITS, np.random.default_rng(0))
    return lambda: [Logit(y, x).fit(disp=0) for x, y in data]


def generator(theta, rng, size):
    """A user's own version of the model, with x and y in one array."""
    x = rng.standard_normal((size, 100, 5))
    x[..., 0] = 1
    return np.dstack([x, rng.random((size, 100)) < special.expit(x @ theta)])


def log_likelihood(data, theta):
    eta = np.einsum("rij,rj->ri", data[..., :-1], theta)
    return np.sum(data[..., -1] * eta - np.logaddexp(0, eta), axis=1)


def cases() -> Iterator[Case]:
    script = partial(stein_numpy.study, 10, 131072)
    own = {"use": generator, "log_likelihood": log_likelihood, "vectorized": True}
    for name, peer, design, estimators, count, target in (
        ("MLE, fixed design", "glm.fit", model(100, 5, fixed=True), {"MLE": "mle"}, 65536, 20),
        ("MLE, random design", "glm.fit", model(100, 5), {"MLE": "mle"}, 32768, 10),
        ("Firth, fixed design", "logistf", model(100, 5, fixed=True), {"Firth": "firth"}, 32768, 20),
        ("Firth, random design", "logistf", model(100, 5), {"Firth": "firth"}, 16384, 10),
        ("posterior mean", "NUTS", model(100, 5), {"Mean": MEAN}, 2048, 100),
        ("posterior mean and intervals", "NUTS", model(100, 5), {"Mean": MEAN, "Interval": INTERVAL}, 1024, 30),
        ("posterior mean by a user's likelihood", "NUTS", own, {"Mean": MEAN}, 256, 0),
    ):
        ours, scale = study(design, 5, estimators, count), count / FITS_IN_THE_SCRIPTS_TIME[peer]
        yield Case(f"logistic {name}, against {peer}", f"{count:,} × 100 × 5", ours, script, target, scale)
    for n, p in UNTUNED:
        baseline = by_statsmodels(n, p)
        for name, estimator, work in (
            ("MLE", "mle", 2**23),
            ("Firth", "firth", 2**22),
            ("posterior mean", MEAN, 2**18),
        ):
            count = max(work // (max(n, 100) * p), 32)
            ours, size = study(model(n, p), p, {name: estimator}, count), f"{count:,} × {n:,} × {p}"
            yield Case(f"logistic {name}, against statsmodels' MLE", size, ours, baseline, 0, count / STATSMODELS_FITS)
