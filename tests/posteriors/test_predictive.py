"""Predictions, and the rest of what `rs.posterior` offers."""

import numpy as np
import pytest
from scipy import special, stats

import riskstudy as rs
from riskstudy import models
from riskstudy.core.errors import InputError

X = np.array([1.2, 0.3, 2.2, -0.4, 1.9, 0.8])
GAMMA = {"use": "gamma", "shape": 2, "rate": 3}
# A model, a prior, data, and the posterior and prior predictive distributions by scipy.stats.
CASES = {
    "binomial": (
        models.Binomial(n=20),
        {"use": "beta", "a": 2, "b": 3},
        7,
        stats.betabinom(20, 9, 16),
        stats.betabinom(20, 2, 3),
    ),
    "poisson": (models.Poisson(n=2), GAMMA, [4, 5], stats.nbinom(11, 5 / 6), stats.nbinom(2, 3 / 4)),
    "exponential": (models.Exponential(n=2), GAMMA, [4, 5], stats.lomax(4, scale=12), stats.lomax(2, scale=3)),
    "normal": (models.Normal(n=1, sd=1), "normal", 3, stats.norm(1.5, 1.5**0.5), stats.norm(0, 2**0.5)),
    "unknown sd": (
        models.Normal(n=6),
        {"theta": "flat", "sd": "scale_invariant"},
        X,
        stats.t(5, 1, stats.sem(X) * 7**0.5),
        None,
    ),
    "cauchy": (models.Location(family="cauchy", n=1), "flat", 3, stats.cauchy(3, 2), None),
}


@pytest.mark.parametrize("method", ["auto", "quadrature"])
@pytest.mark.parametrize(("model", "prior", "data", "after", "before"), CASES.values(), ids=CASES)
def test_predictive_distributions(model, prior, data, after, before, method):
    post = rs.posterior(model, prior, data, method)
    # Over two parameters with no formula, the predictive rests on a lattice of points.
    error = 1e-4 if len(model.parameters) > 1 and method == "quadrature" else 1e-7
    for ours, theirs in [(post.predictive(), after), *([(post.prior_predictive(), before)] if before else [])]:
        y = theirs.ppf([0.11, 0.62, 0.98])
        assert ours.cdf(y) == pytest.approx(theirs.cdf(y), abs=error)
        assert ours.pdf(y) == pytest.approx(
            theirs.pmf(y) if hasattr(theirs, "pmf") and hasattr(theirs.dist, "pmf") else theirs.pdf(y), abs=error
        )
        assert ours.quantile(0.62) == pytest.approx(y[1], abs=10 * error)
        if np.isfinite(theirs.var()):
            assert (ours.mean(), ours.sd()) == pytest.approx((theirs.mean(), theirs.std()), abs=10 * error)


def test_a_predictive_whose_edge_moves_with_theta():
    # The next of n + 1 uniform observations is the largest with probability 1/(n + 1).
    predictive = rs.posterior(models.Uniform(n=3), "scale_invariant", [1, 4, 2]).predictive()
    assert predictive.sf([4, 8]) == pytest.approx([1 / 4, 1 / 32], abs=1e-9)
    mgf = stats.pareto(3, scale=4).expect(lambda theta: -np.expm1(-0.3 * theta) / (0.3 * theta))
    assert predictive.log_mgf(-0.3) == pytest.approx(np.log(mgf))
    assert predictive.pdf([2, 8]) == pytest.approx([3 / 16, 3 / 256], abs=1e-9)


def test_a_prior_predictive_far_wider_than_the_noise():
    post = rs.posterior(models.Normal(n=1, sd=1e-3), {"use": "scipy", "name": "cauchy", "scale": 50}, 7.0)
    assert post.prior_predictive().pdf(7.0) == pytest.approx(special.voigt_profile(7, 1e-3, 50), rel=1e-8)
    assert np.exp(post.log_evidence()) == pytest.approx(special.voigt_profile(7, 1e-3, 50), rel=1e-8)


def test_the_predictive_density_is_a_ratio_of_evidences():
    for prior in (
        {"theta": "normal", "sd": GAMMA},
        {"theta": {"use": "point_and_slab", "slab": "normal"}, "sd": GAMMA},
        {"theta": "normal", "sd": {"use": "discrete", "values": [1, 2]}},
    ):
        before, after = rs.posterior(models.Normal(n=5), prior, X[:5]), rs.posterior(models.Normal(n=6), prior, X)
        assert before.predictive().log_pdf(X[5]) == pytest.approx(
            after.log_evidence() - before.log_evidence(), abs=1e-6
        )


def test_a_regression_predicts_a_correlated_vector():
    x = np.array([1.0, 2, 3])
    predictive = rs.posterior(models.Regression(x=x), "flat", x / 2).predictive()
    expected = stats.multivariate_normal(x / 2, np.outer(x, x) / 14 + np.eye(3))
    assert predictive.law.joint_log_pdf(np.ones((1, 3)))[0] == pytest.approx(expected.logpdf(np.ones(3)))


def test_targets_expectations_and_expected_losses():
    post, law = rs.posterior(models.Binomial(n=20), {"use": "beta", "a": 2, "b": 3}, 7), stats.beta(9, 16)
    assert post.of("logit(theta)").mean() == pytest.approx(special.digamma(9) - special.digamma(16))
    assert post.of("logit(theta)").median() == pytest.approx(special.logit(law.median()))
    assert post.expect(np.log) == pytest.approx(special.digamma(9) - special.digamma(25))
    assert post.log_mgf(2) == pytest.approx(np.log(special.hyp1f1(9, 25, 2)))
    assert post.expected_loss(rs.losses.Squared(), 0.5) == pytest.approx(law.var() + 0.14**2)
    assert post.expected_loss(lambda theta, a: theta > a, 0.4) == pytest.approx(law.sf(0.4))
    assert post.bayes_action(rs.losses.Absolute()) == pytest.approx(law.median())
    assert post.probability(0.2, 0.4) == pytest.approx(law.cdf(0.4) - law.cdf(0.2))
    assert repr(post) == "<the posterior of theta: median 0.3562, 95% interval 0.188 to 0.5532>"


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda post: post.interval(95), "between 0 and 1"),
        (lambda post: post.quantile(-0.1), "between 0 and 1"),
        (lambda post: post.cdf("half"), "should be a number"),
        (lambda post: post.probability(2, 1), "Swap"),
        (lambda post: post.marginal("sd"), 'no parameter "sd"'),
        (lambda post: post.marginal("theta", 0), "no coordinate 0"),
        (lambda post: post.log_evidence(), "improper"),
        (lambda post: post.prior_predictive(), "improper"),
        (lambda post: post.expected_loss("squared", 0), "should be a loss"),
    ],
)
def test_a_question_with_no_answer_is_refused(ask, words):
    with pytest.raises(InputError, match=words):
        ask(rs.posterior(models.Normal(n=1, sd=1), "flat", 0))
