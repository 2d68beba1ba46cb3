"""A slice of calibration/differential, and checks that its oracle and its judgement can be trusted."""

import mpmath as mp
import pytest

from calibration.differential import formulas, laws
from calibration.differential.referee import answers, oracle

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("number", range(30))
def test_a_random_study_agrees_with_the_oracle(number):
    rows = answers(number, oracle(number))
    assert [(row["answered"], row["fault"]) for row in rows] == [(True, "")] * len(rows)


@pytest.mark.parametrize("number", [0, 12])
def test_a_wrong_risk_is_a_fault(number):
    for wrong in (2 * oracle(number) + 1, float("inf")):
        assert all(row["fault"] for row in answers(number, wrong))


def test_the_oracle_tells_a_finite_mean_from_an_infinite_one():
    assert laws.student(2).expect(lambda t: t * t) == mp.inf
    assert laws.student(2.5).expect(lambda t: t * t) == pytest.approx(5, rel=1e-9)
    assert laws.normal(50, 1).expect(lambda t: 1 / abs(t)) == mp.inf
    assert laws.poisson(0.1).expect(lambda x: mp.exp(1e-6 * x * x)) == mp.inf
    assert laws.beta(1, 0.01).expect(lambda t: -mp.log(1 - t)) == pytest.approx(100, rel=1e-9)
    assert formulas.james_stein_risk(10, 0, 8, positive_part=False) == pytest.approx(2)
