"""Rules that are read from a table, against formulas and sums on a grid."""

import numpy as np
import pytest
from scipy import special, stats

import riskstudy as rs
from riskstudy.estimators.base import Estimator, Problem
from riskstudy.models.target import Target

M, RNG = rs.models, np.random.default_rng(1)


def decide(spec, model, statistic, target="theta"):
    return Estimator.parse(spec).rule(Problem(model, Target.parse(target, model), ())).decide(statistic)


def test_a_posterior_mean_near_the_prior_and_far_beyond_the_table():
    x, z = np.append(RNG.normal(0, 6, 500), [400, -1e5]), np.linspace(-12, 12, 481)[:, None]
    weights = stats.norm.pdf(z) * stats.t.pdf(x + z, 3)
    found = decide({"use": "posterior_mean", "prior": stats.t(3)}, M.Normal(n=4, sd=2), x)
    np.testing.assert_allclose(found - x, (weights * z).sum(axis=0) / weights.sum(axis=0), rtol=0, atol=1e-8)


@pytest.mark.parametrize("order", "CF")
def test_a_median_that_thresholds_each_coordinate(order):
    x, kept = np.asarray(RNG.normal(0, 3, (400, 7)), order=order), 4 / 5
    odds = 3 / np.sqrt(1 - kept) * np.exp(-kept * x**2 / 2)
    size = kept * abs(x) - np.sqrt(kept) * special.ndtri(np.minimum((1 + odds) / 2, 1))
    prior = {"use": "point_and_slab", "probability": 0.75, "slab": {"use": "normal", "sd": 4}}
    found = decide({"use": "posterior_median", "prior": prior}, M.NormalMeans(p=7, sd=2), 2 * x) / 2
    np.testing.assert_allclose(found, np.sign(x) * np.maximum(size, 0), rtol=0, atol=1e-7)
    np.testing.assert_array_equal(found == 0, size <= 0)


def test_a_target_of_a_positive_statistic():
    totals, spec = np.exp(RNG.normal(1, 3, 500)), {"use": "posterior_mean", "prior": {"use": "gamma", "shape": 2}}
    found = decide(spec, M.Exponential(n=5), totals, "exp(-3 * theta)")
    np.testing.assert_allclose(found, (1 + 3 / (1 + totals)) ** -7, rtol=1e-7)


def test_a_narrow_stretch_on_which_the_median_of_an_indicator_is_one():
    x, spec = np.linspace(-0.2, 0.6, 400), {"use": "posterior_median", "prior": {"use": "normal", "sd": 1e3}}
    for center in (0.1, 0.17, 0.23):
        found = decide(spec, M.Normal(n=1, sd=1), x, f"abs(theta - {center}) < 0.6746")
        inside = stats.norm.cdf(center + 0.6746, x) - stats.norm.cdf(center - 0.6746, x)
        np.testing.assert_array_equal(found[abs(inside - 0.5) > 1e-6], inside[abs(inside - 0.5) > 1e-6] > 0.5)
        assert found.any()


def test_a_function_that_fails_only_where_no_data_set_falls():
    def loss(theta, action):
        if (action > 3).any():
            raise ValueError
        return np.square(action - theta)

    spec = {"use": "bayes", "prior": "flat", "loss": {"use": loss, "vectorized": True}}
    found = decide(spec, M.Normal(n=1, sd=1), np.array([-40.0, -37.5]))["estimate"]
    np.testing.assert_allclose(found, [-40, -37.5], rtol=1e-6)


def test_a_posterior_that_the_data_only_stretch_far_beyond_the_table():
    x, prior = np.array([1e-200, 0.3, 7e150, -5]), {"use": "gamma", "shape": 2, "rate": 3}
    entropy = decide({"use": "bayes", "prior": "scale_invariant", "loss": "entropy"}, M.Uniform(n=4), x)["estimate"]
    np.testing.assert_allclose(entropy, [*x[:3] * 5 / 4, np.nan], rtol=1e-9)
    interval = decide({"use": "credible_interval", "prior": prior}, M.Exponential(n=5), x)
    np.testing.assert_allclose([interval["lower"], interval["upper"]], stats.gamma(7, scale=1 / (x + 3)).interval(0.95))
