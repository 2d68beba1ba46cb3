"""Users' generators: data of any shape, other libraries inside, and the slips that would spoil the data sets."""

import random
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import riskstudy as rs

X = np.linspace(-1, 1, 12)
SLOPE_VARIANCE = 1 / (X @ X)


def study(model, estimators, theta=0.5, replications=300, **keys):
    return rs.Study(model=model, truth={"theta": theta}, estimators=estimators, replications=replications, **keys)


def run(*arguments, **keys):
    return study(*arguments, **keys).run(workers=1, progress=False)


@dataclass
class Sample:
    x: np.ndarray
    y: np.ndarray


FORMS = {
    "matrix": (lambda x, y: np.column_stack([x, y]), lambda data: data[:, 1]),
    "tuple": (lambda x, y: (x[:, None], y, "text"), lambda data: data[1]),
    "list": (lambda x, y: [x[:3], y], lambda data: data[1]),
    "dict": (lambda x, y: {"x": x, "y": y}, lambda data: data["y"]),
    "frame": (lambda x, y: pd.DataFrame({"x": x, "y": y, "arm": list("ab") * 6}), lambda data: data["y"]),
    "series": (lambda x, y: pd.Series(y, index=x), lambda data: data),
    "dataclass": (Sample, lambda data: data.y),
}


@pytest.mark.parametrize("form", FORMS)
def test_data_of_any_form_reach_each_estimator_whole_and_unspoilt(form):
    pack, response = FORMS[form]

    def generate(theta, rng):
        return pack(X, theta * X + rng.normal(size=12))

    def slope_then_spoil(data):
        y = response(data)
        slope = X @ np.asarray(y) * SLOPE_VARIANCE
        if isinstance(data, pd.DataFrame):
            data["y"] = 0.0
        else:
            y[:] = 0.0
        return slope

    first, second = run(generate, {"first": slope_then_spoil, "second": slope_then_spoil}).risk.itertuples()
    assert first.estimate == second.estimate
    assert abs(first.estimate - SLOPE_VARIANCE) < 4 * first.mcse


@pytest.mark.parametrize("pack", [lambda x, y: (x, y), lambda x, y: {0: x, 1: y}])
@pytest.mark.parametrize("vectorized", [False, True])
def test_a_vectorized_estimator_gets_a_batch_in_each_place_of_a_tuple_or_dict(pack, vectorized):
    def generate(theta, rng, size=()):
        x = rng.normal(size=(*np.atleast_1d(size).astype(int), 9))
        return pack(x, theta * x + rng.normal(size=x.shape))

    def slope(data):
        return (data[0] * data[1]).sum(axis=-1) / (data[0] ** 2).sum(axis=-1)

    model = {"use": generate, "vectorized": vectorized}
    batch, each = run(model, {"batch": batched(slope), "each": slope}, replications=2000).risk.itertuples()
    assert batch.estimate == pytest.approx(each.estimate)
    assert abs(batch.estimate - 1 / 7) < 4 * batch.mcse


def test_data_sets_of_random_size():
    risk = run(lambda theta, rng: rng.normal(theta, 1, rng.integers(1, 3)), {"mean": np.mean}, replications=3000).risk
    assert abs(risk.estimate[0] - 0.75) < 4 * risk.mcse[0]


def test_a_statsmodels_fit_on_a_data_frame():
    from statsmodels.regression.linear_model import OLS

    def generate(theta, rng):
        return pd.DataFrame({"one": 1.0, "x": X, "y": theta * X + rng.normal(size=12)})

    def ols(data):
        fit = OLS(data["y"], data[["one", "x"]]).fit()
        lower, upper = fit.conf_int().loc["x"]
        return {
            "estimate": fit.params["x"],
            "se": fit.bse["x"],
            "lower": lower,
            "upper": upper,
            "p_value": fit.pvalues["x"],
        }

    table = run(generate, {"OLS": ols}).measures.set_index("measure")
    power = stats.ncf.sf(stats.f.ppf(0.95, 1, 10), 1, 10, 0.25 / SLOPE_VARIANCE)
    truth = pd.Series(
        {"mse": SLOPE_VARIANCE, "model_se": SLOPE_VARIANCE**0.5, "coverage": 0.95, "rejection_rate": power}
    )
    assert (abs(table.estimate - truth) / table.mcse).max() < 4


