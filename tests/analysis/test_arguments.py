"""The arguments for dominance at every θ, against textbook conditions and brute force."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from riskstudy.analysis.polynomials import binomial_sign, linear_risk, quadratic_sign
from riskstudy.analysis.radial import RadialRule, argument_for


def stein(a, positive=False):
    return lambda r: np.maximum(r - a / r, 0 if positive else -np.inf)


def argument(winner, loser, p):
    return argument_for(RadialRule(winner, p), RadialRule(loser, p))


MLE = stein(0)


@pytest.mark.parametrize("p", [3, 4, 10, 1000])
@pytest.mark.parametrize("share", [-0.1, 0.01, 1, 1.999, 2, 2.00001, 3])
def test_james_stein_dominates_just_for_a_between_0_and_twice_p_less_2(p, share):
    assert argument(stein(share * (p - 2)), MLE, p) == ("stein" if 0 < share < 2 else None)
    assert argument(stein(share * (p - 2), True), MLE, p) == ("stein" if 0 < share <= 2 else None)


@pytest.mark.parametrize("p", [1, 2, 3, 50])
def test_the_positive_part_beats_the_plain_rule_in_any_dimension(p):
    assert argument(stein(2, True), stein(2), p) == "baranchik"
    assert argument(stein(2), stein(2, True), p) is None


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("rule", [stein(-1), stein(0.5, True), lambda r: r - 1 / (r + 1), lambda r: r + 1 / r**0.5])
def test_nothing_dominates_the_mle_in_one_or_two_dimensions(p, rule):
    assert argument(rule, MLE, p) is None


def test_a_jump_at_the_origin_of_one_mean_is_a_jump():
    # Away from 0, Stein's estimate for this rule is below the MLE's, which is admissible.
    assert argument(lambda r: r + 1 / (r + 1), MLE, 1) is None


@given(st.floats(0.01, 1000), st.floats(-6, 0), st.sampled_from([-1, 1]))
def test_any_jump_rules_the_argument_out(place, log_size, sign):
    size = 10**log_size * max(1, 8 / place)  # Jumps are measured against the move itself, where that is over an sd.
    assert argument(lambda r: r - 8 / r + sign * size * (r > place) * place / r, MLE, 10) is None


@given(st.floats(3, 30), st.floats(-6, -2))
def test_a_steep_ramp_between_the_usual_lengths_is_seen(place, log_width):
    assert argument(lambda r: r - (8 - 4 * np.clip((r - place) / 10**log_width, 0, 1)) / r, MLE, 10) is None


def binomial_risks(estimates, thetas):
    counts = np.arange(len(estimates))[:, None]
    return (stats.binom.pmf(counts, len(estimates) - 1, thetas) * (estimates[:, None] - thetas) ** 2).sum(axis=0)


@given(st.integers(1, 40), st.integers(0, 10**6))
def test_the_sign_of_a_binomial_difference_is_that_on_a_dense_grid(n, seed):
    rng, thetas = np.random.default_rng(seed), np.linspace(0, 1, 801)
    own = np.linspace(0, 1, n + 1) + rng.normal(0, 0.03, n + 1) * (np.arange(n + 1) % n > 0)
    other = np.linspace(0, 1, n + 1) + rng.normal(0, 0.1, n + 1)
    sign = binomial_sign(own, other)
    assert sign.dominates == (binomial_risks(own, thetas) <= binomial_risks(other, thetas)).all()
    assert sign.dominates or binomial_risks(own, sign.exception) > binomial_risks(other, sign.exception)


def test_the_narrowest_exception_between_the_ends_is_found():
    thetas = np.linspace(0, 1, 4001)

    def rules(lift):
        return np.array([0.1, 0.5 + lift, 0.9]), np.array([-0.11, 0.5, 1.11])

    def worst(lift):
        return np.subtract(*(binomial_risks(rule, thetas) for rule in rules(lift))).max()

    touching = optimize.brentq(worst, 0, 1)
    assert binomial_sign(*rules(touching - 1e-6)).dominates
    assert 0 < binomial_sign(*rules(touching + 1e-6)).exception < 1


NORMAL, POISSON = np.ones((3, 1)), np.array([[-1.0], [0], [1]])


@pytest.mark.parametrize(
    ("own", "other", "variances", "low", "dominates"),
    [
        ((1, 0), (1, 0.5), NORMAL, -np.inf, True),
        ((1, 0), (1.1, 0), NORMAL, -np.inf, True),
        ((0, 0), (-0.5, 0), NORMAL, -np.inf, True),
        ((0.999, 0), (1, 0), NORMAL, -np.inf, False),
        ((0.5, 0), (0.5, 1), NORMAL, -np.inf, False),
        ((0.5, 0), (0.5, -1), NORMAL, -np.inf, False),
        ((0.5, 0), (0.5, -1), POISSON, 0, True),
        ((0.9, 0), (1, 0), POISSON, 0, False),
    ],
)
def test_linear_rules(own, other, variances, low, dominates):
    sign = quadratic_sign(linear_risk(*own, variances), linear_risk(*other, variances), low, np.inf)
    assert sign.dominates == dominates
    if not dominates:
        theta = sign.exception.item()
        variance = theta if low == 0 else 1
        first, second = (((a - 1) * theta + b) ** 2 + a * a * variance for a, b in (own, other))
        assert theta >= low and first > second
