import pickle

import numpy as np
import pytest
from scipy import special, stats

import riskstudy as rs
from riskstudy.core.component import describe
from riskstudy.models.noise import RandomNoise
from riskstudy.models.target import Target

MEANS, SAMPLE, COUNT = rs.models.NormalMeans(p=3), rs.models.Normal(n=5), rs.models.Binomial(n=20)
SQUARE = np.array([[1.0, 2, 3], [4, 5, 6], [7, 8, 10]])


def noise(size=3):
    return RandomNoise(size, np.random.default_rng(1))


def length(theta):
    return np.sqrt(theta @ theta)


@pytest.mark.parametrize(
    ("spec", "size", "expected"),
    [
        ("theta", 3, SQUARE),
        ("theta[1]", None, [2, 5, 8]),
        ("theta[-1] - theta[0]", None, [2, 2, 3]),
        ("theta[0:2]", 2, SQUARE[:, :2]),
        ("theta**2", 3, SQUARE**2),
        ("theta - mean(theta)", 3, SQUARE - SQUARE.mean(axis=1, keepdims=True)),
        ("max(theta)", None, [3, 6, 10]),
        (length, None, np.linalg.norm(SQUARE, axis=1)),
        ({"use": lambda t, k: t[:, k], "k": 2, "vectorized": True}, None, [3, 6, 10]),
    ],
)
def test_no_axis_is_confused_when_rows_and_coordinates_are_as_many(spec, size, expected):
    target = Target.parse(spec, MEANS)
    assert target.size == size
    np.testing.assert_allclose(target.of({"theta": SQUARE}), expected)
    np.testing.assert_allclose(target.value({"theta": SQUARE[1]}, noise()), np.asarray(expected)[1])


def test_a_target_of_several_parameters_takes_one_value_or_a_batch_of_each():
    for spec in ("theta / sd", lambda sd, theta: theta / sd):
        target = Target.parse(spec, SAMPLE)
        assert target.through is None
        assert target.of({"theta": 3.0, "sd": 2.0}) == 1.5
        np.testing.assert_allclose(target.of({"theta": 3.0, "sd": np.array([1.0, 2])}), [3, 1.5])


@pytest.mark.parametrize(
    ("spec", "model", "form", "at_a_quarter"),
    [
        ("logit(theta)", COUNT, ("theta", None), special.logit(0.25)),
        ("sd**2", SAMPLE, ("sd", None), 1 / 16),
        ("theta[2] * (1 - theta[ 2 ])", MEANS, ("theta", 2), 3 / 16),
        ("max(theta, 1e0)", MEANS, ("theta", None), 1),
        (lambda p: p / (1 - p), COUNT, ("theta", None), 1 / 3),
    ],
)
def test_a_function_of_one_number_is_recognised(spec, model, form, at_a_quarter):
    through = Target.parse(spec, model).through
    assert through[:2] == form
    np.testing.assert_allclose(through.function(np.full((2, 4), 0.25)), np.full((2, 4), at_a_quarter))


@pytest.mark.parametrize("spec", ["max(theta)", "max(abs(theta))", "theta[0] + theta[1]", "theta / theta[0]", length])
def test_a_function_that_mixes_coordinates_is_not(spec):
    assert Target.parse(spec, MEANS).through is None


def test_a_new_observation_has_the_right_law_and_is_independent_of_the_data():
    model, params, shared = rs.models.Normal(n=1, sd=2), {"theta": 5.0}, noise(20_000)
    target = Target.parse("new_observation", model)
    new = target.value(params, shared)
    assert target.is_random
    assert stats.kstest(new, stats.norm(5, 2).cdf).pvalue > 1e-4
    assert abs(np.corrcoef(new, model.draw_statistic(shared, params))[0, 1]) < 4 / np.sqrt(20_000)
    np.testing.assert_array_equal(new, target.value(params, shared))


def test_targets_compare_hash_pickle_and_describe_themselves():
    for spec in ("theta", "theta[1]", "new_observation"):
        target = Target.parse(spec, MEANS)
        assert len({target, Target.parse(spec, MEANS), pickle.loads(pickle.dumps(target))}) == 1
    assert describe(Target.parse({"use": length}, MEANS).spec) == {"use": "length"}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("thet", 'Did you mean "theta"'),
        ("new_obs", 'Did you mean "new_observation"'),
        ("log(thetta)", 'Did you mean "theta"'),
        ("theta^2", r'Write "\*\*"'),
        ("theta[3]", "out of bounds"),
        ("1 + 2", "not a function of the parameters"),
        (3, "not a target"),
        (lambda theta: None, "returned nothing"),
        (lambda theta, k: theta[k], "cannot be called"),
        (lambda theta: theta.sort(), "read-only"),
        ({"use": lambda theta: theta.sum(), "vectorized": True}, "one value a row"),
        ({"use": lambda theta: theta - theta.mean(), "vectorized": True}, "mixes rows"),
    ],
)
def test_mistakes_are_explained(spec, message):
    with pytest.raises(rs.InputError, match=message):
        Target.parse(spec, MEANS)


def test_a_truth_at_which_the_target_is_infinite_is_refused():
    with pytest.raises(rs.InputError, match=r"not finite at theta = 0\.0"):
        Target.parse("logit(theta)", COUNT).value({"theta": 0.0}, noise())


def test_an_assumed_model_must_have_the_targets_parameter():
    with pytest.raises(rs.InputError, match="assumed normal model"):
        Target.parse("sd**2", SAMPLE).under(rs.models.Normal(n=5, sd=1))


def test_a_users_generator_may_have_parameters_that_are_not_plain_numbers():
    def generate(family, cov, rng):
        return getattr(rng, family)(size=9)

    def spread(family, cov):
        return {"normal": 0.0, "exponential": 1.0}[family] * cov[0, 1]

    for target, value in ((spread, 2.0), ("cov[0][1]", 2.0), ("cov[1][0]", 3.0)):
        truth = {"family": "exponential", "cov": [[1, 2], [3, 4]]}
        study = rs.Study(model=generate, truth=truth, target=target, estimators={"0": lambda x: 0}, replications=50)
        assert study.run(workers=1, progress=False).risk.estimate[0] == value**2
