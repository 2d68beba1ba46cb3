"""Rules that act on a posterior."""

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import riskstudy as rs
from riskstudy.estimators.base import Estimator, Problem
from riskstudy.losses.base import Loss
from riskstudy.models.target import Target
from riskstudy.posteriors.base import IMPOSSIBLE, IMPROPER

M = rs.models
BETA, NORMAL = {"use": "beta", "a": 2, "b": 3}, {"use": "normal", "mean": 1, "sd": 2}
REFERENCE = {"theta": "flat", "sd": "scale_invariant"}
DATA = np.random.default_rng(3).normal(0.4, 2, size=(3, 8))
COUNTS = np.array([0, 7, 20])
TWO_PEAKS = {
    "use": "mixture",
    "components": [{"use": "normal", "mean": -3, "sd": 0.3}, {"use": "normal", "mean": 3, "sd": 0.5}],
    "weights": [0.5, 0.5],
}


def rule_for(use, prior, model, target="theta", losses=("squared",), **options):
    problem = Problem(model, Target.parse(target, model), tuple(map(Loss.parse, losses)))
    return Estimator.parse({"use": use, "prior": prior, **options}).rule(problem)


def decide(use, prior, model, data, target="theta", **options):
    rule = rule_for(use, prior, model, target, **options)
    decided = rule.decide(model.statistic(data), **{"rng": np.random.default_rng(0)} if rule.needs else {})
    assert rule.gives == (set(decided) if isinstance(decided, dict) else {"estimate"})
    return decided


@pytest.mark.parametrize("method", ["auto", "quadrature"])
def test_summaries_of_a_beta_posterior(method):
    def of(use):
        return decide(use, BETA, M.Binomial(n=20), np.array([7]), method=method)

    found = [of(f"posterior_{name}")[0] for name in ("mean", "median", "mode")]
    assert found == pytest.approx([0.36, 0.356211, 8 / 23], abs=5e-7)
    for use, ends in {"credible_interval": (0.187993, 0.553220), "hpd_interval": (0.181040, 0.545026)}.items():
        assert (of(use)["lower"][0], of(use)["upper"][0]) == pytest.approx(ends, abs=5e-7)


def test_hpd_with_the_mode_at_the_boundary():
    found = decide("hpd_interval", "flat", M.Binomial(n=10), np.array([0]))
    assert (found["lower"][0], found["upper"][0]) == pytest.approx((0, 0.238404), abs=5e-7)


@pytest.mark.parametrize(
    ("target", "function"),
    [
        ("logit(theta)", special.logit),
        ("theta * (1 - theta)", lambda t: t * (1 - t)),
        ("theta > 0.3", lambda t: t > 0.3),
        (lambda theta: max(theta, 0.3), lambda t: max(t, 0.3)),
    ],
)
def test_the_posterior_mean_of_a_function_is_not_the_function_of_the_mean(target, function):
    expected = [
        integrate.quad(lambda t, x=x: function(t) * stats.beta.pdf(t, x + 2, 23 - x), 0, 1, points=[0.3])[0]
        for x in COUNTS
    ]
    np.testing.assert_allclose(decide("posterior_mean", BETA, M.Binomial(n=20), COUNTS, target), expected, rtol=1e-7)


def test_the_median_follows_a_monotone_target_and_the_mode_does_not():
    model, a, b = M.Binomial(n=20), COUNTS + 2, 23 - COUNTS
    median = decide("posterior_median", BETA, model, COUNTS, "logit(theta)")
    np.testing.assert_allclose(median, special.logit(stats.beta.median(a, b)))
    np.testing.assert_allclose(decide("posterior_mode", BETA, model, COUNTS, "logit(theta)"), np.log(a / b), atol=1e-4)


def test_targets_beside_a_nuisance_parameter():
    squares, model = 8 * DATA.var(axis=1), M.Normal(n=8)
    np.testing.assert_allclose(decide("posterior_mean", REFERENCE, model, DATA, "sd**2"), squares / 5, rtol=1e-7)
    stein = decide("bayes", REFERENCE, model, DATA, "sd**2", loss="entropy")["estimate"]
    np.testing.assert_allclose(stein, squares / 7, rtol=1e-6)
    effect = DATA.mean(axis=1) * stats.chi.mean(7) / np.sqrt(squares)
    np.testing.assert_allclose(decide("posterior_mean", REFERENCE, model, DATA, "theta / sd"), effect, atol=1e-3)


def test_targets_of_a_vector():
    model, means, variance = M.NormalMeans(p=8), 0.8 * DATA + 0.2, 0.8
    np.testing.assert_allclose(decide("posterior_mean", NORMAL, model, DATA, "theta[1]"), means[:, 1])
    np.testing.assert_allclose(decide("posterior_mean", NORMAL, model, DATA, "theta**2"), means**2 + variance)
    contrast = decide("posterior_mean", NORMAL, model, DATA, "theta[0] - theta[1]")
    np.testing.assert_allclose(contrast, means[:, 0] - means[:, 1])
    interval = decide("credible_interval", NORMAL, model, DATA, level=0.5)
    np.testing.assert_allclose([interval["lower"], interval["upper"]], stats.norm.interval(0.5, means, variance**0.5))


