import numpy as np
import pytest
from typer.testing import CliRunner

import riskstudy as rs
from riskstudy.cli import app

NORMAL = {"use": "normal", "n": 1, "sd": 1}


def challenge(rule, model, truth, grid, **keys):
    rules = {"Rule": {"use": rule, "vectorized": True} if callable(rule) else rule, "MLE": "mle"}
    study = rs.Study(grid=grid, model=model, truth=truth, estimators=rules, **keys)
    return study.challenge(progress=False).frame().set_index("searched")


def theta_of(row):
    return float(row.attained_at.removeprefix("theta = "))


@pytest.mark.parametrize("method", ["monte_carlo", "exact"])
def test_a_shrunken_mean_fails_beyond_the_grid_and_near_it(method):
    table = challenge(lambda x: x[:, 0] / 2, NORMAL, {"theta": "$t"}, {"t": [0, 0.5, 1]}, method=method)
    assert table.verdict.to_dict() == {"between": "stands", "beyond": "fails"}
    row = table.loc["beyond"]
    assert 3**0.5 < abs(theta_of(row)) < 3
    assert row.lower <= (1 + theta_of(row) ** 2) / 4 - 1 <= row.upper


def test_hodges_rule_fails_between_the_grid_s_points():
    table = challenge(lambda x: x[:, 0] * (abs(x[:, 0]) > 2), NORMAL, {"theta": "$t"}, {"t": [0, 10]})
    assert table.verdict["between"] == "fails"
    assert 0.5 < theta_of(table.loc["between"]) < 5


def test_standardised_james_stein_fails_in_another_direction():
    sd = np.array([10.0, 1, 1, 1, 1])

    def rule(y):
        return y * (1 - 3 / np.square(y / sd).sum(axis=1, keepdims=True))

    table = challenge(rule, {"use": "normal_means", "p": 5, "sd": sd}, {"norm": "$r"}, {"r": [0, 2, 5, 10]})
    assert table.verdict.to_dict() == {"between": "stands", "beyond": "stands", "direction": "fails"}


def test_a_bounded_range_is_kept_to():
    model = {"use": "binomial", "n": 16}
    table = challenge(lambda x: (x + 2) / 20, model, {"theta": "$t"}, {"t": [0.3, 0.5, 0.7]})
    theta = theta_of(table.loc["beyond"])
    assert 0 <= theta <= 1
    assert theta * (1 - theta) / 16 < 0.01


def test_the_inside_of_a_grid_of_two_factors_is_searched():
    def rule(x):
        return x.mean(axis=1) * 0.8

    table = challenge(rule, {"use": "normal", "n": 2}, {"theta": "$t", "sd": "$s"}, {"t": [0, 0.5], "s": [1, 2]})
    assert table.verdict.to_dict() == {"between": "stands", "beyond": "fails"}
    assert table.compared_at["between"] > 50


def test_a_true_verdict_survives_the_search_on_noisy_draws():
    def rule(y):
        return y * np.maximum(1 - 3 / (y * y).sum(axis=1, keepdims=True), 0)

    model, rule = {"use": "normal_means", "p": 5}, {"use": rule, "vectorized": True, "equivariant": True}
    tables = [challenge(rule, model, {"norm": "$r"}, {"r": [0, 1, 3]}, seed=seed) for seed in range(5)]
    assert sum("fails" in set(table.verdict) for table in tables) <= 1


def test_the_command(tmp_path):
    config, out = tmp_path / "study.toml", tmp_path / "found.csv"
    config.write_text(
        'model = { use = "normal", n = 1, sd = 1 }\ngrid.t = [0, 1]\ntruth.theta = "$t"\n[estimators]\nMLE = "mle"\n'
        'Bayes = { use = "posterior_mean", prior = { use = "normal", mean = 0, sd = 1 } }\n'
    )
    result = CliRunner().invoke(app, ["challenge", str(config), "--out", str(out)])
    assert result.exit_code == 0
    assert "Bayes dominates MLE (squared loss): FAILS" in result.stdout
    assert "beyond the grid: worse by" in result.stdout
    assert out.read_text().startswith("estimator,rival,loss,searched")
    assert CliRunner().invoke(app, ["challenge", str(config), "--out", str(out)]).exit_code == 2


def test_the_point_names_its_model_where_the_space_spans_several():
    rule, model = {"use": "posterior_mean", "prior": "flat"}, {"use": "binomial", "n": "$n"}
    row = challenge(rule, model, {"theta": "$t"}, {"t": [0.4, 0.5], "n": [5, 10]}, space=["t", "n"]).loc["beyond"]
    n, theta = (float(part.partition(" = ")[2]) for part in row.attained_at.split(", "))
    variance = theta * (1 - theta)
    assert row.estimate == pytest.approx((n * variance + (1 - 2 * theta) ** 2) / (n + 2) ** 2 - variance / n, rel=1e-4)
