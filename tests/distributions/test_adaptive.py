import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from riskstudy.distributions import counts, families
from riskstudy.distributions.adaptive import expectation
from riskstudy.distributions.atoms import Atoms
from riskstudy.distributions.base import Nodes
from riskstudy.distributions.cloud import Cloud
from riskstudy.distributions.mixture import Blend, Mixture
from riskstudy.distributions.tabulated import tabulate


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


@pytest.mark.parametrize("tilt", [1, 5, 9])
def test_a_function_that_grows_far_into_the_tail_of_a_tabulated_density(tilt):
    law = tabulate(lambda x, rows: -x * x / 2, -np.inf, np.inf, np.zeros((1, 1)))
    assert expectation(law, lambda x: np.exp(tilt * x))[0] == pytest.approx(np.exp(tilt**2 / 2), rel=1e-8)


def test_a_tabulated_density_has_only_the_moments_that_its_tails_allow():
    law = tabulate(lambda x, rows: stats.t.logpdf(x, 3), -np.inf, np.inf, np.zeros((1, 1)))
    assert expectation(law, np.square)[0] == pytest.approx(3, rel=1e-8)
    for function in (lambda x: abs(x) ** 3, lambda x: x**4, np.exp):
        assert np.isnan(expectation(law, function))


def test_a_discrete_distribution_is_summed():
    found = expectation(counts.Binomial(10, np.array([0.2, 0.7])), lambda x: x >= 4)
    np.testing.assert_allclose(found, stats.binom.sf(3, 10, [0.2, 0.7]))


def test_each_element_is_refined_by_itself():
    means = np.array([[0.3, -9], [2, 1.1]])
    together = expectation(families.Normal(means, 1.0), lambda x: x > 1)
    alone = [expectation(families.Normal(np.array([mean]), 1.0), lambda x: x > 1)[0] for mean in means.flat]
    np.testing.assert_allclose(together.ravel(), alone, rtol=1e-13)


def test_mixtures_are_integrated_through_their_parts_or_their_density():
    means, weights = np.array([[-20.0, 0], [3, 1]]), np.array([[0.3, 0.5], [0.7, 0.5]])
    beyond = (weights * stats.norm.sf(2.5, means)).sum(axis=0)
    parts = [families.Normal(row, 1.0) for row in means]
    for law in (Mixture(families.Normal(means, 1.0), weights), Blend(parts, weights)):
        np.testing.assert_allclose(expectation(law, lambda x: x > 2.5), beyond, rtol=1e-7)


def test_a_point_mass_on_a_pole_makes_the_expectation_infinite():
    parts = [Atoms(np.zeros((1, 2)), np.ones((1, 2))), families.Gamma(np.full(2, 3.0), 1.0)]
    found = expectation(Blend(parts, np.array([[0.1, 0], [0.9, 1]])), lambda x: 1 / x)
    np.testing.assert_allclose(found, [np.inf, 0.5])


def test_a_function_of_a_distribution_that_turns():
    squares = families.Normal(np.ones(1), 1.0).map(np.square)
    assert expectation(squares, lambda x: x < 2)[0] == pytest.approx(stats.ncx2.cdf(2, 1, 1), rel=1e-7)


def test_draws_are_averaged():
    draws = np.random.default_rng(0).normal(size=(500, 2))
    cloud = Cloud(Nodes(draws, np.full((500, 1), 1 / 500)))
    np.testing.assert_allclose(expectation(cloud, np.square), np.square(draws).mean(axis=0))
