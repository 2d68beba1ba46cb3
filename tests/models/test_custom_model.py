import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import riskstudy as rs
from riskstudy.core.errors import InputError
from riskstudy.engine.samplers.streams import Streams
from riskstudy.models.base import Model

DATA = np.array([1.2, 0.3, 2.2, -0.4, 1.9, 0.8])


def normal(mu, sigma, rng, n=6):
    return rng.normal(mu, sigma, n)


def normal_likelihood(x, mu, sigma):
    return -len(x) * np.log(sigma) - ((x - mu) ** 2).sum() / (2 * sigma**2)


def draw(spec, truth, size=8):
    model = Model.parse(spec).with_truth(truth)
    params = {name: parameter.check(truth[name]) for name, parameter in model.parameters.items()}
    return model.draw_statistic(Streams("custom").window(0, size), params)


def test_each_data_set_has_its_own_generator_and_the_truth_is_not_in_the_spec():
    truth = {"mu": 1, "sigma": 2}
    data = draw({"use": normal, "n": 3}, truth)
    assert data.shape == (8, 3)
    assert len(np.unique(data)) == 24
    assert (draw({"use": normal, "n": 3}, truth, 4) == data[:4]).all()
    assert Model.parse(normal).with_truth(truth).spec() == Model.parse(normal).spec()


def test_true_values_arrive_as_they_were_written():
    seen = []

    def generate(n, law, beta, rng):
        seen.append((type(n), law, beta.flags.writeable))
        return rng.normal(size=n)

    assert draw(generate, {"n": 5, "law": "t", "beta": [1, 2]}).shape == (8, 5)
    assert set(seen) == {(int, "t", False)}


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda z: (z, z[:2]), tuple),
        (lambda z: (z, z), tuple),
        (lambda z: pd.DataFrame({"y": z}), pd.DataFrame),
        (lambda z: z[z > 0], np.ndarray),
    ],
)
def test_data_that_do_not_stack_stay_as_they_are(make, kind):
    data = draw(lambda theta, rng: make(rng.normal(theta, size=9)), {"theta": 0})
    assert (data.dtype, data.shape, type(data[0])) == (object, (8,), kind)


def test_a_reused_buffer_and_the_global_generator_still_give_distinct_repeatable_data():
    buffer = np.empty(3)

    def generate(theta):
        buffer[:] = np.random.normal(theta, size=3)  # noqa: NPY002
        return buffer

    data = draw(generate, {"theta": 0})
    assert len(np.unique(data)) == 24
    assert (draw(generate, {"theta": 0}) == data).all()


@pytest.mark.parametrize("vectorized", [False, True])
def test_each_row_gets_its_own_parameters_under_a_prior(vectorized):
    function = (lambda theta, size: theta + np.zeros(size)) if vectorized else (lambda theta: theta)
    model = Model.parse({"use": function, "vectorized": vectorized})
    assert list(model.draw_statistic(Streams("").window(0, 3), {"theta": np.arange(3.0)})) == [0, 1, 2]


def test_a_vectorized_generator_may_return_a_tuple_of_batches():
    data = draw(
        {"use": lambda theta, rng, size: (np.ones((size, 4, 2)), np.ones((size, 4))), "vectorized": True}, {"theta": 0}
    )
    assert [part.shape for part in data[7]] == [(4, 2), (4,)]


@pytest.mark.parametrize(
    ("spec", "truth", "words"),
    [
        (normal, {"mu": 0}, "cannot be called"),
        (normal, {"mu": 0, "sigmaa": 1}, 'Did you mean "sigma"'),
        (normal, {"mu": 0, "sigma": -1}, "normal failed: ValueError"),
        ({"use": normal, "mu": 0}, {"mu": 0, "sigma": 1}, "one place"),
        ({"use": normal, "ranges": {"sigma": [0, np.inf]}}, {"mu": 0, "sigma": -1}, "outside the model's range"),
        ({"use": normal, "ranges": {"sigma": [1, 0]}}, {"mu": 0, "sigma": 1}, r"should be \[low, high\]"),
        ({"use": normal, "vectorized": True}, {"mu": 0, "sigma": 1}, "needs the parameter size"),
        (lambda theta: None, {"theta": 0}, "returned nothing"),
        ({"use": lambda theta, size: np.ones((5, size)), "vectorized": True}, {"theta": 0}, "along axis 0"),
    ],
)
def test_slips_are_named(spec, truth, words):
    with pytest.raises(InputError, match=words):
        draw(spec, truth)


