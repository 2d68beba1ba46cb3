from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from riskstudy.core.errors import InputError
from riskstudy.data.fit import fit

BATTING = pd.read_csv(Path(__file__).parents[2] / "experiments/data/batting.csv", index_col="player")
TO_THE_MEAN = {"use": "james_stein", "center": "mean"}


def test_efron_and_morris_factor_and_error_ratio():
    observed, later = BATTING["average"], BATTING["rest_of_season"]
    estimates = fit(observed, BATTING["sd"], TO_THE_MEAN)["james_stein"]
    assert estimates.std() / observed.std() == pytest.approx(0.212, abs=5e-4)
    assert ((observed - later) ** 2).sum() / ((estimates - later) ** 2).sum() == pytest.approx(3.5, abs=0.05)


def test_efron_and_morris_on_the_arcsine_scale():
    observed, later = (np.sqrt(45) * np.arcsin(2 * x - 1) for x in (BATTING["hits"] / 45, BATTING["rest_of_season"]))
    result = fit(observed, 1, ["mle", TO_THE_MEAN])
    errors = [((result[name] - later) ** 2).sum() for name in ("mle", "james_stein")]
    assert errors == pytest.approx([17.571, 4.999], abs=5e-4)


@pytest.mark.parametrize(
    "estimator", ["empirical_bayes", "npmle", "spike_and_slab", "berger", "soft_threshold", "normal"]
)
def test_values_with_no_noise_are_kept(estimator):
    table = fit([1, 2, 3, 4], [0, 0, 1, 1], estimator).table
    assert table[estimator].tolist()[:2] == [1, 2]
    assert table.notna().all().all()
    assert fit([1, 2], 0, estimator)[estimator].tolist() == [1, 2]


def test_options_by_row_follow_the_rows_that_have_noise():
    y, x = np.array([9.0, 1, 4, 2, 8, 3]), np.array([7.0, 1, 3, 2, 9, 5])
    np.testing.assert_array_equal(fit(y, [0, 1, 1, 1, 1, 1], x=x).table[1:], fit(y[1:], x=x[1:]).table)


def test_a_point_mass_has_sd_zero_but_an_interval_of_some_width():
    table = fit([0.1, -0.1, 0.2, 0]).table
    assert (table["empirical_bayes_sd"] == 0).all()
    assert (table["empirical_bayes_upper"] - table["empirical_bayes_lower"] > 1).all()


def test_series_are_matched_by_their_index():
    y, sd = pd.Series([1.0, 5, -2], list("abc")), pd.Series([3.0, 2, 1], list("cba"))
    pd.testing.assert_frame_equal(fit(y, sd).table, fit(y, [1, 2, 3]).table)
    with pytest.raises(InputError, match="index does not match"):
        fit(y, sd.reset_index(drop=True))


@pytest.mark.parametrize("p", [8, 5000])
def test_the_estimated_risk_of_james_stein_is_the_formula(p):
    y = np.random.default_rng(0).normal(1, 2, p)
    assert fit(y, 2, "james_stein").risk.item() == pytest.approx(4 * (p - (p - 2) ** 2 * 4 / (y @ y)), rel=1e-3)


@pytest.mark.parametrize("estimator", ["empirical_bayes", {"use": "normal", "sd": 2}])
def test_the_estimated_risk_is_unbiased(estimator):
    rng, theta, sd = np.random.default_rng(0), np.linspace(-2, 3, 20), np.linspace(0.5, 2, 20)
    fits = [fit(rng.normal(theta, sd), sd, {"rule": estimator}).fitted["rule"].parts for _ in range(200)]
    gaps = np.array([parts["risk"].sum() - np.square(parts["estimate"] - theta).sum() for parts in fits])
    assert abs(gaps.mean()) < 4 * stats.sem(gaps)


def test_rules_that_jump_have_no_estimated_risk():
    rules = ["hard_threshold", {"use": "soft_threshold", "threshold": "sure"}, np.round]
    assert fit([0.3, 2.6, -4.2], estimators=rules).risk.isna().all()


def test_one_estimators_failure_leaves_the_others():
    result = fit([1.0, 2.0], estimators={"bad": lambda y: y[5], "good": "mle"})
    assert "bad: failed: IndexError" in result.summary()
    assert result["bad"].isna().all()
    assert result["good"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((pd.Series([1, None], ["a", "b"], dtype="Float64"),), "values: the number at index b is missing"),
        ((["x", 1],), "not all numbers"),
        (([],), "one or more"),
        (([1, 2], [1, 2, 3]), "one for each of the 2"),
        (([1, 2], -1), "negative"),
        (([1, 2], [1e-20, 1]), "lost in the rounding"),
        (([1, 2, 3], [1, 2, 3], "james_stein"), '"berger"'),
        (([1, 2], 1, "oracle_linear"), "true means"),
        (([1, 2], 1, ["mle", "mle"]), "both called"),
        (([1, 2], 1, {"sd": "mle"}), "one name"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        fit(*arguments)


@pytest.mark.parametrize("method", ["likelihood", "moments", "sure"])
@pytest.mark.parametrize(("center", "columns"), [("mean", 0), (0.5, 0), ("mean", 2), ("mean", 11)])
@pytest.mark.parametrize("spread", [0.1, 3])
def test_the_estimated_risk_of_empirical_bayes_is_that_by_central_differences(method, center, columns, spread):
    rng = np.random.default_rng(1)
    y, sd, x = rng.normal(0.5, spread, 12), rng.uniform(0.5, 2, 12), rng.normal(size=(12, columns)) if columns else None
    rule = {"EB": {"use": "empirical_bayes", "method": method, "center": center}}
    up, down = (np.diag([fit(y + step, sd, rule, x=x)["EB"] for step in size * np.eye(12)]) for size in (1e-3, -1e-3))
    table = fit(y, sd, rule, x=x).table
    np.testing.assert_allclose(table.EB_risk, (table.EB - y) ** 2 + sd**2 * ((up - down) / 1e-3 - 1), atol=1e-4)


@pytest.mark.parametrize("method", ["likelihood", "moments", "sure"])
def test_a_value_with_an_infinite_sd_gets_the_centre_that_the_others_shrink_toward(method):
    y, sd, x = np.array([1.0, 9, -4, 7, 12, 100]), np.array([1, 2, 0.5, 3, 1, np.inf]), np.array([0.0, 1, 2, 3, 4, 1])
    rule = {"EB": {"use": "empirical_bayes", "method": method}}
    result, without = fit(y, sd, rule, x=x), fit(y[:-1], sd[:-1], rule, x=x[:-1])
    pd.testing.assert_frame_equal(result.table[:-1], without.table)
    assert result.risk["EB"] == without.risk["EB"]
    # The second value has the same covariate, and moves toward their centre by the share sd²/(sd² + τ²).
    centre, tau = result.table.loc[5, ["EB", "EB_sd"]]
    assert result["EB"][1] == pytest.approx(9 + 4 / (4 + tau**2) * (centre - 9))


def test_under_other_rules_it_gets_the_priors_mean_or_nothing():
    rules = [{"use": "normal", "mean": 2, "sd": 3}, "hierarchical_normal", "npmle", "spike_and_slab", "mle", "berger"]
    last = fit([1, 3, 5, 7, 100], [1, 1, 1, 1, np.inf], rules).table.iloc[-1]
    np.testing.assert_allclose(last[["normal", *rules[1:]]], [2, 4, 4, 0, 100, np.nan], atol=1e-3)
    assert np.isnan(fit([1, 3], [1, np.inf], {"A": {"use": "scipy", "name": "halfcauchy"}})["A"][1])
