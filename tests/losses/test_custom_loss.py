import math

import numpy as np
import pytest
from scipy import stats

import riskstudy as rs
from riskstudy.distributions import counts, families
from riskstudy.distributions.mixture import Blend
from riskstudy.losses.base import Loss
from riskstudy.models.target import Target

SHAPES = np.array([1.5, 3.0, 40.0])
GAMMA = families.Gamma(SHAPES, 2.0)


def batched(function, **options):
    return Loss.parse({"use": function, "vectorized": True, **options})


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda t, a: (a - t) ** 2, SHAPES / 2),
        (lambda t, a: abs(a - t), stats.gamma.median(SHAPES) / 2),
        (lambda t, a: np.where(a < t, 0.999 * (t - a), 0.001 * (a - t)), stats.gamma.ppf(0.999, SHAPES) / 2),
        (lambda t, a: np.exp(a - t) - (a - t), SHAPES * np.log(1.5)),
        (lambda t, a: (a - t - 1000) ** 2 - 5, SHAPES / 2 + 1000),
        (lambda t, a: a / t - np.log(a / t), (SHAPES - 1) / 2),
        (lambda t, a: abs(a - t) > 0.3, 0.3 / np.tanh(0.6 / (SHAPES - 1))),
    ],
)
def test_the_numerical_bayes_action_matches_the_closed_form(function, expected):
    np.testing.assert_allclose(batched(function).bayes_action(GAMMA), expected, rtol=3e-4)


@pytest.mark.parametrize(("mean", "sd"), [(0, 1e-8), (0, 1e8), (1e6, 1e-2)])
def test_the_search_does_not_depend_on_the_units(mean, sd):
    loss = Loss.parse({"use": lambda t, a, c: math.exp(c * (a - t)) - c * (a - t), "c": 1 / sd})
    action = loss.bayes_action(families.Normal(np.array([float(mean)]), sd))
    assert (action[0] - mean) / sd == pytest.approx(-0.5, abs=1e-3)


def test_the_search_finds_the_deepest_of_several_dips():
    # The window is best laid over the narrow hump, where it holds 0.4·P(|Z| < 3), and not over the heavier one.
    narrow = np.linspace(2.5, 6, 30)
    law = Blend([families.Normal(0 * narrow, 0.6), families.Normal(narrow, 0.1)], np.array([[0.6], [0.4]]) + 0 * narrow)
    assert 0.4 * (2 * stats.norm.cdf(3) - 1) > 0.6 * (2 * stats.norm.cdf(0.5) - 1)
    np.testing.assert_allclose(batched(lambda t, a: abs(a - t) > 0.3).bayes_action(law), narrow, atol=1e-2)
    # Two wells, of which the one further from the posterior is the deeper.
    wells = batched(lambda t, a: -np.exp(-np.square(a - t)) - 1.5 * np.exp(-np.square(a - t - 9) / 4))
    np.testing.assert_allclose(wells.bayes_action(families.Normal(narrow, 1.0)), narrow + 9, atol=1e-4)


def test_a_range_of_actions_is_searched_from_end_to_end():
    loss = batched(lambda t, a: -np.exp(-np.square(a - t)) - 2 * np.exp(-np.square((a - 700) / 50)), actions=[0, 1000])
    np.testing.assert_allclose(loss.bayes_action(GAMMA), 700, rtol=1e-5)


def test_the_search_keeps_to_the_allowed_actions():
    loss = batched(lambda t, a: (a - t) ** 2, actions=[1, 2])
    np.testing.assert_allclose(loss.bayes_action(GAMMA), [1, 1.5, 2], rtol=1e-5)


def test_there_is_no_action_where_the_expected_loss_has_no_minimum():
    assert np.isnan(batched(lambda t, a: t - a).bayes_action(GAMMA)).all()
    assert np.isnan(batched(lambda t, a: (a - t) ** 2).bayes_action(families.StudentT(np.zeros(1), 1.0, 1)))


def test_a_zero_one_loss_on_counts_finds_the_mode():
    np.testing.assert_array_equal(
        batched(lambda t, a: a != t).bayes_action(counts.Poisson(np.array([0.4, 6.5]))), [0, 6]
    )


def test_a_test_and_an_interval_can_be_the_action():
    test = batched(lambda t, reject: np.where(t < 1.4, reject, 1 - reject), scores="reject")
    np.testing.assert_array_equal(test.bayes_action(GAMMA), stats.gamma.cdf(2.8, SHAPES) < 0.5)

    def score(t, ends):
        return ends[1] - ends[0] + 10 * (np.maximum(ends[0] - t, 0) + np.maximum(t - ends[1], 0))

    ends = batched(score, scores=["lower", "upper"]).bayes_action(GAMMA)
    np.testing.assert_allclose(ends, stats.gamma.ppf([[0.1], [0.9]], SHAPES) / 2, rtol=3e-4)


def test_a_vector_action_under_a_loss_that_ties_its_coordinates():
    means = np.array([[1.0, -2.0], [0.0, 5.0]])
    loss = batched(lambda t, a: ((a - t) ** 2).sum(axis=1) + (a[:, 0] - a[:, 1]) ** 2)
    expected = np.linalg.solve([[2, -1], [-1, 2]], means.T).T
    np.testing.assert_allclose(loss.bayes_action(families.Normal(means, 1.0)), expected, atol=1e-3)


def in_place(target, action):
    action -= target
    return action @ action


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (lambda t, a: (a - t) ** 2, r"returned shape \(5,\). Return one number"),
        (lambda t, a: None, "not a number"),
        (in_place, "changes its arguments"),
        (lambda t, a: np.random.default_rng().random(), "is random"),
        (lambda t: t, "cannot be called"),
        ({"use": lambda t, a, k=1: k, "kk": 2}, 'Did you mean "k"'),
        ({"use": lambda t, a: ((a - t) ** 2).sum(), "vectorized": True}, "one number for each"),
        ({"use": lambda t, a: ((a - t) ** 2).sum(axis=0), "vectorized": True}, "one number for each"),
        ({"use": lambda t, a: ((a - t.mean()) ** 2).sum(axis=1), "vectorized": True}, "mixes rows"),
    ],
)
def test_slips_are_refused_before_the_run(spec, message):
    with pytest.raises(rs.InputError, match=message):
        Loss.parse(spec).check(Target.parse("theta", rs.models.NormalMeans(p=5)))


def test_a_study_with_a_users_loss_and_its_bayes_rule():
    def check(target, action, q):
        return max(q * (target - action), (q - 1) * (target - action))

    own, built_in = {"use": check, "q": 0.8}, {"use": "quantile", "q": 0.8}
    risk = (
        rs.Study(
            model=rs.models.Binomial(n=3),
            truth={"theta": 0.3},
            replications=2000,
            loss=[own, built_in],
            estimators={
                "Own": {"use": "bayes", "prior": "flat", "loss": own},
                "Built in": {"use": "bayes", "prior": "flat", "loss": built_in},
            },
        )
        .run(workers=1)
        .risk
    )
    assert list(risk.loss[:2]) == ["check(q=0.8)", "quantile(q=0.8)"]
    np.testing.assert_allclose(risk.estimate, risk.estimate[0], rtol=1e-4)
