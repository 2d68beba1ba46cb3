"""The results and worked examples in docs/theory.md, through the public interface, in the order of that page."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, special, stats

import riskstudy as rs

M, P, L = rs.models, rs.priors, rs.losses
X, Y = np.array([-1, -0.5, 0, 1, 2]), np.array([-0.8, 0.1, 0.3, 1.9, 2.4])
SXX, SXY = X @ X, X @ Y
STANDARD = P.Normal(mean=0, sd=1)


def run(**keys):
    return rs.Study(**{"replications": 20_000} | keys).run(workers=1, progress=False)


def assert_near(rows, expected):
    assert (abs(rows.estimate - expected) <= 4 * rows.mcse + 1e-12).all()


def test_bayes_rule_and_the_prior_predictive():
    post = rs.posterior(M.Poisson(n=2), P.Scipy(name="lognorm", s=1), [3, 1])

    def product(theta):
        return stats.lognorm.pdf(theta, 1) * stats.poisson.pmf([3, 1], theta).prod()

    evidence = integrate.quad(product, 0, 40)[0]
    assert post.pdf(1.5) == pytest.approx(product(1.5) / evidence, rel=1e-7)
    assert post.log_evidence() == pytest.approx(np.log(evidence), rel=1e-7)


def test_beta_binomial():
    post = rs.posterior(M.Binomial(n=20), P.Beta(a=2, b=3), 7)
    assert post.pdf(0.3) == pytest.approx(stats.beta.pdf(0.3, 9, 16))
    assert post.prior_predictive().pdf(7) == pytest.approx(stats.betabinom.pmf(7, 20, 2, 3))


def test_normal_mean_with_a_normal_prior():
    post, precision = rs.posterior(M.Normal(n=5, sd=2), P.Normal(mean=1, sd=3), Y), 1 / 9 + 5 / 4
    assert (post.mean(), post.sd()) == pytest.approx(((1 / 9 + Y.sum() / 4) / precision, precision**-0.5))


def test_regression_through_the_origin():
    post, precision = rs.posterior(M.Regression(x=X), P.Normal(mean=1, sd=2), Y), SXX + 1 / 4
    assert (post.mean(), post.sd()) == pytest.approx(((SXY + 1 / 4) / precision, precision**-0.5))


def test_the_posterior_depends_on_the_data_only_through_a_sufficient_statistic():
    prior = P.Scipy(name="lognorm", s=1)
    first, second = (rs.posterior(M.Exponential(n=3), prior, data) for data in ([1, 2, 3], [0.5, 0.5, 5]))
    assert first.interval() == pytest.approx(second.interval(), rel=1e-12)


@pytest.mark.parametrize(
    ("model", "data", "shape", "rate"), [(M.Poisson(n=3), [1, 2, 4], 9, 8), (M.Exponential(n=3), [1, 2, 4], 5, 12)]
)
def test_conjugate_updating_adds_the_sufficient_statistics(model, data, shape, rate):
    post = rs.posterior(model, P.Gamma(shape=2, rate=5), data)
    assert (post.method, post.cdf(0.7)) == ("closed_form", pytest.approx(stats.gamma.cdf(0.7 * rate, shape)))


def test_a_uniform_prior_on_a_finite_set_leaves_the_likelihood():
    likelihood = stats.binom.pmf(3, 10, [0.2, 0.5, 0.8])
    post = rs.posterior(M.Binomial(n=10), P.Discrete(values=[0.2, 0.5, 0.8]), 3)
    assert post.probability(0.5) == pytest.approx(likelihood[1] / likelihood.sum())


def test_the_invariant_priors_give_rules_that_follow_a_shift_or_a_change_of_units():
    location, scale = M.Location(family="logistic", n=5), M.Scale(family="logistic", n=5)
    assert rs.posterior(location, "flat", Y + 7).mean() == pytest.approx(rs.posterior(location, "flat", Y).mean() + 7)
    medians = [rs.posterior(scale, "scale_invariant", unit * Y).median() / unit for unit in (1, 1000)]
    assert medians[0] == pytest.approx(medians[1])


def test_jeffreys_prior_is_the_same_for_a_rate_and_for_its_scale():
    data = [0.4, 2.5, 1.1]
    rate = rs.posterior(M.Exponential(n=3), "jeffreys", data)
    scale = rs.posterior(M.Scale(family="expon", n=3), "jeffreys", data)
    assert rate.cdf(0.5) == pytest.approx(scale.sf(2))
    assert rs.posterior(M.Binomial(n=9), "jeffreys", 2).cdf(0.3) == pytest.approx(stats.beta.cdf(0.3, 2.5, 7.5))


def test_jeffreys_prior_for_regression_and_its_credible_interval():
    interval = rs.posterior(M.Regression(x=X), "jeffreys", Y).interval()
    assert interval == pytest.approx(SXY / SXX + np.array([-1.959964, 1.959964]) / np.sqrt(SXX))


def test_maximum_entropy_on_a_die_and_on_the_line():
    vague = M.Normal(n=1, sd=1e9)
    die = rs.posterior(vague, P.MaxEntropy(values=[1, 2, 3, 4, 5, 6], mean=4.5), 0)
    expected = [0.05435, 0.07877, 0.11416, 0.16545, 0.23977, 0.34749]
    assert [die.probability(face) for face in range(1, 7)] == pytest.approx(expected, abs=5e-6)
    assert rs.posterior(vague, P.MaxEntropy(mean=1, sd=2), 0).cdf(3) == pytest.approx(stats.norm.cdf(1), rel=1e-6)


def test_the_posterior_tends_to_a_normal_around_the_mle_whatever_the_prior():
    gaps = []
    for n in (10, 1000, 100_000):
        post, se = rs.posterior(M.Binomial(n=n), P.Beta(a=8, b=2), 3 * n // 10), np.sqrt(0.21 / n)
        gaps.append(abs(post.cdf(0.3 + se * np.linspace(-2, 2, 9)) - special.ndtr(np.linspace(-2, 2, 9))).max())
        approximation = rs.posterior(M.Binomial(n=n), P.Beta(a=8, b=2), 3 * n // 10, method="large_sample")
        assert (approximation.mean(), approximation.sd()) == pytest.approx((0.3, se))
    assert gaps[0] > 4 * gaps[1] > 16 * gaps[2]


def test_the_bayes_risk_is_the_mean_posterior_expected_loss():
    model, prior, rules = M.Binomial(n=6), P.Beta(a=2, b=3), {"Bayes": {"use": "bayes", "prior": P.Beta(a=2, b=3)}}
    posteriors = [rs.posterior(model, prior, x) for x in range(7)]
    least = [post.expected_loss(L.Absolute(), post.median()) for post in posteriors]
    risk = run(model=model, bayes_risk={"Beta": prior}, loss="absolute", estimators=rules).bayes_risk
    assert_near(risk, stats.betabinom.pmf(range(7), 6, 2, 3) @ least)


@pytest.mark.parametrize(("loss", "summary"), [(L.Squared(), "mean"), (L.Absolute(), "median")])
def test_the_mean_and_the_median_minimise_their_losses(loss, summary):
    post = rs.posterior(M.Poisson(), P.Gamma(shape=1, rate=1), 1)
    best = getattr(post, summary)()
    assert all(post.expected_loss(loss, best) < post.expected_loss(loss, best + step) for step in (-0.01, 0.01))


def test_the_generalized_bayes_rule_x_plus_one_has_twice_the_mles_risk():
    assert rs.posterior(M.Normal(n=1, sd=1), "exponential_tilt", 0.3).mean() == pytest.approx(1.3)
    rules = {"MLE": "mle", "x + 1": {"use": "generalized_bayes", "prior": "exponential_tilt"}}
    risk = run(model=M.Normal(n=1, sd=1), truth={"theta": 5}, estimators=rules).risk
    assert list(risk.exact) == pytest.approx([1, 2])
    assert_near(risk, [1, 2])


@pytest.mark.parametrize(("a0", "a1"), [(1, 1), (19, 1), (1, 4)])
def test_the_bayes_test_of_a_binomial_point_null(a0, a1):
    """By posterior probability, by Bayes factor and by the formula, with P(null) = 0.3 apart from Beta(2, 5)."""
    x, slab = np.arange(21), P.Beta(a=2, b=5)
    factors = np.exp(special.betaln(2, 5) - special.betaln(2 + x, 25 - x)) * 0.5**20
    assert rs.bayes_factor(M.Binomial(n=20), 4, 0.5, slab) == pytest.approx(factors[4])
    threshold = a1 / a0 * 0.7 / 0.3
    rules = {
        "Probability": {"use": "bayes", "prior": P.PointAndSlab(point=0.5, probability=0.3, slab=slab)},
        "Factor": {"use": "bayes_factor_test", "alternative": slab, "threshold": threshold},
    }
    loss = L.Hypothesis(null=0.5, false_rejection=a0, false_acceptance=a1)
    risk = run(model=M.Binomial(n=20), truth={"theta": 0.5}, loss=loss, estimators=rules).risk
    assert risk.estimate[0] == risk.estimate[1]
    assert_near(risk, a0 * stats.binom.pmf(x, 20, 0.5) @ (factors <= threshold))


def test_the_least_favourable_answer_puts_all_its_mass_at_the_mle():
    ratio = stats.binom.pmf(15, 20, 0.5) / stats.binom.pmf(15, 20, 0.75)
    assert rs.bayes_factor_bound(M.Binomial(n=20), 15, 0.5) == pytest.approx(ratio)
    assert rs.null_probability_bound(M.Binomial(n=20), 15, 0.5) == pytest.approx(1 / (1 + 1 / ratio))


def test_the_best_window_is_the_hpd_interval_of_its_own_probability():
    post = rs.posterior(M.Poisson(), P.Gamma(shape=1, rate=1), 2)
    center = L.Window(half_width=0.6).bayes_action(post.law)[0]
    ((low, high),) = post.hpd(1 - post.expected_loss(L.Window(half_width=0.6), center))
    assert (low, high) == pytest.approx((center - 0.6, center + 0.6))


def test_a_credible_interval_covers_on_average_over_its_prior_but_not_at_each_value():
    def misses(theta, ends):
        return (theta < ends[0]) | (theta > ends[1])

    results = run(
        model=M.Normal(n=1, sd=1),
        truth={"theta": 3},
        bayes_risk={"Prior": STANDARD},
        loss={"use": misses, "scores": ["lower", "upper"], "vectorized": True},
        estimators={"Credible": {"use": "credible_interval", "prior": STANDARD}, "Confidence": "z_interval"},
    )
    reach = 1.959964 * np.sqrt(2)
    assert_near(results.risk, [stats.norm.cdf(3 - reach) + stats.norm.sf(3 + reach), 0.05])
    assert_near(results.bayes_risk, 0.05)


def test_integrating_out_the_sd_gives_students_t():
    post = rs.posterior(M.Normal(n=5), {"theta": "flat", "sd": "scale_invariant"}, Y)
    assert post.interval() == pytest.approx(stats.t.interval(0.95, 4, Y.mean(), stats.sem(Y)))


def test_the_posterior_predictive():
    new = rs.posterior(M.Poisson(n=2), P.Gamma(shape=2, rate=1), [3, 1]).predictive()
    law = stats.nbinom(6, 3 / 4)
    assert (new.pdf(2), new.mean(), new.median()) == pytest.approx((law.pmf(2), law.mean(), law.median()))


def test_james_stein_risk_at_the_origin_for_each_constant():
    a = np.array([0, 4, 8, 16, 20])
    rules = {"JS": {"use": "james_stein", "a": "$a", "grid": {"a": a.tolist()}}}
    risk = run(model=M.NormalMeans(p=10), truth={"norm": 0}, estimators=rules).risk
    np.testing.assert_allclose(risk.exact, 10 - (16 * a - a**2) / 8)
    assert_near(risk, risk.exact)


def test_steins_identity_gives_the_risk_away_from_the_origin():
    def identity(y):
        return {"estimate": y, "identity": 10 - 64 / (y**2).sum(axis=1)}

    rules = {"JS": "james_stein", "Identity": {"use": identity, "vectorized": True}}
    results = run(model=M.NormalMeans(p=10), truth={"norm": 2}, estimators=rules)
    assert_near(results.measures.query("measure == 'mean identity'"), 4.375977)
    assert_near(results.risk, [4.375977, 10])


def test_james_stein_is_itself_dominated_and_shrinking_fails_in_two_dimensions():
    rules = {"Plain": "james_stein", "Positive": {"use": "james_stein", "positive_part": True}, "MLE": "mle"}
    keys = {"grid": {"norm": [0, 1, 2]}, "truth": {"norm": "$norm"}}
    verdicts = run(model=M.NormalMeans(p=10), estimators=rules, **keys).dominance.set_index(["estimator", "rival"])
    assert verdicts.verdict["Positive", "Plain"] == verdicts.verdict["Plain", "MLE"] == "dominates"
    rules = {"Positive": {"use": "james_stein", "a": 1, "positive_part": True}}
    assert run(model=M.NormalMeans(p=2), truth={"norm": 3}, estimators=rules, method="exact").risk.estimate[0] > 2


def test_james_stein_as_empirical_bayes():
    rules = {"Bayes": {"use": "posterior_mean", "prior": P.Normal(mean=0, sd=2)}, "JS": "james_stein"}
    risk = run(model=M.NormalMeans(p=10), bayes_risk={"N(0, 4)": P.Normal(mean=0, sd=2)}, estimators=rules).bayes_risk
    assert_near(risk, [10 * 4 / 5, 10 - 8 / 5])


def test_the_hierarchical_prior_is_the_harmonic_one_and_needs_three_means():
    def averaged(shrink):
        return integrate.quad(lambda v: shrink(v) * stats.norm.pdf(Y, 0, np.sqrt(1 + v)).prod(), 0, np.inf)[0]

    factor = averaged(lambda v: v / (1 + v)) / averaged(lambda v: 1)
    np.testing.assert_allclose(rs.posterior(M.NormalMeans(p=5), "harmonic", Y).mean(), factor * Y, rtol=1e-5)
    with pytest.raises(rs.InputError, match="improper"):
        rs.posterior(M.NormalMeans(p=1), "harmonic", [1.0])


@pytest.mark.parametrize("method", ["gibbs", "metropolis"])
def test_the_samplers_find_the_posterior(method):
    data = np.concatenate([Y, X])
    post = rs.posterior(M.Normal(n=10), {"theta": "flat", "sd": "scale_invariant"}, data, method=method)
    assert abs(post.mean() - data.mean()) < 4 * post.sd() / np.sqrt(post.diagnostics()["effective_size"])


def test_every_call_in_the_tables_runs():
    page, names = (Path(__file__).parents[1] / "docs" / "theory.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    calls = re.findall(r"`((?:rs\.|post\.|[A-Z]\w+\()[^`]+)`", page)
    assert len(calls) > 20
    assert all(eval(call, names) is not None for call in calls)
