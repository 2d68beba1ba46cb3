"""Importance sampling against grids, closed forms and long chains, and what it does when it cannot be trusted."""

import numpy as np
import pytest
from numpy.random import default_rng as rng
from scipy import special, stats

import riskstudy as rs
from calibration import importance as calibration
from riskstudy.models import Glm
from riskstudy.posteriors.choose import updater
from riskstudy.posteriors.importance.weights import pareto_k

NORMAL, CAUCHY = calibration.NORMAL, calibration.CAUCHY
X = np.column_stack([np.ones(8), [-2, -1.5, -1, -0.5, 0.5, 1, 1.5, 2], [1, -1, 0, 2, -2, 1, 0, -1]])
MIXED, SPLIT = np.array([[0, 0, 1, 0, 1, 0, 1, 1], [0, 0, 0, 0, 1, 1, 1, 1]])
LINE, PLANE = Glm(family="logistic", x=X[:, :2]), Glm(family="logistic", x=X)


@pytest.mark.parametrize(("y", "mean", "sd"), [(MIXED, 1.2193261, 0.7694256), (SPLIT, 3.5491926, 1.5194661)])
def test_the_slope_has_the_posterior_that_a_fine_grid_gives(y, mean, sd):
    exact, sampled = rs.posterior(LINE, NORMAL, y), updater(LINE, NORMAL, "importance")(np.tile(y, (64, 1)), rng(0))
    assert exact.method == "quadrature"
    assert exact.mean() == pytest.approx([0, mean], abs=1e-6)
    errors = (
        (sampled.mean()[:, 1] - mean) / sd,
        sampled.sd()[:, 1] / sd - 1,
        sampled.log_evidence() - exact.log_evidence(),
    )
    assert np.sqrt(np.square(errors).mean(axis=1)).max() < 0.02


def test_a_prior_for_each_coefficient_gives_the_normal_models_closed_form():
    centers, sds, y = np.array([1, 0, -1]), np.array([10, 0.3, 1]), np.cos(np.arange(8.0))
    priors = [{"use": "normal", "mean": mean, "sd": sd} for mean, sd in zip(centers, sds, strict=True)]
    model = Glm(family="normal", x=X, sd=2)
    post = rs.posterior(model, priors, y)
    covariance = np.linalg.inv(X.T @ X / 4 + np.diag(1 / sds**2))
    mean, sd = covariance @ (X.T @ y / 4 + centers / sds**2), np.sqrt(np.diag(covariance))
    assert post.method == "importance"
    assert post.mean() == pytest.approx(mean, abs=1e-9)
    assert (post.interval()[1] - mean) / sd == pytest.approx(1.96, abs=0.2)
    assert post.cdf(mean + sd) == pytest.approx(special.ndtr(1), abs=0.03)
    assert post.of("theta[0] * theta[2]").mean() == pytest.approx(mean[0] * mean[2] + covariance[0, 2], abs=0.02)
    row = X[3]
    assert post.predictive(x=row).variance() == pytest.approx([4 + row @ covariance @ row], rel=0.02)
    evidence = stats.multivariate_normal(X @ centers, X * sds**2 @ X.T + 4 * np.eye(8)).logpdf(y)
    assert post.log_evidence() == pytest.approx(evidence, abs=0.02)
    bayes = {"Bayes": {"use": "posterior_mean", "prior": priors}}
    risk = rs.Study(model=model, bayes_risk={"Prior": priors}, estimators=bayes, replications=512).run().bayes_risk
    assert abs(risk.estimate[0] - np.trace(covariance)) < 4 * risk.mcse[0]
    with pytest.raises(rs.InputError, match="2 priors in the list, but θ is 3 numbers"):
        rs.posterior(model, priors[:2], y)


def test_jeffreys_prior_on_a_saturated_model_is_beta_for_each_group():
    model = Glm(family="logistic", x=np.eye(3).repeat(5, axis=0))
    successes = np.array([1, 2, 5])
    post = rs.posterior(model, "jeffreys", (np.arange(5) < successes[:, None]).ravel())
    logit_mean = special.digamma(successes + 0.5) - special.digamma(5.5 - successes)
    assert (post.mean() - logit_mean) / post.sd() == pytest.approx(0, abs=0.06)