@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
def test_a_likelihood_gives_the_mle_of_two_parameters(unit):
    model = Model.parse({"use": normal, "log_likelihood": normal_likelihood, "ranges": {"sigma": [0, np.inf]}})
    mle = model.mle(model.observed(DATA * unit))
    assert [mle["mu"][0] / unit, mle["sigma"][0] / unit] == pytest.approx([DATA.mean(), DATA.std()], rel=1e-7)


def test_the_mle_of_one_parameter_solves_the_likelihood_equation():
    def likelihood(x, theta):
        return (theta[:, None] - x - np.exp(theta[:, None] - x)).sum(axis=1)

    model = Model.parse({"use": lambda theta, size: 0, "log_likelihood": likelihood, "vectorized": True})
    data = np.random.default_rng(0).gumbel(size=(200, 5))
    assert model.mle(data)["theta"] == pytest.approx(-np.log(np.exp(-data).mean(axis=1)), abs=1e-8)


def test_a_vectorized_likelihood_of_two_parameters_gives_students_posterior():
    def likelihood(x, mu, sigma):
        return -6 * np.log(sigma) - ((x - mu[:, None]) ** 2).sum(axis=1) / (2 * sigma**2)

    spec = {
        "use": lambda mu, sigma, size: 0,
        "vectorized": True,
        "log_likelihood": likelihood,
        "ranges": {"sigma": [0, np.inf]},
    }
    post = rs.posterior(spec, {"mu": "flat", "sigma": "scale_invariant"}, DATA)
    assert post.interval() == pytest.approx(stats.t(5, DATA.mean(), stats.sem(DATA)).interval(0.95), abs=1e-8)


def test_peaks_400_sds_apart_are_both_found():
    model = {
        "use": lambda theta, rng: rng.normal(theta**2),
        "log_likelihood": lambda x, theta: -((x - theta**2) ** 2) / 2,
    }
    post = rs.posterior(model, {"use": "exponential_tilt", "rate": 0.05}, 100.0)
    assert post.cdf(0) == pytest.approx(special.expit(-1), abs=1e-4)
    assert len(post.hpd()) == 2


def test_an_edge_that_the_model_does_not_declare():
    def likelihood(x, theta):
        return -3 * np.log(theta) if theta >= x.max() else -np.inf

    spec = {
        "use": lambda theta, rng: rng.uniform(0, theta, 3),
        "log_likelihood": likelihood,
        "ranges": {"theta": [0, np.inf]},
    }
    assert rs.posterior(spec, "scale_invariant", [1, 4, 2]).mean() == pytest.approx(6, rel=1e-7)
    assert Model.parse(spec).mle(np.array([[1.0, 4, 2]]))["theta"] == pytest.approx([4])
    with pytest.raises(InputError, match="no Fisher information"):
        rs.posterior(spec, "jeffreys", [1, 4, 2])


@pytest.mark.parametrize(
    ("to_p", "ends"),
    [(np.asarray, [0, 1]), (special.expit, [-np.inf, np.inf]), (lambda odds: odds / (1 + odds), [0, np.inf])],
)
def test_jeffreys_prior_gives_the_same_posterior_in_any_parametrisation(to_p, ends):
    spec = {
        "use": lambda theta, rng, size: rng.binomial(20, to_p(theta), size),
        "log_likelihood": lambda x, theta: special.xlogy(x, to_p(theta)) + special.xlog1py(20 - x, -to_p(theta)),
        "vectorized": True,
        "ranges": {"theta": ends},
    }
    post = rs.posterior(spec, "jeffreys", 7)
    assert to_p(np.array(post.interval())) == pytest.approx(stats.beta(7.5, 13.5).interval(0.95), abs=1e-4)


def test_a_likelihood_must_return_one_number_and_name_a_parameter():
    for likelihood, words in [(lambda x, mu: -((x - mu) ** 2), "Sum over"), (lambda x, m: 0.0, "names no parameter")]:
        with pytest.raises(InputError, match=words):
            rs.posterior({"use": normal, "sigma": 1, "log_likelihood": likelihood}, "flat", DATA)
    with pytest.raises(InputError, match="no likelihood"):
        rs.posterior({"use": normal, "sigma": 1}, "flat", DATA)
