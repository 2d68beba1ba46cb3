import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import riskstudy as rs
from riskstudy.analysis.comparison import Evidence
from riskstudy.analysis.dominance import judge, sign_changes


def judged(estimates, reach):
    estimates = np.array(estimates, dtype=float)
    gap = Evidence(estimates, estimates - reach, estimates + reach, np.full(len(estimates), 0.1))
    return pd.DataFrame(judge(gap, np.array([0]))).iloc[0]


@pytest.mark.parametrize(
    ("estimates", "reach", "verdict"),
    [
        ([-1, -2], 0.1, "dominates"),
        ([-1, 0], 0.05, "dominates"),
        ([-1, 0], 0.5, "undecided"),
        ([-1, 0.05], 0.01, "cross"),
        ([1, -1], 0.1, "cross"),
        ([0.02, -0.02], 0.01, "equivalent"),
        ([0, 0], 1, "undecided"),
        ([-1], 0.1, "better"),
        ([1], 0.1, "worse"),
    ],
)
def test_verdicts(estimates, reach, verdict):
    assert judged(estimates, reach).verdict == verdict


@given(st.lists(st.floats(-1, 1), min_size=2, max_size=6), st.floats(0.001, 1))
def test_swapping_the_pair_mirrors_the_verdict(estimates, reach):
    mirror = {"dominates": "dominated", "dominated": "dominates"}
    forward = judged(estimates, reach).verdict
    assert judged(np.negative(estimates), reach).verdict == mirror.get(forward, forward)


@given(st.lists(st.floats(-0.5, 0.5), min_size=1, max_size=4))
def test_the_replications_said_to_be_needed_would_settle_it(estimates):
    more = judged(estimates, 1).growth
    assert judged(estimates, (1.01 * more) ** -0.5).verdict != "undecided"
    assert judged(estimates, (0.99 * more) ** -0.5).verdict == "undecided"


def test_crossings_ignore_wobbles_within_the_band():
    y = np.array([-2, 0.01, -0.01, -1, -0.01, 3, 0.01, 2])
    assert list(sign_changes(np.sign(y) * (abs(y) > 0.1), y)) == [(3, 4, 5)]


def test_the_error_of_a_difference_is_paired():
    estimators = {"MLE": "mle", "Shifted": {"use": lambda x: x + 0.01, "vectorized": True}}
    keys = {"model": rs.models.Normal(n=1, sd=1), "grid": {"t": range(10)}, "truth": {"theta": "$t"}}
    row = rs.Study(estimators=estimators, **keys).run().differences.iloc[0]
    assert row.mcse == pytest.approx(0.02 / 100, rel=0.25)
    assert row.upper - row.estimate == pytest.approx(stats.t.isf(0.025 / 10, 127) * row.mcse, rel=1e-4)


def test_oracles_get_no_verdict():
    estimators = {
        "MLE": "mle",
        "Half": lambda x: x / 2,
        "Sees": lambda x, truth: truth["theta"],
        "Reads": {"use": lambda x, t: t, "t": "$t"},
        "Said": {"use": "mle", "oracle": True},
    }
    keys = {"model": rs.models.Normal(n=1, sd=1), "grid": {"t": [0, 3]}, "truth": {"theta": "$t"}}
    results = rs.Study(estimators=estimators, replications=500, **keys).run()
    assert results.layout.oracles == ["Sees", "Reads", "Said"]
    assert results.dominance[["estimator", "verdict"]].values.tolist() == [["MLE", "cross"], ["Half", "cross"]]
