import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import riskstudy as rs
from riskstudy.distributions import counts, families
from riskstudy.losses.base import Loss
from riskstudy.models.target import Target

L = rs.losses


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (L.Squared(), [1 + 4, 0 + 4]),
        (L.Squared(average=True), [2.5, 2]),
        (L.Absolute(), [3, 2]),
        (L.WeightedSquared(weight=[3, 0.5]), [5, 2]),
        (L.WeightedSquared(weight="1 / theta**2"), [1 + 1 / 4, 1 / 4]),
        (L.Quantile(q=0.9), [0.1 + 1.8, 0.2]),
        (L.Linex(c=1), [np.e - 2 + np.exp(-2) + 1, np.exp(2) - 3]),
        (L.Entropy(), [2 + 0.5 - 2, 0.5 - np.log(1.5)]),
    ],
)
@pytest.mark.parametrize("order", "CF")
def test_losses_over_coordinates(loss, expected, order):
    actions = np.array([[2, 2], [1, 6]], order=order)
    np.testing.assert_allclose(loss(np.array([1.0, 4.0]), actions), expected)


@given(st.floats(-14, 2.5), st.sampled_from([-1, 1]))
def test_linex_keeps_its_precision_for_tiny_errors(exponent, sign):
    error = sign * 10**exponent
    with mpmath.workdps(60):
        exact = float(mpmath.expm1(error) - error)
    assert L.Linex(c=1)(0.0, np.array([error]))[0] == pytest.approx(exact, rel=1e-10, abs=0)


def test_linex_action_for_a_normal_posterior_is_the_mean_less_half_c_variances():
    assert L.Linex(c=2).bayes_action(families.Normal(np.array([1e8]), 3.0)) == 1e8 - 9


def test_linex_has_no_action_where_every_expected_loss_is_infinite():
    assert np.isnan(L.Linex(c=-3).bayes_action(families.Gamma(np.array([4.0]), 2.0)))


def test_linex_action_for_the_log_odds():
    log_odds = families.Beta(20.5, np.array([0.5, 1.5, 6])).map(special.logit)
    np.testing.assert_allclose(L.Linex(c=-1).bayes_action(log_odds), [np.nan, np.log(41), np.log(4.1)], rtol=1e-6)


def test_entropy_action_for_a_gamma_posterior():
    posterior = families.Gamma(np.array([0.5, 1, 1.2, 6]), 2e-8)
    np.testing.assert_allclose(L.Entropy().bayes_action(posterior), [0, 0, 0.1e8, 2.5e8], rtol=1e-6)
    np.testing.assert_allclose(L.Entropy(power=-1).bayes_action(posterior), posterior.a / 2e-8, rtol=1e-7)


def test_the_binomial_mle_is_bayes_under_the_information_weighted_loss_at_both_ends_too():
    x = np.arange(21.0)
    action = L.WeightedSquared(weight="1 / (theta * (1 - theta))").bayes_action(families.Beta(x + 1, 21 - x))
    np.testing.assert_allclose(action, x / 20, atol=1e-8)


def test_rounding_does_not_decide_a_zero_one_loss():
    np.testing.assert_array_equal(L.Window(half_width=0.1)(0.3, np.array([0.4, 0.2, 0.4000001])), [0, 0, 1])
    np.testing.assert_array_equal(L.Hypothesis(null=0.3)(np.array([0.1 + 0.2, 0.3 + 1e-12]), np.ones(2)), [1, 0])
    assert L.Hypothesis(null=0)(1e-30, np.ones(1)) == 0


def test_hypothesis_loss_table():
    loss = L.Hypothesis(null=[-np.inf, 0], false_rejection=19, false_acceptance=2)
    np.testing.assert_array_equal(loss(np.array([0, -1, 1, 1]), np.array([True, False, True, False])), [19, 0, 0, 2])


@pytest.mark.parametrize(("a", "b"), [(1, 11), (9, 16), (0.5, 0.4), (21, 1), (2, 1.1), (3e5, 7e5)])
@pytest.mark.parametrize("half_width", [0.001, 0.1, 0.45])
def test_no_window_holds_more_than_the_best_one(a, b, half_width):
    law, centers = stats.beta(a, b), np.linspace(0, 1, 2001)
    center = L.Window(half_width=half_width).bayes_action(families.Beta(np.array([float(a)]), b))
    held, rivals = (law.cdf(at + half_width) - law.cdf(at - half_width) for at in (center, centers))
    assert held[0] >= rivals.max() - 1e-6


def test_the_best_window_for_a_gamma_has_equal_density_at_its_ends():
    center = L.Window(half_width=1).bayes_action(families.Gamma(np.array([3.0]), 1.0))
    assert center[0] == pytest.approx(1 / np.tanh(0.5), rel=1e-9)


def test_the_best_window_for_counts_takes_in_both_its_ends():
    center = L.Window(half_width=0.5).bayes_action(counts.Poisson(np.array([2.3, 0.2])))
    np.testing.assert_array_equal(center, [1.5, 0.5])


def test_interval_score_and_its_level():
    lower, upper = np.array([0.0, 2, -3]), np.array([2.0, 3, 0.5])
    np.testing.assert_allclose(L.IntervalScore()(1.0, (lower, upper)), [2, 1 + 40, 3.5 + 20])
    following, own = L.IntervalScore().at_level(0.8), L.IntervalScore(level=0.5).at_level(0.8)
    np.testing.assert_allclose(following(1.0, (lower, upper)), [2, 1 + 10, 3.5 + 5])
    assert (following.name, own.level) == ("interval_score", 0.5)


def test_log_score_takes_scipy_distributions():
    y, means = np.array([1, 4]), np.array([2.0, 3.0])
    expected = -stats.poisson.logpmf(y, means)
    for action in (counts.Poisson(means), stats.poisson(means), [stats.poisson(mean) for mean in means]):
        np.testing.assert_allclose(L.LogScore()(y, action), expected)
    with pytest.raises(rs.InputError, match="must be a distribution"):
        L.LogScore()(y, ["a", "b"])


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"use": "linex", "c": 0}, "always zero"),
        ({"use": "quantile", "q": 1}, "less than 1"),
        ({"use": "hypothesis", "null": [1, 0]}, "lower end first"),
        ({"use": "hypothesis", "null": [0, 1, 2]}, "not a null hypothesis"),
        ({"use": "hypothesis", "null": [-np.inf, np.inf]}, "nothing to test"),
        ({"use": "hypothesis", "null": 2}, "range, 0 to 1"),
        ({"use": "weighted_squared", "weight": "1 / p"}, 'no name "p"'),
        ({"use": "weighted_squared", "weight": "sum(theta)"}, "one coordinate"),
        ({"use": "weighted_squared", "weight": [1, 2]}, "Give one number"),
    ],
)
def test_bad_options_are_explained(spec, message):
    with pytest.raises(rs.InputError, match=message):
        Loss.parse(spec).check(Target.parse("theta", rs.models.Binomial(n=5)))


def test_losses_refuse_targets_and_truths_that_they_cannot_score():
    with pytest.raises(rs.InputError, match="for one number"):
        L.Window(half_width=1).check(Target.parse("theta", rs.models.NormalMeans(p=2)))
    with pytest.raises(rs.InputError, match="positive target"):
        L.Entropy().check_truth(-1.0)
    with pytest.raises(rs.InputError, match="negative or not finite"):
        L.WeightedSquared(weight="1 / theta").check_truth(0.0)
