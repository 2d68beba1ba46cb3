"""Every table of conclusions reads one comparison."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import riskstudy as rs
from riskstudy.analysis.cells import cells_of
from riskstudy.analysis.conclusions import of_risks
from riskstudy.engine.risk import Checkpoint, Risk


def random_cells(seed, estimators, points):
    """Risks that are close, and errors of very different sizes and correlations. Some have an exact value."""
    rng, risks = np.random.default_rng(seed), []
    shared = rng.normal(size=(2, 128)) * 0.002
    for _ in range(estimators):
        level, kind, own = rng.choice([0, 1e-4, 0.02, 0.1]), rng.integers(2), rng.choice([1e-6, 1e-3, 1e-2])
        known = rng.random() < 0.4
        for _ in range(points):
            influence = shared[kind] + own * rng.normal(size=128)
            true, error = 1 + level * rng.normal(), np.linalg.norm(influence)
            mean = true + influence.sum()
            numbers = mean, error, mean - 2 * error, mean + 2 * error, true if known else np.nan
            risks.append(Risk("ok", 1000, 0, *numbers, {1000: Checkpoint(mean, influence)}))
    return one_contest(risks, points)


def one_contest(risks, points):
    estimator, point = np.divmod(np.arange(len(risks)), points)
    keys = {"contest": 0 * point, "point": point, "position": 1.0 * point, "estimator": estimator}
    return cells_of(risks, **keys, competes=estimator >= 0, reference=estimator == 0)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(2, 6))
def test_at_one_point_the_tables_say_the_same(seed, estimators):
    tables = of_risks(random_cells(seed, estimators, 1), 0.001)
    verdict = tables["dominance"].set_index(["cell", "rival_cell"]).verdict
    standing = tables["best"].set_index("cell").standing.to_dict()
    [leader] = [cell for cell in standing if standing[cell] == "best"]
    beaten = {cell for cell, _ in verdict[verdict == "worse"].index}
    assert set(standing) == (set(range(estimators)) - beaten or {leader})
    for cell in standing.keys() - {leader}:
        assert verdict[cell, leader] == {"tied": "equivalent", "undecided": "undecided"}[standing[cell]]
    assert tables["maximum_risk"].minimax.tolist() == [standing.get(cell, "beaten") for cell in range(estimators)]
    against_reference = tables["differences"].verdict.replace("tied", "equivalent")
    assert against_reference.tolist() == verdict.xs(0, level="rival_cell").tolist()


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(2, 4), st.integers(2, 4))
def test_along_a_curve_the_tables_do_not_contradict_each_other(seed, estimators, points):
    tables = of_risks(random_cells(seed, estimators, points), 0.001)
    gaps, listed = tables["differences"], set(tables["best"].cell)
    assert listed.isdisjoint([*gaps.cell[gaps.verdict == "worse"], *gaps.rival_cell[gaps.verdict == "better"]])
    minimax = tables["maximum_risk"].set_index("cell").minimax
    for row in tables["dominance"].query("rival_cell == 0").itertuples():
        own = gaps.verdict[gaps.cell // points == row.cell // points]
        assert (row.verdict == "equivalent") == (own == "tied").all()
        assert (own == "better").sum() <= row.better_at <= own.isin(["better", "tied"]).sum()
        if row.verdict == "equivalent" and minimax[0] == "best":
            assert minimax[row.cell] != "undecided"


def normal(estimators, **keys):
    keys = {"model": {"use": "normal", "n": 1, "sd": 1}, "truth": {"theta": 0}} | keys
    return rs.Study(estimators=estimators, **keys).run(workers=1)


def test_exact_risks_settle_what_the_draws_cannot():
    # With a = 2(p − 2) James-Stein's risk is that of the MLE, and with a little less it is lower everywhere.
    rules = {"MLE": "mle", "Edge": {"use": "james_stein", "a": 16}, "Inside": {"use": "james_stein", "a": 15.9}}
    keys = {"model": {"use": "normal_means", "p": 10}, "grid": {"r": [0, 2, 30]}, "truth": {"norm": "$r"}}
    results = normal(rules, replications=200, **keys)
    assert results.dominance.query("rival == 'MLE'").verdict.tolist() == ["equivalent", "dominates"]
    assert results.dominance.replications_needed.isna().all()
    gap = results.differences.query("estimator == 'Inside'").iloc[0]
    assert gap.lower < 0 < gap.upper
    assert (gap.exact, gap.verdict) == (pytest.approx(-15.9 * 0.1 / 8), "better")
    assert results.best.query("r == 0").estimator.tolist() == ["Inside"]


def test_a_rule_that_is_exactly_worse_far_out_does_not_dominate():
    rules = {"Plus": {"use": "james_stein", "a": 17, "positive_part": True}, "MLE": "mle"}
    keys = {"model": {"use": "normal_means", "p": 10}, "truth": {"norm": "$r"}}
    row = normal(rules, grid={"r": [0, 1, 2, 4, 200]}, **keys).dominance.iloc[0]
    assert (row.verdict, row.better_at, row.worse_at) == ("cross", 4, 1)
    at = normal(rules, grid={"r": [0.999 * float(row.crossings), 1.001 * float(row.crossings)]}, **keys).differences
    assert at.exact[0] > 0 > at.exact[1]


def test_a_very_noisy_maximum_is_undecided_and_not_tied():
    rng, risks = np.random.default_rng(0), []
    for mean, error in [(1.0, 0.01), (4652, 4650), (1.4, 0.01), (1.0, 0.01), (1.0, 0.01), (1.82, 0.01)]:
        influence = error * rng.choice([-1, 1], 128) / 128**0.5
        band = max(mean - 2 * error, 0), mean + 2 * error
        risks.append(Risk("ok", 1000, 0, mean, error, *band, checkpoints={1000: Checkpoint(mean, influence)}))
    table = of_risks(one_contest(risks, points=2), 0.001)["maximum_risk"]
    assert table.minimax.tolist() == ["undecided", "best", "beaten"]


def test_equal_risks_that_the_draws_cannot_show_to_be_close_are_undecided():
    rules = {"First": lambda x: x[0], "Second": lambda x: x[1]}
    results = normal(rules, model={"use": "normal", "n": 2, "sd": 1}, replications=500)
    assert results.dominance.verdict.tolist() == ["undecided"] * 2
    assert results.best.standing.tolist() == sorted(results.maximum_risk.minimax) == ["best", "undecided"]


def test_equal_simulated_maxima_at_different_points_are_seldom_told_apart():
    rules = {"Low": lambda x: x[0] / 2 - 0.5, "High": lambda x: x[1] / 2 + 0.5}
    keys = {"model": {"use": "normal", "n": 2, "sd": 1}, "grid": {"t": [-1, 1]}, "truth": {"theta": "$t"}}
    tables = [normal(rules, seed=seed, replications=100, **keys).maximum_risk for seed in range(20)]
    assert sum(sorted(table.minimax) == ["best", "undecided"] for table in tables) >= 17


def test_identical_rules_are_tied_with_no_tolerance():
    assert normal({"A": "mle", "B": lambda x: x[0]}, tolerance=0).best.standing.tolist() == ["best", "tied"]


def test_a_failure_of_the_reference_is_not_laid_on_the_others():
    measures = normal({"A": lambda x: np.nan if x[0] > 2 else x[0], "B": "mle"}, replications=500).measures
    assert set(measures.estimator[measures.status == "failed"]) == {"A"}
    assert measures.query("measure == 'relative_precision'").status.tolist() == ["skipped"]
