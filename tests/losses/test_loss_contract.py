"""What holds for every loss. A new one is found by itself, and needs a line in OPTIONS only if it has required ones."""

import pickle

import numpy as np
import pytest
from scipy import integrate, stats

import riskstudy as rs
from riskstudy.core.errors import InputError
from riskstudy.distributions import families
from riskstudy.losses.base import Loss

OPTIONS = {
    "hypothesis": {"null": [0, 1.5], "false_rejection": 3},
    "linex": {"c": 0.7},
    "quantile": {"q": 0.8},
    "weighted_squared": {"weight": "1 / theta"},
    "window": {"half_width": 0.4},
}


def cubic(target, action):
    return abs(action - target) ** 3


LOSSES = {name: Loss.parse({"use": name, **OPTIONS.get(name, {})}) for name in Loss.catalogue()}
LOSSES |= {"custom": Loss.parse(cubic), "custom vectorized": Loss.parse({"use": cubic, "vectorized": True})}
SHAPES = np.array([3.0, 4.5, 9.0])
POSTERIOR = families.Gamma(SHAPES, 2.0)
THETA = np.array([0.7, 2.0, 5.5])


@pytest.fixture(params=LOSSES)
def loss(request):
    return LOSSES[request.param]


def decision(values):
    parts = {"estimate": values, "lower": values - 0.5, "upper": values + 1, "reject": np.heaviside(values - 2, 0)}
    return parts | {"predictive": families.Normal(values, 1.0)}


def rows_of(action, rows):
    return tuple(part[rows] for part in action) if isinstance(action, tuple) else action[rows]


def test_it_passes_the_checks_that_users_run(loss):
    rs.check_loss(loss)


@pytest.mark.parametrize("name", ["squared", "absolute", "linex", "quantile", "weighted_squared"])
def test_a_matrix_is_scored_as_the_vector_of_its_entries(name):
    theta, actions = np.arange(1.0, 7).reshape(2, 3), np.random.default_rng(0).gamma(3, size=(4, 2, 3))
    np.testing.assert_allclose(LOSSES[name](theta, actions), LOSSES[name](theta.ravel(), actions.reshape(4, 6)))
    rs.check_loss(LOSSES[name], shape=(2, 3))


@pytest.mark.parametrize(("theta", "action"), [((3,), (3, 1)), ((3, 1), (3,)), ((1,), (3,)), ((2,), (3, 1))])
def test_it_refuses_to_broadcast(loss, theta, action):
    with pytest.raises(InputError, match="do not fit"):
        loss.score(np.ones(theta), decision(np.ones(action)))


def test_a_failed_decision_has_no_loss(loss):
    np.testing.assert_array_equal(np.isnan(loss.score(THETA, decision(np.array([1, np.nan, 4])))), [0, 1, 0])


def test_an_infinite_estimate_is_never_a_failure(loss):
    losses = loss.score(THETA[:2], decision(np.array([np.inf, -np.inf])))
    assert (losses <= loss.penalty).all() if loss.penalty else np.isposinf(losses).all()


def test_what_it_declares_is_true(loss):
    values = np.random.default_rng(0).gamma(2, size=500)
    losses = loss.score(1.0, decision(values))
    assert not loss.nonnegative or losses.min() >= 0
    assert loss.penalty is None or losses.max() == loss.penalty
    if (weight := loss.squared_error_weight(1)) is not None:
        np.testing.assert_allclose(losses, weight * (values - 1) ** 2)
    assert set(loss.bayes_decision(POSTERIOR)) == loss.gives
    assert loss.fits(loss.gives)
    assert not loss.fits({"se"})


def test_it_pickles_and_is_rebuilt_from_its_spec(loss):
    if not loss.wraps_function:
        assert pickle.loads(pickle.dumps(loss)) == loss == Loss.parse(loss.spec())
    assert type(loss).__doc__
    assert Loss.parse({"use": loss, "label": "Mine"}).name == "Mine"


def by_quadrature(loss, action, row):
    one, density = rows_of(action, slice(row, row + 1)), stats.gamma(SHAPES[row], scale=0.5).pdf
    breaks = [] if "predictive" in loss.reads else [float(np.ravel(point)[0]) for point in loss.breaks(one)]
    return integrate.quad(lambda theta: loss(theta, one)[0] * density(theta), 0, 40, points=breaks or None)[0]


def test_the_expected_loss_matches_quadrature_and_the_bayes_action_minimises_it(loss):
    action = loss.bayes_action(POSTERIOR)
    least = loss.expected(POSTERIOR, action)
    assert least[1] == pytest.approx(by_quadrature(loss, action, 1), rel=1e-6)
    if loss.reads == ("predictive",):
        rivals = [families.Gamma(SHAPES * 1.05, 2.0), families.Gamma(SHAPES, 1.9)]
    elif loss.reads == ("reject",):
        rivals = [1 - action]
    elif isinstance(action, tuple):
        rivals = [(action[0] + low, action[1] + high) for low, high in [(0.01, 0), (-0.01, 0), (0, 0.01), (0, -0.01)]]
    else:
        rivals = [action + step for step in (-0.3, -0.002, 0.002, 0.3)]
    for rival in rivals:
        assert (loss.expected(POSTERIOR, rival) > least).all()


def test_a_failed_posterior_has_no_action(loss):
    posterior = families.Gamma(np.array([3.0, np.nan]), 2.0)
    np.testing.assert_array_equal(np.isnan(loss.score(1.0, loss.bayes_decision(posterior))), [0, 1])
