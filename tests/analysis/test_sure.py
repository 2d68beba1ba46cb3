import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import riskstudy as rs

Y = np.array([1.0, -2, 3, 0.5, 2])
POSITIVE = {"use": "james_stein", "positive_part": True}


def soft(y, cut):
    return np.sign(y) * np.maximum(abs(y) - cut, 0)


@pytest.mark.parametrize("p", [3, 50, 5000])
def test_james_stein(p):
    y = np.random.default_rng(p).normal(1, 2, p)
    assert rs.sure("james_stein", y, sd=2) == pytest.approx(
        4 * p - 16 * (p - 2) ** 2 / (y @ y), rel=1e-3 if p > 99 else 1e-7
    )


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 30))
def test_soft_thresholding_with_unequal_sds(seed, p):
    rng = np.random.default_rng(seed)
    y, sd = rng.normal(0, 2, p), rng.uniform(0.5, 2, p)
    value = np.minimum(y * y, 1).sum() + sd**2 @ np.where(abs(y) > 1, 1, -1)
    assert rs.sure({"use": soft, "cut": 1}, y, sd=sd) == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize(
    ("estimator", "data", "reason"),
    [
        ("hard_threshold", Y, "jumps"),
        (lambda y: y * (y @ y > 30), Y, "jumps"),
        (lambda y: y + 0.01 * np.sign(y), Y, "jumps"),
        ({"use": "james_stein", "a": 1}, Y[:2], "blows up"),
        (lambda y, rng: y * rng.random(), Y, "random"),
        (lambda y: y * np.nan, Y, "no finite estimate"),
        ("mle", [1, np.nan], "data"),
        ("mle", [], "data"),
    ],
)
def test_refusals(estimator, data, reason):
    with pytest.raises(rs.InputError, match=reason):
        rs.sure(estimator, data)


def study(estimators, **keys):
    model = {"use": "normal_means", "p": 8}
    return rs.Study(sure=True, grid={"r": [0, 3]}, model=model, truth={"norm": "$r"}, estimators=estimators, **keys)


def test_a_study_agrees_with_it_where_it_holds():
    table = study({"Positive": POSITIVE, "Soft": "soft_threshold", "Hard": "hard_threshold"}).run().sure
    assert table.verdict.fillna(table.message).tolist() == ["agrees", "agrees", "it jumps"] * 2


def test_it_is_unbiased_for_the_exact_risk():
    results = study({"Positive": POSITIVE}, method="exact", loss={"use": "squared", "average": True}).run()
    assert (abs(results.sure.estimate - results.risk.estimate) < 4 * results.sure.mcse).all()


def test_it_notices_a_wrong_risk(monkeypatch):
    monkeypatch.setattr("riskstudy.models.sphere.Sphere.draw", lambda _, noise, theta: theta + 1.2 * noise.normal(8))
    assert set(study({"Soft": {"use": soft, "cut": 0.5}}).run().sure.verdict) == {"differs"}


def test_it_needs_normal_means():
    with pytest.raises(rs.InputError, match="sure"):
        rs.Study(sure=True, model="poisson", truth={"theta": 1}, estimators={"MLE": "mle"})
