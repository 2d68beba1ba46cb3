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
        ("estimate\n1\n", ("--true", "0", "--true", "1"), "--true is given twice"),
        ("estimate,p\n1,a\n2,b\n", ("--true", "a=0", "--by", "p"), "p: a, b"),
        ("estimate,p\n1,a\n2,b\n", ("--true", "a=0", "--true", "b=1"), "given as --by"),
        ("estimate,p,q\n1,0,0\n2,1,1\n", ("--true=0=0", "--true=1=1", "--by=p", "--by=q"), "COLUMN:LEVEL=VALUE"),
        ("a,b,s\n1,2,3\n", ("--true", "0", "--estimate", "a", "--estimate", "b", "--se", "s"), "1 of --se"),
        ("a,b\n1,2\n", ("--true", "0", "--estimate", "a", "--estimate", "a"), "twice"),
        ("estimate,vi\n1,2\n", ("--true", "0", "--se", "vi"), "--variance vi"),
        ('"","rep","estimate","model"\n"1",1,0.1,"Cox"\n"2",1,0.2,"Exp"\n"3",2,0.3,"Cox"\n', ("--true=0",), '"model"'),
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


@pytest.mark.parametrize("df", ["", "Inf", "NA"])
def test_a_method_with_no_degrees_of_freedom_is_normal(summarise, df):
    text = f"method,estimate,se,df\nz,2.5,1,{df}\nz,0,1,{df}\nt,2.5,1,3\nt,0,1,3\n"
    table = summarise(text, "--true", "0", "--df", "df").table
    assert table.estimate[:, "coverage"].to_dict() == {"z": 0.5, "t": 1}


def test_a_wide_file_gives_the_table_of_the_long_one(replicates, summarise):
    long = summarise(replicates, *USUAL).table
    wide = replicates.pivot(index="rep", columns="method", values="b")
    wide[["var_A", "var_B"]] = replicates.pivot(index="rep", columns="method", values="se") ** 2
    options = ["--estimate", "A", "--estimate", "B", "--variance", "var_A", "--variance", "var_B"]
    pd.testing.assert_frame_equal(summarise(wide, "--true", "0.5", *options).table, long)
    table = summarise("a,b\n0,9\n2,11\n", "--true", "0", "--estimate", "a", "--estimate", "b").table
    assert table.estimate[:, "bias"].to_dict() == {"a": 1, "b": 10}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("estimate,par\n0,a\n2,a\n9,b\n11,b\n", "--by par --true a=0.5 --true b=-1"),
        ("estimate,par\n0,1\n2,1\n9,2.5\n11,2.5\n", "--by par --true par:1=0.5 --true par:2.5=-1"),
        ("a,b\n0,9\n2,11\n", "--estimate a --estimate b --true a=0.5 --true b=-1"),
        ("a,b,method\n0,9,M\n2,11,M\n", "--estimate a --estimate b --true a=0.5 --true b=-1"),
    ],
)
def test_each_level_may_have_its_own_true_value(summarise, text, options):
    assert summarise(text, *options.split()).table.estimate[:, "bias"].tolist() == [0.5, 11]


@pytest.mark.parametrize("writer", ["to_stata", "to_excel", "to_parquet"])
def test_files_from_other_programs_give_the_same_table(replicates, tmp_path, writer):
    ending = {"to_stata": "dta", "to_excel": "xlsx", "to_parquet": "parquet"}[writer]
    if ending == "parquet":
        pytest.importorskip("pyarrow")
    rows = replicates[replicates.rep < 20].astype({"method": "category"})
    rows.to_csv(tmp_path / "r.csv")
    getattr(rows, writer)(tmp_path / f"r.{ending}")
    text, other = (
        CliRunner().invoke(app, ["summarise", str(tmp_path / f"r.{each}"), *USUAL]) for each in ("csv", ending)
    )
    assert (other.exit_code, other.output) == (0, text.output)


def test_the_model_se_is_judged_on_the_rows_that_have_one(summarise):
    rows = pd.DataFrame({"estimate": [-1, 1, -1, 1, 10, -10], "se": [np.sqrt(4 / 3)] * 4 + [np.nan] * 2})
    table = summarise(rows, "--true", "0").table.loc["estimate"]
    assert table.estimate["model_se_error"] == pytest.approx(0, abs=1e-9)
    assert table.replications[["empirical_se", "model_se_error"]].tolist() == [6, 4]


@pytest.mark.parametrize("method", ["monte_carlo", "exact"])
def test_so_it_is_in_a_study(method):
    def with_se_unless_extreme(x):
        return {"estimate": x / 4, "se": 0.2} if 0 < x < 4 else {"estimate": 10.0 * x}

    keys = {"method": "exact"} if method == "exact" else {"replications": 3000, "keep": "estimates"}
    study = rs.Study(
        model=rs.models.Binomial(n=4), truth={"theta": 0.5}, estimators={"A": with_se_unless_extreme}, **keys
    )
    results = study.run(workers=1)
    # Given 1, 2 or 3 successes, which have odds 4:6:4, x/4 has variance (8/14)/16.
    spread = np.sqrt(1 / 28) if method == "exact" else results.estimates.dropna(subset="se").estimate.std()
    found = results.measures.set_index("measure").estimate["model_se_error"]
    assert found == pytest.approx(100 * (0.2 / spread - 1), rel=1e-6)
