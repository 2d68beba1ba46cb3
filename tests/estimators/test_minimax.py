import numpy as np
import pytest
from scipy import integrate, stats

import riskstudy as rs

NORMAL = {"use": "normal", "n": 1, "sd": 1}


@pytest.mark.parametrize(("m", "value"), [(0.5, 0.1990), (1, 0.4496), (1.5, 0.5562), (2, 0.6448), (3, 0.7506)])
def test_the_bounds_meet_at_the_minimax_risk_of_a_bounded_normal_mean(m, value):
    found = rs.least_favourable(NORMAL, -m, m)
    assert found.lower == pytest.approx(value, abs=5e-5)
    assert 0 < found.upper - found.lower < 1e-6


def test_the_prior_has_two_points_until_m_is_1_0567():
    two, three = (rs.least_favourable(NORMAL, -m, m) for m in (1.056, 1.058))
    assert two.values.tolist() == [-1.056, 1.056]
    assert two.probabilities == pytest.approx([0.5, 0.5])
    assert three.values == pytest.approx([-1.058, 0, 1.058], abs=1e-4)
    value = integrate.quad(lambda x: (1.056 * np.tanh(1.056 * x) - 1.056) ** 2 * stats.norm.pdf(x - 1.056), -12, 12)[0]
    assert two.lower <= value <= two.upper


@pytest.mark.parametrize("n", [1, 16, 500])
def test_the_binomial_minimax_risk_lies_between_the_bounds(n):
    found, value = rs.least_favourable(rs.models.Binomial(n=n)), 1 / (4 * (1 + n**0.5) ** 2)
    assert found.lower <= value <= found.upper <= value * (1 + 1e-6)


@pytest.mark.parametrize(
    ("model", "low", "high", "keys"),
    [
        (NORMAL | {"n": 4}, 1, 3, {"loss": {"use": "linex", "c": 1}}),
        ("poisson", 0, 10, {}),
        ({"use": "exponential", "n": 5}, 1, 10, {"loss": "entropy"}),
        ({"use": "location", "family": "cauchy", "n": 1}, -3, 3, {}),
        ({"use": "binomial", "n": 10}, 0, 1, {"target": "theta * (1 - theta)"}),
    ],
)
def test_the_engine_confirms_both_bounds(model, low, high, keys):
    found = rs.least_favourable(model, low, high, **keys)
    results = rs.Study(
        method="exact",
        grid={"theta": np.linspace(low, high, 21)},
        model=model,
        truth={"theta": "$theta"},
        bayes_risk={"Least favourable": found.prior},
        estimators={"Minimax": {"use": "minimax", "low": low, "high": high}},
        **keys,
    ).run(progress=False)
    assert results.bayes_risk.estimate[0] == pytest.approx(found.lower, rel=1e-7)
    assert results.maximum_risk.estimate[0] == pytest.approx(found.upper, rel=1e-5)


@pytest.mark.parametrize(
    ("arguments", "keys", "reason"),
    [
        ((NORMAL,), {}, "Give low"),
        ((NORMAL, 1, -1), {}, "should be below"),
        ((NORMAL, "a", 1), {}, "not a number"),
        ((NORMAL, -500, 500), {}, "standard errors long"),
        (({"use": "binomial", "n": 5}, 0, 2), {}, "outside the model's range"),
        (({"use": "normal", "n": 5}, 0, 1), {}, "one unknown number"),
        (({"use": "location", "family": "cauchy", "n": 3}, 0, 1), {}, "statistic is one number"),
        ((NORMAL, -1, 1), {"loss": {"use": "window", "half_width": 1}}, "strictly convex"),
    ],
)
def test_refusals(arguments, keys, reason):
    with pytest.raises(rs.InputError, match=reason):
        rs.least_favourable(*arguments, **keys)


def test_bounds_that_do_not_meet_are_refused(monkeypatch):
    monkeypatch.setattr("riskstudy.estimators.minimax.solve._MOST_ROUNDS", 2)  # Enough for a smooth loss.
    assert rs.least_favourable(rs.models.Binomial(n=3)).upper == pytest.approx(1 / (4 * (1 + 3**0.5) ** 2), rel=1e-5)
    with pytest.raises(rs.InputError, match="only known to lie between"):
        rs.least_favourable(rs.models.Binomial(n=3), loss="absolute")
