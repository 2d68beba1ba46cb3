"""`riskstudy summarise`, against the formulas of Morris, White and Crowther (2019, table 6)."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import riskstudy as rs
from riskstudy.cli import app

N = 4000


@pytest.fixture
def replicates():
    rng = np.random.default_rng(0)
    shared = rng.normal(size=N)
    estimates = {"A": 0.5 + 0.2 * shared, "B": 0.55 + 0.12 * shared + 0.1 * rng.normal(size=N)}
    return pd.concat(
        pd.DataFrame({"rep": range(N), "method": method, "b": b, "se": rng.uniform(0.15, 0.2, N)})
        for method, b in estimates.items()
    ).reset_index(drop=True)


@pytest.fixture
def summarise(tmp_path):
    def call(table, *options, **csv):
        path = tmp_path / "replicates.csv"
        path.write_text(table) if isinstance(table, str) else table.to_csv(path, index=False, **csv)
        result = CliRunner().invoke(app, ["summarise", str(path), "--out", str(tmp_path / "out"), *options])
        assert result.exit_code in (0, 2), result.exception
        if result.exit_code == 0:
            result.table = pd.read_csv(tmp_path / "out" / "measures.csv").set_index(["estimator", "measure"])
        return result

    return call


USUAL = ("--true", "0.5", "--estimate", "b")


def test_on_normal_estimates_it_agrees_with_the_published_formulas(replicates, summarise):
    table = summarise(replicates, *USUAL).table.loc["B"]
    a, b = (rows for _, rows in replicates.groupby("method"))
    empirical, model, z = b.b.std(), np.sqrt((b.se**2).mean()), stats.norm.ppf(0.975)
    gain, correlation = a.b.var() / b.b.var(), np.corrcoef(a.b, b.b)[0, 1]
    spread_of_se = (b.se**2).var() / (4 * N * model**4)
    published = {
        "bias": (b.b.mean() - 0.5, b.b.sem()),
        "empirical_se": (empirical, empirical / np.sqrt(2 * (N - 1))),
        "mse": (((b.b - 0.5) ** 2).mean(), ((b.b - 0.5) ** 2).sem()),
        "relative_precision": (100 * (gain - 1), 200 * gain * np.sqrt((1 - correlation**2) / (N - 1))),
        "model_se": (model, model * np.sqrt(spread_of_se)),
        "model_se_error": (100 * (model / empirical - 1), 100 * model / empirical * np.sqrt(spread_of_se + 0.5 / N)),
    }
    for name, hits in {
        "coverage": abs(b.b - 0.5) <= z * b.se,
        "bias_eliminated_coverage": abs(b.b - b.b.mean()) <= z * b.se,
        "rejection_rate": abs(b.b) >= z * b.se,
    }.items():
        published[name] = hits.mean(), np.sqrt(hits.mean() * (1 - hits.mean()) / N)
    for name, (estimate, error) in published.items():
        assert table.estimate[name] == pytest.approx(estimate, rel=1e-9)
        # The paper's errors assume a kurtosis of 3, where ours estimate it: that differs by about 3% at this size.
        assert table.mcse[name] == pytest.approx(error, rel=0.1)


def test_neither_the_order_of_rows_nor_a_european_spreadsheet_changes_anything(replicates, summarise):
    plain = summarise(replicates, *USUAL).table
    other = summarise(replicates.sort_values("b"), *USUAL, "--reference", "A", sep=";", decimal=",").table
    pd.testing.assert_frame_equal(other.loc[plain.index], plain)


def test_it_repeats_a_study_from_its_kept_estimates(tmp_path, summarise):
    def with_se(x):
        return {"estimate": np.median(x, axis=1), "se": x.std(axis=1) / 2}

    results = rs.Study(
        grid={"n": [5, 8], "mu": [0.5, 2]},
        model={"use": "normal", "n": "$n", "sd": 1},
        truth={"theta": "$mu"},
        estimators={"mean": "mle", "median": {"use": with_se, "vectorized": True}},
        replications=700,
        keep="estimates",
    ).run(progress=False)
    table = summarise(results.estimates, "--by", "n", "--by", "mu").table.reset_index()
    table = table[table.measure != "rejection_rate"].reset_index(drop=True)
    columns = ["n", "mu", "estimator", "measure", "estimate", "replications"]
    pd.testing.assert_frame_equal(table[columns], results.measures[columns], check_dtype=False)
    assert 'If "mu" tells them apart' in summarise(results.estimates, "--by", "n").output


def test_each_measure_states_its_own_count(replicates, summarise):
    replicates.loc[:9, "se"] = replicates.loc[20:22, "b"] = np.nan
    table = summarise(replicates, *USUAL).table
    assert table.loc["A"].replications[["bias", "model_se", "coverage"]].tolist() == [N - 3, N - 13, N - 13]
    assert set(table.loc["A"].status) == {"conditional"}
    assert table.loc["B"].status[["bias", "relative_precision"]].tolist() == ["ok", "conditional"]


def test_a_method_with_no_estimates_has_failed_and_heavy_tails_show(replicates, summarise):
    replicates["b"] = np.where(replicates.method == "A", np.nan, np.random.default_rng(0).standard_cauchy(2 * N))
    table = summarise(replicates, *USUAL).table
    assert set(table.loc["A"].status) == {"failed"}
    assert table.loc["B"].status["mse"] == "heavy_tail"


def test_degrees_of_freedom_level_and_null(replicates, summarise):
    table = summarise(replicates, *USUAL, "--df", "4", "--level", "0.8", "--null", "0.5").table.loc["A"].estimate
    a = replicates[:N]
    assert table["coverage"] == pytest.approx((abs(a.b - 0.5) <= stats.t.ppf(0.9, 4) * a.se).mean())
    assert table["rejection_rate"] == pytest.approx(1 - table["coverage"])


def test_rows_that_cannot_be_paired_get_no_relative_precision(replicates, summarise):
    result = summarise(replicates.drop(columns="rep")[1:], *USUAL)
    assert "relative_precision" not in result.table.loc["B"].index
    assert "--replicate" in result.output


@pytest.mark.parametrize(
    ("text", "options", "said"),
    [
        ("b\n1\n2\n", ("--true", "0"), "--estimate COLUMN"),
        ("estimate\n1\n2\n", (), "--true VALUE"),
        ("estimate\n1\n2\n", ("--true", "nan"), "finite"),
        ("estimate\n1\n2\n", ("--true", "0", "--level", "95"), "between 0 and 1"),
        ("estimate,se\n1,1\n2,-1\n", ("--true", "0"), 'row 3, column "se"'),
        ("lower,upper\n1,2\n2,1\n", ("--true", "0"), "above the upper end"),
        ("estimate,method\n1,CC\n2,CC\n3,cc\n", ("--true", "0"), '"cc" looks like "CC"'),
        ("estimate,method\n1,CC\n2,CC\n", ("--true", "0", "--reference", "C"), 'Did you mean "CC"'),
        ("estimate,status\n1,a\n2,b\n", ("--true", "0", "--by", "status"), "a column of the result"),
    ],
)
def test_bad_input_names_the_mend(summarise, text, options, said):
    result = summarise(text, *options)
    assert result.exit_code == 2
    assert said in result.output


def test_a_file_of_the_users_is_not_overwritten(tmp_path, summarise):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "measures.csv").write_text("mine")
    assert summarise("estimate\n1\n2\n", "--true", "0").exit_code == 2
    assert (tmp_path / "out" / "measures.csv").read_text() == "mine"


def test_methods_that_fill_different_columns_get_the_measures_of_their_study(summarise):
    estimators = {
        "Interval": {"use": "credible_interval", "prior": "flat"},
        "Test": {"use": "exact_test", "null": 0.5},
        "Mine": lambda x: {"estimate": x / 20, "se": 0.1},
    }
    keys = {"model": rs.models.Binomial(n=20), "truth": {"theta": 0.3}, "replications": 200}
    results = rs.Study(estimators=estimators, keep="estimates", **keys).run(workers=1)
    table = summarise(results.estimates).table
    expected = results.measures.set_index(["estimator", "measure"]).estimate
    assert set(table.status) == {"ok"}
    np.testing.assert_allclose(table.estimate[expected.index], expected)
