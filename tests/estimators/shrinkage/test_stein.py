import mpmath
import numpy as np
import pytest
from scipy import stats

from riskstudy.core.errors import InputError
from riskstudy.losses.distance import Squared
from riskstudy.models.estimated_sd import NormalMeansEstimatedSd
from riskstudy.models.normal_means import NormalMeans
from riskstudy.numerics.truncated_gamma import unit_gamma_mean


def stein_gain(p, norm):
    return (p - 2) * float(mpmath.hyp1f1(1, p / 2, -(norm**2) / 2))


def assert_mean(values, expected):
    assert abs(values.mean() - expected) < 4 * stats.sem(values)


def test_james_stein_on_means_of_twenty_observations(make_rule):
    rule = make_rule("berger", NormalMeans(p=6, sd=20**-0.5))
    theta = np.array([[0.1, 0.2, 0.3, 0.15, 0.11, 0.87]])
    assert rule.risk(Squared(), theta) == pytest.approx(0.261668, abs=1e-6)


def test_berger_is_the_formula(decide):
    y, sd = np.array([3.0, -1, 2, 0.5]), np.array([2.0, 1, 0.5, 3])
    factor = 1 - 2 / (sd**2 * np.sum(y**2 / sd**4))
    np.testing.assert_allclose(decide("berger", y, sd)["estimate"][0], factor * y)
    factor = np.maximum(1 - 2 / (sd**2 * np.sum((y / 5) ** 2 / sd**4)), 0)
    assert 0 < np.count_nonzero(factor) < 4
    ours = decide({"use": "berger", "positive_part": True}, y / 5, sd)["estimate"][0]
    np.testing.assert_allclose(ours, factor * y / 5, atol=1e-15)


@pytest.mark.parametrize("options", [{}, {"center": "mean"}, {"center": "mean", "x": range(7)}])
@pytest.mark.parametrize("positive_part", [False, True])
@pytest.mark.parametrize("first", [0, 40])
def test_berger_beats_the_mle_where_standardising_does_not(losses, options, positive_part, first):
    theta, sd = first * np.eye(7)[0], np.array([10.0] + [1] * 6)
    spec = {"use": "berger", "positive_part": positive_part, **options}
    gain = losses("mle", theta, sd, 40_000) - losses(spec, theta, sd, 40_000)
    assert gain.mean() > 4 * stats.sem(gain)


def test_on_the_subspace_the_risk_is_its_dimension_plus_two(losses, make_rule):
    x = np.arange(12.0)
    spec = {"use": "james_stein_subspace", "x": np.column_stack([1e9 * x, 2 * x, 1e-9 * x**2])}
    theta = 5 - x + 0.3 * x**2
    assert_mean(losses(spec, theta, 2.0, 20_000), 4 * (3 + 2))
    assert make_rule(spec, NormalMeans(p=12, sd=2)).risk(Squared(), theta[None]) == pytest.approx(20)


@pytest.mark.parametrize(("df", "norm"), [(3, 0), (10, 3)])
def test_an_estimated_sd_keeps_df_over_df_plus_two_of_the_gain(make_rule, df, norm):
    model, theta = NormalMeansEstimatedSd(p=8, df=df), np.full(8, 2 * norm / 8**0.5)
    data = model.sample({"theta": theta, "sd": 2.0}, 50_000, np.random.default_rng(0))
    errors = np.square(make_rule("james_stein_estimated_sd", model).decide(data) - theta).sum(axis=1)
    assert_mean(errors, 4 * (8 - df / (df + 2) * stein_gain(8, norm)))


def test_the_likelihood_with_an_estimated_sd():
    model, data = NormalMeansEstimatedSd(p=2, df=5), np.array([[1.0, -2, 0.7]])
    expected = stats.norm.logpdf([1, -2], 0.5, 1.3).sum() + stats.chi.logpdf(0.7, 5, scale=1.3 / 5**0.5)
    assert model.log_likelihood(data, {"theta": np.full(2, 0.5), "sd": 1.3}) == pytest.approx(expected)
    mle = model.mle(data)
    near = model.log_likelihood(data, {"theta": mle["theta"], "sd": mle["sd"] * np.array([[0.999], [1], [1.001]])})
    assert near.argmax() == 1


@pytest.mark.parametrize("shape", [0.5, 3, 24.5, 5000, 500_000])
def test_the_shrinkage_factor_is_stable_at_any_dimension_and_length(shape):
    rates = np.array([0, 1e-300, 1e-8, 1, shape / 2, shape, shape + 8 * shape**0.5 + 30, shape + 10 * shape**0.5 + 41])
    with mpmath.workdps(30):
        expected = [
            shape
            / (shape + 1)
            * mpmath.hyp1f1(1, shape + 2, s, maxterms=10**6)
            / mpmath.hyp1f1(1, shape + 1, s, maxterms=10**6)
            for s in rates
        ]
    np.testing.assert_allclose(unit_gamma_mean(shape, rates), np.array(expected, dtype=float), rtol=1e-10)
    assert unit_gamma_mean(shape, np.array([1e300])) == shape / 1e300


def test_strawderman_is_the_posterior_mean(decide):
    y, sd = np.array([1.0, -2, 0.5, 3, 1, 0]), 1.5

    def moment(power):
        return mpmath.quad(lambda t: t ** (power + 3 - 0.25) * mpmath.exp(-t * (y @ y) / (2 * sd**2)), [0, 1])

    ours = decide({"use": "strawderman", "a": 0.25}, y, sd)["estimate"][0]
    np.testing.assert_allclose(ours, float(1 - moment(1) / moment(0)) * y)


@pytest.mark.parametrize(
    ("spec", "sd", "message"),
    [
        ("strawderman", [1, 2, 3, 4, 5], '"berger"'),
        ({"use": "james_stein_subspace", "x": [1, 2, 3, 4, 6]}, [1, 2, 3, 4, 5], '"berger"'),
        ({"use": "strawderman", "a": 0}, 1, "minimax only"),
        ({"use": "berger", "x": [1, 2]}, 1, "2 rows but p = 5"),
        ({"use": "berger", "x": np.eye(5)}, 1, "nothing is left"),
        ("james_stein_estimated_sd", 1, "normal_means_estimated_sd"),
    ],
)
def test_a_refusal_says_what_to_do(make_rule, spec, sd, message):
    with pytest.raises(InputError, match=message):
        make_rule(spec, NormalMeans(p=5, sd=sd))
