import math
from decimal import Decimal
from types import SimpleNamespace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskstudy.report import words

LAYOUT = SimpleNamespace(factors={"n": [5, 10, 20], "sd": [1, 2], "mu": list(range(11))}, report={})


@pytest.mark.parametrize(
    ("value", "error", "shown"),
    [
        (2.49621, 0.00675, ("2.496", "0.007")),
        (0.307812, 0.00138, ("0.3078", "0.0014")),
        (12345.6, 321, ("12300", "300")),
        (0.99996, 0.0097, ("1.000", "0.010")),
        (-0.0001, 0.04, ("0.00", "0.04")),
        (1.23456e-8, 3e-11, ("1.235e-8", "0.003e-8")),
        (2.0, 0, ("2", "")),
        (1 / 3, math.nan, ("0.333333", "")),
        (math.inf, math.nan, ("∞", "")),
        (math.nan, math.nan, ("", "")),
    ],
)
def test_digits_are_those_that_the_error_supports(value, error, shown):
    assert words.supported(value, error) == shown


@given(st.floats(1, 10), st.integers(-12, 12), st.floats(1e-6, 3), st.sampled_from([-1, 1]))
def test_rounding_moves_a_number_by_less_than_its_error(mantissa, power, share, sign):
    value = sign * mantissa * 10.0**power
    text, error = words.supported(value, share * abs(value))
    assert abs(float(text) - value) <= 0.3 * share * abs(value)
    assert len(Decimal(error).normalize().as_tuple().digits) <= 2


def test_close_levels_keep_distinct_names():
    assert list(words.level_names([1.00001, 1.00002, 3]).values()) == ["1.00001", "1.00002", "3"]


@pytest.mark.parametrize(
    ("keep", "text"),
    [
        (lambda n, sd, mu: True, "n = 5, 10 and 20, sd = 1 and 2, mu 0 to 10"),
        (lambda n, sd, mu: n == 10 and sd == 2 and mu > 4, "n = 10, sd = 2, mu 5 to 10"),
        (lambda n, sd, mu: n == 5 and sd == 1 and mu != 3, "n = 5, sd = 1, mu 0 to 2 and 4 to 10"),
        (lambda n, sd, mu: n == 5 and sd == 1 and mu % 3, "n = 5, sd = 1, 7 values of mu from 1 to 10"),
        (lambda n, sd, mu: n < 20 or sd == 2, "(n = 5 and 10, sd = 1 and 2) and (n = 20, sd = 2), mu 0 to 10"),
    ],
)
def test_a_range_names_no_point_that_it_lacks(keep, text):
    levels = LAYOUT.factors
    rows = [{"n": n, "sd": sd, "mu": mu} for n in levels["n"] for sd in levels["sd"] for mu in levels["mu"]]
    assert words.region(LAYOUT, pd.DataFrame([row for row in rows if keep(**row)]), list(levels)) == text


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("squared", "mean squared error"),
        ("squared(average=True)", "mean squared error per coordinate"),
        ("window(half_width=1.0)", "risk under window loss (half width 1)"),
        ("hypothesis(null=(0.0, inf))", "risk under 0-1 loss (null values 0 to ∞)"),
        ("my_own", "risk under my_own loss"),
    ],
)
def test_a_loss_is_named_in_a_reader_s_words(label, name):
    assert words.risk_name(label) == name
