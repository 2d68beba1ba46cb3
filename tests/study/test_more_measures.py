"""Measures by coordinate, under a prior and on request, against closed forms and each replicate's values."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import riskstudy as rs
from riskstudy.data.summarise import summarise
from riskstudy.engine.sums import medians
from riskstudy.report.summary import Findings
from riskstudy.report.tables import paper_tables

EXTRAS = ["median_bias", "median_absolute_error", "relative_bias"]
NORMAL = {"use": "normal", "n": 4, "sd": 1}
X = np.array([[1, -1.0], [1, 0], [1, 1], [1, 4]])
REGRESSION = {"model": {"use": "regression", "x": X.tolist(), "sd": 1}, "truth": {"theta": [1.0, -2.0]}}
Z = stats.norm.ppf(0.975)


def run(out=None, **keys):
    return rs.Study(**keys).run(workers=1, progress=False, out=out)


def batched(function):
    return {"use": function, "vectorized": True}


def z_test(x):
    mean = x.mean(axis=1)
    return {"estimate": mean, "se": np.full(len(x), 0.5), "reject": mean > Z / 2, "n": 2.0 + 2 * (x[:, 0] < 0)}


def squared_mean(x):
    return x.mean(axis=1) ** 2


def halved(y):
    estimate = y @ np.linalg.pinv(X).T / 2
    return {"estimate": estimate, "lower": estimate - 1, "upper": estimate + 1}


def close(row, value):
    return abs(row.estimate - value) < 4 * row.mcse + 1e-7


def test_each_coordinate_has_its_bias_mse_and_coverage():
    results = run(**REGRESSION, estimators={"OLS": "mle", "Half": batched(halved)})
    table = results.measures.query("estimator == 'Half'")
    sds = np.sqrt(np.diag(np.linalg.inv(X.T @ X))) / 2
    for coordinate, (bias, sd) in enumerate(zip([-0.5, 1], sds, strict=True)):
        rows = table[table.coordinate == coordinate].set_index("measure")
        assert close(rows.loc["bias"], bias)
        assert close(rows.loc["mse"], bias**2 + sd**2)
        assert close(rows.loc["coverage"], np.diff(stats.norm.cdf([-1, 1], bias, sd)).item())
        assert rows.estimate["relative_precision"] == pytest.approx(300)
    coverage = table.query("measure == 'coverage'").estimate
    assert coverage.iloc[0] == pytest.approx(coverage.iloc[1:].mean())
    assert table.query("measure == 'mse'").estimate.sum() == pytest.approx(results.risk.estimate[1])
    assert next(x for x in paper_tables(results) if x.source == "measures").headings[0] == "Coordinate"
    assert len(rs.plot.measure_curves(results, measure="bias", where={"coordinate": 1}).axes) == 1


def test_many_means_have_no_coordinates_unless_asked_and_a_factor_keeps_its_name():
    keys = {"model": {"use": "normal_means", "p": 2}, "estimators": {"Half": batched(lambda y: y / 2)}}
    assert "coordinate" not in run(**keys, truth={"norm": 1}, replications=10).measures
    keys |= {"grid": {"coordinate": [3]}, "truth": {"theta": [1, "$coordinate"]}}
    bias = run(**keys, by_coordinate=True, method="exact").measures.query("measure == 'bias'")
    assert bias[["coordinate", "coordinate_", "estimate"]].to_numpy() == pytest.approx(
        np.array([[3, 0, -0.5], [3, 1, -1.5]])
    )


def test_measures_under_a_prior_are_averages_over_it():
    results = run(
        model=NORMAL, bayes_risk={"P": {"use": "normal", "mean": 1, "sd": 2}}, estimators={"z": batched(z_test)}
    )
    assert list(results.bayes_measures) == ["prior", *results.measures]
    rows = results.bayes_measures.set_index("measure")
    assert close(rows.loc["coverage"], 0.95)
    assert close(rows.loc["rejection_rate"], stats.norm.sf(Z / 2, 1, np.hypot(2, 0.5)))
    assert close(rows.loc["mean n"], 2 + 2 * stats.norm.cdf(0, 1, np.hypot(2, 1)))
    found = Findings(results)
    assert any("the chance of rejecting (assurance) is 5" in text for text in found.leading + found.others)
    assert "bayes_measures" in [table.source for table in paper_tables(results)]


@pytest.mark.parametrize("method", ["monte_carlo", "exact"])
def test_a_credible_interval_covers_at_its_level_under_its_own_prior(method):
    prior = {"use": "beta", "a": 2, "b": 5}
    rule = {"use": "credible_interval", "prior": prior}
    keys = {"model": {"use": "binomial", "n": 6}, "loss": "interval_score", "method": method}
    table = run(**keys, bayes_risk={"P": prior}, estimators={"it": rule}).bayes_measures
    assert close(table.set_index("measure").loc["coverage"], 0.95)


@pytest.mark.parametrize("method", ["monte_carlo", "sobol"])
def test_medians_and_relative_bias_match_their_closed_forms(method):
    keys = {"model": NORMAL, "truth": {"theta": 2}, "estimators": {"MLE": "mle", "Square": batched(squared_mean)}}
    rows = run(**keys, extra_measures=EXTRAS, method=method, replications=2**17).measures
    rows = rows.set_index(["estimator", "measure"])
    assert close(rows.loc["MLE", "median_absolute_error"], 0.5 * stats.norm.ppf(0.75))
    assert close(rows.loc["Square", "median_bias"], stats.ncx2.median(1, 16) / 4 - 2)
    assert close(rows.loc["Square", "relative_bias"], 2.25 / 2)
    if method == "monte_carlo":  # The spacing of 2√n order statistics has a relative error of (2√n)^(−1/2).
        assert rows.mcse["MLE", "median_bias"] == pytest.approx(0.5 * np.sqrt(np.pi / 2 / 2**17), rel=4 / 724**0.5)


def test_a_study_and_summarise_give_the_samples_median(tmp_path):
    keys = {"model": {"use": "binomial", "n": 9}, "grid": {"p": [0, 0.3]}, "truth": {"theta": "$p"}}
    rules = {"MLE": "mle", "Noisy": lambda x, rng: x / 9 + rng.normal()}
    results = run(tmp_path, **keys, estimators=rules, extra_measures=EXTRAS, keep="estimates", replications=1000)
    errors = results.estimates.eval("estimate - true_value").groupby([results.estimates.p, results.estimates.estimator])
    summary = summarise(tmp_path / "estimates.csv", headings={"by": ["p"]}, extra_measures=EXTRAS).table
    for table in (results.measures, summary):
        assert table.query("measure == 'median_bias'").estimate.tolist() == pytest.approx(errors.median().tolist())
        assert table.query("measure == 'relative_bias'").status.tolist() == ["skipped", "skipped", "ok", "ok"]


def test_a_longer_run_from_the_cache_has_the_same_bytes(tmp_path):
    keys = REGRESSION | {"estimators": {"OLS": "mle"}, "extra_measures": EXTRAS}
    run(tmp_path, **keys, replications=40_000)
    longer = run(tmp_path, **keys, replications=70_000).measures
    pd.testing.assert_frame_equal(longer, run(**keys, replications=70_000).measures, check_exact=True)


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.sampled_from([0, 1e6]))
def test_merged_summaries_stay_small_and_keep_the_median(seed, shift):
    values = shift + np.random.default_rng(seed).standard_cauchy(2**16)
    summaries = [medians.summary_of(block) for block in values.reshape(64, -1)]
    while len(summaries) > 1:
        summaries = list(map(medians.merged, summaries[::2], summaries[1::2]))
    rank = np.sum(values <= medians.quantiles(summaries[0], np.array(0.5)))
    assert summaries[0].shape[1] <= 512
    assert abs(rank - 2**15) < 0.1 * np.sqrt(2**16) / 2  # A tenth of its Monte Carlo error.


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"extra_measures": "median"}, 'extra_measures: no extra measure "median".*median_bias'),
        ({"extra_measures": "median_bias", "method": "exact"}, "extra_measures: .* gives means"),
        ({"extra_measures": "median_bias"}, "extra_measures: .* Add by_coordinate = true"),
        ({"by_coordinate": True}, "by_coordinate: .* the limit is 256"),
    ],
)
def test_mistakes_are_refused(keys, message):
    with pytest.raises(rs.InputError, match=message):
        rs.Study(model={"use": "normal_means", "p": 300}, truth={"norm": 0}, estimators={"MLE": "mle"}, **keys)
