import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from riskstudy.numerics.interpolant import Interpolant

X = np.random.default_rng(0).uniform(-20, 20, 4000)


def table(function, monotone=True):
    read = Interpolant(lambda x: np.atleast_2d(function(x)), 1, 1e-8, monotone)
    return lambda x: read(x)[0]


def test_a_smooth_function_is_read_everywhere_and_is_called_once_a_page():
    calls = []
    read = table(lambda x: calls.append(len(x)) or np.sin(x) + x)
    np.testing.assert_allclose(read(X)[0], np.sin(X) + X, rtol=0, atol=1e-9)
    read(X[::-1])
    assert len(calls) == 3


@given(st.floats(-20, 20), st.floats(1, 3000))
def test_a_jump_a_corner_or_a_steep_rise_is_left_out_and_never_wrong(place, steepness):
    for function in (
        lambda x: x + (x > place),
        lambda x: abs(x - place),
        lambda x: x + np.tanh(steepness * (x - place)),
    ):
        found = table(function)(X)[0]
        assert np.nanmax(abs(found - function(X))) < 1e-6
        assert not np.isnan(found[abs(X - place) > 1]).any()


def test_a_value_does_not_depend_on_what_was_read_before():
    first, second = table(np.exp), table(np.exp)
    first(X + 100), first(X[:7])
    np.testing.assert_array_equal(first(X), second(X))


def test_a_constant_is_exact_and_is_trusted_only_if_the_function_is_monotone():
    np.testing.assert_array_equal(table(lambda x: 0.3 + 0 * x)(X), 0.3)
    assert np.isnan(table(lambda x: 1.0 * (abs(x - 0.2) < 0.01), monotone=False)(X)).all()


def test_points_beyond_the_table_are_left_out():
    assert np.isnan(table(lambda x: x)(np.array([-300, 300, 1e300, -np.inf, np.nan]))).all()
