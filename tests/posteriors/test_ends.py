"""A parameter that crowds against 0 or 1 keeps its distance from them, against digamma sums."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import riskstudy as rs
from riskstudy.core.arithmetic import evaluate
from riskstudy.numerics.near_end import NearEnd

FISHER = {"use": "weighted_squared", "weight": "1 / (theta * (1 - theta))"}


def beta(a, b):
    return {"use": "beta", "a": a, "b": b}


def trigamma(x):
    return special.polygamma(1, x)


def bayes_risk(model, prior, estimator=None, **options):
    estimators = {"A": estimator or {"use": "posterior_mean", "prior": prior}}
    study = rs.Study(model=model, estimators=estimators, bayes_risk={"P": prior}, **options)
    return study.run(workers=1, progress=False).bayes_risk.iloc[0]


def logit_risk(a, b, n=10):
    """The mean posterior variance of the log odds."""
    x = np.arange(n + 1)
    return stats.betabinom.pmf(x, n, a, b) @ (trigamma(a + x) + trigamma(b + n - x))


def users_logit(theta):
    return np.log(theta / (1 - theta))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(-5000, 5000))
def test_a_formula_of_a_probability_keeps_its_log_odds(u):
    theta = NearEnd.from_line(np.array([[u]]), odds=True)[0]
    for text in ("logit(theta)", "log(theta / (1 - theta))", "log(theta**2) / 2 - log(abs(theta - 1))"):
        assert evaluate(text, {"theta": theta}) == pytest.approx([u], abs=1e-12)


def test_the_mode_and_region_of_the_log_odds_after_all_successes():
    post = rs.posterior(rs.models.Binomial(n=20), "jeffreys", 20).of("logit(theta)")
    assert post.mode() == pytest.approx(math.log(41), abs=1e-5)
    ((low, high),) = post.hpd()
    logs = [20.5 * special.log_expit(u) + 0.5 * special.log_expit(-u) for u in (low, high)]
    assert logs[0] == pytest.approx(logs[1], abs=1e-6)
    assert np.ptp(stats.beta.cdf(special.expit([low, high]), 20.5, 0.5)) == pytest.approx(0.95)


def test_the_risk_of_that_mode():
    estimators = {"A": {"use": "posterior_mode", "prior": "jeffreys"}}
    study = rs.Study(
        model=rs.models.Binomial(n=20),
        truth={"theta": 0.9},
        target="logit(theta)",
        estimators=estimators,
        method="exact",
    )
    x = np.arange(21)
    expected = stats.binom.pmf(x, 20, 0.9) @ (np.log((x + 0.5) / (20.5 - x)) - np.log(9)) ** 2
    assert study.run(workers=1, progress=False).risk.estimate[0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("x", [0, 10])
@pytest.mark.parametrize("target", ["logit(theta)", "log(theta / (1 - theta))", users_logit])
@pytest.mark.parametrize(
    ("prior", "method"),
    [(beta(0.01, 0.01), "auto"), (beta(0.01, 0.01), "quadrature"), (stats.beta(0.01, 0.01), "auto")],
)
def test_the_posterior_of_the_log_odds_under_a_prior_that_is_nearly_haldanes(prior, method, target, x):
    post, a, b = rs.posterior(rs.models.Binomial(n=10), prior, x, method).of(target), x + 0.01, 10.01 - x
    assert post.mean() == pytest.approx(special.digamma(a) - special.digamma(b), rel=1e-6)
    assert post.variance() == pytest.approx(trigamma(a) + trigamma(b), rel=1e-6)
    # So near an end, the probability within a distance d is d^0.01 / (0.01·B(a, b)).
    far = -(np.log(0.025 * 0.01) + special.betaln(a, b)) / 0.01
    assert max(map(abs, post.interval())) == pytest.approx(far, rel=1e-6)


def test_the_chains_keep_the_log_odds_too():
    post = rs.posterior(rs.models.Binomial(n=10), beta(0.02, 0.02), 10, "metropolis")
    expected = special.digamma(10.02) - special.digamma(0.02)
    assert abs(post.of("logit(theta)").mean() - expected) < 4 * 50 / np.sqrt(post.diagnostics()["effective_size"])


def test_the_log_of_a_rate_after_no_events():
    post = rs.posterior(rs.models.Poisson(n=2), {"use": "gamma", "shape": 0.001, "rate": 1}, [0, 0]).of("log(theta)")
    assert post.mean() == pytest.approx(special.digamma(0.001) - np.log(3))
    assert post.median() == pytest.approx((np.log(0.5) + special.gammaln(1.001)) / 0.001 - np.log(3))
    assert post.mode() == pytest.approx(np.log(0.001 / 3), abs=1e-3)


@pytest.mark.parametrize(
    ("prior", "a", "b"),
    [("jeffreys", 0.5, 0.5), (beta(0.2, 0.2), 0.2, 0.2), (beta(0.01, 0.02), 0.01, 0.02), (stats.beta(2, 0.2), 2, 0.2)],
)
@pytest.mark.parametrize("method", ["exact", "monte_carlo", "sobol"])
def test_the_bayes_risk_for_the_log_odds(prior, a, b, method):
    row = bayes_risk(rs.models.Binomial(n=10), prior, target="logit(theta)", method=method)
    assert row.status == "ok"
    assert abs(row.estimate - logit_risk(a, b)) < 4 * row.mcse + 1e-6 * row.estimate


def test_the_bayes_risk_under_a_mixture_and_a_users_target():
    prior, halves = {"use": "mixture", "components": [beta(0.05, 0.05), beta(0.3, 0.1)]}, ((0.05, 0.05), (0.3, 0.1))
    expected = np.mean([trigamma(a) + trigamma(b) + (special.digamma(a) - special.digamma(b)) ** 2 for a, b in halves])
    row = bayes_risk(rs.models.Binomial(n=3), prior, lambda x: 0.0, target=users_logit)
    assert abs(row.estimate - expected) < 4 * row.mcse


@pytest.mark.parametrize("method", ["exact", "monte_carlo"])
def test_the_bayes_risk_for_the_log_of_a_rate(method):
    row = bayes_risk(
        rs.models.Poisson(), {"use": "gamma", "shape": 0.01, "rate": 0.01}, target="log(theta)", method=method
    )
    x = np.arange(5000)
    expected = stats.nbinom.pmf(x, 0.01, 0.01 / 1.01) @ trigamma(0.01 + x)
    assert abs(row.estimate - expected) < 4 * row.mcse + 1e-6 * expected


@pytest.mark.parametrize("shape", [0.2, 0.01])
def test_the_mle_has_a_constant_risk_under_the_information_weight(shape):
    row = bayes_risk(rs.models.Binomial(n=10), beta(shape, shape), "mle", loss=FISHER, method="exact")
    assert row.estimate == pytest.approx(0.1, rel=1e-8)


@pytest.mark.parametrize("shape", [0.2, 0.01])
def test_a_rule_that_stays_off_the_ends_has_an_infinite_risk_under_that_weight(shape):
    estimator = {"use": "posterior_mean", "prior": "flat"}
    assert (
        bayes_risk(rs.models.Binomial(n=10), beta(shape, shape), estimator, loss=FISHER, method="exact").status != "ok"
    )


@pytest.mark.parametrize("n", [1, 10, 40])
def test_the_minimax_rule_under_that_weight_is_the_proportion(n):
    model = rs.models.Binomial(n=n)
    found = rs.least_favourable(model, loss=FISHER)
    assert (found.lower, found.upper) == pytest.approx((1 / n, 1 / n), rel=1e-5)
    estimates = [rs.estimate(model, {"use": "minimax", "loss": FISHER}, x)["estimate"] for x in (0, 1, n // 2, n)]
    assert estimates == pytest.approx([0, 1 / n, n // 2 / n, 1], abs=1e-4 / n)
    assert (estimates[0], estimates[-1]) == (0, 1)


def test_an_expectation_of_a_power_of_the_log():
    expected = trigamma(0.01) - trigamma(10.02) + (special.digamma(0.01) - special.digamma(10.02)) ** 2
    post = rs.posterior(rs.models.Binomial(n=10), beta(0.01, 0.01), 10)
    assert post.expect(lambda theta: np.log(1 - theta) ** 2) == pytest.approx(expected)


def test_a_rate_that_the_data_follow_toward_zero_keeps_step_with_them():
    prior = {"use": "gamma", "shape": 0.01, "rate": 0.01}
    row = bayes_risk(rs.models.Exponential(n=3), prior, "mle", target="log(theta)", replications=4000)
    assert abs(row.estimate - trigamma(3) - (special.digamma(3) - np.log(3)) ** 2) < 4 * row.mcse


@pytest.mark.parametrize(("y", "distance"), [([9], "abs(theta[0] - 0.3)"), ([1, 9], "abs(theta[0] - theta[1])")])
def test_a_pole_far_out_in_a_tail_leaves_no_mean_unless_it_is_mild(y, distance):
    posterior = rs.posterior(rs.models.NormalMeans(p=len(y)), "flat", y)
    with pytest.raises(rs.InputError, match="has no mean"):
        posterior.of(f"1 / {distance}").mean()
    assert posterior.of(f"{distance} ** -0.5").mean() == pytest.approx(0.35, abs=0.02)


def test_a_far_quantile_of_the_odds_by_quadrature():
    post = rs.posterior(rs.models.Binomial(n=2), beta(2, 0.01), 2, "quadrature").of("theta / (1 - theta)")
    assert post.quantile(0.975) == pytest.approx(1 / special.betaincinv(0.01, 4, 0.025), rel=1e-7)
