import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskstudy.core.arithmetic import evaluate
from riskstudy.core.errors import InputError


@given(st.floats(0.01, 100), st.floats(-100, 100))
def test_arithmetic_is_pythons(a, b):
    assert evaluate("sqrt(a) * (b - 2) / a + a**2", {"a": a, "b": b}) == pytest.approx(a**0.5 * (b - 2) / a + a**2)


def test_functions_work_on_arrays():
    x = np.array([0.2, 0.5])
    np.testing.assert_allclose(evaluate("expit(logit(x)) * (1 - x)", {"x": x}), x * (1 - x))
    assert evaluate("max(x)", {"x": x}) == 0.5
    np.testing.assert_array_equal(evaluate("max(x, 0.3)", {"x": x}), [0.3, 0.5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2^3", r'Write "\*\*"'),
        ("sqr(2)", 'Did you mean "sqrt"'),
        ("open('x')", 'no function "open"'),
        ("(1).real", "not allowed"),
        ("1 +", "not arithmetic"),
        ("1 / 0", "cannot be worked out"),
        ("[1] * 3", "cannot be worked out"),
        ("log(8, 2)", "cannot be worked out"),
    ],
)
def test_anything_else_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        evaluate(text, {})


def test_a_huge_power_overflows_at_once():
    assert evaluate("9**9**9", {}) == np.inf
