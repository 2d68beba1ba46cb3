from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, stats

import riskstudy as rs
from riskstudy.study.tables.between_points import BetweenPoints

SHRUNK = {"use": "posterior_mean", "prior": {"use": "normal", "mean": 0, "sd": 0.3}}
ROOT = np.sqrt(1 + 2 * 0.3**2)
"""Where the risks w² + (1 − w)²θ² and 1 meet, for w = τ²/(1 + τ²)."""


def study(rule, grid=(0, 2, 4), **keys):
    keys = {"model": {"use": "normal", "n": 1, "sd": 1}, "truth": {"theta": "$t"}} | keys
    return rs.Study(grid={"t": list(grid)}, estimators={"MLE": "mle", "Rule": rule}, **keys)


def verdict(*arguments, **keys):
    return study(*arguments, **keys).run(workers=1, progress=False).dominance.iloc[0].fillna("")


def vectorized(function):
    return {"use": function, "vectorized": True}


@pytest.mark.parametrize("method", ["exact", "monte_carlo", "sobol"])
def test_a_crossing_is_found_by_evaluating_there(method):
    row = verdict(SHRUNK, grid=[4, -2, 0, 2], method=method)
    assert [float(x) for x in row.crossings.split(";")] == pytest.approx([-ROOT, ROOT], abs=1e-4)
    assert (row.changes_between, row.jumps) == ("-2 to 0; 0 to 2", "")


@pytest.mark.parametrize("keys", [{}, {"precision": 0.01}, {"method": "sobol"}])
@pytest.mark.parametrize("rule", [vectorized(lambda x: x[:, 0] * 0.09 / 1.09), lambda x: x[0] * 0.09 / 1.09])
def test_a_simulated_crossing_is_as_precise_as_the_study(rule, keys):
    # At 10,000 replications the difference has an error of 0.014 there, and a slope of 1.83.
    assert float(verdict(rule, **keys).crossings) == pytest.approx(ROOT, abs=4 * 0.014 / 1.83)


@pytest.mark.parametrize("far", [2, 50])
def test_a_curve_that_is_no_polynomial(far):
    def risk(theta):
        return stats.norm(theta).expect(lambda x: (np.sign(x) * max(abs(x) - 1, 0) - theta) ** 2, lb=-12, ub=12)

    row = verdict(vectorized(lambda x: x[:, 0] - np.clip(x[:, 0], -1, 1)), grid=[0, far], method="exact")
    assert float(row.crossings) == pytest.approx(optimize.brentq(lambda theta: risk(theta) - 1, 0, 2), abs=1e-3)


def test_the_crossing_is_in_units_of_the_factor():
    assert float(verdict(SHRUNK, truth={"theta": "exp($t) - 1"}).crossings) == pytest.approx(np.log1p(ROOT), abs=1e-3)


@pytest.mark.parametrize("method", ["exact", "monte_carlo"])
@pytest.mark.parametrize(("null", "at"), [(0, 0), ([-1, 0.3], 0.3)])
def test_there_is_no_crossing_at_a_jump(method, null, at):
    row = (
        rs.Study(
            grid={"t": [0, 1, 2]},
            model={"use": "normal", "n": 1, "sd": 1},
            truth={"theta": "$t"},
            loss={"use": "hypothesis", "null": null},
            estimators={
                cut: vectorized(lambda x, cut: {"reject": x[:, 0] > cut}) | {"cut": float(cut)} for cut in "12"
            },
            method=method,
        )
        .run(workers=1)
        .dominance.iloc[0]
        .fillna("")
    )
    assert (row.verdict, row.crossings, row.changes_between) == ("cross", "", "0 to 1")
    assert float(row.jumps) == at


def test_a_steep_change_is_not_a_jump():
    assert float(verdict(SHRUNK, truth={"theta": "min(2, 500 * $t)"}).crossings) == pytest.approx(ROOT / 500, rel=1e-3)


def test_a_factor_of_whole_numbers_gets_only_the_step():
    keys = {"model": {"use": "normal_means", "p": 4}, "truth": {"norm": "$t", "nonzero": "$t"}}
    row = verdict(SHRUNK, grid=[1, 4], **keys)
    assert (row.verdict, row.crossings, row.changes_between) == ("cross", "", "1 to 4")


def test_a_rule_that_fails_between_the_points_costs_only_the_crossing():
    rule = vectorized(lambda x: np.where(abs(x[:, 0] - 50) < 10, np.nan, x[:, 0] / 2))
    results = study(rule, grid=[0, 100]).run(workers=1)
    assert results.dominance.crossings.isna().all()
    assert results.dominance.changes_between[0] == "0 to 100"
    assert results.failures.empty


def test_a_slow_rule_adds_at_most_a_fifth_to_its_calls(tmp_path, monkeypatch):
    tally = str(tmp_path / "calls")

    def counted(x):
        # Counted in a file, since a function that changes a variable has its tasks run twice.
        with Path(tally).open("a") as file:
            file.write(".")
        return x[0] / 2

    def calls(replications):
        made = study(counted, replications=replications)
        Path(tally).write_text("")
        made.run(workers=1)
        return len(Path(tally).read_text())

    replications = np.array([100, 4000])
    locating = np.array([calls(count) for count in replications.tolist()])
    monkeypatch.setattr(BetweenPoints, "__call__", lambda self, requests, reserve=0: [None] * len(requests))
    added = locating - [calls(count) for count in replications.tolist()]
    assert (added <= 0.2 * 3 * replications).all() and added[1] > 0


def test_a_factor_keeps_its_name_when_a_column_has_it_too():
    results = rs.Study(
        grid={"jumps": [1], "t": [0, 2]},
        model={"use": "normal", "n": "$jumps", "sd": 1},
        truth={"theta": "$t"},
        estimators={"MLE": "mle", "Rule": SHRUNK},
    ).run()
    assert results.dominance.jumps.tolist() == [1, 1]
    assert results.dominance.jumps_.isna().all()
