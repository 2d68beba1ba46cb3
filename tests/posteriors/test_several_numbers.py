"""Targets that mix several numbers, means that do not exist, and predictions away from the data."""

import numpy as np
import pytest
from scipy import optimize, stats

import riskstudy as rs
from riskstudy.core.errors import InputError

M = rs.models
REFERENCE = {"theta": "flat", "sd": "scale_invariant"}
X = np.array([[1, 0.5], [1, -1], [1, 2], [1, 0.1]])
Y = np.array([1.0, -0.5, 2.5, 0.3])
SPARSE = {"use": "point_and_slab", "probability": 0.999, "slab": {"use": "normal", "sd": 3}}


def is_a_number(mean):
    try:
        return np.isfinite(mean()).all()
    except InputError:
        return False


@pytest.mark.parametrize("target", ["theta[0] - theta[1]", lambda theta: theta[0] - theta[1]])
def test_a_contrast_of_normal_means_is_normal(target):
    (region,) = rs.posterior(M.NormalMeans(p=2), "flat", [1, 2]).of(target).hpd()
    assert region == pytest.approx(stats.norm.interval(0.95, -1, 2**0.5))


def test_a_fitted_value_of_a_regression_is_normal():
    row, covariance = np.array([1, 3]), np.linalg.inv(X.T @ X)
    post = rs.posterior(M.Regression(x=X), "flat", Y).of("2 + theta[0] + 3 * theta[1]")
    expected = stats.norm(2 + row @ covariance @ X.T @ Y, np.sqrt(row @ covariance @ row))
    assert post.quantile(0.001) == pytest.approx(expected.ppf(0.001))


def test_the_region_of_a_skewed_function_of_two_numbers():
    law = stats.ncx2(2, 25)
    below = optimize.minimize_scalar(lambda q: law.ppf(q + 0.95) - law.ppf(q), bounds=(0, 0.05)).x
    (region,) = rs.posterior(M.NormalMeans(p=2), "flat", [3, 4]).of("sum(theta**2)").hpd()
    assert region == pytest.approx(law.ppf([below, below + 0.95]), abs=0.05 * law.std())


def test_a_sum_over_many_means_that_are_nearly_all_zero():
    slab = 0.001 / np.sqrt(10) / (0.001 / np.sqrt(10) + 0.999)
    post = rs.posterior(M.NormalMeans(p=200), SPARSE, np.zeros(200))
    assert post.of("sum(theta**2)").mean() == pytest.approx(200 * slab * 0.9)
    assert post.of("1 - 2 * mean(abs(theta))").mean() == pytest.approx(1 - 2 * slab * np.sqrt(1.8 / np.pi))
    assert post.of("sum(theta != 0)").mean() == pytest.approx(200 * slab)
    assert post.of("max(abs(theta))").probability(0) == pytest.approx((1 - slab) ** 200, abs=0.01)


@pytest.mark.parametrize(
    ("model", "prior", "data", "target", "method"),
    [
        (M.Binomial(n=10), "flat", 10, "theta / (1 - theta)", "auto"),
        (M.Binomial(n=10), "flat", 10, "theta / (1 - theta)", "metropolis"),
        (M.Binomial(n=10), "jeffreys", 0, "1 / theta", "quadrature"),
        (M.Normal(n=1, sd=1), "flat", [2], "1 / theta**2", "auto"),
        (M.Normal(n=1, sd=1), "flat", [40], "1 / theta", "auto"),
        (M.Normal(n=3), REFERENCE, [1, 2, 4], "theta**2 + sd**2", "auto"),
        (M.Normal(n=3), REFERENCE, [1, 2, 4], "theta * sd", "auto"),
        (M.Normal(n=3), REFERENCE, [1, 2, 4], "theta**2", "gibbs"),
        (M.Normal(n=3), REFERENCE, [1, 2, 4], "theta**2", "auto"),
        (M.Normal(n=3), REFERENCE, [1, 2, 4], "sd**2", "quadrature"),
        (M.Normal(n=2), {"theta": "flat", "sd": stats.halfcauchy()}, [1, 2], "theta**2", "auto"),
        (M.Location(family="cauchy", n=2), "flat", [1, 2], "exp(theta)", "auto"),
        (M.Normal(n=6), REFERENCE, [1, 2, 4, 3, 2, 1], "exp(theta + sd**2 / 2)", "auto"),
        (M.Normal(n=6), {"theta": "normal", "sd": stats.halfnorm()}, [1, 2, 4, 3, 2, 1], "sd / theta", "auto"),
        (M.NormalMeans(p=3), "normal", [0, 5, 1], "theta[0] / theta[1]", "auto"),
        (M.NormalMeans(p=4), "hierarchical_normal", [1, 2, 5, 3], "theta[0] / theta[1]", "auto"),
    ],
)
def test_a_mean_that_does_not_exist_is_no_number(model, prior, data, target, method):
    post = rs.posterior(model, prior, data, method).of(target)
    assert not is_a_number(post.mean)
    assert not is_a_number(post.sd)
    assert np.isfinite(post.median())


