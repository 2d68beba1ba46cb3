import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import riskstudy as rs

POSITIVE = {"use": "james_stein", "positive_part": True}


def risk_of(estimator, p, sd=1, replications=20_000, **truth):
    study = rs.Study(
        model=rs.models.NormalMeans(p=p, sd=sd), truth=truth, estimators={"rule": estimator}, replications=replications
    )
    return study.run().risk.iloc[0]


@pytest.mark.parametrize(
    ("p", "norm", "plain", "positive"),
    [
        (3, 0, 2.0, 1.602504),
        (3, 2, 2.680006, 2.584629),
        (3, 5, 2.958151, 2.958134),
        (10, 0, 2.0, 1.257674),
        (10, 2, 4.375977, 3.979923),
        (10, 5, 7.963960, 7.962620),
        (50, 2, 5.565034, 4.820454),
        (50, 5, 18.142154, 18.084532),
    ],
)
def test_risk_agrees_with_reference_values(p, norm, plain, positive):
    for estimator, value in (("james_stein", plain), (POSITIVE, positive)):
        row = risk_of(estimator, p, norm=norm)
        assert row.exact == pytest.approx(value, abs=6e-7)
        assert abs(row.estimate - value) < 4 * row.mcse


@given(p=st.integers(3, 300), norm=st.floats(0, 200), share=st.floats(-1, 3))
def test_the_exact_risk_is_kummers_function(p, norm, share):
    a = share * (p - 2)
    value = p - (2 * a * (p - 2) - a**2) * mpmath.hyp1f1(1, p / 2, -(norm**2) / 2) / (p - 2)
    assert risk_of({"use": "james_stein", "a": a}, p, replications=2, norm=norm).exact == pytest.approx(float(value))


def test_shrinkage_scales_with_the_variance():
    row = risk_of("james_stein", 6, sd=20**-0.5, theta=[0.1, 0.2, 0.3, 0.15, 0.11, 0.87])
    assert row.exact == pytest.approx(0.261668, abs=1e-6)
    assert abs(row.estimate - 0.261668) < 4 * row.mcse


@pytest.mark.parametrize("positive_part", [False, True])
@pytest.mark.parametrize("center", ["mean", 1.5, [1, 0, 2, 0, 0, 1, -1]])
def test_any_centre_agrees_with_brute_force(center, positive_part):
    theta, sd = np.array([2, 0, 1, 0, -1, 3, 0.5]), 2
    y = theta + sd * np.random.default_rng(0).standard_normal((200_000, 7))
    toward, a = (y.mean(axis=1, keepdims=True), 4) if center == "mean" else (np.array(center), 5)
    factor = 1 - a * sd**2 / ((y - toward) ** 2).sum(axis=1, keepdims=True)
    losses = ((toward + (factor.clip(0) if positive_part else factor) * (y - toward) - theta) ** 2).sum(axis=1)
    row = risk_of({"use": "james_stein", "center": center, "positive_part": positive_part}, 7, sd, theta=theta)
    assert abs(row.exact - losses.mean()) < 4 * losses.std() / len(losses) ** 0.5
    assert abs(row.estimate - row.exact) < 4 * row.mcse


@pytest.mark.parametrize("p", [1, 2])
def test_below_three_dimensions_only_the_positive_part_has_finite_risk(p):
    plain, positive = risk_of({"use": "james_stein", "a": 1}, p, norm=9), risk_of(POSITIVE | {"a": 1}, p, norm=1)
    assert (plain.status, plain.estimate) == ("infinite", np.inf)
    assert abs(positive.estimate - positive.exact) < 4 * positive.mcse


@pytest.mark.parametrize(("p", "tau"), [(3, 1), (10, 0.5), (40, 3)])
def test_bayes_risk_under_a_normal_prior(p, tau):
    prior = rs.priors.Normal(mean=0, sd=tau)
    estimators = {"JS": "james_stein", "Bayes": {"use": "posterior_mean", "prior": prior}, "Positive": POSITIVE}
    table = rs.Study(model=rs.models.NormalMeans(p=p), bayes_risk={"N": prior}, estimators=estimators).run().bayes_risk
    np.testing.assert_allclose(table.exact[:2], [p - (p - 2) / (1 + tau**2), p * tau**2 / (1 + tau**2)])
    assert (abs(table.estimate - table.exact) < 4 * table.mcse).all()


def test_unequal_sds_are_refused_with_a_rule_that_takes_them():
    with pytest.raises(rs.InputError, match="berger"):
        risk_of("james_stein", 3, sd=[1, 2, 3], norm=0)
