import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from riskstudy.distributions import counts, families
from riskstudy.distributions.adaptive import expectation


@given(st.floats(-4, 4), st.floats(1e-8, 1e8))
def test_jumps_and_corners_are_found_wherever_they_lie(z, sd):
    law = families.Normal(np.zeros(1), sd)
    assert expectation(law, lambda x: x > z * sd)[0] == pytest.approx(stats.norm.sf(z), rel=1e-7)
    hinge = stats.norm.pdf(z) - z * stats.norm.sf(z)
    assert expectation(law, lambda x: np.maximum(x / sd - z, 0))[0] == pytest.approx(hinge, rel=1e-7)


def test_log_odds_under_betas_that_pile_up_at_an_end():
    a, b = np.array([0.5, 20.5, 7, 0.01, 3]), np.array([20.5, 0.5, 9, 3, 0.1])
    found = expectation(families.Beta(a, b), special.logit)
    np.testing.assert_allclose(found, special.digamma(a) - special.digamma(b), rtol=2e-5)


def test_a_logarithm_where_most_of_the_mass_underflows():
    shape = np.array([0.001, 0.5, 30])
    np.testing.assert_allclose(
        expectation(families.Gamma(shape, 2.0), np.log), special.digamma(shape) - np.log(2), 1e-6
    )


def test_a_pole_at_an_end_gives_infinity_exactly_when_the_integral_diverges():
    b = np.array([0.5, 1, 1.5, 4])
    odds = expectation(families.Beta(21.0, b), lambda x: x / (1 - x))
    np.testing.assert_allclose(odds, [np.inf, np.inf, 42, 7], rtol=1e-6)
    np.testing.assert_allclose(expectation(families.Gamma(b, 3.0), lambda x: -1 / x), [-np.inf, -np.inf, -6, -1], 1e-6)


def test_expectations_that_do_not_exist_are_nan():
    assert np.isnan(expectation(families.StudentT(np.zeros(1), 1.0, 1), lambda x: x))
    assert np.isnan(expectation(families.Normal(np.ones(1), 1.0), lambda x: 1 / x))


def test_a_discrete_distribution_is_summed():
    found = expectation(counts.Binomial(10, np.array([0.2, 0.7])), lambda x: x >= 4)
    np.testing.assert_allclose(found, stats.binom.sf(3, 10, [0.2, 0.7]))


def test_each_element_is_refined_by_itself():
    means = np.array([[0.3, -9], [2, 1.1]])
    together = expectation(families.Normal(means, 1.0), lambda x: x > 1)
    alone = [expectation(families.Normal(np.array([mean]), 1.0), lambda x: x > 1)[0] for mean in means.flat]
    np.testing.assert_allclose(together.ravel(), alone, rtol=1e-13)
