"""The MLE, sample summaries, confidence intervals and classical tests."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import riskstudy as rs
from riskstudy.estimators.base import Estimator, Problem
from riskstudy.losses.base import Loss
from riskstudy.models.target import Target

M = rs.models
DATA = np.random.default_rng(3).normal(0.4, 2, size=(6, 8))
COUNTS = np.arange(21)


def rule_for(spec, model, target="theta", losses=("squared",)):
    problem = Problem(model, Target.parse(target, model), tuple(map(Loss.parse, losses)))
    return Estimator.parse(spec).rule(problem)


def decide(spec, model, data, target="theta", losses=("squared",)):
    rule = rule_for(spec, model, target, losses)
    decided = rule.decide(data if rule.reads == "observations" else model.statistic(data))
    assert rule.gives == (set(decided) if isinstance(decided, dict) else {"estimate"})
    return decided


def p_values(spec, model, data):
    return decide(spec | {"p_value": True}, model, data)["p_value"]


def test_the_mle_of_a_function_is_the_function_of_the_mle():
    np.testing.assert_allclose(decide("mle", M.Binomial(n=20), COUNTS, "logit(theta)"), special.logit(COUNTS / 20))
    np.testing.assert_allclose(decide("mle", M.Normal(n=8), DATA, "sd**2"), DATA.var(axis=1))
    np.testing.assert_allclose(decide("mle", M.Binomial(n=20), COUNTS, "new_observation"), COUNTS)


@pytest.mark.parametrize("n", [1, 2, 7, 8])
def test_sample_mean_and_median(n):
    data = np.asfortranarray(DATA[:, :n])
    for model in (M.Normal(n=n, sd=1), M.Location(family="cauchy", n=n)):
        np.testing.assert_allclose(decide("sample_mean", model, data), data.mean(axis=1))
        np.testing.assert_allclose(decide("sample_median", model, data), np.median(data, axis=1))
    np.testing.assert_array_equal(data, DATA[:, :n])


def test_the_sample_mean_of_a_regression_is_not_its_slope():
    np.testing.assert_allclose(decide("sample_mean", M.Regression(x=list(range(1, 9))), DATA), DATA.mean(axis=1))


def test_a_missing_observation_fails_the_median():
    assert np.isnan(decide("sample_median", M.Normal(n=3, sd=1), np.array([[1, np.nan, 2]])))


def test_z_and_t_intervals():
    mean, known = DATA.mean(axis=1), M.Normal(n=8, sd=2)
    z = decide({"use": "z_interval", "level": 0.9}, known, DATA)
    np.testing.assert_allclose([z["lower"], z["upper"]], stats.norm.interval(0.9, mean, 2 / np.sqrt(8)))
    for model in (known, M.Normal(n=8)):
        t = decide("t_interval", model, DATA)
        np.testing.assert_allclose([t["lower"], t["upper"]], stats.ttest_1samp(DATA, 0, axis=1).confidence_interval())


@pytest.mark.parametrize(("name", "method"), [("wilson_interval", "wilson"), ("clopper_pearson", "exact")])
def test_binomial_intervals_match_scipy(name, method):
    found = decide(name, M.Binomial(n=20), COUNTS)
    expected = np.array([stats.binomtest(x, 20).proportion_ci(method=method) for x in COUNTS])
    np.testing.assert_allclose(np.c_[found["lower"], found["upper"]], expected, atol=1e-11)
    assert (found["lower"][0], found["upper"][-1]) == (0, 1)
    falling = decide(name, M.Binomial(n=20), COUNTS, "-logit(theta)")
    np.testing.assert_allclose(falling["lower"], -special.logit(expected[:, 1]), atol=1e-9)


def test_no_successes_in_ten():
    found = decide("clopper_pearson", M.Binomial(n=10), np.array([0]))
    assert (found["lower"][0], found["upper"][0]) == pytest.approx((0, 0.308497), abs=5e-7)


def test_poisson_intervals_invert_their_tests():
    data = np.array([[0, 0], [3, 4]])
    exact, score = decide("exact_interval", M.Poisson(n=2), data), decide("wilson", M.Poisson(n=2), data)
    np.testing.assert_allclose(stats.poisson.cdf([0, 7], 2 * exact["upper"]), 0.025)
    np.testing.assert_allclose(stats.poisson.sf(6, 2 * exact["lower"]), [0, 0.025])
    for end in (score["lower"], score["upper"]):
        np.testing.assert_allclose(([0, 3.5] - end) ** 2, stats.chi2.ppf(0.95, 1) * end / 2)


@pytest.mark.parametrize(
    ("n", "theta", "coverage"), [(17, 0.5, 0.951), (40, 0.5, 0.919), (591, 0.005, 0.945), (592, 0.005, 0.792)]
)
def test_wald_coverage_matches_brown_cai_and_dasgupta(n, theta, coverage):
    x = np.arange(n + 1)
    found = decide("wald_interval", M.Binomial(n=n), x)
    covers = (found["lower"] <= theta) & (theta <= found["upper"])
    assert stats.binom.pmf(x, n, theta) @ covers == pytest.approx(coverage, abs=5e-4)


def test_the_delta_method():
    odds = decide("wald_interval", M.Binomial(n=20), COUNTS, "logit(theta)")
    np.testing.assert_allclose(odds["se"][1:-1], np.sqrt(1 / COUNTS[1:-1] + 1 / COUNTS[-2:0:-1]), rtol=1e-7)
    assert (odds["lower"][0], odds["upper"][0]) == (-np.inf, np.inf)
    effect = decide("wald_interval", M.Normal(n=8), DATA, "theta / sd")
    np.testing.assert_allclose(effect["se"], np.sqrt((1 + effect["estimate"] ** 2 / 2) / 8), rtol=1e-7)
    design = np.c_[np.ones(8), np.arange(8)]
    fitted = decide("wald_interval", M.Regression(x=design, sd=2), DATA, "theta[0] + 9 * theta[1]")
    np.testing.assert_allclose(fitted["se"], 2 * np.sqrt([1, 9] @ np.linalg.solve(design.T @ design, [1, 9])), 1e-7)


@pytest.mark.parametrize(("null", "side"), [(0.5, "two-sided"), ([-np.inf, 0.5], "greater"), ([0.5, np.inf], "less")])
def test_t_test_matches_scipy(null, side):
    expected = stats.ttest_1samp(DATA, 0.5, axis=1, alternative=side).pvalue
    for model in (M.Normal(n=8), M.Normal(n=8, sd=1)):
        found = decide({"use": "t_test", "alpha": 0.4}, model, DATA, losses=[{"use": "hypothesis", "null": null}])
        np.testing.assert_array_equal(found["reject"], expected <= 0.4)
        np.testing.assert_allclose(p_values({"use": "t_test", "null": null}, model, DATA), expected)


@pytest.mark.parametrize(("null", "edge"), [(1, 1), ([-np.inf, 1], 1), ([1, np.inf], 1), ([0.5, 1], 1), ([1, 4], 1)])
def test_the_z_test_has_its_size_at_the_edge_of_any_null(null, edge):
    data = edge + 2 * special.ndtri((np.arange(100_000) + 0.5) / 100_000)[:, None]
    spec, model = {"use": "z_test", "null": null}, M.Normal(n=1, sd=2)
    found = decide(spec, model, data)
    assert found["reject"].mean() == pytest.approx(0.05, abs=2e-5)
    np.testing.assert_array_equal(found["reject"], p_values(spec, model, data) <= 0.05)


@given(st.integers(1, 60), st.floats(0.001, 0.999))
def test_the_exact_test_keeps_its_size_and_is_dual_to_clopper_pearson(n, null):
    x = np.arange(n + 1)
    reject = decide({"use": "exact_test", "null": null}, M.Binomial(n=n), x)["reject"]
    interval = decide("clopper_pearson", M.Binomial(n=n), x)
    assert stats.binom.pmf(x, n, null) @ reject <= 0.05 + 1e-12
    np.testing.assert_array_equal(reject, (null <= interval["lower"]) | (null >= interval["upper"]))


def test_one_sided_exact_tests():
    above = p_values({"use": "binomial_test", "null": [0, 0.3]}, M.Binomial(n=20), COUNTS)
    np.testing.assert_allclose(above, stats.binom.sf(COUNTS - 1, 20, 0.3))
    below = p_values({"use": "exact_test", "null": [4, np.inf]}, M.Poisson(), COUNTS[:, None])
    np.testing.assert_allclose(below, stats.poisson.cdf(COUNTS, 4))


def test_a_null_that_ends_where_the_range_ends_is_one_sided():
    wald = p_values({"use": "wald_test", "null": [0, 0.1]}, M.Binomial(n=20), np.array([3]))
    assert wald[0] == pytest.approx(stats.norm.sf(0.05 / np.sqrt(0.15 * 0.85 / 20)))


def test_the_likelihood_ratio_test_is_the_g_test():
    found = p_values({"use": "likelihood_ratio_test", "null": 0.3}, M.Binomial(n=20), COUNTS)
    expected = stats.power_divergence([COUNTS, 20 - COUNTS], [[6], [14]], lambda_="log-likelihood").pvalue
    np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("spec", "model", "target", "message"),
    [
        ("z_interval", M.Normal(n=5), "theta", 'Use "t_interval"'),
        ("t_interval", M.Binomial(n=5), "theta", "sample of two or more"),
        ("t_interval", M.Regression(x=[1, 2, 3]), "theta", "sample of two or more"),
        ("wilson", M.Normal(n=5), "theta", "binomial or Poisson"),
        ("clopper_pearson", M.Binomial(n=5), "theta * (1 - theta)", "only rises or only falls"),
        ("wald_interval", M.Uniform(n=5), "theta", "information"),
        ("wald_interval", M.Normal(n=5), "new_observation", "not a function of the parameters"),
        ("sample_median", M.Binomial(n=5), "theta", "no median"),
        ("sample_mean", M.Regression(x=np.eye(3)), "theta", "gives one number"),
        ("z_test", M.Normal(n=5, sd=1), "theta", "Say which to test"),
        ({"use": "z_test", "null": 0}, M.NormalMeans(p=2), "theta", "for one number"),
        ({"use": "likelihood_ratio_test", "null": 0}, M.Normal(n=5), "theta", "only parameter"),
        ("plug_in", M.Normal(n=5), "theta", "new_observation"),
    ],
)
def test_what_does_not_apply_is_refused_with_the_mend(spec, model, target, message):
    with pytest.raises(rs.InputError, match=message):
        rule_for(spec, model, target)


def test_log_odds_risks_at_a_rare_event():
    estimators = {"MLE": "mle", "Add a half": lambda x: np.log((x + 0.5) / (20.5 - x))}
    study = rs.Study(model=M.Binomial(n=20), truth={"theta": 0.02}, target="logit(theta)", estimators=estimators)
    mle, half = study.run(workers=1).risk.itertuples()
    assert (mle.status, mle.estimate) == ("infinite", np.inf)
    assert abs(half.estimate - 0.7275) < 4 * half.mcse