@pytest.mark.parametrize("case", ["logistic, n = 20, p = 5, N(0, 2.5²)", "normal, n = 10, p = 3, unknown sd"])
def test_the_truth_has_a_uniform_rank(case):
    below, _ = calibration.ranks(*calibration.CALIBRATED[case], count=128)
    assert np.isfinite(below).all()
    assert calibration.uniformity(below) > calibration.LEAST_P


def test_means_are_those_of_a_long_run():
    error, *_ = calibration.errors(20, 3, 1.5, NORMAL, compared=3, steps=1000, count=3)
    assert error < calibration.LARGEST_ERROR


@pytest.mark.parametrize("method", ["importance", "metropolis"])
def test_a_covariate_that_separates_alone_has_no_mean_under_a_cauchy_prior(method):
    """Theorem 1 of Ghosh, Li and Mitra (2018): the other coefficients keep theirs."""
    post = rs.posterior(LINE, CAUCHY, SPLIT, method)
    assert np.isnan(post.law.mean()[0]).tolist() == [False, True]
    assert post.median()[1] > 2
    assert np.isfinite(rs.posterior(PLANE, CAUCHY, MIXED, method).mean()).all()


@pytest.mark.parametrize("model", [LINE, PLANE], ids=["two", "three"])
def test_a_flat_prior_is_improper_under_separation_along_any_ray(model):
    with pytest.raises(rs.InputError, match="improper"):
        rs.posterior(model, "flat", [0, 0, 0, 0, 0, 0, 1, 1])
    assert np.isfinite(rs.posterior(model, "flat", [0, 1, 1, 0, 0, 0, 1, 1]).mean()).all()


def users_model(mean_of):
    def generator(theta, rng, size):
        return mean_of(theta) + rng.standard_normal((size, 3))

    def log_likelihood(y, theta):
        return -np.square(y - mean_of(theta)).sum(axis=1) / 2

    options = {"use": generator, "log_likelihood": log_likelihood, "vectorized": True}
    return rs.Model.parse(options).with_truth({"theta": np.ones(3)})


def test_a_users_likelihood_may_have_any_units():
    units, y = np.array([1e5, 1, 1e-4]), np.array([3.0, -1, 2])
    post = rs.posterior(users_model(lambda theta: theta * units), "flat", y)
    assert post.diagnostics()["fell_back"] == 0
    assert post.mean() * units == pytest.approx(y, abs=0.02)


def test_a_second_peak_that_no_weight_would_show_goes_to_the_chains():
    update = updater(users_model(lambda theta: np.where([True, False, False], abs(theta), theta)), NORMAL)
    post = update(np.array([[-3.0, 0, 0], [9.0, 0, 0]]), rng(0))
    assert post.diagnostics()["fell_back"].tolist() == [0, 1]
    assert post.failures()[1] or abs(post.cdf(0.0)[1, 0] - 0.5) < 0.1


@pytest.mark.parametrize("shape", [-0.3, 0.2, 0.9])
def test_pareto_k_finds_the_shape_of_a_tail(shape):
    found = pareto_k(stats.genpareto(shape).rvs((50, 4096), random_state=0))
    assert found.mean() == pytest.approx(shape, abs=0.05)


def test_the_rough_likelihood_is_close_at_any_scale():
    for shift, scale in ((0, 1), (0, 300), (1e6, 1)):
        model = Glm(family="logistic", x=X + np.array([0, shift, 0]))
        theta = rng(0).normal(0, scale, (40, 2, 3))
        theta[..., 0] -= shift * theta[..., 1]
        y = np.array([MIXED, SPLIT])
        exact = -np.logaddexp(0, (1 - 2 * y) * (theta @ np.array(model.x).T)).sum(axis=-1)
        assert model.rough_log_likelihood(y, {"theta": theta}) == pytest.approx(exact, abs=1e-3)
