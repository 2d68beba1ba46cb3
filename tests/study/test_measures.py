"""measures.csv and estimates.csv, against closed forms and against each measure's definition."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import riskstudy as rs

NORMAL = {"use": "normal", "n": 10, "sd": 1}
BINOMIAL = {"use": "binomial", "n": 20}
Z = stats.norm.ppf(0.975)


def run(estimators, model=NORMAL, theta=0.0, **keys):
    return rs.Study(model=model, truth={"theta": theta}, estimators=estimators, **keys).run(workers=1, progress=False)


def measures(estimator, **keys):
    return run({"it": estimator}, **keys).measures.set_index("measure")


def batched(function):
    return {"use": function, "vectorized": True}


def mean_and_se(x):
    return {"estimate": x.mean(axis=1), "se": x.std(axis=1, ddof=1) / np.sqrt(x.shape[1])}


def shifted(x):
    mean = x.mean(axis=1) + 0.3
    return {"estimate": mean, "se": np.full(len(x), 0.25), "p_value": 2 * stats.norm.sf(abs(mean) / 0.25), "k": x[:, 0]}


def skewed(x):
    estimate = (x[:, :3] ** 2).mean(axis=1)
    return {
        "estimate": estimate,
        "lower": estimate - 0.4,
        "upper": 1.1 * estimate + 0.3,
        "se": estimate,
        "reject": estimate > 2,
    }


@pytest.mark.parametrize("method", ["monte_carlo", "sobol"])
def test_every_measure_matches_its_closed_form(method):
    table = run(
        {"first": batched(lambda x: x[:, 0]), "it": batched(shifted)}, replications=50_000, method=method
    ).measures
    table = table[table.estimator == "it"].set_index("measure")
    sd, reach = np.sqrt(0.1), Z * 0.25
    coverage = stats.norm(0.3, sd).cdf(reach) - stats.norm(0.3, sd).cdf(-reach)
    truth = {
        "bias": 0.3,
        "variance": 0.1,
        "empirical_se": sd,
        "mse": 0.19,
        "rmse": np.sqrt(0.19),
        "relative_precision": 900,
        "model_se": 0.25,
        "model_se_error": 100 * (0.25 / sd - 1),
        "coverage": coverage,
        "bias_eliminated_coverage": 2 * stats.norm.cdf(reach / sd) - 1,
        "interval_length": 2 * reach,
        "rejection_rate": 1 - coverage,
        "mean k": 0,
    }
    assert list(table.index) == list(truth)
    assert (table.status == "ok").all()
    assert (abs(table.estimate - pd.Series(truth)) <= 4 * table.mcse + 1e-12).all()


@given(st.integers(2, 3000), st.integers(0, 100))
def test_measures_are_those_of_the_kept_estimates(replications, seed):
    results = run({"it": batched(mean_and_se)}, theta=2.0, replications=replications, seed=seed, keep="estimates")
    kept, table = results.estimates, results.measures.set_index("measure")
    error = kept.estimate - kept.true_value
    by_hand = {
        "bias": error.mean(),
        "empirical_se": error.std(),
        "rmse": np.sqrt((error**2).mean()),
        "model_se": np.sqrt((kept.se**2).mean()),
        "coverage": (abs(error) <= Z * kept.se).mean(),
        "bias_eliminated_coverage": (abs(error - error.mean()) <= Z * kept.se).mean(),
    }
    assert table.estimate[list(by_hand)].to_dict() == pytest.approx(by_hand, rel=1e-9)
    assert table.mcse["bias"] == pytest.approx(error.sem())
    assert list(kept.replicate) == list(range(replications))


def test_each_error_matches_the_spread_over_reruns_for_skewed_estimates():
    def rerun_by_hand(rng):
        x = rng.normal(0.5, 1, (3000, 10))
        estimate, lower, upper, se, reject = skewed(x).values()
        sd, model_se, mse = estimate.std(ddof=1), np.sqrt(np.mean(se**2)), np.mean((estimate - 0.5) ** 2)
        return {
            "bias": estimate.mean() - 0.5,
            "variance": sd**2,
            "empirical_se": sd,
            "mse": mse,
            "rmse": np.sqrt(mse),
            "relative_precision": 100 * (np.median(x, axis=1).var(ddof=1) / sd**2 - 1),
            "model_se": model_se,
            "model_se_error": 100 * (model_se / sd - 1),
            "coverage": np.mean((lower <= 0.5) & (upper >= 0.5)),
            "bias_eliminated_coverage": np.mean((lower <= estimate.mean()) & (upper >= estimate.mean())),
            "interval_length": np.mean(upper - lower),
            "rejection_rate": reject.mean(),
        }

    reruns = pd.DataFrame(map(rerun_by_hand, np.random.default_rng(0).spawn(600)))
    estimators = {"median": "sample_median", "it": batched(skewed)}
    table = pd.concat(run(estimators, theta=0.5, replications=3000, seed=seed).measures for seed in range(20))
    stated = table[table.estimator == "it"].groupby("measure").mcse.agg(["mean", "sem"])
    ratios = stated.div(reruns.std(), axis=0)
    allowed = 4 * np.hypot(ratios["sem"], 1 / np.sqrt(2 * len(reruns)))
    assert (abs(ratios["mean"] - 1) < allowed).all(), ratios
    normal_theory = reruns.empirical_se.mean() / np.sqrt(2 * 2999)
    assert normal_theory < 0.7 * reruns.empirical_se.std()


def test_a_missing_standard_error_leaves_the_estimate_in_and_each_measure_has_its_own_count():
    def sometimes(x):
        return {"estimate": x.mean(), "se": None if x[0] > 0 else 0.3}

    results = run({"it": sometimes, "mean": "sample_mean"}, replications=2000, keep="estimates")
    table, mean = (rows.set_index("measure") for _, rows in results.measures.groupby("estimator"))
    with_se = results.estimates.se.notna().sum()
    assert 900 < with_se < 1100
    for name in ("bias", "mse"):
        assert (table.replications[name], table.status[name]) == (2000, "ok")
        assert table.estimate[name] == pytest.approx(mean.estimate[name])
    for name in ("model_se", "coverage", "bias_eliminated_coverage", "interval_length"):
        assert (table.replications[name], table.status[name]) == (with_se, "conditional")
    assert table.estimate["model_se"] == pytest.approx(0.3)
    assert not results.failed


def raises_at_zero(x):
    return 1 / int(x) and x / 20


def test_failures_show_in_every_measure():
    policies = {"failed": None, "conditional": "drop", "ok": "mle"}
    estimators = {status: {"use": raises_at_zero, "on_failure": policy} for status, policy in policies.items()}
    table = run(estimators, BINOMIAL, 0.02).measures
    assert (table.status == table.estimator)[table.measure != "relative_precision"].all()
    assert table[table.status == "failed"].estimate.isna().all()
    bias = table[table.measure == "bias"].set_index("estimator")
    some = stats.binom.sf(0, 20, 0.02)
    assert abs(bias.estimate["conditional"] - (0.02 / some - 0.02)) < 4 * bias.mcse["conditional"]
    assert abs(bias.replications["conditional"] - 10_000 * some) < 200
    assert abs(bias.estimate["ok"]) < 4 * bias.mcse["ok"]


def test_a_failing_test_fails_the_run_even_where_no_loss_reads_it():
    results = run({"it": lambda x: {"p_value": np.nan if x[0] > 2 else 0.5}})
    assert list(results.measures.status) == ["failed"]
    assert results.failed


@pytest.mark.parametrize("loss", ["squared", "absolute", {"use": "window", "half_width": 1}])
def test_cauchy_errors_never_get_a_trusted_mse(loss):
    for seed in range(10):
        table = measures(batched(lambda x: x[:, 0] / x[:, 1]), loss=loss, seed=seed, replications=2000)
        assert (table.status == "heavy_tail").all()
        assert table.mcse.isna().all()


def test_an_infinite_variance_is_flagged_whatever_the_loss():
    student = batched(lambda x: x[:, 0] / np.sqrt((x[:, 1:3] ** 2).mean(axis=1)))
    assert measures(student, loss={"use": "window", "half_width": 1}).status["mse"] == "heavy_tail"


def test_an_infinite_error_too_rare_to_be_drawn_makes_the_mse_infinite():
    table = measures("mle", model=BINOMIAL, theta=0.5, target="logit(theta)", replications=100)
    assert (table.estimate[["variance", "mse", "rmse"]] == np.inf).all()
    assert (table.status != "ok").all()


def test_one_replication_has_no_error_and_no_variance():
    table = measures(batched(mean_and_se), replications=1)
    assert table.mcse.isna().all()
    assert np.isnan(table.estimate["variance"])
    assert np.isfinite(table.estimate["bias"])


@pytest.mark.parametrize("offset", [1e3, 1e6, 1e9])
def test_a_huge_bias_does_not_spoil_the_variance(offset):
    table = measures(batched(lambda x: x.mean(axis=1) + offset))
    assert abs(table.estimate["variance"] - 0.1) < 4 * table.mcse["variance"] < 0.1


def test_a_constant_has_no_variance():
    assert measures(lambda x: 0.1, theta=0.7).estimate["empirical_se"] == 0


def test_a_rate_with_no_events_keeps_an_error_and_a_p_value_at_the_level_rejects():
    never = measures(lambda x: {"reject": False}, replications=500).loc["rejection_rate"]
    assert (never.estimate, never.mcse) == (0, 1 / 500)
    assert measures(lambda x: {"p_value": 0.1}, level=0.9).estimate["rejection_rate"] == 1


@pytest.mark.parametrize("ends", [{"lower": -0.5}, {"upper": 0.5}, {"lower": -0.5, "upper": np.inf}])
def test_one_sided_intervals(ends):
    table = measures(batched(lambda x: {name: x.mean(axis=1) + shift for name, shift in ends.items()}))
    assert abs(table.estimate["coverage"] - stats.norm.cdf(0.5 * np.sqrt(10))) < 4 * table.mcse["coverage"]
    assert table.estimate.get("interval_length", np.inf) == np.inf


def test_bias_eliminated_coverage_of_a_skewed_estimate():
    row = measures(batched(skewed), replications=40_000).loc["bias_eliminated_coverage"]
    assert abs(row.estimate - integrate.quad(stats.chi2(3, scale=1 / 3).pdf, 0.7 / 1.1, 1.4)[0]) < 4 * row.mcse


def test_wald_coverage_on_counts():
    """Brown, Cai and DasGupta (2001): 0.919 at n = 40 and θ = 0.5."""
    wald = lambda x: {"estimate": x / 40, "se": np.sqrt(x * (40 - x) / 40**3)}  # noqa: E731
    row = measures(wald, model={"use": "binomial", "n": 40}, theta=0.5, replications=100_000).loc["coverage"]
    assert abs(row.estimate - 0.9193) < 4 * row.mcse
    estimators = {"half": lambda x: x / 80, "Wald": wald}
    table = run(estimators, {"use": "binomial", "n": 40}, 0.5, method="exact").measures
    exact = table[table.estimator == "Wald"].set_index("measure")
    known = {"bias": 0, "variance": 1 / 160, "relative_precision": -75, "model_se": np.sqrt(39 / 6400)}
    known["coverage"] = stats.binom.pmf(range(15, 26), 40, 0.5).sum()
    assert exact.estimate[list(known)].to_dict() == pytest.approx(known)
    assert (exact.mcse == 0).all()
    assert (exact.status == "ok").all()


def test_a_vector_has_coverage_averaged_over_coordinates():
    interval = lambda x: {"estimate": x, "se": np.array([1.0, 1.0, 0.0])}  # noqa: E731
    table = measures(interval, model={"use": "normal_means", "p": 3}, theta=[0, 1, 2])
    assert list(table.index) == ["coverage", "interval_length"]
    assert abs(table.estimate["coverage"] - 0.95 * 2 / 3) < 4 * table.mcse["coverage"]


def test_precision_is_relative_to_the_reference_at_the_same_point():
    grid = {"c": np.linspace(1, 2, 3), "mu": np.arange(400)}
    estimators = {"scaled": {"use": lambda x, c: c * x.mean(axis=1), "vectorized": True, "c": "$c"}, "mean": "mle"}
    table = run(
        estimators, theta="$mu", grid=grid, replications=20, report={"reference": "mean"}, challenge=False
    ).measures
    table = table[table.measure == "relative_precision"]
    assert (len(table), set(table.estimator)) == (1200, {"scaled"})
    assert table.estimate.to_numpy() == pytest.approx(100 * (table.c.to_numpy() ** -2 - 1), abs=1e-8)


def test_kept_estimates_of_vectors_and_under_priors_give_the_risks(tmp_path):
    results = rs.Study(
        grid={"se": [1, 2]},
        model={"use": "normal_means", "p": 3, "sd": "$se"},
        truth={"theta": [0, 1, 5]},
        bayes_risk={"wide": {"use": "normal", "mean": 0, "sd": 3}},
        estimators={
            "JS": {"use": "james_stein", "positive_part": True},
            "=half": lambda x: {"estimate": x / 2, "se": x**2},
        },
        replications=3,
        keep="estimates",
    ).run(out=tmp_path, progress=False)
    kept = results.estimates
    assert list(kept) == ["se", "prior", "estimator", "replicate", "coordinate", "true_value", "estimate", "se_"]
    squares = ((kept.estimate - kept.true_value) ** 2).groupby(
        [kept.prior.notna(), kept.se, kept.estimator], sort=False
    )
    assert list(squares.sum() / 3) == pytest.approx([*results.risk.estimate, *results.bayes_risk.estimate])
    pd.testing.assert_frame_equal(rs.read_results(tmp_path).estimates, kept)


def test_a_failed_replicate_is_kept_as_an_empty_row():
    kept = run({"it": raises_at_zero, "all": lambda x: 1 / 0, "MLE": "mle"}, BINOMIAL, 0.05, keep="estimates").estimates
    own, none, mle = (kept[kept.estimator == name].estimate.to_numpy() for name in ("it", "all", "MLE"))
    np.testing.assert_array_equal(own, np.where(mle == 0, np.nan, mle))
    assert np.isnan(none).all()
