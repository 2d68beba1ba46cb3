"""The trapezoid rules, against plain sums on fine grids."""

import numpy as np
import pytest
from scipy import optimize, stats

from riskstudy import models
from riskstudy.posteriors.choose import updater

GAMMA = {"use": "gamma", "shape": 2, "rate": 0.8}


def moments_by_sums(n, mean, rms, theta_prior, sd_prior, theta):
    sd = rms * np.exp(np.linspace(-2, 12, 700))[:, None]
    logs = -n * ((theta - mean) ** 2 + rms**2) / (2 * sd**2) - (n - 1) * np.log(sd) - n * np.log(2 * np.pi) / 2
    weights = np.exp(logs + theta_prior.logpdf(theta) + sd_prior.logpdf(sd))
    evidence = weights.sum() * (theta[1] - theta[0]) * 14 / 699
    return (weights * theta).sum() / weights.sum(), (weights * sd).sum() / weights.sum(), np.log(evidence)


@pytest.mark.parametrize("n", [6, 40])
@pytest.mark.parametrize("theta_prior", [stats.logistic(1, 0.7), stats.norm(0, 2)])
def test_a_normal_sample_with_an_unknown_sd(n, theta_prior):
    statistic, sd_prior = np.array([[0.3, 1.1], [2.5, 0.6]]), stats.halfnorm(scale=2)
    post = updater(models.Normal(n=n), {"theta": theta_prior, "sd": sd_prior})(statistic)
    expected = [moments_by_sums(n, *row, theta_prior, sd_prior, np.linspace(-15, 15, 1501)) for row in statistic]
    found = post.mean(), post.marginal("sd").mean(), post.log_evidence()
    np.testing.assert_allclose(np.transpose(found), expected, rtol=0, atol=1e-9)
    assert np.isfinite(post.grid.error).all()


def test_a_far_peak_at_which_a_large_sd_reconciles_the_data_with_the_prior():
    prior = {"theta": stats.t(30, loc=1000), "sd": stats.halfcauchy()}
    expected = moments_by_sums(9, 0, 1, *prior.values(), np.linspace(980, 1020, 401))[0]
    assert updater(models.Normal(n=9), prior)(np.array([[0, 1.0]])).mean() == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("model", "prior"),
    [
        (models.Normal(n=8), {"theta": stats.t(3), "sd": GAMMA}),
        (models.Location(family="t", df=3, n=7), stats.logistic()),
        (models.Scale(family="fisk", c=3, n=20), GAMMA),
    ],
)
def test_a_row_has_the_same_digits_in_any_batch(model, prior):
    def answers(rows):
        post = updater(model, prior)(rows)
        return np.array([post.mean(), post.quantile(0.3), *([post.mode()] if post.only_number else [])])

    statistic = model.statistic(model.sample(dict.fromkeys(model.parameters, 1.5), 700, np.random.default_rng(0)))
    whole = answers(statistic)
    for rows in (slice(5, 6), slice(93, 100), slice(301, 700)):
        np.testing.assert_array_equal(answers(statistic[rows]), whole[:, rows])


def test_the_mode_of_a_scale_is_where_the_slope_is_zero():
    model = models.Scale(family="fisk", c=2.5, n=6)
    data = model.sample({"theta": 2.0}, 10, np.random.default_rng(0))

    def slope(theta, x):
        return 1 - 15 + 5 * np.sum(x**2.5 / (x**2.5 + theta**2.5)) - 0.8 * theta

    expected = [optimize.brentq(slope, 0.01, 100, (x,)) for x in data]
    np.testing.assert_allclose(updater(model, GAMMA)(data).mode(), expected, rtol=2e-7)


def test_the_mode_is_the_higher_of_two_peaks_or_an_end_at_which_the_density_is_infinite():
    data, theta = np.array([[-1.6, -1.5, 1.5, 1.601]]), np.linspace(-3, 3, 60_001)
    expected = theta[stats.cauchy.logpdf(data.T - theta).sum(axis=0).argmax()]
    assert updater(models.Location(family="cauchy", n=4), "flat")(data).mode() == pytest.approx(expected, abs=1e-4)
    assert updater(models.Normal(n=1, sd=1), {"use": "gamma", "shape": 0.5})(np.array([12.0])).mode() == 0


@pytest.mark.parametrize(
    ("model", "prior"),
    [
        (models.Normal(n=8), {"theta": stats.t(3), "sd": GAMMA}),
        (models.Normal(n=8), {"theta": "normal", "sd": GAMMA}),
        (models.Regression(x=[[1, 0.5], [1, -1], [1, 2]]), stats.logistic()),
    ],
)
def test_the_grids_agree_with_adaptive_quadrature(model, prior):
    truth = {name: parameter.examples()[2] for name, parameter in model.parameters.items()}
    post = updater(model, prior)(model.statistic(model.sample(truth, 3, np.random.default_rng(0))))
    post = getattr(post, "source", post)
    assert np.isfinite(post.grid.error).all()
    for question in (lambda law: law.mean(), lambda law: law.quantile(0.1), lambda law: law.log_normaliser()):
        np.testing.assert_allclose(question(post), question(post.whole), rtol=0, atol=1e-7)
