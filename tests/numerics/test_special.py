import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special as theirs

from riskstudy.numerics import special


@settings(derandomize=True, max_examples=300, deadline=None)
@given(df=st.integers(1, 130) | st.integers(1, 10**12), digits=st.floats(0.5, 15))
def test_students_quantile_is_scipys(df, digits):
    tail = 10**-digits
    assert special.student_reach(df, tail) == pytest.approx(-theirs.stdtrit(df, tail), rel=1e-12)


def test_students_quantile_broadcasts_and_needs_a_degree_of_freedom():
    found = special.student_reach(np.array([[-1], [0], [1], [2]]), [0.25, 0.1])
    expected = [[np.nan] * 2, [np.nan] * 2, [1, 1 / np.tan(0.1 * np.pi)], [np.sqrt(2 / 3), 0.8 / np.sqrt(0.18)]]
    np.testing.assert_allclose(found, expected, rtol=1e-13)


def test_the_normal_quantile_is_of_the_upper_tail():
    assert special.normal_reach(0.025) == pytest.approx(1.959963984540054, rel=1e-14)