@pytest.mark.parametrize(
    ("loss", "offset"),
    [
        ("squared", 0),
        ("absolute", 0),
        ({"use": "linex", "c": 3}, -1.5 * 0.8),
        ({"use": "quantile", "q": 0.9}, stats.norm.ppf(0.9) * 0.8**0.5),
    ],
)
def test_normal_bayes_rules_are_linear_and_know_their_risk(loss, offset):
    rule = rule_for("generalized_bayes", NORMAL, M.Normal(n=1, sd=1), losses=[loss])
    assert rule.decide(np.array([2.0]))[0] == pytest.approx(1.8 + offset)
    assert rule.risk(rs.losses.Squared(), np.array([1.0]))[0] == pytest.approx(0.64 + offset**2)


def test_a_posterior_mean_that_commutes_with_rotations_has_a_radial_form():
    rule, lengths = rule_for("posterior_mean", "harmonic", M.NormalMeans(p=8)), np.linalg.norm(DATA, axis=1)
    np.testing.assert_allclose(rule.radial(lengths), np.linalg.norm(rule.decide(DATA), axis=1))


def test_the_best_window_sits_on_one_of_two_peaks():
    model, data = M.Normal(n=1, sd=10), np.array([[0.0], [8.0]])
    found = decide("bayes", TWO_PEAKS, model, data, loss={"use": "window", "half_width": 0.5})
    np.testing.assert_allclose(found["estimate"], [-3 / (1 + 0.3**2 / 100), 3 + 5 / 401], atol=1e-6)
    np.testing.assert_allclose(found["upper"] - found["lower"], 1)


def test_a_region_in_two_pieces_gives_the_shortest_interval_and_says_so():
    model, data = M.Normal(n=1, sd=1e6), np.array([[0.0]])
    found = decide("hpd_interval", TWO_PEAKS, model, data, level=0.9)

    def length(below):
        return stats.norm.ppf(2 * (below + 0.9) - 1, 3, 0.5) - stats.norm.ppf(2 * below, -3, 0.3)

    shortest = optimize.minimize_scalar(length, bounds=(1e-9, 0.1), options={"xatol": 1e-10}).fun
    assert found["upper"][0] - found["lower"][0] == pytest.approx(shortest, rel=1e-7)
    assert found["hpd_pieces"][0] == 2


def test_a_one_sided_bayes_test_under_the_flat_prior_is_the_z_test():
    loss = {"use": "hypothesis", "null": [-np.inf, 0], "false_rejection": 19}
    data = np.array([[1.64], [1.65], [30]])
    found = decide("bayes", "flat", M.Normal(n=1, sd=1), data, loss=loss)
    np.testing.assert_array_equal(found["reject"], [0, 1, 1])
    np.testing.assert_allclose(found["null_probability"], stats.norm.sf(data[:, 0]))


def test_predictions():
    model, new = M.Normal(n=8, sd=2), "new_observation"
    mean, sd = (2 * DATA.mean(axis=1) + 0.25) / 2.25, np.sqrt(4 + 1 / 2.25)
    np.testing.assert_allclose(decide("posterior_mean", NORMAL, model, DATA, new), mean)
    interval = decide("credible_interval", NORMAL, model, DATA, new)
    np.testing.assert_allclose([interval["lower"], interval["upper"]], stats.norm.interval(0.95, mean, sd))
    law = decide("posterior_predictive", BETA, M.Binomial(n=20), COUNTS, new)["predictive"]
    np.testing.assert_allclose(law.log_pdf(5), stats.betabinom.logpmf(5, 20, COUNTS + 2, 23 - COUNTS))


def test_a_sampler_can_stand_behind_any_rule():
    data = np.tile(DATA[:1], (64, 1))
    found = decide("bayes", REFERENCE, M.Normal(n=8), data, method="gibbs", loss={"use": "quantile", "q": 0.8})
    found, exact = found["estimate"], stats.t.ppf(0.8, 7, DATA[0].mean(), stats.sem(DATA[0]))
    assert abs(found.mean() - exact) < 4 * stats.sem(found)


def test_an_improper_posterior_is_a_failure_that_says_so():
    estimators = {"Haldane": {"use": "posterior_mean", "prior": "scale_invariant"}}
    study = rs.Study(model=M.Poisson(), truth={"theta": 1}, estimators=estimators, replications=200)
    results = study.run(workers=1)
    assert results.risk.status[0] == "failed"
    assert list(results.failures.message) == [IMPROPER]


def test_each_failed_row_gives_its_own_cause():
    model = M.Location(family="uniform", n=2)
    rule = rule_for("posterior_mean", {"use": "uniform", "low": -1, "high": 1}, model, "log(theta)")
    found = rule.decide(np.array([[1.2, 1.3], [9, 9.1], [0.1, 0.2]]))
    assert found["estimate"][0] == pytest.approx(integrate.quad(np.log, 0.3, 1)[0] / 0.7)
    assert list(found.reasons) == ["", IMPOSSIBLE, "the target has no posterior mean"]


@pytest.mark.parametrize(
    ("use", "options", "message"),
    [
        ("bayes", {"losses": ["squared", "absolute"]}, "Say which to minimise"),
        ("bayes", {"loss": {"use": "hypothesis", "null": 0}}, "gives the null 0 no probability"),
        ("bayes", {"loss": {"use": lambda t, a: a, "scores": "se"}}, "a Bayes action can be found for"),
        ("posterior_predictive", {}, "new_observation"),
        ("posterior_mean", {"method": "magic"}, "method"),
    ],
)
def test_mistakes_are_explained(use, options, message):
    with pytest.raises(rs.InputError, match=message):
        rule_for(use, NORMAL, M.Normal(n=3, sd=1), **options)