def test_scikit_learn_fits_on_a_tuple_with_a_tuning_grid_and_its_own_randomness():
    from sklearn.linear_model import Ridge
    from sklearn.tree import ExtraTreeRegressor

    design = np.linalg.qr(np.random.default_rng(0).normal(size=(12, 3)))[0]

    def generate(theta, rng):
        return design, design @ theta + rng.normal(size=12)

    estimators = {
        "ridge": {"use": lambda data, a: Ridge(a, fit_intercept=False).fit(*data).coef_, "a": "$a", "grid": {"a": [1]}},
        "tree": lambda data: ExtraTreeRegressor(max_depth=2).fit(*data).predict(np.eye(3)),
    }
    first, second = (run(generate, estimators, [1, 0, -1], replications=100).risk for _ in range(2))
    assert first.equals(second)
    assert abs(first.estimate[0] - (3 + 2) / 4) < 4 * first.mcse[0]


@pytest.mark.parametrize(
    "generate",
    [
        lambda theta: np.random.normal(theta, size=1),  # noqa: NPY002
        lambda theta: [random.gauss(theta, 1)],
        lambda theta: stats.norm.rvs(theta, size=1),
        lambda theta, rng: 0 * np.random.default_rng(1).normal(size=1) + rng.normal(theta),
        {"use": lambda theta, size: np.random.normal(theta, size=(size, 1)), "vectorized": True},  # noqa: NPY002
    ],
)
def test_data_are_fresh_and_repeatable_from_any_source(generate):
    first, second = (run(generate, {"x": lambda x: x[0]}, replications=1100, keep="estimates") for _ in range(2))
    assert first.estimates.equals(second.estimates)
    assert first.estimates.estimate.is_unique
    assert stats.kstest(first.estimates.estimate - 0.5, "norm").pvalue > 1e-4


def seeds_numpy(theta):
    np.random.seed(1)  # noqa: NPY002
    return np.random.normal(theta, size=3)  # noqa: NPY002


def seeds_python(theta, rng):
    random.seed(1)
    return [random.random() < theta for _ in range(9)]


BUFFER, FRAME, OWN_RNG = np.empty(3), pd.DataFrame({"y": np.zeros(3)}), np.random.default_rng(0)


def fills_one_frame(theta, rng):
    FRAME["y"] = rng.normal(theta, size=3)
    return FRAME


def batched(function):
    return {"use": function, "vectorized": True}


@pytest.mark.parametrize(
    ("slip", "said"),
    [
        (seeds_numpy, "same data again and again"),
        (seeds_python, "same data again and again"),
        (lambda theta, rng: np.random.default_rng(1).normal(theta, size=3), "same data again and again"),
        (lambda theta: stats.binom.rvs(20, theta, random_state=1), "same data again and again"),
        (lambda theta: pd.DataFrame(np.random.default_rng(1).random((3, 2))), "same data again and again"),
        (batched(lambda theta, size: np.random.default_rng(1).random((size, 3))), "same data again and again"),
        (lambda theta: np.random.default_rng().normal(theta, size=3), "two data sets"),
        (lambda theta, rng: (rng.normal(), OWN_RNG.normal()), "two data sets"),
        (lambda theta, rng: (X, rng.random(out=BUFFER)), "changes one after returning it"),
        (fills_one_frame, "changes one after returning it"),
        (batched(lambda theta, size, rng: np.zeros((size, 1)) + rng.normal(size=5)), "shares random numbers"),
        (batched(lambda theta, size, rng: rng.normal() + rng.normal(size=(size, 5))), "shares random numbers"),
        (batched(lambda theta, size, rng: (rng.gamma(2) * rng.normal(size=(size, 9)),)), "shares random numbers"),
        (batched(lambda theta, size, rng: rng.normal(size=(5, size))), "along axis 0"),
        (lambda theta, rng: None, "returned nothing"),
    ],
)
def test_a_slip_in_a_generator_is_refused_before_the_run(slip, said):
    with pytest.raises(rs.InputError, match=said):
        study(slip, {"zero": lambda data: 0})


@pytest.mark.parametrize(
    ("generate", "theta"),
    [
        (lambda theta, rng: rng.binomial(5, theta), 0),
        (lambda theta, rng: (X, rng.random(12) < theta), 1e-9),
        (lambda theta, rng: rng.normal(X, theta), 0),
        (batched(lambda theta, size, rng: rng.random((size, 2)) < theta), 0.002),
        (batched(lambda theta, size, rng: rng.standard_cauchy((size, 2)) * np.inf), 0),
    ],
)
def test_certain_rare_or_infinite_data_are_no_slip(generate, theta):
    assert run(generate, {"one": lambda data: theta + 1}, theta).risk.estimate[0] == pytest.approx(1)