@pytest.mark.parametrize(
    ("model", "prior", "data", "target", "expected"),
    [
        (M.Binomial(n=10), "flat", 9, "theta / (1 - theta)", 10),
        (M.Poisson(), {"use": "gamma", "shape": 1.005, "rate": 1}, [0], "1 / theta", 400),
        (M.Normal(n=1, sd=1), "flat", [2], "exp(theta)", np.exp(2.5)),
        (M.Normal(n=1, sd=1), "flat", [0], "abs(theta)**-0.5", 1.720080),
        (M.Normal(n=8), REFERENCE, [1, -1] * 4, "theta**2 + sd**2", 9 / 5),
    ],
)
def test_a_mean_that_only_just_exists_is_found(model, prior, data, target, expected):
    assert rs.posterior(model, prior, data).of(target).mean() == pytest.approx(expected, rel=2e-3)


def test_a_study_fails_where_the_mean_does_not_exist():
    estimators = {"A": {"use": "posterior_mean", "prior": REFERENCE}}
    options = {"truth": {"theta": 0, "sd": 1}, "target": "theta**2 + sd**2", "replications": 8}
    results = rs.Study(model=M.Normal(n=3), estimators=estimators, **options).run(workers=1, progress=False)
    assert results.risk.status[0] == "failed"


def test_a_prediction_of_another_number_of_trials():
    counts = np.arange(6)
    for method in ("auto", "quadrature"):
        post = rs.posterior(M.Binomial(n=20), "flat", 7, method)
        assert post.predictive(n=5).pdf(counts) == pytest.approx(stats.betabinom.pmf(counts, 5, 8, 14))
    assert post.prior_predictive(n=5).pdf(counts) == pytest.approx(1 / 6)
    with pytest.raises(InputError, match='takes no "x"'):
        post.predictive(x=1)


def test_a_prediction_at_a_new_row():
    rows, covariance = np.array([[1, 3], [1, 0]]), np.linalg.inv(X.T @ X)
    post = rs.posterior(M.Regression(x=X), "flat", Y)
    assert post.predictive(x=rows).mean() == pytest.approx(rows @ covariance @ X.T @ Y)
    assert post.predictive(x=[1, 3]).variance() == pytest.approx([1 + rows[0] @ covariance @ rows[0]])
    assert rs.posterior(M.Regression(x=[1, 2]), "flat", [1, 2]).predictive(x=5).variance() == pytest.approx([6])
    with pytest.raises(InputError, match="new_x does not fit"):
        post.predictive(x=[1, 2, 3])


@pytest.mark.parametrize(
    ("model", "theta", "expected"),
    [
        (M.Binomial(n=20, new_n=5), 0.3, 5 * 0.21 + 25 * 0.21 / 20),
        (M.Regression(x=X, new_x=[1, 3]), [1, 2], 1 + np.array([1, 3]) @ np.linalg.inv(X.T @ X) @ [1, 3]),
    ],
)
def test_the_risk_of_such_predictions(model, theta, expected):
    study = rs.Study(model=model, truth={"theta": theta}, target="new_observation", estimators={"A": "mle"})
    row = study.run(workers=1, progress=False).risk.iloc[0]
    assert abs(row.estimate - expected) < 4 * row.mcse
