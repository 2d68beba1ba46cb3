"""Solving for a factor, against closed forms and brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from typer.testing import CliRunner

import riskstudy as rs
from riskstudy.analysis.solve import Reading, Search, first_points
from riskstudy.cli import app

NORMAL = {"use": "normal", "n": "$n", "sd": 1}
Z_TEST = {
    "grid": {"n": [2, 200]},
    "model": NORMAL,
    "truth": {"theta": 0.5},
    "loss": {"use": "hypothesis", "null": 0},
    "estimators": {"z": "z_test"},
}
Z = stats.norm.ppf(0.975)


def solve(keys, *arguments, **options):
    return rs.Study(**keys).solve(*arguments, workers=1, progress=False, **options)


def power(n, mean=0.5, spread=0.0):
    """That of the two-sided z test, if θ is N(mean, spread²)."""
    z = stats.norm(mean * np.sqrt(n), np.sqrt(1 + n * spread**2))
    return z.sf(Z) + z.cdf(-Z)


def searched(curve, error, rng, whole):
    search = Search(0.8, whole)
    points = first_points([10, 300], whole)
    while points:
        values = curve(np.array(list(points))) + error * rng.normal(size=len(points))
        search.readings |= {x: Reading(y, y - Z * error, y + Z * error) for x, y in zip(points, values, strict=True)}
        points = search.next_points()
    return search.answer()


@pytest.mark.parametrize(("whole", "truth"), [(True, 41), (False, 25 * np.log(5))])
def test_the_interval_covers_and_noise_is_not_taken_for_a_turn(whole, truth):
    rng = np.random.default_rng(0)
    answers = pd.DataFrame([searched(lambda n: 1 - np.exp(-n / 25), 0.01, rng, whole) for _ in range(100)])
    assert ((answers.lower <= truth) & (truth <= answers.upper)).sum() >= stats.binom.ppf(0.001, 100, 0.95)
    assert (~answers.monotone).sum() <= stats.binom.isf(0.001, 100, 0.005)
    # The error of one point is 1.25 in n, which 1.96 times either way makes a width of 4.9.
    assert (answers.upper - answers.lower).median() < 2 * 4.9


def test_a_sample_size_for_each_setting_and_for_an_assurance():
    keys = Z_TEST | {"grid": {"n": [2, 200], "d": [0.5, 1]}, "truth": {"theta": "$d"}, "replications": 30_000}
    table = solve(keys | {"bayes_risk": {"P": {"use": "normal", "mean": 1, "sd": 0.4}}}, "n", "rejection_rate", 0.8)
    assert list(table) == ["d", "prior", "estimator", "estimate", "lower", "upper", "status", "message"]
    sizes = np.arange(2, 200)
    truths = [sizes[np.argmax(power(sizes, *law) >= 0.8)] for law in ((0.5,), (1,), (1, 0.4))]
    assert table.estimate.tolist() == pytest.approx(truths, abs=1)
    assert (table.estimate % 1 == 0).all()
    assert set(table.status) == {"ok"}


def test_a_factor_that_takes_fractions_is_solved_between_whole_numbers():
    keys = Z_TEST | {"grid": {"d": [0, 2]}, "model": NORMAL | {"n": 9}, "truth": {"theta": "$d"}}
    row = solve(keys, "d", "rejection_rate", 0.8).iloc[0]
    assert row.lower < row.estimate < row.upper < row.lower + 0.05
    assert abs(row.estimate - optimize.brentq(lambda d: power(9, d) - 0.8, 0, 2)) < row.upper - row.lower
    assert solve(keys, "d", "rejection_rate", 0.9, whole=True).estimate[0] == 2


def test_a_falling_risk_with_a_formula_is_solved_exactly_for_each_loss():
    keys = {"grid": {"n": [1, 500]}, "model": NORMAL, "truth": {"theta": 0}, "estimators": {"MLE": "mle"}}
    table = solve(keys | {"method": "exact", "loss": ["squared", "absolute"]}, "n", "risk", 0.07)
    assert table[["estimate", "lower", "upper"]].to_numpy().tolist() == [[15] * 3, [np.ceil(2 / np.pi / 0.07**2)] * 3]


def test_a_factor_that_a_users_estimator_needs_whole_is_kept_whole():
    rule = {"use": lambda x, k: x[:, :k].mean(axis=1), "vectorized": True, "k": "$k"}
    keys = {"grid": {"k": [1, 9]}, "model": NORMAL | {"n": 9}, "truth": {"theta": 0}, "estimators": {"it": rule}}
    assert solve(keys, "k", "mse", 0.29).estimate[0] == 4


def test_on_counts_it_finds_the_first_tooth_and_says_that_there_are_more():
    def one_sided(x, n):
        return {"p_value": stats.binom.sf(x - 1, n, 0.1)}

    keys = {
        "grid": {"n": [15, 45]},
        "model": {"use": "binomial", "n": "$n"},
        "truth": {"theta": 0.3},
        "estimators": {"it": {"use": one_sided, "n": "$n", "vectorized": True}},
        "method": "exact",
    }
    sizes = np.arange(15, 46)
    reached = stats.binom.sf(stats.binom.isf(0.05, sizes, 0.1), sizes, 0.3) >= 0.8
    row = solve(keys, "n", "rejection_rate", 0.8).iloc[0]
    assert (row.estimate, row.lower, row.upper, row.status) == (*[sizes[reached][0]] * 3, "not_monotone")
    assert f"other side at n = {sizes[~reached][-1]}." in row.message


def test_it_says_when_the_range_does_not_bracket_the_answer_or_an_estimator_fails():
    keys = Z_TEST | {"grid": {"n": [2, 6]}, "replications": 200}
    table = solve(keys | {"estimators": {"z": "z_test", "broken": lambda x: 1 / 0}}, "n", "rejection_rate", 0.8)
    assert table.status.tolist() == ["not_bracketed", "failed"]
    assert table.estimate.isna().all()
    assert "at n = 6. Widen [grid]." in table.message[0]


def test_the_command_prints_the_table_and_reuses_the_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "z.toml").write_text(
        'loss = { use = "hypothesis", null = 0 }\ngrid.n = [5, 12]\nmodel = { use = "normal", n = "$n", sd = 1 }\n'
        'truth.theta = 1\nestimators.z = "z_test"\n'
    )
    command = ["solve", "z.toml", "--for", "n", "--measure", "rejection_rate", "--equals", "0.83", "--workers", "1"]
    first = CliRunner().invoke(app, command)
    assert first.output.splitlines()[-1].split() == ["z", "9", "9", "9", "ok"]
    monkeypatch.setattr("riskstudy.study.running.work.Work.next_task", lambda self: pytest.fail("ran again"))
    assert CliRunner().invoke(app, [*command, "--csv", "n.csv"]).stdout == first.stdout
    assert pd.read_csv("n.csv").estimate.tolist() == [9]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("m", "risk", 1), 'no factor "m"'),
        (("d", "risk", 1), "d: to solve for it, give two numbers"),
        (("n", "rejection", 0.8), 'measure: no measure "rejection".*rejection_rate'),
        (("n", "rejection_rate", 80), "Write 80% as 0.8"),
        (("n", "risk", "low"), "equals = 'low' should be a finite number"),
        (("n", "bayes_risk", 1), r"Add \[bayes_risk\]"),
        (("n", "coverage", 0.9), "no estimator gives coverage.*rejection_rate"),
    ],
)
def test_mistakes_are_refused(arguments, message):
    with pytest.raises(rs.InputError, match=message):
        solve(Z_TEST | {"grid": {"n": [2, 4], "d": [1]}, "truth": {"theta": "$d"}, "replications": 10}, *arguments)
