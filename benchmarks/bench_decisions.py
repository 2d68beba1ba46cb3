"""Studies of estimates, tests, intervals and predictions, each against a vectorised script for the same risks.

A script draws afresh at each θ, uses the sufficient statistic and a table of counts where there is one, and
keeps a mean and a standard error. `run()` also does the bands, the measures and the verdicts.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import special, stats
from scipy.optimize import elementwise

import riskstudy as rs
from benchmarks.harness import Case

SHARES, MEANS = np.linspace(0.02, 0.98, 25), np.linspace(0, 1.2, 25)
NORMAL = {"use": "normal", "mean": 0, "sd": 1}


def study(replications, model, thetas, estimators, truth=None, **keys):
    results = rs.Study(
        grid={"theta": thetas},
        model=model,
        truth={"theta": "$theta", **(truth or {})},
        estimators=estimators,
        replications=replications,
        **keys,
    ).run(workers=1, progress=False)
    return results.risk, results.measures


def summary(values):
    return values.mean(), values.std(ddof=1) / np.sqrt(len(values))


def intervals(replications, n=40):
    estimators = {
        "Wald": "wald_interval",
        "Wilson": "wilson_interval",
        "Exact": "clopper_pearson",
        "Jeffreys": {"use": "credible_interval", "prior": "jeffreys"},
    }
    return study(replications, rs.models.Binomial(n=n), SHARES, estimators, loss="interval_score")


def intervals_script(replications, n=40):
    rng, x, z = np.random.default_rng(0), np.arange(n + 1), 1.959964
    p, center = x / n, (x + z * z / 2) / (n + z * z)
    wald, wilson = z * np.sqrt(p * (1 - p) / n), z * np.sqrt(n * p * (1 - p) + z * z / 4) / (n + z * z)
    exact = (
        np.nan_to_num(stats.beta.ppf(0.025, x, n - x + 1)),
        np.nan_to_num(stats.beta.isf(0.025, x + 1, n - x), nan=1),
    )
    jeffreys = stats.beta.interval(0.95, x + 0.5, n - x + 0.5)
    rows = []
    for theta in SHARES:
        drawn = rng.binomial(n, theta, replications)
        for lower, upper in ((p - wald, p + wald), (center - wilson, center + wilson), exact, jeffreys):
            miss = np.maximum(lower - theta, 0) + np.maximum(theta - upper, 0)
            rows += [summary(table[drawn]) for table in (upper - lower + 40 * miss, miss == 0, upper - lower)]
    return rows


def tests(replications, n=20):
    estimators = {"z": "z_test", "Bayes factor": {"use": "bayes_factor_test", "alternative": NORMAL}}
    return study(replications, rs.models.Normal(n=n, sd=1), MEANS, estimators, loss={"use": "hypothesis", "null": 0})


def tests_script(replications, n=20):
    rng, se, rows = np.random.default_rng(0), n**-0.5, []
    for theta in MEANS:
        mean = rng.normal(theta, se, replications)
        factor = stats.norm.logpdf(mean, 0, se) - stats.norm.logpdf(mean, 0, np.hypot(1, se))
        decisions = 2 * stats.norm.sf(abs(mean) / se) <= 0.05, factor <= 0
        rows += [summary(values) for values in (*decisions, factor, special.expit(factor))]
    return rows


def t_test(replications, n=20):
    loss = {"use": "hypothesis", "null": 0}
    return study(replications, rs.models.Normal(n=n), MEANS, {"t": "t_test"}, {"sd": 1}, loss=loss)


def t_test_script(replications, n=20):
    rng, critical, rows = np.random.default_rng(0), stats.t.isf(0.025, n - 1), []
    for theta in MEANS:
        t = rng.normal(theta * np.sqrt(n), 1, replications) / np.sqrt(rng.chisquare(n - 1, replications) / (n - 1))
        rows.append(summary(abs(t) >= critical))
    return rows


def median(replications, n=15):
    return study(replications, rs.models.Normal(n=n, sd=1), MEANS, {"Mean": "sample_mean", "Median": "sample_median"})


def median_script(replications, n=15):
    rng, rows = np.random.default_rng(0), []
    for theta in MEANS:
        data = rng.normal(theta, 1, (replications, n))
        for error in (data.mean(axis=1) - theta, np.median(data, axis=1) - theta):
            rows += [summary(error), summary(error**2)]
    return rows


def asymmetric(replications, n=10):
    losses = [{"use": "linex", "c": 1}, {"use": "quantile", "q": 0.9}, "absolute"]
    estimators = {str(index): {"use": "bayes", "prior": NORMAL, "loss": loss} for index, loss in enumerate(losses)}
    return study(replications, rs.models.Normal(n=n, sd=1), MEANS, estimators, loss=losses)


def asymmetric_script(replications, n=10):
    rng, variance, rows = np.random.default_rng(0), 1 / (n + 1), []
    for theta in MEANS:
        center = n * variance * rng.normal(theta, n**-0.5, replications) - theta
        for offset in (-variance / 2, special.ndtri(0.9) * np.sqrt(variance), 0):
            e = center + offset
            rows += [summary(values) for values in (np.expm1(e) - e, np.maximum(0.1 * e, -0.9 * e), abs(e), e, e * e)]
    return rows


def prediction(replications, n=5):
    estimators = {"Plug-in": "plug_in", "Bayes": {"use": "posterior_predictive", "prior": NORMAL}}
    return study(
        replications, rs.models.Normal(n=n, sd=1), MEANS, estimators, loss="log_score", target="new_observation"
    )


def prediction_script(replications, n=5):
    rng, rows = np.random.default_rng(0), []
    for theta in MEANS:
        mean, new = rng.normal(theta, n**-0.5, replications), rng.normal(theta, 1, replications)
        rows.append(summary(-stats.norm.logpdf(new, mean, 1)))
        rows.append(summary(-stats.norm.logpdf(new, mean * n / (n + 1), np.sqrt(1 + 1 / (n + 1)))))
    return rows


def lopsided(target, action):
    error = action - target
    return np.where(error > 0, error**2, -error)


def own_loss(replications, n=10):
    loss, estimators = {"use": lopsided, "vectorized": True}, {"Bayes": {"use": "bayes", "prior": NORMAL}}
    return study(replications, rs.models.Normal(n=n, sd=1), [0.5], estimators, loss=loss)


def own_loss_script(replications, n=10):
    """A batched search over a 400-node midpoint rule, which finds the action to about 0.003 sd."""
    means = np.random.default_rng(0).normal(0.5, n**-0.5, replications) * n / (n + 1)
    nodes = special.ndtri((np.arange(400) + 0.5) / 400)[:, None] / np.sqrt(n + 1)
    actions = [
        elementwise.find_minimum(
            lambda action, mean: lopsided(mean + nodes, action).mean(axis=0),
            (block - 2, block, block + 2),
            args=(block,),
            tolerances={"xatol": 1e-6},
        ).x
        for block in np.split(means, replications // 250)
    ]
    return summary(lopsided(0.5, np.concatenate(actions)))


def cases() -> Iterator[Case]:
    for name, ours, script, usual in [
        ("Four binomial intervals: score, coverage, length", intervals, intervals_script, 10**5),
        ("Power of the z test and a Bayes factor", tests, tests_script, 10**5),
        ("Power of the t test", t_test, t_test_script, 10**5),
        ("Sample mean against sample median", median, median_script, 10**4),
        ("Three Bayes rules under three losses", asymmetric, asymmetric_script, 10**5),
        ("Log score of two predictions", prediction, prediction_script, 10**5),
        ("Bayes rule for a user's loss", own_loss, own_loss_script, 10**3),
    ]:
        for size in (usual, 10 * usual):
            yield Case(name, f"{size:,} replications", partial(ours, size), partial(script, size))
