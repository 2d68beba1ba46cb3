"""What every registered model promises."""

import pickle

import numpy as np
import pytest
from scipy import stats

import riskstudy as rs
from riskstudy.core.errors import InputError
from riskstudy.engine.samplers.streams import Streams
from riskstudy.models.base import Model

X = np.array([[1, 0.0], [1, 1], [1, 2.5], [1, 4]])
SDS = {"use": "uniform", "low": 0.5, "high": 2}
SLOPES = np.array([-1.0, 0.5])
# Options, true values, and the distribution of the observations by scipy.stats.
EXAMPLES = [
    ({"use": "binomial", "n": 12}, {"theta": 0.3}, stats.binom(12, 0.3)),
    ({"use": "poisson", "n": 3}, {"theta": 2.5}, stats.poisson(2.5)),
    ({"use": "normal", "n": 4, "sd": 2}, {"theta": 1.5}, stats.norm(1.5, 2)),
    ({"use": "normal", "n": 4}, {"theta": 1.5, "sd": 2.0}, stats.norm(1.5, 2)),
    ({"use": "normal_means", "p": 2, "sd": [1, 3]}, {"theta": np.array([1.0, -2])}, stats.norm([1, -2], [1, 3])),
    ({"use": "exponential", "n": 4}, {"theta": 2.0}, stats.expon(scale=0.5)),
    ({"use": "uniform", "n": 4}, {"theta": 3.0}, stats.uniform(0, 3)),
    ({"use": "location", "n": 4, "family": "t", "df": 3, "scale": 2}, {"theta": 1.0}, stats.t(3, 1, 2)),
    ({"use": "location", "n": 3, "family": "gumbel_r"}, {"theta": 1.0}, stats.gumbel_r(1)),
    ({"use": "location", "n": 3, "family": "logistic"}, {"theta": 1.0}, stats.logistic(1)),
    ({"use": "scale", "n": 4, "family": "gamma", "a": 2}, {"theta": 3.0}, stats.gamma(2, scale=3)),
    ({"use": "scale", "n": 4, "family": "cauchy", "loc": 1}, {"theta": 3.0}, stats.cauchy(1, 3)),
    ({"use": "regression", "x": X[:, 1], "sd": 2}, {"theta": 0.5}, stats.norm(0.5 * X[:, 1], 2)),
    ({"use": "regression", "x": X}, {"theta": np.array([1.0, 0.5])}, stats.norm(X @ [1, 0.5])),
    ({"use": "glm", "family": "logistic", "x": X}, {"theta": SLOPES}, stats.bernoulli(stats.logistic.cdf(X @ SLOPES))),
    ({"use": "glm", "family": "poisson", "x": X[:, 1]}, {"theta": 0.5}, stats.poisson(np.exp(0.5 * X[:, 1]))),
    ({"use": "glm", "family": "normal", "x": X}, {"theta": SLOPES, "sd": 2.0}, stats.norm(X @ SLOPES, 2)),
    ({"use": "normal_means_estimated_sd", "p": 2, "df": 5}, {"theta": np.array([1.0, 2]), "sd": 2.0}, None),
    ({"use": "meta_analysis", "sd": [3, 3, 3], "new_sd": 3}, {"theta": 1.0, "tau": 4.0}, stats.norm(1, 5)),
    ({"use": "meta_analysis", "studies": 3, "random_sd": SDS}, {"theta": 1.0, "tau": 2.0}, None),
    ({"use": "normal_means_random_sd", "p": 2, "random_sd": SDS}, {"theta": np.array([1.0, 2])}, None),
    ({"use": "covariance", "n": 3, "p": 2}, {"theta": np.diag([1.0, 4])}, stats.norm(0, [1, 2])),
    ({"use": "covariance", "n": 4, "p": 2, "mean": "unknown"}, {"theta": np.eye(2), "mu": SLOPES}, stats.norm(SLOPES)),
    ({"use": "poisson_means", "p": 2, "exposure": [1, 2.5]}, {"theta": np.array([3.0, 2])}, stats.poisson([3, 5])),
    (
        {"use": "binomial_means", "p": 2, "n": [4, 30]},
        {"theta": np.array([0.5, 0.2])},
        stats.binom([4, 30], [0.5, 0.2]),
    ),
]
SIZE = 4000


@pytest.fixture(params=EXAMPLES, ids=lambda example: "-".join(v for v in example[0].values() if isinstance(v, str)))
def example(request):
    spec, params, law = request.param
    model = Model.parse(spec)
    return model, params, law, model.sample(params, SIZE, np.random.default_rng(1))


def drawn(model, params, size):
    noise = Streams("contract").window(0, size)
    statistic = model.draw_statistic(noise, params)
    return statistic, model.complete(statistic, noise, params)


def test_every_model_has_an_example():
    assert {spec["use"] for spec, *_ in EXAMPLES} == set(Model.catalogue())


def test_it_pickles_and_its_spec_rebuilds_it(example):
    model = example[0]
    assert pickle.loads(pickle.dumps(model)) == model == Model.parse(model.spec())
    assert hash(Model.parse(model.spec())) == hash(model)


def test_rows_do_not_depend_on_those_that_follow_or_on_how_the_truth_is_given(example):
    model, params, *_ = example
    each = {name: np.array([value] * 16) for name, value in params.items()}
    assert drawn(model, params, 64)[1][:16] == pytest.approx(drawn(model, params, 16)[1], rel=1e-12)
    assert drawn(model, each, 16)[1] == pytest.approx(drawn(model, params, 16)[1], rel=1e-12)


def test_observations_are_independent_with_the_stated_distribution(example):
    model, params, law, data = example
    if law is None and not isinstance(model, rs.HasNewObservation):
        pytest.skip("there is no distribution to compare with")
    predicts = isinstance(model, rs.HasNewObservation)
    new = model.draw_observation(Streams("new").window(0, SIZE), params) if predicts else None
    for values in (data, new)[: 1 + predicts] if law else ():
        uniforms = law.cdf(values).reshape(SIZE, -1)
        if hasattr(law.dist, "pmf"):
            uniforms -= (law.pmf(values) * np.random.default_rng(2).random(values.shape)).reshape(SIZE, -1)
        assert stats.kstest(uniforms, "uniform").pvalue.min() > 1e-5
        assert abs(np.triu(np.atleast_2d(np.corrcoef(uniforms.T)), 1)).max() < 4.5 / np.sqrt(SIZE)
    assert not predicts or new.shape[1:] == ((model.observation_size,) if model.observation_size else ())


def test_the_likelihood_is_the_density_of_the_data(example):
    model, params, law, data = example
    before = data.copy()
    ours = model.log_likelihood(model.statistic(data), params) + model.log_remainder(data)
    assert (data == before).all()
    if law:
        theirs = law.logpmf(data) if hasattr(law.dist, "pmf") else law.logpdf(data)
        assert ours == pytest.approx(theirs.reshape(SIZE, -1).sum(axis=1))


def test_it_passes_the_checks_that_users_run(example):
    model, params, *_ = example
    rs.check_model(model, params)


def test_observed_data_are_checked(example):
    model, _, _, data = example
    assert (model.observed(data[0].tolist()) == data[:1]).all()
    for wrong in ([1.0] * 11, "many", data[0] * np.nan):
        with pytest.raises(InputError, match=r"^data: "):
            model.observed(wrong)
