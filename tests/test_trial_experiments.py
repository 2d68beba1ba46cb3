"""The studies `survival` and `sequential`, against published replicates, statsmodels and numerical integration."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, stats
from statsmodels.duration.hazard_regression import PHReg

EXPERIMENTS = Path(__file__).parent.parent / "experiments"
PUBLISHED = {
    (1, "Exponential"): (-0.003, 0.209, 0.954),
    (1, "Weibull"): (-0.003, 0.209, 0.954),
    (1, "Cox"): (-0.002, 0.209, 0.954),
    (1.5, "Exponential"): (0.049, 0.138, 0.960),
    (1.5, "Weibull"): (0.005, 0.152, 0.956),
    (1.5, "Cox"): (0.006, 0.151, 0.958),
}
"""Bias, empirical SE and coverage of the 1,600 replicates of Morris, White and Crowther (tpmorris/simtutorial)."""


def test_survival_agrees_with_the_published_replicates(experiment):
    rows = experiment("survival").measures.set_index(["shape", "estimator", "measure"])
    for cell, values in PUBLISHED.items():
        for measure, value in zip(("bias", "empirical_se", "coverage"), values, strict=True):
            row = rows.loc[*cell, measure]
            assert abs(row.estimate - value) < 3.5 * np.sqrt(2) * row.mcse  # Theirs has the same error as ours.


def test_the_survival_fits_are_the_maxima_of_their_likelihoods():
    own = runpy.run_path(str(EXPERIMENTS / "survival.py"))
    data = own["trial"](-0.5, 1.5, 300, 1, np.random.default_rng(0))
    time, event, treated = data[0]
    fit = PHReg(time, treated[:, None], event).fit()
    assert np.ravel(list(own["cox"](data).values())) == pytest.approx([fit.params[0], fit.bse[0]], rel=1e-6)

    def cost(point):
        theta, log_rate, shape = point
        law = stats.weibull_min(shape, scale=np.exp(-(log_rate + theta * treated) / shape))
        return -np.where(event, law.logpdf(time), law.logsf(time)).sum()

    best = optimize.minimize(cost, [-0.5, -2.3, 1.5]).x
    information = optimize.approx_fprime(best, lambda point: optimize.approx_fprime(point, cost, 1e-4), 1e-4)
    expected = [best[0], np.sqrt(np.linalg.inv(information)[0, 0])]
    assert np.ravel(list(own["parametric"](data, weibull=True).values())) == pytest.approx(expected, rel=1e-3)


def still_running(boundary, mean, sd=0.0):
    """The chance of passing each of five looks, 20 observations apart, if θ is N(mean, sd²)."""
    sizes = 20 * np.arange(1, 6)
    covariance, edge = np.minimum.outer(sizes, sizes) + np.outer(sizes, sizes) * sd**2, boundary * np.sqrt(sizes)
    laws = [stats.multivariate_normal(mean * sizes[:k], covariance[:k, :k], seed=0) for k in range(1, 6)]
    for law in laws:
        law.abseps, law.maxpts = 1e-4, 10**4
    return np.array([law.cdf(edge[:k], lower_limit=-edge[:k]) for k, law in enumerate(laws, 1)])


def test_sequential_has_the_error_rates_and_sizes_of_the_integrals(experiment):
    results, looks = experiment("sequential"), np.arange(1, 6)
    boundaries = {
        "Pocock": 2.413,
        "O'Brien-Fleming": 2.04 * np.sqrt(5 / looks),
        "Bayesian": 1.96 * np.sqrt(1 + 1 / (1.8 * looks)),
    }
    tables = {(0, 0): results.measures.query("effect == 0"), (0.3, 0.15): results.bayes_measures}
    for label, boundary in boundaries.items():
        for law, table in tables.items():
            rows, running = table[table.estimator == label].set_index("measure"), still_running(boundary, *law)
            for measure, value in {
                "rejection_rate": 1 - running[4],
                "mean sample size": 20 + 20 * running[:4].sum(),
            }.items():
                assert abs(rows.estimate[measure] - value) < 4 * rows.mcse[measure]
            if law == (0, 0) and label != "Bayesian":
                assert running[4] == pytest.approx(0.95, abs=5e-4)
